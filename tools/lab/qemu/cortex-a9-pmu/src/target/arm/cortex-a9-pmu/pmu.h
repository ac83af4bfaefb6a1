/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Cortex-A9 PMU: the state of one core's unit.
 *
 * Each source of events has a total that only ever grows. A counter is brought
 * up to date from its source's total when somebody could notice the difference.
 */

#ifndef TARGET_ARM_CORTEX_A9_PMU_H
#define TARGET_ARM_CORTEX_A9_PMU_H

#include "cpu.h"
#include "hw/arm/cortex-a9-pmu.h"

#define A9_PMU_MAX_CPUS 4
#define A9_PMU_CYCLE_COUNTER 31
#define A9_FULL_MEGAHERTZ 1000

#define A9_PMCR_E  BIT(0)
#define A9_PMCR_P  BIT(1)
#define A9_PMCR_C  BIT(2)
#define A9_PMCR_D  BIT(3)
#define A9_PMCR_X  BIT(4)
#define A9_PMCR_DP BIT(5)

#define A9_SDER_SUNIDEN BIT(1)

typedef enum A9Source {
    A9_INSTRUCTIONS,
    A9_PMU_ACCESSES,
    A9_ISBS,
    A9_DSBS,
    A9_DMBS,
    A9_LOADS,
    A9_STORES,
    A9_PC_WRITES,
    A9_IMMEDIATE_BRANCHES,
    A9_INDIRECT_BRANCHES,
    A9_PREDICTABLE_BRANCHES,
    A9_MISPREDICTIONS,
    A9_CYCLES,
    A9_CYCLES_BY_64,
    A9_NOTHING,
    A9_SOURCES
} A9Source;

/*
 * Generated code can only reach CPUARMState, so the totals live there, in the
 * counters of QEMU's own PMU, which is switched off.
 */
#define A9_TOTALS cp15.c14_pmevcntr

typedef struct A9Pmu {
    DeviceState parent_obj;

    /* Properties, which device.c describes. */
    uint32_t cpu_index;
    int32_t spi;
    uint32_t midr;
    uint8_t idcode;
    uint8_t event_counters;
    uint8_t instruction_event;
    uint32_t lossy_counters;
    uint32_t lose_every;
    bool taken_only;
    bool gated;
    bool secure;
    bool unclocked;
    bool power_down;
    bool meter;

    ARMCPU *cpu;
    QEMUTimer *timer;

    /* The interrupt's level at the PMU, and at the interrupt controller. */
    qemu_irq irq;
    bool level_sent;
    bool level_arrived;
    /* When each change that is between the two will arrive, oldest first. */
    GArray *arrivals;

    uint32_t megahertz;
    /* The core's clock up to the virtual time @time, in 1/1000 of a cycle. */
    uint64_t millicycles;
    int64_t time;
    bool asleep;
    bool entering_wfe;
    bool debug_clock_on;

    uint32_t control;
    uint32_t enabled;
    /* Those of @enabled that are not the junk of a reset. */
    uint32_t enabled_on_purpose;
    uint32_t interrupts;
    uint32_t overflows;
    uint32_t selected;
    uint32_t user_enable;
    uint32_t sder;
    uint32_t count[32];
    uint8_t event[32];

    /* The totals that the counters have taken in. */
    uint64_t counted[A9_SOURCES];
    uint32_t lossy_wraps[32];

    bool has_turn;
    bool turn_cut_short;
    /* The machine's instruction count when this core's was last updated. */
    int64_t icount;

    uint32_t resume_entry;
    uint32_t resume_context;
} A9Pmu;

/* By CPU index, up to a NULL. */
extern A9Pmu *a9_pmus[A9_PMU_MAX_CPUS + 1];

static inline A9Pmu *a9_pmu_of(CPUState *cs)
{
    return cs->cpu_index < A9_PMU_MAX_CPUS ? a9_pmus[cs->cpu_index] : NULL;
}

#define FOR_EACH_PMU(pmu) \
    for (A9Pmu **slot = a9_pmus, *pmu; (pmu = *slot); slot++)

/* The mask of the counters that exist. */
static inline uint32_t a9_pmu_counters(A9Pmu *pmu)
{
    return BIT(A9_PMU_CYCLE_COUNTER) | (BIT(pmu->event_counters) - 1);
}

/* line.c */
void a9_pmu_send_level(A9Pmu *pmu, bool level);
void a9_pmu_deliver_levels(A9Pmu *pmu, int64_t now);
int64_t a9_pmu_next_arrival(A9Pmu *pmu);

/* predictor.c: both emit code at the current place in the block. */
void a9_pmu_gen_immediate_branch(struct DisasContext *s, bool taken);
void a9_pmu_gen_indirect_branch(struct DisasContext *s);

/* counters.c */
void a9_pmu_reset(A9Pmu *pmu);
void a9_pmu_catch_up(A9Pmu *pmu);
void a9_pmu_software_increment(A9Pmu *pmu, uint32_t counters);
void a9_pmu_update_interrupt(A9Pmu *pmu);
int64_t a9_pmu_instructions_to_interrupt(A9Pmu *pmu);

/* registers.c */
void a9_pmu_define_registers(A9Pmu *pmu);

/* turns.c */
void a9_pmu_look_ahead(A9Pmu *pmu);

#endif
