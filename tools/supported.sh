# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What we need of a user's kernel. The caller provides die.

# The kernel's Rust API changes with each release, so we name those that we build on.
supported_series=(7.3)

# check_version DIR SERIES
check_version() {
	[[ " ${supported_series[*]} " == *" $2 "* ]] ||
		die "$1 is Linux $2, which is not supported. Use one of: ${supported_series[*]}"
}

# series_of TREE
series_of() {
	awk '$1 == "VERSION" { major = $3 } $1 == "PATCHLEVEL" { print major "." $3; exit }' <"$1/Makefile"
}

# kernel_option NAME: prints CONFIG_NAME of the build in $kernel, and fails if it is not set.
# shellcheck disable=SC2154
kernel_option() {
	sed -n "s/^CONFIG_$1=//p" "$kernel/include/config/auto.conf" | grep .
}

kernel_has() {
	kernel_option "$1" >/dev/null
}

# check_kernel: the build in $kernel, which the user calls $KDIR, can run the drivers.
check_kernel() {
	local name
	[[ -f $kernel/include/config/auto.conf && -f $kernel/include/config/kernel.release ]] ||
		die "KDIR=$KDIR is not the directory of a built kernel"
	check_version "$KDIR" "$(grep -Eo '^[0-9]+\.[0-9]+' "$kernel/include/config/kernel.release")"
	kernel_has ARM || kernel_has ARM64 || die "the kernel in $KDIR is for neither arm nor arm64"
	if kernel_has MODVERSIONS && ! kernel_has GENDWARFKSYMS; then
		die "the kernel in $KDIR has CONFIG_MODVERSIONS but not CONFIG_GENDWARFKSYMS," \
			"so Kconfig built it without CONFIG_RUST"
	fi
	for name in RUST PERF_EVENTS; do
		kernel_has $name || die "the kernel in $KDIR was built without CONFIG_$name"
	done
}

# check_kernel_takes_modules: modules can be built for it out of the tree.
check_kernel_takes_modules() {
	[[ $(kernel_option RUST_PMU) != y ]] || die "the kernel in $KDIR has rust-pmu built in already"
	kernel_has MODULES || die "the kernel in $KDIR was built without CONFIG_MODULES"
	[[ -f $kernel/rust/libkernel.rmeta ]] ||
		die "$KDIR lacks rust/libkernel.rmeta: use the full build directory, not a headers package"
	[[ -f $kernel/Module.symvers ]] || die "$KDIR lacks Module.symvers: run 'make modules' there"
}
