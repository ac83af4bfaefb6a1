/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The management registers that all CoreSight components share. */

#include "qemu/osdep.h"
#include "qemu/error-report.h"
#include "qemu/log.h"
#include "qemu/units.h"
#include "hw/qdev-properties.h"
#include "clock.h"
#include "component.h"

enum {
    MANAGEMENT = 0xf00,
    CLAIMSET = 0xfa0,
    CLAIMCLR = 0xfa4,
    LAR = 0xfb0,
    LSR = 0xfb4,
    AUTHSTATUS = 0xfb8,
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

static QSIMPLEQ_HEAD(, CoreSight) components =
    QSIMPLEQ_HEAD_INITIALIZER(components);

void coresight_connect(CoreSight *from, CoreSight *to, unsigned port)
{
    assert(from->output_count < CORESIGHT_OUTPUTS);
    from->outputs[from->output_count] = to;
    from->output_ports[from->output_count++] = port;
    to->inputs[port] = from;
}

void coresight_send(CoreSight *from, uint8_t id, uint8_t byte)
{
    for (unsigned i = 0; i < from->output_count; i++) {
        CoreSight *to = from->outputs[i];

        CORESIGHT_GET_CLASS(to)->receive(to, from->output_ports[i], id, byte);
    }
}

/* A byte leaves only when every output has taken it. */
unsigned coresight_byte_ns(CoreSight *from)
{
    unsigned slowest = from->bus_byte_ns;

    for (unsigned i = 0; i < from->output_count; i++) {
        CoreSight *to = from->outputs[i];
        CoreSightClass *class = CORESIGHT_GET_CLASS(to);

        if (class->byte_ns) {
            slowest = MAX(slowest, class->byte_ns(to, from->output_ports[i]));
        }
    }
    return slowest;
}

bool coresight_flush_input(CoreSight *cs, unsigned port)
{
    CoreSight *input = cs->inputs[port];

    return !input || CORESIGHT_GET_CLASS(input)->flush(input);
}

int64_t coresight_begin_wait(CoreSight *cs)
{
    if (cs->hang_period && cs->waits++ % cs->hang_period == 0) {
        return INT64_MAX;
    }
    return coresight_now() + cs->wait_ns;
}

static void begin_access(CoreSight *cs)
{
    CoreSightClass *own = CORESIGHT_GET_CLASS(cs);
    CoreSight *each;

    /* Such an access can hang a chip's bus, and this board ignores aborts. */
    if (own->has_power && !own->has_power(cs)) {
        error_report("%s: accessed while it has no power",
                     object_get_typename(OBJECT(cs)));
        exit(EXIT_FAILURE);
    }
    coresight_stall_core(cs->access_ns);
    QSIMPLEQ_FOREACH(each, &components, next) {
        CoreSightClass *class = CORESIGHT_GET_CLASS(each);

        if (class->advance) {
            class->advance(each);
        }
    }
}

static uint64_t coresight_read(void *opaque, hwaddr offset, unsigned size)
{
    CoreSight *cs = opaque;
    CoreSightClass *class = CORESIGHT_GET_CLASS(cs);

    begin_access(cs);
    switch (offset) {
    case 0 ... MANAGEMENT - 1:
        return class->read(cs, offset);
    case CLAIMSET:
        return class->claim_tags;
    case CLAIMCLR:
        return cs->claims;
    case LSR:
        return LSR_PRESENT | (cs->locked ? LSR_LOCKED : 0);
    case AUTHSTATUS:
        return class->authentication ? class->authentication(cs) : 0;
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

    begin_access(cs);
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
    QSIMPLEQ_INSERT_TAIL(&components, cs, next);
}

static const Property coresight_properties[] = {
    DEFINE_PROP_UINT32("access-ns", CoreSight, access_ns, 150),
    DEFINE_PROP_UINT32("bus-byte-ns", CoreSight, bus_byte_ns, 1),
    DEFINE_PROP_UINT32("wait-ns", CoreSight, wait_ns, 400),
    DEFINE_PROP_UINT32("hang-period", CoreSight, hang_period, 0),
};

static void coresight_class_init(ObjectClass *class, void *data)
{
    device_class_set_props(DEVICE_CLASS(class), coresight_properties);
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
