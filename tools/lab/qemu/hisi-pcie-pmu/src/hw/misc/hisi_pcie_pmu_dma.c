/* SPDX-License-Identifier: GPL-2.0-or-later */
/* HiSilicon PCIe PMU: turns the DMA of emulated endpoints into packets. */

#include "qemu/osdep.h"
#include "hw/misc/hisi_pcie_pmu.h"
#include "hw/pci/pci_bridge.h"
#include "hw/pci/pci_bus.h"
#include "hisi_pcie_pmu_internal.h"

#define MAX_PAYLOAD_BYTES 256
#define MAX_READ_REQUEST_BYTES 512
/* In cycles, for each packet. */
#define WRITE_LATENCY 150
#define READ_LATENCY 700

static QLIST_HEAD(, HisiPmu) pmus = QLIST_HEAD_INITIALIZER(pmus);

void hisi_pmu_watch_dma(HisiPmu *s)
{
    QLIST_INSERT_HEAD(&pmus, s, next);
}

static PCIDevice *find_master(PCIBus *bus, AddressSpace *as)
{
    for (int devfn = 0; devfn < PCI_DEVFN_MAX; devfn++) {
        PCIDevice *dev = bus->devices[devfn];

        if (dev && pci_get_address_space(dev) == as) {
            return dev;
        }
    }
    return NULL;
}

/* Cuts a transfer at each multiple of @limit, and counts the pieces. */
static void count_transfer(HisiPmu *s, HisiPacket packet, HisiPacketKind kind,
                           uint64_t addr, uint64_t len, unsigned limit)
{
    packet.kind = kind;
    while (len) {
        uint64_t bytes = MIN(len, limit - addr % limit);

        packet.length = DIV_ROUND_UP(addr % 4 + bytes, 4);
        hisi_pmu_count_packet(s, &packet);
        addr += bytes;
        len -= bytes;
    }
}

void hisi_pcie_pmu_dma(AddressSpace *as, uint64_t addr, uint64_t len,
                       bool is_write)
{
    HisiPmu *s;
    PCIBus *link;

    QLIST_FOREACH(s, &pmus, next) {
        QLIST_FOREACH(link, &pci_get_bus(PCI_DEVICE(s))->child, sibling) {
            uint16_t root_port = pci_get_bdf(link->parent_dev);
            PCIDevice *master = find_master(link, as);
            HisiPacket from = { 0 };

            if (!master || root_port < s->bdf_min || root_port > s->bdf_max) {
                continue;
            }
            from.port = PCI_SLOT(root_port) % HISI_PORTS;
            from.endpoint = pci_get_bdf(master);
            from.latency = is_write ? WRITE_LATENCY : READ_LATENCY;

            hisi_pmu_sync(s);
            if (is_write) {
                count_transfer(s, from, HISI_RX_MWR, addr, len,
                               MAX_PAYLOAD_BYTES);
            } else {
                count_transfer(s, from, HISI_RX_MRD, addr, len,
                               MAX_READ_REQUEST_BYTES);
                count_transfer(s, from, HISI_TX_CPL, addr, len,
                               MAX_PAYLOAD_BYTES);
            }
            hisi_pmu_sync(s);
        }
    }
}
