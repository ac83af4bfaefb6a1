# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Puts one boot together in a temporary directory, and runs it.

# The board's upstream device tree, less the CPUs that are not there: Linux
# would wait for them.
write_device_tree() {
	local cpu
	# shellcheck disable=SC2016 # for the inner shell
	sandbox --ro-bind "$linux" /linux --bind "$run" /run sh -ec '
		cpp -nostdinc -undef -x assembler-with-cpp -I/linux/scripts/dtc/include-prefixes "$0" |
			dtc -q -o /run/board.dtb' "/linux/arch/$arch/boot/dts/$device_tree.dts"
	for cpu in $(sandbox --bind "$run" /run fdtget -l /run/board.dtb /cpus); do
		[[ $cpu != cpu@* ]] || ((${cpu#cpu@} < SMP)) ||
			sandbox --bind "$run" /run fdtput -r /run/board.dtb "/cpus/$cpu"
	done
	# As a boot loader would. Without a seed, Linux stops every CPU to patch itself
	# once it has seen enough interrupts, which is in the middle of a measurement.
	sandbox --bind "$run" /run fdtput -pts /run/board.dtb /chosen rng-seed \
		"$(</proc/sys/kernel/random/uuid)"
}

# describe_virt_pmu COMPATIBLE: QEMU wires the PMU of an ARMv7 core to PPI 7,
# but leaves its node in the device tree empty.
describe_virt_pmu() {
	sandbox --bind "$run" /run qemu-system-arm -nodefaults -display none -m 768 -smp "$SMP" \
		"${machine[@]}" -M dumpdtb=/run/board.dtb 2>/dev/null
	sandbox --bind "$run" /run fdtput -ts /run/board.dtb /pmu compatible "$1"
	sandbox --bind "$run" /run fdtput /run/board.dtb /pmu interrupts \
		1 7 $((((1 << SMP) - 1) << 8 | 4))
	machine+=(-dtb /run/board.dtb)
}

write_initramfs() {
	local root=$run/root load=("${c_modules[@]}")
	[[ $DRIVER == c ]] || load=(rust_pmu "${rust_modules[@]}")
	[[ $KERNEL != integrated ]] || load=()
	mkdir -p "$root"/{lab/modules,usr/local/bin}
	cp "$lab/guest/init" "$root"
	cp "$lab"/guest/bin/* "$root/usr/local/bin"
	flock "$programs.lock" cp -r "$programs/bin" "$root/usr/local"
	[[ $PERF == debian ]] || cp "$tree_perf/perf" "$root/usr/local/bin"
	flock "$modules.lock" find "$modules" -name '*.ko' -exec cp -t "$root/lab/modules" {} +
	sed "s/\.o$/.ko/" "$kernel/modules.order" |
		(cd "$kernel" && xargs -r cp -t "$root/lab/modules")
	printf 'export %s\n' "BOARD=$BOARD" "DRIVER=$DRIVER" "KERNEL=$KERNEL" "SMP=$SMP" \
		"ICOUNT=$ICOUNT" "FAULT=$FAULT" "METER=$METER" "MODULES='${load[*]}'" >"$root/lab/settings"
	[[ -z ${FILES-} ]] || cp -rLT -- "$FILES" "$root/files"
	[[ -z ${SCRIPT-} ]] || sed 's/\r$//; 1s/^\xef\xbb\xbf//' <"$SCRIPT" >"$root/lab/script"
	{
		cat "$guest/initramfs"
		archive "$root"
	} >"$run/initramfs"
	(($(stat -c %s "$run/initramfs") < 256 << 20)) ||
		die "FILES is too large: the guest has room for 150 MiB"
}

# Copies the console to standard output, and takes the status from its last line.
relay_console() {
	local line status=
	while IFS= read -r line || [[ -n $line ]]; do
		line=${line%$'\r'}
		if [[ $line =~ ^(.*)"rust-pmu: guest exit status "([0-9]+)$ ]]; then
			printf %s "${BASH_REMATCH[1]}"
			status=${BASH_REMATCH[2]}
		elif [[ -z $status ]]; then
			printf '%s\n' "$line"
		fi
	done
	[[ -n $status ]] || die "the guest crashed, or ran for more than TIMEOUT=$TIMEOUT seconds"
	return "$status"
}

boot() {
	need_toolchain
	need_guest
	[[ $PERF == debian ]] || need_tree_perf
	need_programs
	need_kernel
	need_modules
	local emulator=(qemu-system-arm) mounts=()
	# On threads, Debian's QEMU makes counters jump; see qemu/threads/.
	if ! $stock_qemu || [[ $ICOUNT == off ]]; then
		need_qemu
		mounts=(--ro-bind "$qemu" /qemu)
		emulator=(/qemu/qemu-system-aarch64)
	fi

	run=$(mktemp -d)
	trap 'rm -rf "$run"' EXIT
	if [[ -n $device_tree ]]; then
		write_device_tree
		machine+=(-dtb /run/board.dtb)
	fi
	prepare_board "$run"
	write_initramfs
	# The C driver for ARMv7 cannot be unbound, so it must never start.
	[[ $DRIVER == c ]] || kernel_arguments+=(initcall_blacklist=armv7_pmu_driver_init)
	# Under -icount, Debian's QEMU gives the other CPU a long turn after each broadcast TLB
	# operation. Making the kernel read-only has thousands, with all CPUs stopped: an RCU stall.
	if $stock_qemu && [[ $ICOUNT != off ]]; then
		kernel_arguments+=(rodata=off)
	fi

	mounts+=(--unshare-net --bind "$run" /run --ro-bind "$kernel/arch/$arch/boot" /boot)
	emulator+=(-nodefaults -display none -no-reboot -m 768 -smp "$SMP" "${machine[@]}"
		-kernel "/boot/${kernel_image[$arch]}" -initrd /run/initramfs -append
		"console=$console loglevel=1 log_buf_len=4M oops=panic panic=-1 ${kernel_arguments[*]}")
	if [[ $ICOUNT == off ]]; then
		emulator+=(-accel "tcg,thread=multi")
	else
		emulator+=(-icount "shift=$ICOUNT${SCRIPT:+,sleep=off}")
	fi
	if [[ -n ${SCRIPT-} ]]; then
		sandbox "${mounts[@]}" timeout -k 5 "$TIMEOUT" "${emulator[@]}" \
			-serial stdio </dev/null | relay_console
	else
		sandbox "${mounts[@]}" "${emulator[@]}" -serial mon:stdio
	fi
}
