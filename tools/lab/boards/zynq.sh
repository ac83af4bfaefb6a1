# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Xilinx ZC702: one SPI for each CPU, and no interrupt-affinity.
source "$lab/cortex-a9.sh"
# The console is the second UART.
machine=(-M xilinx-zynq-a9 -serial null)
device_tree=xilinx/zynq-zc702
console=ttyPS0
cpu_counts=(2 1)
pmu_node=/pmu@f8891000
rust_modules+=(arm_ptm_rust)
c_modules=(configfs coresight coresight-funnel coresight-replicator coresight-etb10 coresight-etm3x)
demo=trace
faults+=(pft-1.0 no-funnel)

prepare_board() {
	# QEMU runs the cores' timers at 100 MHz. This crystal makes Linux agree.
	tree_put -tu /axi/slcr@f8000000/clkc@100 ps-clk-frequency 40000000
	plug_ethernet 0 1
	add_pmus 5 6
	[[ $FAULT != pft-1.0 ]] || machine+=(-global coresight-ptm.mode-comparison=off)
	[[ $FAULT != no-funnel ]] || tree_put -ts /axi/funnel@f8804000 status disabled
}
