/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A CoreSight component: 4 KiB of registers, and its ends of the trace bus. */

#ifndef HW_ARM_CORESIGHT_COMPONENT_H
#define HW_ARM_CORESIGHT_COMPONENT_H

#include "hw/sysbus.h"

#define TYPE_CORESIGHT "coresight-component"
#define TYPE_CORESIGHT_ETB "coresight-etb"
#define TYPE_CORESIGHT_FUNNEL "coresight-funnel"
#define TYPE_CORESIGHT_PTM "coresight-ptm"
OBJECT_DECLARE_TYPE(CoreSight, CoreSightClass, CORESIGHT)

#define CORESIGHT_INPUTS 8

struct CoreSight {
    SysBusDevice parent;
    MemoryRegion registers;
    bool locked;
    uint8_t claims;

    CoreSight *inputs[CORESIGHT_INPUTS];
    CoreSight *output;
    unsigned output_port;
};

struct CoreSightClass {
    SysBusDeviceClass parent;
    uint16_t part;
    uint8_t device_type;
    uint8_t device_id;
    uint8_t claim_tags;

    void (*reset)(CoreSight *cs);
    /* The registers below the management block. */
    uint32_t (*read)(CoreSight *cs, hwaddr offset);
    void (*write)(CoreSight *cs, hwaddr offset, uint32_t value);
    /* Takes a byte of the trace stream @id from an input. */
    void (*receive)(CoreSight *cs, unsigned port, uint8_t id, uint8_t byte);
    /* Sends on whatever this component and those before it hold. */
    void (*flush)(CoreSight *cs);
};

void coresight_connect(CoreSight *from, CoreSight *to, unsigned port);
void coresight_send(CoreSight *from, uint8_t id, uint8_t byte);
void coresight_flush_input(CoreSight *cs, unsigned port);

#endif
