# SPDX-License-Identifier: GPL-2.0

# Make would expand a `$` in these; the scripts get them as they were typed.
settings := BOARD DRIVER KERNEL SMP ICOUNT FAULT METER FILES OUT SCRIPT TIMEOUT SUITES
settings += LINUX_SRC KDIR BENCHES KMEMLEAK POISON PERF SEED OPERATIONS RELOADS
$(foreach name,$(settings),$(eval override export $(name) := $$(value $(name))))

.PHONY: help demo run test bench stress lint matrix dist deb board-kit modules modules_install clean
.DEFAULT_GOAL := $(if $(KDIR),modules,help)

help:
	@echo 'make demo    boot a board, load the drivers and profile with perf'
	@echo 'make run     the same boot, with a shell or SCRIPT=file'
	@echo 'make test    lint, host tests and guest tests'
	@echo 'make bench   Rust against C, side by side'
	@echo 'make lint    the static checks alone'
	@echo 'make stress  the long stress run, on the debug kernel'
	@echo 'make matrix  the longer tests: every board and fault, and other kernels'
	@echo 'make dist    a source tarball of the last commit'
	@echo 'make deb     a DKMS package for Debian'
	@echo 'make board-kit    a tarball that checks a real board and writes a report'
	@echo 'make KDIR=dir [modules_install | clean]    the modules, for your own kernel'
	@echo 'make KDIR=dir demo | run    boot that kernel with them, on a board of the lab'

demo run:
	@tools/lab/lab $@

test:
	@tools/testing/run

bench:
	@tools/bench/run

matrix:
	@tools/testing/run matrix

deb:
	@packaging/debian/pack

board-kit:
	@tools/board-kit/pack

lint stress:
	@tools/testing/$@

modules modules_install clean:
	+@tools/out-of-tree $@

dist:
	@name=rust-pmu-$$(git describe --always --tags) && \
		git archive --prefix="$$name/" -o "$$name.tar.gz" HEAD && echo "$$name.tar.gz"
