# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Versatile Express with a Cortex-A9 tile: one SPI for each CPU.
source "$lab/cortex-a9.sh"
machine=(-M "vexpress-a9,secure=off" -audio none)
device_tree=arm/vexpress-v2p-ca9

prepare_board() {
	wire_node /pmu 0 "$SMP"
	add_pmus 60 61 62 63
}
