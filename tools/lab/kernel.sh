# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The guest's kernels: plain, debug and integrated.

declare -A kernel_image=([arm]=zImage [arm64]=Image)
declare -A shipped_fragments=([arm]="arm_v7 arm_ptm" [arm64]=hisi_pcie)
# Make's arguments for the compiler. A suite that builds with GCC changes them.
compiler=(LLVM=1)

# kbuild BUILD-DIR [BWRAP OPTION...] -- MAKE-ARGUMENT...
kbuild() {
	local dir=$1 options=()
	shift
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	sandbox --ro-bind "$linux" /linux --bind "$dir" /kernel "${options[@]}" \
		make -C /kernel -f /linux/Makefile -j"$(nproc)" --no-print-directory \
		O=/kernel ARCH="$arch" "${compiler[@]}" "${@:2}"
}

# merge_fragments FRAGMENT...: prints each option once. The last word wins.
merge_fragments() {
	sed -En 's/^# (CONFIG\w+) is not set$/\1=n/; /^CONFIG/p' "$@" |
		tac | awk -F= '!seen[$1]++' | tac
}

# kernel_config [FRAGMENT...]: the plain kernel's options and these.
kernel_config() {
	merge_fragments "$lab/kernel/common.config" "$lab/kernel/$arch.config" "$@"
}

# configure_kernel DIR: Linux's defaults, then any options in $defconfig, and then those in
# $config, each of which must hold.
configure_kernel() {
	merge_fragments - <<<"${defconfig-}"$'\n'"$config" >"$1/lab.config"
	kbuild "$1" -- KCONFIG_ALLCONFIG=lab.config alldefconfig
	if grep -v '=n$' <<<"$config" | grep -vxFf "$1/.config"; then
		die "Kconfig dropped the options above"
	fi
}

build_kernel() {
	configure_kernel "$1"
	kbuild "$1" -- "${kernel_image[$arch]}" modules
}

# A tree to patch. Hard links are safe: patch and integrate replace files, never write to them.
link_linux() {
	cp -al "$linux/." "$1" 2>/dev/null || cp -a --remove-destination "$linux/." "$1"
}

# All but the patches that add our drivers.
kernel_patches() {
	cat "$checkout"/tools/patches/0[12]*.patch
}

patch_linux() {
	link_linux "$1"
	kernel_patches | sandbox --bind "$1" /linux patch -Np1 -d /linux
}

need_plain_kernel() {
	local config
	config=$(kernel_config)
	kernel=$(cached "kernel-$arch" "$(digest "$compilers" "$linux_key" "$config")" \
		"building Linux for $arch (7 min)" build_kernel)
}

# date_by_content BUILD-DIR <PATCHES: Make goes by file times, and patching renews them all.
# So a build keeps a copy of each file that was ever patched for it, in lab.sources/. A copy is
# renewed only if its content differs, and then replaces the file in $linux.
date_by_content() {
	local copies=$1/lab.sources file
	mkdir -p "$copies"
	{
		sed -n 's|^diff --git a/.* b/||p'
		find "$copies" -type f -printf '%P\n'
	} | sort -u | while read -r file; do
		if [[ ! -f $linux/$file ]]; then
			rm -f "$copies/$file"
		elif ! cmp -s "$linux/$file" "$copies/$file"; then
			(cd "$linux" && cp --parents "$file" "$copies")
		fi
	done
	cp -a --remove-destination "$copies/." "$linux"
}

# Starts from a build with the same options and other patches, or else from the plain kernel in
# $kernel, whose host programs and macro crates serve any configuration.
build_patched_kernel() {
	local seed
	seed=$(newest_build "${1%-*}"-*.log)
	cp -a "${seed:-$kernel}/." "$1"
	kernel_patches | date_by_content "$1"
	build_kernel "$1"
}

# need_patched_kernel NAME FRAGMENT...: the plain kernel with our patches and these options.
need_patched_kernel() {
	local config key
	config=$(kernel_config "${@:2}")
	need_plain_kernel
	key=$(digest "$compilers" "$linux_key" "$config")-$(digest "$(kernel_patches)")
	linux=$(cached "linux-$1-$arch" "$key" "patching Linux" patch_linux)
	kernel=$(cached "kernel-$1-$arch" "$key" \
		"building the $1 kernel for $arch (10 min)" build_patched_kernel)
}

need_debug_kernel() {
	need_patched_kernel debug "$lab/kernel/debug.config" "$lab/kernel/debug-$arch.config"
}

build_integrated_kernel() {
	local inputs
	inputs=$(cd "$checkout" && digest "$linux" "$config" \
		"$(contents Kbuild Kconfig rust drivers tools/{integrate,patches,series.sh})")
	[[ $(cat "$1/lab.inputs" 2>/dev/null) != "$inputs" ]] || return 0
	: >"$1/lab.inputs"
	sandbox --bind "$linux" /linux tools/integrate /linux
	cat "$linux"/.rust-pmu/*.patch | date_by_content "$1"
	build_kernel "$1"
	echo "$inputs" >"$1/lab.inputs"
}

# integrate_kernel: turns $kernel and $linux into a build with our drivers in its tree, and with
# $config. It starts from the nearest build: one with the same patches, with others, or $kernel.
integrate_kernel() {
	local key own seed
	key=$(digest "${kernel##*/}")
	seed=$(newest_build "$cache"/checkouts/*/kernel-integrated-"$arch-$key"-*.log)
	key+=-$(digest "$(kernel_patches)")
	own=checkouts/$(digest "$checkout")
	mkdir -p "$cache/$own"
	linux=$(cached "$own/linux-$arch" "$key" "copying Linux" link_linux)
	kernel=$(incremental "kernel-integrated-$arch-$key" \
		"building the drivers into Linux for $arch" build_integrated_kernel "${seed:-$kernel}")
}

need_integrated_kernel() {
	local config name fragments=("$lab"/kernel/integrated-"$arch".confi[g])
	need_plain_kernel
	for name in ${shipped_fragments[$arch]}; do
		fragments+=("$checkout/configs/$name.config")
	done
	config=$(kernel_config "${fragments[@]}")
	integrate_kernel
}

# Also sets linux, to the source that this kernel is built from.
need_kernel() {
	need_linux
	"need_${KERNEL:-plain}_kernel"
}
