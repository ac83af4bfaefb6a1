# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The lab as a library. Each need_* function builds one part, unless it is
# cached, and sets the variable of that name to its directory.

set -euo pipefail
shopt -s inherit_errexit nullglob

lab=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
checkout=$(realpath "$lab/../..")

die() {
	echo "rust-pmu: $*" >&2
	exit 1
}

# settle_path NAME: makes the user's path absolute, if it is set. Not every shell expands
# the tilde in `make FILES=~/dir`.
settle_path() {
	local -n path=$1
	case ${path-} in
	'' | /*) ;;
	\~ | \~/*) path=$HOME${path#\~} ;;
	*) path=$PWD/$path ;;
	esac
}

# untar OPTION...: unpacks standard input. Left to itself, tar stops at the end-of-archive mark,
# and a writer that has padding still to send dies of SIGPIPE.
untar() {
	tar -x --ignore-zeros --no-same-owner "$@"
}

source "$checkout/tools/supported.sh"
source "$lab/cache.sh"
source "$lab/toolchain.sh"
source "$lab/sources.sh"
source "$lab/kernel.sh"
source "$lab/modules.sh"
source "$lab/own-kernel.sh"
source "$lab/debian.sh"
source "$lab/qemu.sh"
source "$lab/guest.sh"
source "$lab/perf.sh"
source "$lab/settings.sh"
source "$lab/boot.sh"
