/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Cortex-A9 PMU: the device. Each core gets one, in place of QEMU's own PMU:
 *
 *   -global cortex-a9-arm-cpu.pmu=off -device cortex-a9-pmu,cpu=0,spi=60
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/timer.h"
#include "hw/intc/arm_gic.h"
#include "hw/qdev-properties.h"
#include "system/cpu-timers.h"
#include "pmu.h"

#define TYPE_A9_PMU "cortex-a9-pmu"
OBJECT_DECLARE_SIMPLE_TYPE(A9Pmu, A9_PMU)

A9Pmu *a9_pmus[A9_PMU_MAX_CPUS + 1];

static const Property a9_pmu_properties[] = {
    DEFINE_PROP_UINT32("cpu", A9Pmu, cpu_index, 0),
    /* The interrupt, numbered as in a device tree. Negative: not connected. */
    DEFINE_PROP_INT32("spi", A9Pmu, spi, -1),
    /* What the core says that it is, if not QEMU's Cortex-A9 r0p0. */
    DEFINE_PROP_UINT32("midr", A9Pmu, midr, 0),
    /* What tells the PMUs of the Cortex-A5, A8 and A9 apart. */
    DEFINE_PROP_UINT8("idcode", A9Pmu, idcode, 0x09),
    DEFINE_PROP_UINT8("event-counters", A9Pmu, event_counters, 6),
    DEFINE_PROP_UINT8("instruction-event", A9Pmu, instruction_event, 0x68),
    /* A mask of counters, each of which sets no flag at every Nth overflow. */
    DEFINE_PROP_UINT32("lossy-counters", A9Pmu, lossy_counters, 0),
    DEFINE_PROP_UINT32("lose-every", A9Pmu, lose_every, 1),
    /* Event 0x12 leaves out the branches that are not taken. */
    DEFINE_PROP_BOOL("taken-only", A9Pmu, taken_only, false),
    /* Non-invasive debug is off. Only a secure kernel can reach SDER. */
    DEFINE_PROP_BOOL("gated", A9Pmu, gated, false),
    DEFINE_PROP_BOOL("secure", A9Pmu, secure, false),
    /* The PMU stands still unless the board has switched its clock on. */
    DEFINE_PROP_BOOL("unclocked", A9Pmu, unclocked, false),
    /* The core has PSCI firmware, which can power it down. */
    DEFINE_PROP_BOOL("power-down", A9Pmu, power_down, false),
    DEFINE_PROP_BOOL("meter", A9Pmu, meter, false),
};

static void look_due(void *opaque)
{
    a9_pmu_catch_up(opaque);
    a9_pmu_update_interrupt(opaque);
}

static void leave_mode(ARMCPU *cpu, void *opaque)
{
    a9_pmu_catch_up(opaque);
}

static void enter_mode(ARMCPU *cpu, void *opaque)
{
    a9_pmu_look_ahead(opaque);
}

static void a9_pmu_realize(DeviceState *dev, Error **errp)
{
    A9Pmu *pmu = A9_PMU(dev);
    CPUState *cs = qemu_get_cpu(pmu->cpu_index);
    Object *gic = object_resolve_path_type("", TYPE_ARM_GIC, NULL);

    if (icount_enabled() == ICOUNT_ADAPTATIVE) {
        error_setg(errp, "needs a fixed shift with -icount");
        return;
    }
    if (!cs || pmu->cpu_index >= A9_PMU_MAX_CPUS || a9_pmu_of(cs) ||
        (pmu->cpu_index && !a9_pmus[pmu->cpu_index - 1])) {
        error_setg(errp, "CPU %u is absent, taken or out of order",
                   pmu->cpu_index);
        return;
    }
    pmu->cpu = ARM_CPU(cs);
    if (arm_feature(&pmu->cpu->env, ARM_FEATURE_PMU)) {
        error_setg(errp, "needs a CPU with pmu=off");
        return;
    }
    if (pmu->event_counters > A9_PMU_CYCLE_COUNTER || !pmu->lose_every) {
        error_setg(errp, "event-counters or lose-every is out of range");
        return;
    }
    if (pmu->spi >= 0) {
        if (!gic || pmu->spi >= ARM_GIC_COMMON(gic)->num_irq - GIC_INTERNAL) {
            error_setg(errp, "the board has no SPI %d", pmu->spi);
            return;
        }
        pmu->irq = qdev_get_gpio_in(DEVICE(gic), pmu->spi);
    }

    if (pmu->power_down) {
        pmu->cpu->psci_conduit = QEMU_PSCI_CONDUIT_SMC;
        cs->start_powered_off = cs != first_cpu;
    }
    pmu->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, look_due, pmu);
    pmu->arrivals = g_array_new(false, false, sizeof(int64_t));
    pmu->megahertz = A9_FULL_MEGAHERTZ;
    if (pmu->gated && pmu->secure) {
        arm_register_pre_el_change_hook(pmu->cpu, leave_mode, pmu);
        arm_register_el_change_hook(pmu->cpu, enter_mode, pmu);
    }
    a9_pmus[pmu->cpu_index] = pmu;
    a9_pmu_define_registers(pmu);
    a9_pmu_reset(pmu);
}

static void a9_pmu_class_init(ObjectClass *klass, void *data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);

    dc->desc = "Cortex-A9 performance monitoring unit";
    dc->realize = a9_pmu_realize;
    dc->hotpluggable = false;
    device_class_set_props(dc, a9_pmu_properties);
}

static const TypeInfo a9_pmu_types[] = {
    {
        .name = TYPE_A9_PMU,
        .parent = TYPE_DEVICE,
        .instance_size = sizeof(A9Pmu),
        .class_init = a9_pmu_class_init,
    },
};

DEFINE_TYPES(a9_pmu_types)
