# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154
# Builds kernels for ARM that are not the lab's, to be booted with KDIR.

arch=arm
gcc=(CROSS_COMPILE=arm-linux-gnueabihf-)

# options NAME=VALUE...: as the lines of a fragment.
options() {
	printf 'CONFIG_%s\n' "$@"
}

# need_other_kernel NAME: unpatched Linux, built from $defconfig and $config by $compiler.
need_other_kernel() {
	local key
	need_linux
	key=$(digest "$compilers" "${compiler[@]}" "$linux_key" "${defconfig-}" "$config")
	kernel=$(cached "kernel-$1" "$key" "building Linux from $1 (10 to 25 min)" build_kernel)
}

# with_drivers_in_tree FRAGMENT...: changes $kernel as a user of tools/integrate would.
with_drivers_in_tree() {
	config=$(merge_fragments - "$@" <<<"$config")
	integrate_kernel
}

# Prints the options of device drivers and file systems that the lab's own kernel does without,
# as not set. Those that steer a CPU or its PMU stay, and so do the platforms.
unneeded_drivers() (
	need_plain_kernel
	cd "$linux" || return
	find drivers fs sound -name 'Kconfig*' |
		grep -Ev '^drivers/(base|cpufreq|cpuidle|hwtracing|perf)/' |
		xargs sed -En 's/^(menu)?config (\w+).*/CONFIG_\2/p' | grep -Ev '^CONFIG_(ARCH|SOC)_' |
		grep -vxFf <(sed -n 's/=.*//p' "$kernel/.config") | sort -u | sed 's/$/=n/'
)

# need_defconfig NAME [OPTION=VALUE...]: one of Linux's own configurations, with Rust and these.
need_defconfig() {
	need_linux
	defconfig=$(cat "$linux/arch/arm/configs/$1" && unneeded_drivers)
	config=$(options RUST=y "${@:2}")
	need_other_kernel "$1"
}
