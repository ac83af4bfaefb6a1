/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PTM's registers and its trace filter (Arm IHI 0035B, chapter 3). */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "hw/qdev-properties.h"
#include "cpu.h"
#include "clock.h"
#include "ptm.h"

enum {
    ETMCR = 0x000,
    ETMCCR = 0x004,
    ETMTRIGGER = 0x008,
    ETMSR = 0x010,
    ETMTEEVR = 0x020,
    ETMTECR1 = 0x024,
    ETMACVR = 0x040,
    ETMACTR = 0x080,
    ETMSYNCFR = 0x1e0,
    ETMIDR = 0x1e4,
    ETMTRACEIDR = 0x200,
    ETMPDSR = 0x314,
};

#define CONTROL_POWER_DOWN BIT(0)
#define CONTROL_PROGRAM BIT(10)
#define CONTROL_STORED \
    (CONTROL_POWER_DOWN | PTM_CONTROL_BROADCAST | CONTROL_PROGRAM)
/* Cycle counts, context IDs, timestamps and the return stack. */
#define CONTROL_NOT_MODELLED 0x3000d000
#define STATUS_OVERFLOW BIT(0)
#define STATUS_PROGRAM BIT(1)
/* Both kinds of non-invasive debug exist, and each has a bit that allows it. */
#define AUTH_IMPLEMENTED (BIT(3) | BIT(7))
#define AUTH_NON_SECURE BIT(2)
#define AUTH_SECURE BIT(6)
#define POWER_STATUS_ON BIT(0)
#define ENABLE_EXCLUDE BIT(24)
#define ACCESS_EXECUTE 1

#define RANGES (PTM_COMPARATORS / 2)
/* Has an ID register, and is memory mapped. */
#define CONFIGURATION (BIT(31) | BIT(27) | RANGES)
#define ID_PFT_1_0 0x411cf301
#define ID_PFT_1_1 0x411cf311

enum {
    RESOURCE_ADDRESS = 0x00,
    RESOURCE_RANGE = 0x10,
    RESOURCE_NON_SECURE = 0x6d,
    RESOURCE_ALWAYS = 0x6f,
};

static bool state_matches(const Ptm *ptm, unsigned comparator, PftPlace place)
{
    uint32_t type = ptm->access_types[comparator];
    unsigned low = place.secure ? 10 : 11;

    if (!ptm->mode_comparison) {
        /* Either state, Non-secure, Secure, or a reserved value. */
        unsigned level = extract32(type, 10, 2);

        return level == 0 || level == (place.secure ? 2 : 1);
    }
    switch (extract32(type, low + 2, 1) << 1 | extract32(type, low, 1)) {
    case 0:
        return true;
    case 1:
        return false;
    case 2:
        return !place.user;
    default:
        return place.user;
    }
}

static bool range_overlaps(const Ptm *ptm, unsigned range, PftPlace start,
                           uint32_t end)
{
    const uint32_t *limits = &ptm->addresses[2 * range];

    return limits[0] <= end && limits[1] > start.address &&
           state_matches(ptm, 2 * range, start);
}

static bool range_covers(const Ptm *ptm, unsigned range, PftPlace start,
                         uint32_t end)
{
    const uint32_t *limits = &ptm->addresses[2 * range];

    return limits[0] <= start.address && limits[1] > end &&
           state_matches(ptm, 2 * range, start);
}

static bool resource_is_active(const Ptm *ptm, unsigned resource,
                               PftPlace start, uint32_t end)
{
    switch (resource) {
    case RESOURCE_ADDRESS ... RESOURCE_ADDRESS + PTM_COMPARATORS - 1:
        return start.address <= ptm->addresses[resource] &&
               ptm->addresses[resource] <= end &&
               state_matches(ptm, resource, start);
    case RESOURCE_RANGE ... RESOURCE_RANGE + RANGES - 1:
        return range_overlaps(ptm, resource - RESOURCE_RANGE, start, end);
    case RESOURCE_NON_SECURE:
        return !start.secure;
    default:
        return resource == RESOURCE_ALWAYS;
    }
}

