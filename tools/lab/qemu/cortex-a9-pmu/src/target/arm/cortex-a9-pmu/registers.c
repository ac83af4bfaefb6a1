/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cortex-A9 PMU: the CP15 registers, as version 1 of the architecture's PMU. */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "qemu/timer.h"
#include "pmu.h"
#include "cpregs.h"
#include "internals.h"

#define IMPLEMENTER_ARM 0x41

/* The PMU's registers are at opc1 0 and CRn 9. This is their CRm and opc2. */
#define REGISTER(crm, opc2) ((crm) << 3 | (opc2))

enum {
    PMCR = REGISTER(12, 0),
    PMCNTENSET = REGISTER(12, 1),
    PMCNTENCLR = REGISTER(12, 2),
    PMOVSR = REGISTER(12, 3),
    PMSWINC = REGISTER(12, 4),
    PMSELR = REGISTER(12, 5),
    PMCCNTR = REGISTER(13, 0),
    PMXEVTYPER = REGISTER(13, 1),
    PMXEVCNTR = REGISTER(13, 2),
    PMUSERENR = REGISTER(14, 0),
    PMINTENSET = REGISTER(14, 1),
    PMINTENCLR = REGISTER(14, 2),
};

static bool selection_exists(A9Pmu *pmu)
{
    if (pmu->selected >= pmu->event_counters) {
        qemu_log_mask(LOG_GUEST_ERROR, "cortex-a9-pmu: no event counter %u\n",
                      pmu->selected);
        return false;
    }
    return true;
}

static uint64_t pmu_read(CPUARMState *env, const ARMCPRegInfo *ri)
{
    A9Pmu *pmu = ri->opaque;

    env->A9_TOTALS[A9_PMU_ACCESSES]++;
    a9_pmu_catch_up(pmu);
    a9_pmu_look_ahead(pmu);

    switch (REGISTER(ri->crm, ri->opc2)) {
    case PMCR:
        return IMPLEMENTER_ARM << 24 | pmu->idcode << 16 |
               pmu->event_counters << 11 | pmu->control;
    case PMCNTENSET:
    case PMCNTENCLR:
        return pmu->enabled;
    case PMOVSR:
        return pmu->overflows;
    case PMSELR:
        return pmu->selected;
    case PMCCNTR:
        return pmu->count[A9_PMU_CYCLE_COUNTER];
    case PMXEVTYPER:
        return selection_exists(pmu) ? pmu->event[pmu->selected] : 0;
    case PMXEVCNTR:
        return selection_exists(pmu) ? pmu->count[pmu->selected] : 0;
    case PMUSERENR:
        return pmu->user_enable;
    case PMINTENSET:
    case PMINTENCLR:
        return pmu->interrupts;
    default:
        g_assert_not_reached();
    }
}

static void write_control(A9Pmu *pmu, uint32_t value)
{
    if (value & A9_PMCR_P) {
        memset(pmu->count, 0, pmu->event_counters * sizeof(pmu->count[0]));
    }
    if (value & A9_PMCR_C) {
        pmu->count[A9_PMU_CYCLE_COUNTER] = 0;
    }
    pmu->control = value & (A9_PMCR_E | A9_PMCR_D | A9_PMCR_X | A9_PMCR_DP);
}

static void pmu_write(CPUARMState *env, const ARMCPRegInfo *ri, uint64_t value)
{
    A9Pmu *pmu = ri->opaque;
    uint32_t counters = value & a9_pmu_counters(pmu);

    env->A9_TOTALS[A9_PMU_ACCESSES]++;
    a9_pmu_catch_up(pmu);

    switch (REGISTER(ri->crm, ri->opc2)) {
    case PMCR:
        write_control(pmu, value);
        break;
    case PMCNTENSET:
        pmu->enabled |= counters;
        pmu->enabled_on_purpose |= counters;
        break;
    case PMCNTENCLR:
        pmu->enabled &= ~counters;
        pmu->enabled_on_purpose &= ~counters;
        break;
    case PMOVSR:
        pmu->overflows &= ~counters;
        break;
    case PMSWINC:
        a9_pmu_software_increment(pmu, counters);
        break;
    case PMSELR:
        pmu->selected = extract32(value, 0, 5);
        break;
    case PMCCNTR:
        pmu->count[A9_PMU_CYCLE_COUNTER] = value;
        break;
    case PMXEVTYPER:
        /* There are no filter bits: all but the event number is dropped. */
        if (selection_exists(pmu)) {
            pmu->event[pmu->selected] = extract32(value, 0, 8);
        }
        break;
    case PMXEVCNTR:
        if (selection_exists(pmu)) {
            pmu->count[pmu->selected] = value;
        }
        break;
    case PMUSERENR:
        pmu->user_enable = value & 1;
        break;
    case PMINTENSET:
        pmu->interrupts |= counters;
        break;
    case PMINTENCLR:
        pmu->interrupts &= ~counters;
        break;
    default:
        g_assert_not_reached();
    }

    a9_pmu_look_ahead(pmu);
}

