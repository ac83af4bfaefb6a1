# SPDX-License-Identifier: GPL-2.0
#
# Builds rust-pmu's drivers into the kernel, or readies the kernel for its modules.

RUST_PMU_CHECKOUT = $(realpath $(BR2_EXTERNAL_RUST_PMU_PATH)/../..)
RUST_PMU_ROUTE = $(if $(BR2_PACKAGE_RUST_PMU),modules,built-in)
RUST_PMU_DRIVERS = \
	$(if $(BR2_RUST_PMU_ARM_V7),arm_v7) \
	$(if $(BR2_RUST_PMU_ARM_PTM),arm_ptm) \
	$(if $(BR2_RUST_PMU_HISI_PCIE),hisi_pcie)

ifeq ($(BR2_RUST_PMU),y)

# Buildroot's own rustc, which other packages bring, lacks the source of core. And rustc
# takes HOSTCC as its linker, so the flags that Buildroot puts there must go elsewhere.
RUST_PMU_RUSTC := $(shell which rustc)
LINUX_MAKE_FLAGS += \
	RUSTC=$(or $(RUST_PMU_RUSTC),rustc) \
	HOSTCC="$(HOSTCC_NOCCACHE)" \
	HOSTCFLAGS="$(subst -I/,-isystem /,$(HOST_CFLAGS))" \
	HOSTLDFLAGS="$(HOST_LDFLAGS)"

LINUX_KCONFIG_FRAGMENT_FILES += $(foreach driver,$(RUST_PMU_DRIVERS), \
	$(RUST_PMU_CHECKOUT)/configs/$(if $(BR2_PACKAGE_RUST_PMU),modules/)$(driver).config)

RUST_PMU_STEP = $(RUST_PMU_CHECKOUT)/packaging/kernel $(1) $(RUST_PMU_ROUTE)

# With LINUX_OVERRIDE_SRCDIR there is no patch step: the source is copied before each build.
LINUX_RUST_PMU_SET_ASIDE = $(call RUST_PMU_STEP,set-aside) $(LINUX_DIR)
LINUX_PRE_RSYNC_HOOKS += LINUX_RUST_PMU_SET_ASIDE

LINUX_RUST_PMU_PREPARE = $(call RUST_PMU_STEP,prepare) $(LINUX_DIR)
LINUX_POST_PATCH_HOOKS += LINUX_RUST_PMU_PREPARE
LINUX_POST_RSYNC_HOOKS += LINUX_RUST_PMU_PREPARE

define LINUX_RUST_PMU_FINISH_CONFIG
	$(call RUST_PMU_STEP,check) $(LINUX_DIR)/.config $(RUST_PMU_DRIVERS)
	$(call RUST_PMU_STEP,embed) $(LINUX_DIR)/.config $(RUST_PMU_DRIVERS)
endef
LINUX_PRE_BUILD_HOOKS += LINUX_RUST_PMU_FINISH_CONFIG

endif
