# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# i.MX6 Quad SABRE Lite: one SPI, the OR of all cores.
source "$lab/cortex-a9.sh"
# The console is the second UART.
machine=(-M sabrelite -serial null)
device_tree=nxp/imx/imx6q-sabrelite
console=ttymxc1
kernel_options+=(SOC_IMX6Q=y SERIAL_IMX_CONSOLE=y)
cpu_counts=(4 3 2 1)
without_fault swapped-irq
faults+=(first-cpu-only)

prepare_board() {
	# QEMU runs the cores' timers at 100 MHz, whatever the clock tree says.
	local clock=1000
	tree_put -ts /timer-clock compatible fixed-clock
	tree_put -tu /timer-clock '#clock-cells' 0
	tree_put -tu /timer-clock clock-frequency 100000000
	tree_put -tu /timer-clock phandle "$clock"
	tree_put -tu /soc/timer@a00600 clocks "$clock"
	# The i.MX7D's tree gives the line of both its cores to the first.
	if [[ $FAULT == first-cpu-only ]]; then
		tree_put -tu /cpus/cpu@0 phandle $((clock + 1))
		tree_put -tu "$pmu_node" interrupt-affinity $((clock + 1))
	fi
	plug_ethernet 0
	add_pmus 94 94 94 94
}
