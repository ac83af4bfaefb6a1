# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# vexpress-a9 with two kinds of PMU: the upper half of the CPUs has a Cortex-A5's.
# The others are of the Cortex-A9's last revision.
source "$lab/boards/vexpress-a9.sh"
cpu_counts=(2 4)
faults=()

prepare_board() {
	local cpu half=$((SMP / 2))
	prepare_vexpress
	tree_put -ts /pmu-a5 compatible arm,cortex-a5-pmu
	wire_node /pmu 0 "$half"
	wire_node /pmu-a5 "$half" "$half"
	for ((cpu = half; cpu < SMP; cpu++)); do
		pmu_properties[cpu - half]=,midr=0x414fc091
		pmu_properties[cpu]=,midr=0x410fc051,idcode=0x05,event-counters=2,instruction-event=0x08
	done
	add_pmus 60 61 62 63
}
