# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For the boards whose cores have our model of the Cortex-A9's PMU.

kernel_options=(ARM_LPAE=n)
faults=(no-irq dead-irq lost-overflow gated gated-secure edge-irq swapped-irq
	taken-only foreign-core)
# The PMU's node in the device tree, and the model's properties for each core.
pmu_node=/pmu
pmu_properties=()
# How FAULT=lost-overflow shows: every event counter, every time.
lost_overflows=lossy-counters=0x3f

# without_fault FAULT: for a board on which it makes no sense.
without_fault() {
	read -ra faults <<<"${faults[*]/$1/}"
}

# tree_get TYPE NODE PROPERTY
tree_get() {
	sandbox --bind "$run" /run fdtget -t "$1" /run/board.dtb "${@:2}"
}

# tree_put OPTION NODE [PROPERTY [VALUE...]]: takes the options of fdtput.
tree_put() {
	sandbox --bind "$run" /run fdtput -p "$1" /run/board.dtb "${@:2}"
}

# tree_add: adds the nodes and properties of the overlay on standard input.
tree_add() {
	{
		echo '/dts-v1/; /plugin/;'
		cat
	} | sandbox --bind "$run" /run sh -ec 'dtc -q -o /tmp/overlay.dtb
		fdtoverlay -i /run/board.dtb -o /run/board.dtb /tmp/overlay.dtb'
}

# add_pmus SPI...: gives each core a PMU on its interrupt, with the FAULT.
add_pmus() {
	local spis=("$@") cpu cell cells properties=
	case $FAULT in
	no-irq)
		spis=()
		tree_put -d "$pmu_node" interrupts
		tree_put -tu "$pmu_node" interrupt-affinity
		tree_put -d "$pmu_node" interrupt-affinity
		;;
	dead-irq) spis=() ;;
	edge-irq)
		read -ra cells < <(tree_get u "$pmu_node" interrupts)
		for ((cell = 2; cell < ${#cells[@]}; cell += 3)); do
			cells[cell]=1
		done
		tree_put -tu "$pmu_node" interrupts "${cells[@]}"
		;;
	swapped-irq)
		((SMP > 1)) || die "FAULT=swapped-irq needs more than one CPU"
		spis=("${spis[@]:1:SMP-1}" "${spis[0]}")
		;;
	unclocked) properties=,unclocked=on ;;
	lost-overflow) properties=,$lost_overflows ;;
	taken-only) properties=,taken-only=on ;;
	# A core of Marvell's that Linux has no special code for.
	foreign-core) properties=,midr=0x561f5900,instruction-event=0x08 ;;
	gated) properties=,gated=on ;;
	gated-secure)
		properties=,gated=on,secure=on
		tree_put -tu "$pmu_node" secure-reg-access
		;;
	esac
	machine+=(-global cortex-a9-arm-cpu.pmu=off)
	for ((cpu = 0; cpu < SMP; cpu++)); do
		machine+=(-device
			"cortex-a9-pmu,cpu=$cpu,spi=${spis[cpu]--1},meter=$METER$properties${pmu_properties[cpu]-}")
	done
}

# plug_ethernet PORT...: QEMU warns of a port with no cable. Nothing is at the other end.
plug_ethernet() {
	local port
	for port; do
		machine+=(-net "nic,netdev=cable$port"
			-netdev "stream,id=cable$port,server=on,addr.type=unix,addr.path=/run/cable$port")
	done
}