static CPAccessResult pmu_access(CPUARMState *env, const ARMCPRegInfo *ri,
                                 bool isread)
{
    A9Pmu *pmu = ri->opaque;

    if (arm_current_el(env) == 0 && !pmu->user_enable &&
        REGISTER(ri->crm, ri->opc2) != PMUSERENR) {
        return CP_ACCESS_UNDEFINED;
    }
    return CP_ACCESS_OK;
}

static void pmu_reset(CPUARMState *env, const ARMCPRegInfo *ri)
{
    a9_pmu_reset(ri->opaque);
}

#define PMU_REGISTER(id, rights) \
    .name = #id, .cp = 15, .crn = 9, .crm = (id) >> 3, .opc2 = (id) & 7, \
    .type = ARM_CP_IO | ARM_CP_NO_RAW, .access = (rights), \
    .accessfn = pmu_access, .readfn = pmu_read, .writefn = pmu_write

static const ARMCPRegInfo pmu_registers[] = {
    { PMU_REGISTER(PMCR, PL0_RW), .resetfn = pmu_reset },
    { PMU_REGISTER(PMCNTENSET, PL0_RW) },
    { PMU_REGISTER(PMCNTENCLR, PL0_RW) },
    { PMU_REGISTER(PMOVSR, PL0_RW) },
    { PMU_REGISTER(PMSWINC, PL0_W) },
    { PMU_REGISTER(PMSELR, PL0_RW) },
    { PMU_REGISTER(PMCCNTR, PL0_RW) },
    { PMU_REGISTER(PMXEVTYPER, PL0_RW) },
    { PMU_REGISTER(PMXEVCNTR, PL0_RW) },
    { PMU_REGISTER(PMUSERENR, PL0_R | PL1_RW) },
    { PMU_REGISTER(PMINTENSET, PL1_RW) },
    { PMU_REGISTER(PMINTENCLR, PL1_RW) },
};

static uint64_t sder_read(CPUARMState *env, const ARMCPRegInfo *ri)
{
    A9Pmu *pmu = ri->opaque;

    return pmu->sder;
}

static void sder_write(CPUARMState *env, const ARMCPRegInfo *ri, uint64_t value)
{
    A9Pmu *pmu = ri->opaque;

    a9_pmu_catch_up(pmu);
    pmu->sder = extract32(value, 0, 2);
    a9_pmu_look_ahead(pmu);
}

static const ARMCPRegInfo sder_register = {
    .name = "SDER", .cp = 15, .crn = 1, .crm = 1, .opc2 = 1,
    .type = ARM_CP_IO | ARM_CP_NO_RAW, .access = PL1_RW,
    .readfn = sder_read, .writefn = sder_write,
};

static uint64_t meter_read(CPUARMState *env, const ARMCPRegInfo *ri)
{
    static const A9Source sources[] = {
        A9_INSTRUCTIONS, A9_PMU_ACCESSES, A9_ISBS, A9_DSBS, A9_DMBS, A9_CYCLES,
    };

    a9_pmu_catch_up(ri->opaque);
    return (uint32_t)env->A9_TOTALS[sources[ri->opc2]];
}

static uint64_t time_read(CPUARMState *env, const ARMCPRegInfo *ri)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

#define METER_REGISTER(number) \
    .name = "METER" #number, .cp = 15, .opc1 = 7, .crn = 15, .crm = 15, \
    .opc2 = (number), .type = ARM_CP_IO | ARM_CP_NO_RAW, .access = PL0_R, \
    .readfn = meter_read

/* No real core has these. */
static const ARMCPRegInfo meter_registers[] = {
    { METER_REGISTER(0) },
    { METER_REGISTER(1) },
    { METER_REGISTER(2) },
    { METER_REGISTER(3) },
    { METER_REGISTER(4) },
    { METER_REGISTER(5) },
    { .name = "METER_TIME", .cp = 15, .opc1 = 7, .crm = 15, .access = PL0_R,
      .type = ARM_CP_64BIT | ARM_CP_IO | ARM_CP_NO_RAW, .readfn = time_read },
};

/* QEMU gives every ARMv7 core the registers of later PMU versions too. */
static gboolean is_replaced(gpointer key, gpointer value, gpointer opaque)
{
    const ARMCPRegInfo *ri = value;
    A9Pmu *pmu = opaque;

    return g_str_has_prefix(ri->name, "PM") ||
           (pmu->gated && g_str_has_prefix(ri->name, "SDER"));
}

static void set_midr(void *key, void *value, void *opaque)
{
    ARMCPRegInfo *info = value;
    A9Pmu *pmu = opaque;

    if (!strcmp(info->name, "MIDR")) {
        info->resetvalue = pmu->midr;
    }
}

void a9_pmu_define_registers(A9Pmu *pmu)
{
    if (pmu->midr) {
        g_hash_table_foreach(pmu->cpu->cp_regs, set_midr, pmu);
    }
    g_hash_table_foreach_remove(pmu->cpu->cp_regs, is_replaced, pmu);
    define_arm_cp_regs_with_opaque(pmu->cpu, pmu_registers, pmu);
    if (pmu->gated && pmu->secure) {
        define_one_arm_cp_reg_with_opaque(pmu->cpu, &sder_register, pmu);
    }
    if (pmu->meter) {
        define_arm_cp_regs_with_opaque(pmu->cpu, meter_registers, pmu);
    }
}
