# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# vexpress-a9 with PSCI firmware, through which an idle core loses its power.
source "$lab/boards/vexpress-a9.sh"
kernel_options+=(ARM_PSCI_CPUIDLE=y)
pmu_properties=(",power-down=on"{,,,})

prepare_board() {
	local cpu state=/cpus/idle-states/power-down phandle=1000
	tree_put -ts /psci compatible arm,psci-1.0
	tree_put -ts /psci method smc
	tree_put -ts /cpus/idle-states entry-method psci
	tree_put -ts "$state" compatible arm,idle-state
	tree_put -tx "$state" arm,psci-suspend-param 10000
	tree_put -tu "$state" wakeup-latency-us 50
	tree_put -tu "$state" min-residency-us 500
	tree_put -tu "$state" phandle "$phandle"
	for ((cpu = 0; cpu < SMP; cpu++)); do
		tree_put -ts "/cpus/cpu@$cpu" enable-method psci
		tree_put -tu "/cpus/cpu@$cpu" cpu-idle-states "$phandle"
	done
	prepare_vexpress
	wire_node "$pmu_node" 0 "$SMP"
	add_pmus 60 61 62 63
}
