# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# A Cortex-A7 with a PPI, on QEMU as Debian ships it.
stock_qemu=true
machine=(-M "virt,highmem=off" -cpu cortex-a7)
prepare_board() { describe_virt_pmu arm,cortex-a7-pmu; }
