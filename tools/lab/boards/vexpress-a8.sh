# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# vexpress-a9 with one core, which has a Cortex-A8's PMU.
source "$lab/boards/vexpress-a9.sh"
cpu_counts=(1)
without_fault swapped-irq
pmu_properties=(",midr=0x413fc082,idcode=0x00,event-counters=4,instruction-event=0x08")
# This core's erratum spares no counter, but strikes only now and then.
lost_overflows=lossy-counters=0x8000000f,lose-every=2

prepare_board() {
	prepare_vexpress
	tree_put -ts "$pmu_node" compatible arm,cortex-a8-pmu
	wire_node "$pmu_node" 0 1
	add_pmus 60
}
