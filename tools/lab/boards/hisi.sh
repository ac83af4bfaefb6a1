# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# An arm64 server with two PCIe PMUs, three root ports and an NVMe disk.
arch=arm64
kernel_choices+=(debian)
rust_modules=(hisi_pcie_pmu_rust)
c_modules=(hisi_pcie_pmu)
board_modules=(nvme)
demo=hisi
machine=(-M "virt,gic-version=3" -cpu cortex-a72
	-device "pcie-root-port,addr=1,chassis=1"
	-device "pcie-root-port,addr=8,chassis=2,id=disk-port"
	-device "pcie-root-port,addr=9,chassis=3"
	-device "hisi-pcie-pmu,addr=0x10,core=0,bdf-min=0x40,bdf-max=0x48"
	-device "hisi-pcie-pmu,addr=0x11,core=1,bdf-min=0x08,bdf-max=0x08"
	-blockdev "null-co,node-name=disk,size=$((256 << 20)),read-zeroes=on"
	-device "nvme,bus=disk-port,drive=disk,serial=lab")
# With 0x38 buses to a port, the disk is 39:00.0, as in the kernel's manual.
kernel_arguments=(pci=hpbussize=56)

# The kernel's own build enters this directory only with HISI_PMU, which needs ACPI.
build_c_driver() {
	ln -s /linux/drivers/perf/hisilicon/hisi_pcie_pmu.c "$1"
	echo 'obj-m := hisi_pcie_pmu.o' >"$1/Kbuild"
	kbuild "$kernel" --bind "$1" /modules -- M=/modules modules
}

# Debian does not build it at all.
build_c_driver_for_debian() {
	cp "$linux/drivers/perf/hisilicon/hisi_pcie_pmu.c" "$1"
	echo 'obj-m := hisi_pcie_pmu.o' >"$1/Kbuild"
	with_debian_tools --bind "$1" /modules make -C "$debian_headers" M=/modules modules
}

prepare_board() {
	local i c_driver build=build_c_driver
	[[ $KERNEL != debian ]] || build+=_for_debian
	if [[ $KERNEL != integrated ]]; then
		c_driver=$(cached hisi-c-driver "${kernel##*/}" "building the C driver" $build)
		install -D -t "$1/root/lab/modules" "$c_driver/hisi_pcie_pmu.ko"
	fi

	install -D -t "$1/root/usr/local/bin" "$checkout/tools/hisi-iostat"

	# Two NUMA nodes. The upper half of the CPUs is in node 1.
	machine+=(-smp "sockets=$SMP")
	for i in 0 1; do
		machine+=(-object "memory-backend-ram,id=ram$i,size=384M" -numa "node,memdev=ram$i")
	done
	for ((i = 0; i < SMP; i++)); do
		machine+=(-numa "cpu,socket-id=$i,node-id=$((2 * i / SMP))")
	done
}
