/* SPDX-License-Identifier: GPL-2.0-or-later */
/* HiSilicon PCIe PMU: what the rest of QEMU calls. */

#ifndef HW_MISC_HISI_PCIE_PMU_H
#define HW_MISC_HISI_PCIE_PMU_H

/* Counts a transfer, if @as belongs to a device that some PMU watches. */
void hisi_pcie_pmu_dma(AddressSpace *as, uint64_t addr, uint64_t len,
                       bool is_write);

#endif
