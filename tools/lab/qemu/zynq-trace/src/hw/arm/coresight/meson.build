# SPDX-License-Identifier: GPL-2.0-or-later
arm_ss.add(files(
  'component.c',
  'etb.c',
  'funnel.c',
  'pft.c',
  'ptm-flow.c',
  'ptm.c',
  'waypoints.c',
  'zynq.c',
))
