# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For the scripts in suites/ and matrix/, each of which prints TAP results.

# A suite says which board it wants; the caller's settings must not leak in.
unset BOARD DRIVER KERNEL SMP ICOUNT FAULT METER KMEMLEAK POISON PERF FILES OUT SCRIPT KDIR

# shellcheck source=tools/lab/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../lab/lib.sh"

# in_guest [SETTING=VALUE...] COMMANDS: boots a board and runs the commands.
in_guest() {
	echo "# boot: ${*:1:$#-1}"
	env TIMEOUT=900 "${@:1:$#-1}" SCRIPT=<(printf 'set -e\n%s\n' "${!#}") "$lab/lab" run
}

# expect NAME COMMAND...: one test, which passes if the command succeeds.
expect() {
	if "${@:2}"; then
		echo "ok - $1"
	else
		echo "not ok - $1"
	fi
}

# stress_run COMMAND SETTING...: one test, on a fast CPU and with freed memory poisoned.
stress_run() {
	expect "${*:2}: the kernel reports nothing" in_guest ICOUNT=0 POISON=on "${@:2}" "$1"
}

# Prints a guest's command for the results of the library's KUnit tests, which run as it loads into
# the debug kernel. KUnit indents the cases of a suite, and TAP's reader would not see those.
kunit_results() {
	cat <<-'EOF'
		cat /sys/kernel/debug/kunit/rust_pmu*/results >kunit
		sed -E "s/^ +((not )?ok) [0-9]+/\1 - KUnit:/; t; s/^/# /" kunit
		grep -Eq '^ +ok ' kunit
	EOF
}

build_test_module() {
	sandbox --bind "$1" /module rsync -rc tools/testing/modules/ /module
	kbuild "$kernel" --bind "$1" /module -- M=/module TEST_MODULE="$test_module" modules
	install -D -t "$1/files" "$1/$test_module.ko"
}

# test_module NAME: prints a directory for FILES, with that module of modules/ for ARM's $KERNEL.
test_module() {
	local arch=arm test_module=$1 dir
	need_toolchain
	need_kernel
	dir=$(incremental "$1-${kernel##*/}" "building $1.ko" build_test_module)
	echo "$dir/files"
}
