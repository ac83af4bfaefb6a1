# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# What `make demo` runs in the guest of a board with a CPU PMU.
set -e

# show TITLE COMMAND...
show() {
	printf '\n== %s\n$ ' "$1"
	shift
	echo "$*"
	"$@"
}

printf '\n== The driver\n'
dmesg | grep -E 'rust_pmu: samples|arm_v7_pmu_rust|hw perfevents' || true

events=task-clock,cycles,instructions
title="A loop of 5 instructions, 10,000,000 times"
# QEMU's own PMU, which the virt boards have, counts no branches.
case $BOARD in
virt-*) ;;
*)
	events=$events,branches
	title="$title. It has 3 branches; one is never taken"
	;;
esac
show "$title" perf stat -e "$events" workload branches 10000000

show "Two functions with a 3:1 load, sampled 1,000 times a second" \
	perf record -B -N --no-bpf-event -e cycles -F 1000 workload split 100
show "The profile" perf report --stdio --show-nr-samples --sort symbol --percent-limit 1 |
	grep -Ev '^#? *$|^# (To display|\(|Total Lost)'
