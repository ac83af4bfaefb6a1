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

# find_modules NAME...: prints the path in $kernel of each that is a module there, after those
# that it depends on.
find_modules() {
	local name path needs
	for name; do
		path=$(grep -sEm1 "(^|/)${name//[-_]/[-_]}\.o$" "$kernel/modules.order") || continue
		path=${path%.o}.ko
		IFS=, read -ra needs < <(sandbox --ro-bind "$kernel/$path" /found.ko \
			modinfo -F depends /found.ko) || true
		find_modules "${needs[@]}"
		echo "$path"
	done
}

# install_modules DIR: ours and the kernel's. A user's kernel may have gigabytes of them.
install_modules() {
	flock "$modules.lock" find "$modules" -name '*.ko' -exec cp -t "$1" {} +
	if [[ $KERNEL == own ]]; then
		find_modules "${rust_modules[@]}" "${c_modules[@]}" "${board_modules[@]}" | sort -u
	else
		sed 's/\.o$/.ko/' "$kernel/modules.order"
	fi | (cd "$kernel" && xargs -r cp -t "$1")
}

write_initramfs() {
	local root=$run/root name drivers=("${c_modules[@]}") load=() others kind=$KERNEL
	mkdir -p "$root"/{lab/modules,usr/local/bin}
	install_modules "$root/lab/modules"
	[[ $DRIVER == c ]] || drivers=(rust_pmu "${rust_modules[@]}")
	# The rest are built in.
	for name in "${drivers[@]}"; do
		[[ ! -f $root/lab/modules/$name.ko ]] || load+=("$name")
	done
	others=$(find_modules "${board_modules[@]}" | awk -F/ '!seen[$0]++ { printf "%s ", $NF }')
	[[ $KERNEL != own ]] || kind=$(nearest_lab_kernel)
	cp "$lab/guest/init" "$root"
	cp "$lab"/guest/bin/* "$root/usr/local/bin"
	flock "$programs.lock" cp -r "$programs/bin" "$root/usr/local"
	[[ $PERF == debian ]] || cp "$tree_perf/perf" "$root/usr/local/bin"
	printf 'export %s\n' "BOARD=$BOARD" "DRIVER=$DRIVER" "KERNEL=$kind" "SMP=$SMP" \
		"ICOUNT=$ICOUNT" "FAULT=$FAULT" "METER=$METER" "MODULES='${load[*]}'" \
		"BOARD_MODULES='$others'" >"$root/lab/settings"
	[[ -z ${OUT-} ]] || mkdir -m 1777 "$root/out"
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

# The guest's last act is to write /out to the host as an archive; see its `to-host`.
unpack_out() {
	[[ -f $run/out.tar ]] || die "the guest stopped before it had saved /out"
	untar -C "$OUT" --no-same-permissions --no-overwrite-dir --touch <"$run/out.tar"
}

boot() {
	need_toolchain
	need_guest
	[[ $PERF == debian ]] || need_tree_perf
	need_programs
	need_kernel
	need_modules
	local emulator=(qemu-system-arm) mounts=() status=0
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
	kernel_arguments+=(loglevel=1 printk.time=1 log_buf_len=4M oops=panic panic=-1)
	# A user's kernel may crash before its console is there.
	[[ $KERNEL != own ]] || kernel_arguments+=(earlycon)

	mounts+=(--unshare-net --bind "$run" /run --ro-bind "$kernel/arch/$arch/boot" /boot)
	emulator+=(-nodefaults -display none -no-reboot -m 768 -smp "$SMP" "${machine[@]}"
		-kernel "/boot/${kernel_image[$arch]}" -initrd /run/initramfs -append
		"console=$console ${kernel_arguments[*]}")
	[[ -z ${OUT-} ]] || emulator+=(-semihosting-config "enable=on,target=native,userspace=on")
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
	fi || status=$?
	[[ -z ${OUT-} ]] || unpack_out
	return "$status"
}
