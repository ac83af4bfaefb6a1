# SPDX-License-Identifier: GPL-2.0

# Make would expand a `$` in these; the scripts get them as they were typed.
settings := BOARD DRIVER KERNEL SMP ICOUNT FAULT METER FILES SCRIPT TIMEOUT SUITES LINUX_SRC KDIR
$(foreach name,$(settings),$(eval override export $(name) := $$(value $(name))))

.PHONY: help demo run test lint

help:
	@echo 'make demo    boot a board, load the drivers and profile with perf'
	@echo 'make run     the same boot, with a shell or SCRIPT=file'
	@echo 'make test    lint, host tests and guest tests'

demo run:
	@tools/lab/lab $@

test:
	@tools/testing/run

lint:
	@tools/testing/lint
