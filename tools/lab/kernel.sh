# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The guest's kernels: plain, debug and integrated.

declare -A kernel_image=([arm]=zImage [arm64]=Image)
declare -A shipped_fragments=([arm]="arm_v7 arm_ptm" [arm64]=hisi_pcie)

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
		O=/kernel ARCH="$arch" LLVM=1 "${@:2}"
}

# kernel_config [FRAGMENT...]: the plain kernel's options and these. The last word wins.
kernel_config() {
	sed -En 's/^# (CONFIG\w+) is not set$/\1=n/; /^CONFIG/p' \
		"$lab/kernel/common.config" "$lab/kernel/$arch.config" "$@" |
		tac | awk -F= '!seen[$1]++' | tac
}

# configure_kernel DIR [MAKE-ARGUMENT...]: Linux's defaults, with the options in $config.
configure_kernel() {
	echo "$config" >"$1/lab.config"
	kbuild "$1" -- "${@:2}" KCONFIG_ALLCONFIG=lab.config alldefconfig
	if grep -v '=n$' "$1/lab.config" | grep -vxFf "$1/.config"; then
		die "Kconfig dropped the options above"
	fi
}

# build_kernel DIR [MAKE-ARGUMENT...]
build_kernel() {
	configure_kernel "$@"
	kbuild "$1" -- "${@:2}" "${kernel_image[$arch]}" modules
}

# A tree to patch. Hard links are safe: patch and integrate replace files, never write to them.
link_linux() {
	cp -al "$linux/." "$1" 2>/dev/null || cp -a --remove-destination "$linux/." "$1"
}

# All but the patches that add our drivers.
kernel_patches() {
	cat "$checkout"/tools/patches/0[12]*.patch
}

patched_files() {
	kernel_patches | sed -n 's|^--- a/||p' | sort -u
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

# Starts from a build with other patches, if there is one. Make goes by file times, so
# each file that either set of patches changes is written anew.
build_patched_kernel() {
	local other seed=''
	for other in "${1%-*}"-*/lab.patched; do
		[[ $other -ot $seed || $other == *.partial/* ]] || seed=$other
	done
	patched_files >"$1/lab.patched"
	if [[ -n $seed ]]; then
		cp -an "${seed%/*}/." "$1"
		sort -u "$seed" "$1/lab.patched" | (cd "$linux" && xargs sed -i '')
	fi
	build_kernel "$1"
}

# need_patched_kernel NAME FRAGMENT...: the plain kernel with our patches and these options.
need_patched_kernel() {
	local config key
	config=$(kernel_config "${@:2}")
	key=$(digest "$(kernel_patches)")
	linux=$(cached linux-patched "$(digest "$linux_key" "$key")" "patching Linux" patch_linux)
	kernel=$(cached "kernel-$1-$arch" "$(digest "$compilers" "$linux_key" "$config")-$key" \
		"building the $1 kernel for $arch (10 min)" build_patched_kernel)
}

need_debug_kernel() {
	need_patched_kernel debug "$lab/kernel/debug.config" "$lab/kernel/debug-$arch.config"
}

# Starts from the plain build, and so compiles only what the patches and options touch.
build_integrated_kernel() {
	local inputs
	inputs=$(cd "$checkout" && digest "$linux" "$config" \
		"$(contents Kbuild Kconfig rust drivers tools/{integrate,patches,series.sh})")
	[[ -f $1/lab.inputs ]] || cp -a "$kernel/." "$1"
	[[ $(cat "$1/lab.inputs" 2>/dev/null) != "$inputs" ]] || return 0
	: >"$1/lab.inputs"
	sandbox --bind "$linux" /linux tools/integrate /linux
	# A build that came from another checkout may have had files patched that are not now.
	touch "$1/lab.patched"
	patched_files | comm -13 - "$1/lab.patched" | (cd "$linux" && xargs -r sed -i '')
	patched_files >"$1/lab.patched"
	build_kernel "$1"
	echo "$inputs" >"$1/lab.inputs"
}

need_integrated_kernel() {
	local config key name own fragments=("$lab"/kernel/integrated-"$arch".confi[g])
	need_plain_kernel
	for name in ${shipped_fragments[$arch]}; do
		fragments+=("$checkout/configs/$name.config")
	done
	config=$(kernel_config "${fragments[@]}")
	key=$(digest "${kernel##*/}")
	own=checkouts/$(digest "$checkout")
	mkdir -p "$cache/$own"
	linux=$(cached "$own/linux-$arch" "$key" "copying Linux" link_linux)
	kernel=$(incremental "kernel-integrated-$arch-$key" \
		"building the drivers into Linux for $arch" build_integrated_kernel)
}

# Also sets linux, to the source that this kernel is built from.
need_kernel() {
	need_linux
	"need_${KERNEL:-plain}_kernel"
}
