# SPDX-License-Identifier: GPL-2.0
#
# The modules. linux/linux-ext-rust-pmu.mk has the kernel's side.

RUST_PMU_SITE = $(RUST_PMU_CHECKOUT)
RUST_PMU_SITE_METHOD = local
# Leaves out what a build in the checkout has made, and any output directory there.
RUST_PMU_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = --exclude-from=$(RUST_PMU_CHECKOUT)/.gitignore \
	$(addprefix --include=/,Kbuild LICENSE drivers rust) --exclude='/*'
RUST_PMU_LICENSE = GPL-2.0
RUST_PMU_LICENSE_FILES = LICENSE

RUST_PMU_MODULE_MAKE_OPTS = \
	$(if $(BR2_RUST_PMU_ARM_V7),,CONFIG_ARM_V7_PMU_RUST=) \
	$(if $(BR2_RUST_PMU_ARM_PTM),,CONFIG_ARM_PTM_RUST=)

# udev and mdev load a driver by its device's alias, but Buildroot's default /dev has neither.
define RUST_PMU_INSTALL_TARGET_CMDS
	mkdir -p $(TARGET_DIR)/etc/modules-load.d
	sed 's/\.o$$//' $(@D)/modules.order >$(TARGET_DIR)/etc/modules-load.d/rust-pmu.conf
endef

$(eval $(kernel-module))
$(eval $(generic-package))
