# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For the benchmarks of the CPU driver.

# KERNEL=plain or KERNEL=integrated measures only that one, and leaves the manual alone.
only_kernel=${KERNEL-}

# shellcheck source=tools/testing/suite.sh
source "$(dirname "${BASH_SOURCE[0]}")/../testing/suite.sh"

[[ -z $only_kernel ]] || choose only_kernel plain integrated
# shellcheck disable=SC2034 # for the benchmarks
read -ra kernels <<<"${only_kernel:-plain integrated}"
manual=$checkout/Documentation
figures=
read_settings
need_toolchain

# measure CONTENDER [SETTING=VALUE...] COMMANDS: adds what they print to the figures.
measure() {
	local output
	output=$(in_guest ICOUNT=2 METER=on "${@:2}") || die "$output"
	figures+=$(sed "/^#/d; s/^/$1 /" <<<"$output")$'\n'
}

build_report() {
	cargo_in "$1" build --package bench-report
}

# report NAME: prints a table or the plot of the figures.
report() {
	local dir
	dir=$(incremental bench-report "building the report" build_report)
	printf %s "$figures" | sandbox --ro-bind "$dir" /cargo /cargo/tools/target/debug/bench-report "$1"
}

# publish NAME COMMAND...: shows its output, and puts that between the manual's two marks for NAME.
# A table with a missed target is published too, and then fails the benchmark.
publish() {
	local text status=0
	text=$("${@:2}") || status=$?
	((status == 0)) || [[ $text == *'(missed)'* ]] || die "$text"
	echo "$text"
	[[ -n $only_kernel ]] || sed -i "/^\.\. begin $1\$/,/^\.\. end $1\$/{//!d}
		/^\.\. begin $1\$/r /dev/stdin" "$manual/performance.rst" <<<$'\n'"$text"$'\n'
	return "$status"
}
