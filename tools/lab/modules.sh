# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Our modules, built from the checkout as a user builds them out of tree.

# build_modules DIR [MAKE-ARGUMENT...]
build_modules() {
	[[ ${KERNEL-} != integrated ]] || return 0
	# A copy by checksum, so that only what differs is compiled again.
	sandbox --bind "$1" /modules rsync -rlc --delete --relative --exclude-from=.gitignore \
		Kbuild rust drivers /modules
	kbuild "$kernel" --bind "$1" /modules -- M=/modules "${@:2}" modules
}

need_modules() {
	modules=$(incremental "modules-${kernel##*/}" "building the modules" build_modules)
}
