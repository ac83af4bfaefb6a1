# SPDX-License-Identifier: GPL-2.0-or-later
arm_system_ss.add(files(
  'counters.c',
  'device.c',
  'events.c',
  'power.c',
  'registers.c',
  'turns.c',
))
