/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The management registers that all CoreSight components share. */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "qemu/units.h"
#include "component.h"

enum {
    MANAGEMENT = 0xf00,
    CLAIMSET = 0xfa0,
    CLAIMCLR = 0xfa4,
    LAR = 0xfb0,
    LSR = 0xfb4,
    DEVID = 0xfc8,
    DEVTYPE = 0xfcc,
    PIDR4 = 0xfd0,
    PIDR0 = 0xfe0,
    CIDR0 = 0xff0,
};

#define UNLOCK_KEY 0xc5acce55
#define LSR_PRESENT BIT(0)
#define LSR_LOCKED BIT(1)
#define DESIGNER_ARM 0x000bb000
#define DESIGNER_ARM_BANK 4
#define COMPONENT_ID 0xb105900d

void coresight_connect(CoreSight *from, CoreSight *to, unsigned port)
{
    from->output = to;
    from->output_port = port;
    to->inputs[port] = from;
}

void coresight_send(CoreSight *from, uint8_t id, uint8_t byte)
{
    CoreSight *to = from->output;

    CORESIGHT_GET_CLASS(to)->receive(to, from->output_port, id, byte);
}

void coresight_flush_input(CoreSight *cs, unsigned port)
{
    CoreSight *input = cs->inputs[port];

    if (input) {
        CORESIGHT_GET_CLASS(input)->flush(input);
    }
}

static uint64_t coresight_read(void *opaque, hwaddr offset, unsigned size)
{
    CoreSight *cs = opaque;
    CoreSightClass *class = CORESIGHT_GET_CLASS(cs);

    switch (offset) {
    case 0 ... MANAGEMENT - 1:
        return class->read(cs, offset);
    case CLAIMSET:
        return class->claim_tags;
    case CLAIMCLR:
        return cs->claims;
    case LSR:
        return LSR_PRESENT | (cs->locked ? LSR_LOCKED : 0);
    case DEVID:
        return class->device_id;
    case DEVTYPE:
        return class->device_type;
    case PIDR4:
        return DESIGNER_ARM_BANK;
    case PIDR0 ... PIDR0 + 12:
        return extract32(DESIGNER_ARM | class->part, (offset - PIDR0) * 2, 8);
    case CIDR0 ... CIDR0 + 12:
        return extract32(COMPONENT_ID, (offset - CIDR0) * 2, 8);
    default:
        return 0;
    }
}

static void coresight_write(void *opaque, hwaddr offset, uint64_t value,
                            unsigned size)
{
    CoreSight *cs = opaque;
    CoreSightClass *class = CORESIGHT_GET_CLASS(cs);

    if (offset == LAR) {
        cs->locked = value != UNLOCK_KEY;
    } else if (cs->locked) {
        qemu_log_mask(LOG_GUEST_ERROR, "%s: write to 0x%x while locked\n",
                      object_get_typename(OBJECT(cs)), (unsigned)offset);
    } else if (offset == CLAIMSET) {
        cs->claims |= value & class->claim_tags;
    } else if (offset == CLAIMCLR) {
        cs->claims &= ~value;
    } else if (offset < MANAGEMENT) {
        class->write(cs, offset, value);
    }
}

static const MemoryRegionOps coresight_ops = {
    .read = coresight_read,
    .write = coresight_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 4 },
};

static void coresight_reset(Object *object, ResetType type)
{
    CoreSight *cs = CORESIGHT(object);

    cs->locked = true;
    cs->claims = 0;
    CORESIGHT_GET_CLASS(cs)->reset(cs);
}

static void coresight_init(Object *object)
{
    CoreSight *cs = CORESIGHT(object);

    memory_region_init_io(&cs->registers, object, &coresight_ops, cs,
                          object_get_typename(object), 4 * KiB);
    sysbus_init_mmio(SYS_BUS_DEVICE(object), &cs->registers);
}

static void coresight_class_init(ObjectClass *class, void *data)
{
    RESETTABLE_CLASS(class)->phases.hold = coresight_reset;
}

static const TypeInfo coresight_types[] = {
    {
        .name = TYPE_CORESIGHT,
        .parent = TYPE_SYS_BUS_DEVICE,
        .abstract = true,
        .instance_size = sizeof(CoreSight),
        .instance_init = coresight_init,
        .class_size = sizeof(CoreSightClass),
        .class_init = coresight_class_init,
    },
};

DEFINE_TYPES(coresight_types)
