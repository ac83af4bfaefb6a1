# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The guest's kernel.

declare -A kernel_image=([arm]=zImage [arm64]=Image)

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

kernel_config() {
	grep -h '^CONFIG' "$lab/kernel/common.config" "$lab/kernel/$arch.config"
}

build_kernel() {
	kernel_config >"$1/lab.config"
	kbuild "$1" -- KCONFIG_ALLCONFIG=lab.config allnoconfig
	if grep -vxFf "$1/.config" "$1/lab.config"; then
		die "Kconfig dropped the options above"
	fi
	kbuild "$1" -- "${kernel_image[$arch]}" modules
}

need_kernel() {
	need_linux
	kernel=$(cached "kernel-$arch" "$(digest "${toolchain##*/}" "$linux_key" "$(kernel_config)")" \
		"building Linux for $arch (7 min)" build_kernel)
}
