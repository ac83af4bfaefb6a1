# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# virt-a15 with a core and a device tree that say Cortex-A17. QEMU has no such core.
source "$lab/boards/virt-a15.sh"
machine+=(-global cortex-a15-arm-cpu.midr=0x410fc0e1)
prepare_board() { describe_virt_pmu arm,cortex-a17-pmu; }
