# SPDX-License-Identifier: GPL-2.0
#
# The library and the drivers are built from one directory, because kbuild
# cannot make a crate in one directory wait for a crate in another.

ifdef KBUILD_EXTMOD
CONFIG_RUST_PMU := m
CONFIG_ARM_V7_PMU_RUST := $(if $(CONFIG_CPU_V7),m)
CONFIG_ARM_PTM_RUST := $(if $(and $(CONFIG_CPU_V7),$(CONFIG_ARM_AMBA)),m)
CONFIG_HISI_PCIE_PMU_RUST := $(if $(and $(CONFIG_ARM64),$(CONFIG_PCI_MSI)),m)
CONFIG_RUST_PMU_KUNIT_TEST := $(filter y,$(CONFIG_KUNIT))
unpatched := $(if $(CONFIG_PERF_MODULAR_PMUS),,y)
library := rust/pmu
driver-dir := drivers/perf/
else
# tools/integrate puts every crate beside this file.
library := pmu
driver-dir :=
endif

obj-$(CONFIG_RUST_PMU) += rust_pmu.o
rust_pmu-y := $(addprefix $(library)/,rust_pmu.o exports.o)
rust_pmu-y += $(addprefix $(library)/shims/,perf.o trace.o)
rust_pmu-$(CONFIG_ARM_AMBA) += $(library)/shims/amba.o

ifdef unpatched
rust_pmu-y += $(addprefix $(library)/unpatched/,sample.o shims.o)
bindgen-input := unpatched/shims.h
RUSTFLAGS_$(library)/rust_pmu.o := --cfg unpatched
else
rust_pmu-y += $(library)/shims/sample.o
bindgen-input := shims/shims.h
RUSTFLAGS_$(library)/rust_pmu.o := --cfg core_delivery
endif

obj-$(CONFIG_ARM_V7_PMU_RUST) += arm_v7_pmu_rust.o
arm_v7_pmu_rust-y := $(driver-dir)arm_v7/arm_v7_pmu_rust.o

obj-$(CONFIG_ARM_PTM_RUST) += arm_ptm_rust.o
arm_ptm_rust-y := $(driver-dir)arm_ptm/arm_ptm_rust.o

obj-$(CONFIG_HISI_PCIE_PMU_RUST) += hisi_pcie_pmu_rust.o
hisi_pcie_pmu_rust-y := $(driver-dir)hisi_pcie/hisi_pcie_pmu_rust.o

drivers := $(arm_v7_pmu_rust-y) $(arm_ptm_rust-y) $(hisi_pcie_pmu_rust-y)

# rustc makes ARM code even for a Thumb-2 kernel, and the module loader refuses a
# direct call from one to the other.
ifdef CONFIG_THUMB2_KERNEL
KBUILD_RUSTFLAGS_MODULE += -Ctarget-feature=+long-calls
endif

# When it optimises for size, rustc keeps iterator adapters out of line, and their names
# are too long for modpost and kallsyms.
rustflags-$(CONFIG_CC_OPTIMIZE_FOR_SIZE) += -Copt-level=2

# The library crate, and its metadata for the drivers.

library-out := $(abspath $(obj)/$(library))

RUSTFLAGS_$(library)/rust_pmu.o += --emit=metadata=$(library-out)/librust_pmu.rmeta \
	$(if $(CONFIG_RUST_PMU_KUNIT_TEST),--cfg kunit_tests)
$(obj)/$(library)/rust_pmu.o: export RUST_PMU_BINDINGS := $(library-out)/bindings_generated.rs
$(obj)/$(library)/rust_pmu.o: $(obj)/$(library)/bindings_generated.rs

$(foreach driver,$(drivers),$(eval RUSTFLAGS_$(driver) := -L $(library-out) --extern rust_pmu))
$(addprefix $(obj)/,$(drivers)): $(obj)/$(library)/rust_pmu.o

# Bindings. bindgen parses with Clang whichever compiler builds the kernel, so
# it gets only the flags that shape types.

bindgen-target-arm := arm-linux-gnueabi
bindgen-target-arm64 := aarch64-linux-gnu
bindgen-cflags = -Wp,-MMD,$(depfile) -w --target=$(bindgen-target-$(SRCARCH)) -nostdinc \
	$(LINUXINCLUDE) -include $(srctree)/include/linux/compiler_types.h \
	$(filter -D% -U% -std=% -fms-% -fshort-wchar -funsigned-char -m%-endian -march=% -mthumb, \
		$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS)) \
	-DKBUILD_MODNAME='"rust_pmu"' -DMODULE -D__BINDGEN__ -fno-builtin

quiet_cmd_rust_pmu_bindgen = BINDGEN $@
      cmd_rust_pmu_bindgen = $(BINDGEN) $< --rust-target 1.85 --use-core --ctypes-prefix ffi \
	$(foreach word,$(shell grep -v '^$(pound)' $(src)/$(library)/bindgen_parameters),'$(word)') \
	-o $@ -- $(bindgen-cflags)

targets += $(library)/bindings_generated.rs
$(obj)/$(library)/bindings_generated.rs: $(src)/$(library)/$(bindgen-input) \
		$(src)/$(library)/bindgen_parameters FORCE
	$(call if_changed_dep,rust_pmu_bindgen)

# Exports: every Rust symbol of the library, for drivers built elsewhere too.
# What module! makes is left out: some of it is in sections that the linker discards.

quiet_cmd_rust_pmu_exports = EXPORTS $@
      cmd_rust_pmu_exports = $(NM) -p --defined-only $< | \
	awk '$$2 ~ /^[TRDB]$$/ && $$3 ~ /^_R/ && $$3 !~ /__module_init/ \
		{ print "extern int " $$3 "; EXPORT_SYMBOL_GPL(" $$3 ");" }' > $@

targets += $(library)/exports_generated.h
$(obj)/$(library)/exports_generated.h: $(obj)/$(library)/rust_pmu.o FORCE
	$(call if_changed,rust_pmu_exports)

$(obj)/$(library)/exports.o: $(obj)/$(library)/exports_generated.h
CFLAGS_$(library)/exports.o := -I $(library-out)

ifdef CONFIG_MODVERSIONS
# The symbols' types are in the Rust object; the list declares them all as int.
$(obj)/$(library)/exports.o: private cmd_gensymtypes_c = $(call getexportsymbols,\1) | \
	$(objtree)/scripts/gendwarfksyms/gendwarfksyms $(obj)/$(library)/rust_pmu.o
endif
