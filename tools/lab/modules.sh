# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Our modules, built from the checkout as a user builds them out of tree.

# build_modules DIR [MAKE-ARGUMENT...]
build_modules() {
	# A copy by checksum, so that only what differs is compiled again.
	sandbox --bind "$1" /modules rsync -rlc --delete --relative --exclude-from=.gitignore \
		Kbuild rust drivers /modules
	# The KUnit tests would add to the sizes that the benchmark reports.
	[[ ${KERNEL-} == debug ]] || set -- "$1" CONFIG_RUST_PMU_KUNIT_TEST= "${@:2}"
	kbuild "$kernel" --bind "$1" /modules -- M=/modules "${@:2}"
}

# Kbuild takes a second to find that it has nothing to do, and every boot asks.
update_modules() {
	local inputs
	inputs=$(cd "$checkout" && digest "$(declare -f build_modules)" "$(contents Kbuild rust drivers)")
	[[ $(cat "$1/lab.inputs" 2>/dev/null) != "$inputs" ]] || return 0
	: >"$1/lab.inputs"
	build_modules "$1"
	echo "$inputs" >"$1/lab.inputs"
}

need_modules() {
	local build=update_modules name=${kernel##*/}
	case ${KERNEL-} in
	debian) build=build_debian_modules ;;
	integrated) build=true ;;
	own) build=build_own_modules name=$(digest "$kernel" "$(<"$kernel/.config")") ;;
	esac
	modules=$(incremental "modules-$name" "building the modules" "$build")
}