static bool event_is_active(const Ptm *ptm, uint32_t event, PftPlace start,
                            uint32_t end)
{
    bool a = resource_is_active(ptm, extract32(event, 0, 7), start, end);
    bool b = resource_is_active(ptm, extract32(event, 7, 7), start, end);
    bool functions[] = {
        a, !a, a && b, !a && b, !a && !b, a || b, !a || b, !a || !b,
    };

    return functions[extract32(event, 14, 3)];
}

static uint32_t ptm_authentication(CoreSight *cs)
{
    Ptm *ptm = CORESIGHT_PTM(cs);

    return AUTH_IMPLEMENTED | (ptm->niden ? AUTH_NON_SECURE : 0) |
           (ptm->niden && ptm->spniden ? AUTH_SECURE : 0);
}

static bool is_allowed(const Ptm *ptm, PftPlace place)
{
    return ptm->niden && (ptm->spniden || !(place.secure || ptm->secure));
}

bool ptm_traces_block(const Ptm *ptm, PftPlace start, uint32_t end)
{
    bool exclude = ptm->enable_control & ENABLE_EXCLUDE;
    bool matched = false;

    for (unsigned range = 0; range < RANGES; range++) {
        if (ptm->enable_control & BIT(range)) {
            matched |= exclude ? range_covers(ptm, range, start, end)
                               : range_overlaps(ptm, range, start, end);
        }
    }
    return matched != exclude && is_allowed(ptm, start) &&
           event_is_active(ptm, ptm->enable_event, start, end);
}

/* Finds a register that only holds a setting, and the bits that it has. */
static uint32_t *find_setting(Ptm *ptm, hwaddr offset, uint32_t *bits)
{
    switch (offset) {
    case ETMTRIGGER:
        *bits = 0x1ffff;
        return &ptm->trigger_event;
    case ETMTEEVR:
        *bits = 0x1ffff;
        return &ptm->enable_event;
    case ETMTECR1:
        *bits = ENABLE_EXCLUDE | (BIT(RANGES) - 1);
        return &ptm->enable_control;
    case ETMACVR ... ETMACVR + 4 * PTM_COMPARATORS - 1:
        *bits = UINT32_MAX;
        return &ptm->addresses[(offset - ETMACVR) / 4];
    case ETMACTR ... ETMACTR + 4 * PTM_COMPARATORS - 1:
        *bits = ptm->mode_comparison ? 0x3c00 : 0xc00;
        return &ptm->access_types[(offset - ETMACTR) / 4];
    case ETMSYNCFR:
        *bits = 0xffc;
        return &ptm->sync_period;
    case ETMTRACEIDR:
        *bits = 0x7f;
        return &ptm->trace_id;
    default:
        return NULL;
    }
}

static uint32_t ptm_read(CoreSight *cs, hwaddr offset)
{
    Ptm *ptm = CORESIGHT_PTM(cs);
    uint32_t bits;
    uint32_t *setting = find_setting(ptm, offset, &bits);

    switch (offset) {
    case ETMCR:
        return ptm->control;
    case ETMCCR:
        return CONFIGURATION;
    case ETMSR:
        return (ptm->programmable ? STATUS_PROGRAM : 0) |
               (ptm->flow.overflowed ? STATUS_OVERFLOW : 0);
    case ETMACTR ... ETMACTR + 4 * PTM_COMPARATORS - 1:
        return *setting | ACCESS_EXECUTE;
    case ETMIDR:
        return ptm->mode_comparison ? ID_PFT_1_1 : ID_PFT_1_0;
    case ETMPDSR:
        return POWER_STATUS_ON;
    default:
        return setting ? *setting : 0;
    }
}

