# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# What `make demo` runs in the guest of a board with program trace.
set -ex

perf record -b -- trace-tests walk 200000x100
# With --sort in place of --fields, perf would run objdump, which the guest lacks.
perf report --fields overhead,symbol_from,symbol_to --column-widths 8,28,28 --percent-limit 2.5 \
	--stdio --stdio-color never
