/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A CoreSight component: 4 KiB of registers, and its ends of the trace bus. */

#ifndef HW_ARM_CORESIGHT_COMPONENT_H
#define HW_ARM_CORESIGHT_COMPONENT_H

#include "hw/sysbus.h"

#define TYPE_CORESIGHT "coresight-component"
#define TYPE_CORESIGHT_ETB "coresight-etb"
#define TYPE_CORESIGHT_FUNNEL "coresight-funnel"
#define TYPE_CORESIGHT_PTM "coresight-ptm"
#define TYPE_CORESIGHT_TPIU "coresight-tpiu"
OBJECT_DECLARE_TYPE(CoreSight, CoreSightClass, CORESIGHT)

#define CORESIGHT_INPUTS 8
/* A second output stands for a replicator that has no registers. */
#define CORESIGHT_OUTPUTS 2

struct CoreSight {
    SysBusDevice parent;
    MemoryRegion registers;
    bool locked;
    uint8_t claims;

    CoreSight *inputs[CORESIGHT_INPUTS];
    CoreSight *outputs[CORESIGHT_OUTPUTS];
    unsigned output_ports[CORESIGHT_OUTPUTS];
    unsigned output_count;
    QSIMPLEQ_ENTRY(CoreSight) next;

    /* The time of a register access, and of a byte on the trace bus. */
    uint32_t access_ns;
    uint32_t bus_byte_ns;
    /* The time that a flush, or a change of the programming bit, takes. */
    uint32_t wait_ns;
    /* If not 0, the first wait never ends, nor does one in so many after it. */
    uint32_t hang_period;
    uint32_t waits;
};

struct CoreSightClass {
    SysBusDeviceClass parent;
    uint16_t part;
    uint8_t device_type;
    uint8_t device_id;
    uint8_t claim_tags;

    void (*reset)(CoreSight *cs);
    /* Whether it can answer. Without this, it always can. */
    bool (*has_power)(CoreSight *cs);
    /* Catches up with the time, before any component's register is accessed. */
    void (*advance)(CoreSight *cs);
    /* The registers below the management block. */
    uint32_t (*read)(CoreSight *cs, hwaddr offset);
    void (*write)(CoreSight *cs, hwaddr offset, uint32_t value);
    uint32_t (*authentication)(CoreSight *cs);
    /* The time for which it holds up an input with each byte. */
    unsigned (*byte_ns)(CoreSight *cs, unsigned port);
    /* Takes a byte of the trace stream @id from an input. */
    void (*receive)(CoreSight *cs, unsigned port, uint8_t id, uint8_t byte);
    /* Asks for all that it and its inputs hold. True once that has left. */
    bool (*flush)(CoreSight *cs);
};

void coresight_connect(CoreSight *from, CoreSight *to, unsigned port);
void coresight_send(CoreSight *from, uint8_t id, uint8_t byte);
unsigned coresight_byte_ns(CoreSight *from);
bool coresight_flush_input(CoreSight *cs, unsigned port);
/* Returns when a wait that begins now will end. */
int64_t coresight_begin_wait(CoreSight *cs);

#endif