static void write_control(Ptm *ptm, uint32_t value)
{
    uint32_t writable = ptm->control & CONTROL_POWER_DOWN ? CONTROL_POWER_DOWN
                                                          : CONTROL_STORED;

    if (value & CONTROL_NOT_MODELLED) {
        qemu_log_mask(LOG_UNIMP, "coresight-ptm: ETMCR options 0x%x\n",
                      value & CONTROL_NOT_MODELLED);
    }
    if ((ptm->control ^ value) & writable & CONTROL_PROGRAM) {
        ptm->settles_at = coresight_begin_wait(CORESIGHT(ptm));
    }
    ptm->control = (ptm->control & ~writable) | (value & writable);
    ptm_set_running(ptm,
                    !(ptm->control & (CONTROL_POWER_DOWN | CONTROL_PROGRAM)));
    if (ptm->control & CONTROL_POWER_DOWN) {
        ptm->stream.fifo.count = 0;
        ptm->flow.overflowed = false;
        ptm->settles_at = 0;
    }
}

static void ptm_advance(CoreSight *cs)
{
    Ptm *ptm = CORESIGHT_PTM(cs);
    bool empty = !trace_fifo_advance(&ptm->stream.fifo);
    bool wanted = ptm->control & CONTROL_PROGRAM;

    if (wanted != ptm->programmable && (empty || !wanted) &&
        coresight_now() >= ptm->settles_at) {
        ptm->programmable = wanted;
    }
}

static void ptm_write(CoreSight *cs, hwaddr offset, uint32_t value)
{
    Ptm *ptm = CORESIGHT_PTM(cs);
    uint32_t bits;
    uint32_t *setting = find_setting(ptm, offset, &bits);

    if (offset == ETMCR) {
        write_control(ptm, value);
    } else if (setting && (ptm->running || !ptm->programmable ||
                           ptm->control & CONTROL_POWER_DOWN)) {
        qemu_log_mask(LOG_GUEST_ERROR,
                      "coresight-ptm: write to 0x%x outside programming\n",
                      (unsigned)offset);
    } else if (setting) {
        *setting = value & bits;
    }
}

static bool ptm_flush(CoreSight *cs)
{
    PftStream *stream = &CORESIGHT_PTM(cs)->stream;

    pft_flush(stream);
    return !trace_fifo_advance(&stream->fifo);
}

static bool ptm_has_power(CoreSight *cs)
{
    return CORESIGHT_PTM(cs)->cpu->power_state != PSCI_OFF;
}

static void ptm_reset(CoreSight *cs)
{
    Ptm *ptm = CORESIGHT_PTM(cs);

    ptm_set_running(ptm, false);
    ptm->control = CONTROL_POWER_DOWN | CONTROL_PROGRAM;
    ptm->programmable = true;
    ptm->sync_period = 1024;
    ptm->trace_id = 0;
}

static void ptm_realize(DeviceState *device, Error **errp)
{
    ptm_attach_to_core(CORESIGHT_PTM(device));
}

static const Property ptm_properties[] = {
    DEFINE_PROP_LINK("cpu", Ptm, cpu, TYPE_ARM_CPU, ARMCPU *),
    DEFINE_PROP_BOOL("mode-comparison", Ptm, mode_comparison, false),
    DEFINE_PROP_BOOL("niden", Ptm, niden, true),
    DEFINE_PROP_BOOL("spniden", Ptm, spniden, false),
    DEFINE_PROP_BOOL("secure", Ptm, secure, false),
};

static void ptm_class_init(ObjectClass *object_class, void *data)
{
    CoreSightClass *class = CORESIGHT_CLASS(object_class);

    DEVICE_CLASS(class)->realize = ptm_realize;
    device_class_set_props(DEVICE_CLASS(class), ptm_properties);
    class->part = 0x950;
    class->device_type = 0x13;
    class->claim_tags = 0xff;
    class->reset = ptm_reset;
    class->has_power = ptm_has_power;
    class->advance = ptm_advance;
    class->authentication = ptm_authentication;
    class->read = ptm_read;
    class->write = ptm_write;
    class->flush = ptm_flush;
}

static const TypeInfo ptm_types[] = {
    {
        .name = TYPE_CORESIGHT_PTM,
        .parent = TYPE_CORESIGHT,
        .instance_size = sizeof(Ptm),
        .class_init = ptm_class_init,
    },
};

DEFINE_TYPES(ptm_types)
