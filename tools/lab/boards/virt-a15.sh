# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# A Cortex-A15 with a PPI, on QEMU as Debian ships it.
stock_qemu=true
kernel_options=({ARM_{ARCH_TIMER,GIC,PSCI},SERIAL_AMBA_PL011_CONSOLE}"=y")
machine=(-M "virt,highmem=off" -cpu cortex-a15)
prepare_board() { describe_virt_pmu arm,cortex-a15-pmu; }
