# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# `make run KDIR=dir`: a kernel that the user has built. Inside the lab, this is KERNEL=own.

# What the guest's programs and the lab's kernel arguments need, on any board.
guest_options=({BINFMT_{ELF,SCRIPT},BLK_DEV_INITRD,DEVTMPFS,PROC_FS,SYSFS}"=y" "CMDLINE_FORCE=n")
# Debian's programs are hard-float Thumb-2, and initcall_blacklist= looks its function up by name.
guest_options_arm=(AEABI=y ARM_THUMB=y VFP=y KALLSYMS=y)

# unmet OPTION=y|n...: prints those that the kernel has otherwise, on one line.
unmet() {
	local wanted
	for wanted; do
		[[ $(kernel_option "${wanted%=*}" || echo n) == "${wanted#*=}" ]] || echo "CONFIG_$wanted"
	done | xargs
}

# unmet_by_board NAME: prints what keeps the kernel from booting there.
unmet_by_board() (
	read_board "$1"
	unmet "${arch^^}=y" "${kernel_options[@]}"
)

check_own_kernel() {
	local wanted=("${guest_options[@]}") lacking
	check_kernel
	kernel_has RUST_PMU || check_kernel_takes_modules
	! kernel_has ARM || wanted+=("${guest_options_arm[@]}")
	lacking=$(unmet "${wanted[@]}")
	[[ -z $lacking ]] || die "to run the lab's guest, the kernel in $KDIR needs $lacking"
}

# choose_own_board BOARD...: checks the kernel, and reads BOARD or else the first that it boots on.
choose_own_board() {
	local board fitting=() lacking most count counts=()
	[[ -z ${KERNEL-} ]] || die "KERNEL=$KERNEL and KDIR=$KDIR each name a kernel. Set only one."
	settle_path KDIR
	KERNEL=own kernel=$(realpath -m "$KDIR")
	check_own_kernel

	for board; do
		[[ -n $(unmet_by_board "$board") ]] || fitting+=("$board")
	done
	BOARD=${BOARD:-${fitting[0]-$1}}
	choose BOARD "$@"
	lacking=$(unmet_by_board "$BOARD")
	[[ -z $lacking ]] || die "for BOARD=$BOARD, the kernel in $KDIR needs $lacking." \
		"As it is, it boots on: ${fitting[*]:-no board of the lab}"
	read_board "$BOARD"
	[[ -f $kernel/arch/$arch/boot/${kernel_image[$arch]} ]] ||
		die "$KDIR lacks arch/$arch/boot/${kernel_image[$arch]}: run 'make' there"

	most=$(kernel_option NR_CPUS || echo 1)
	for count in "${cpu_counts[@]}"; do
		((count > most)) || counts+=("$count")
	done
	((${#counts[@]})) || die "for BOARD=$BOARD, the kernel in $KDIR needs CONFIG_SMP=y"
	cpu_counts=("${counts[@]}")
}

# The lab's Linux still gives the device trees, since the boards edit those by the nodes' paths.
need_own_kernel() {
	kernel=$(realpath "$KDIR")
}

# The tests in the guest go by KERNEL for what they may expect.
nearest_lab_kernel() {
	if ! kernel_has ARM_PMU_ENTRY_HOOK; then
		echo plain
	elif kernel_has PROVE_LOCKING; then
		echo debug
	else
		echo integrated
	fi
}

lab_compilers_built_it() {
	local versions
	versions=$(sandbox sh -c 'rustc -V; clang --version
		arm-linux-gnueabihf-gcc --version; aarch64-linux-gnu-gcc --version')
	grep -qxF "$(kernel_option RUSTC_VERSION_TEXT)" <<<"$versions" &&
		grep -qxF "$(kernel_option CC_VERSION_TEXT)" <<<"$versions"
}

# build_own_modules DIR: `make KDIR=` on a copy of the checkout, unless the kernel's own tree has
# the drivers. Rust modules need the very compiler that built the kernel: the lab's or the host's.
build_own_modules() {
	local source=$kernel
	! kernel_has RUST_PMU || return 0
	sandbox --bind "$1" /modules rsync -rlc --delete --relative --exclude-from=.gitignore \
		Kbuild rust drivers tools/{out-of-tree,supported.sh} /modules
	if ! lab_compilers_built_it; then
		"$1/tools/out-of-tree" modules -j"$(nproc)"
		return
	fi
	# A build with O= has a link to its source, which is /linux after `lab exec`.
	[[ ! -L $kernel/source ]] || source=$(realpath -m "$kernel/source")
	[[ $source != /linux ]] || source=$linux
	[[ -d $source ]] || give_up "the source of the kernel in $KDIR is no longer in $source"
	sandbox --ro-bind "$source" /linux --ro-bind "$kernel" /kernel --bind "$1" /modules \
		--setenv KDIR /kernel \
		/modules/tools/out-of-tree modules -j"$(nproc)" -f /linux/Makefile O=/kernel
}
