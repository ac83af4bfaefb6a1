# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The variables of `make run`, checked before anything is built.

# choose NAME VALUE...: checks the variable. The first value is its default.
choose() {
	local -n setting=$1
	local value
	setting=${setting:-$2}
	for value in "${@:2}"; do
		[[ $setting != "$value" ]] || return 0
	done
	die "$1=$setting is not possible here. Choose from: ${*:2}"
}

# The guest gets what each link in FILES points to.
check_files() {
	local found
	[[ -d $FILES ]] || die "FILES=$FILES is not a directory"
	found=$(find -L "$FILES" ! -readable -print -quit 2>&1) ||
		die "FILES cannot be copied: ${found%%$'\n'*}"
	[[ -z $found ]] || die "FILES has a dangling link or an unreadable file: $found"
}

check_out() {
	local error
	error=$(mkdir -p "$OUT" 2>&1) || die "OUT=$OUT cannot be made a directory: ${error##*: }"
	[[ -w $OUT ]] || die "OUT=$OUT is not writable"
}

# On a slower CPU than these, the timer's ticks leave the kernel no time to boot.
choose_icount() {
	if [[ $KERNEL == debug ]]; then
		choose ICOUNT 1 0 2 3 off
	else
		choose ICOUNT 1 0 {2..8} off
	fi
	if [[ $ICOUNT == off ]]; then
		[[ ! -v pmu_node ]] ||
			die "the model of BOARD=$BOARD counts by -icount. ICOUNT=off is for: virt-a15 virt-a7 hisi"
	elif ((ICOUNT > 4)); then
		# RCU would take ordinary work for a stall, since its limit is in seconds.
		kernel_arguments+=(rcupdate.rcu_cpu_stall_suppress=1)
	fi
}

# read_board NAME: sets what a board's file may change, and then reads the file.
read_board() {
	arch=arm
	cpu_counts=(2 1 3 4)
	kernel_choices=(plain integrated debug)
	faults=()
	stock_qemu=false
	machine=()
	device_tree=
	console=ttyAMA0
	kernel_arguments=()
	# What a user's kernel needs to boot here, as NAME=y or NAME=n.
	kernel_options=()
	rust_modules=(arm_v7_pmu_rust)
	c_modules=()
	# Drivers of other devices, which a user's kernel may have as modules.
	board_modules=()
	demo=cpu
	# Called just before the boot, to put files in $1, which QEMU sees as /run.
	# shellcheck disable=SC2317
	prepare_board() { :; }
	# shellcheck source=/dev/null
	source "$lab/boards/$1.sh"
}

read_settings() {
	local file boards=(vexpress-a9)
	for file in "$lab"/boards/*.sh; do
		file=$(basename "$file" .sh)
		[[ $file == vexpress-a9 ]] || boards+=("$file")
	done
	if [[ -n ${KDIR-} ]]; then
		choose_own_board "${boards[@]}"
	else
		choose BOARD "${boards[@]}"
		read_board "$BOARD"
		choose KERNEL "${kernel_choices[@]}"
	fi

	choose DRIVER rust c
	[[ $KERNEL.$DRIVER != integrated.c ]] ||
		die "KERNEL=integrated has no C drivers. With DRIVER=c, choose from: plain debug"
	# The kernel crate's own KUnit tests leak, which kmemleak would report.
	[[ $KERNEL != debug ]] || kernel_arguments+=("kunit.filter_glob=rust_pmu*")
	choose SMP "${cpu_counts[@]}"
	choose_icount
	choose FAULT none "${faults[@]}"
	choose PERF debian tree
	[[ $PERF == debian || $arch == arm ]] || die "PERF=$PERF is for the 32-bit boards only"
	choose METER off on
	choose KMEMLEAK off on
	[[ $KMEMLEAK == off ]] || kernel_arguments+=(kmemleak=on)
	choose POISON off on
	[[ $POISON == off ]] || kernel_arguments+=(slab_debug=P)
	[[ ${TIMEOUT:=1800} =~ ^[1-9][0-9]*$ ]] || die "TIMEOUT=$TIMEOUT is not a number of seconds"
	settle_path FILES
	settle_path OUT
	settle_path SCRIPT
	[[ -z ${FILES-} ]] || check_files
	[[ -z ${SCRIPT-} || (-r $SCRIPT && ! -d $SCRIPT) ]] ||
		die "SCRIPT=$SCRIPT is not a readable file"
	[[ -z ${OUT-} ]] || check_out
}
