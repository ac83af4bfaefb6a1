# SPDX-License-Identifier: GPL-2.0
#
# Builds rust-pmu's drivers into a kernel, or readies the kernel for its modules.
# Name this class in KERNEL_CLASSES.

FILESEXTRAPATHS:prepend = "${RUST_PMU_DIR}/packaging/yocto/fragments:"
SRC_URI:append = " ${@' '.join('file://%s-${RUST_PMU_ROUTE}.cfg' % name for name in d.getVar('RUST_PMU_DRIVERS').split())}"

RUST_PMU_INPUTS = "Documentation Kbuild Kconfig configs drivers packaging/kernel rust \
    tools/integrate tools/patches tools/series.sh tools/supported.sh"
do_kernel_configme[file-checksums] += "${@' '.join('${RUST_PMU_DIR}/%s:True' % name for name in d.getVar('RUST_PMU_INPUTS').split())}"

# This task resets the files that git knows, and it can run again on a tree that we have prepared.
rust_pmu_set_aside() {
	"${RUST_PMU_DIR}/packaging/kernel" set-aside "${RUST_PMU_ROUTE}" "${S}"
}
do_validate_branches[prefuncs] += "rust_pmu_set_aside"

# Not part of do_patch, which externalsrc and devtool delete.
rust_pmu_prepare() {
	"${RUST_PMU_DIR}/packaging/kernel" prepare "${RUST_PMU_ROUTE}" "${S}"
}
do_kernel_configme[prefuncs] += "rust_pmu_prepare"

rust_pmu_check() {
	"${RUST_PMU_DIR}/packaging/kernel" check "${RUST_PMU_ROUTE}" "${B}/.config" ${RUST_PMU_DRIVERS}
}
do_configure[postfuncs] += "rust_pmu_check"

# After do_kernel_configcheck, which would report the user's option as changed.
rust_pmu_embed() {
	"${RUST_PMU_DIR}/packaging/kernel" embed "${RUST_PMU_ROUTE}" "${B}/.config" ${RUST_PMU_DRIVERS}
}
do_compile[prefuncs] += "rust_pmu_embed"

python () {
    if not bb.data.inherits_class('kernel-yocto-rust', d):
        raise bb.parse.SkipRecipe("rust-pmu needs a recipe that inherits kernel-yocto, and 'rust' in KERNEL_FEATURES")
}
