# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Xilinx ZC702: one SPI for each CPU, and no interrupt-affinity.
source "$lab/cortex-a9.sh"
# The console is the second UART.
machine=(-M xilinx-zynq-a9 -serial null)
device_tree=xilinx/zynq-zc702
console=ttyPS0
kernel_options+=(ARCH_ZYNQ=y SERIAL_XILINX_PS_UART_CONSOLE=y)
cpu_counts=(2 1)
pmu_node=/pmu@f8891000
rust_modules+=(arm_ptm_rust)
c_modules=(configfs coresight coresight-funnel coresight-replicator coresight-tpiu coresight-etb10
	coresight-etm3x)
demo=trace
faults+=(pft-1.0 pft-1.1 no-funnel no-etb running-tpiu slow-trace-bus trace-hangs no-niden no-spniden)

# The lab's kernels lack the C driver that stops the TPIU.
build_c_tpiu_driver() {
	ln -s /linux/drivers/hwtracing/coresight/coresight-{tpiu.c,priv.h} "$1"
	echo 'obj-m := coresight-tpiu.o' >"$1/Kbuild"
	kbuild "$kernel" --bind "$1" /modules -- M=/modules modules
}

add_trace_fault() {
	case $FAULT in
	pft-1.1) machine+=(-global coresight-ptm.mode-comparison=on) ;;
	no-funnel) tree_put -ts /axi/funnel@f8804000 status disabled ;;
	no-etb) tree_put -ts /axi/etb@f8801000 status disabled ;;
	running-tpiu) tree_put -ts /axi/tpiu@f8803000 status disabled ;;
	slow-trace-bus) machine+=(-global coresight-funnel.bus-byte-ns=10) ;;
	trace-hangs) machine+=(-global coresight-component.hang-period=13) ;;
	no-niden) machine+=(-global coresight-ptm.niden=off) ;;
	no-spniden) machine+=(-global coresight-ptm.secure=on) ;;
	esac
}

prepare_board() {
	local c_driver
	if [[ $KERNEL != own ]] && grep -qx CONFIG_CORESIGHT_SOURCE_ETM3X=m "$kernel/.config"; then
		c_driver=$(cached tpiu-c-driver "${kernel##*/}" "building the C driver" build_c_tpiu_driver)
		install -D -t "$1/root/lab/modules" "$c_driver/coresight-tpiu.ko"
	fi
	# QEMU runs the cores' timers at 100 MHz. This crystal makes Linux agree.
	tree_put -tu /axi/slcr@f8000000/clkc@100 ps-clk-frequency 40000000
	# Linux then takes the cores to run at 200 MHz, and cpufreq panics unless its table has that.
	tree_put -tu /cpus/cpu@0 operating-points 200000 1000000
	plug_ethernet 0 1
	add_pmus 5 6
	add_trace_fault
}
