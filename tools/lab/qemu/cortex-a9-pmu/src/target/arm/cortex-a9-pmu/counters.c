/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cortex-A9 PMU: counting, overflow and the interrupt. */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/irq.h"
#include "system/cpu-timers.h"
#include "pmu.h"

#define EVENT_SOFTWARE_INCREMENT 0x00

/* What the registers with no defined reset value hold after a reset. */
#define UNKNOWN_COUNT 0x5a5a5a5a
#define UNKNOWN_EVENT 0xff

/* The most instructions by which an interrupt may trail an overflow. */
#define MAX_SKID 16

#define FOR_EACH_COUNTER(n, mask) \
    for (uint32_t rest = (mask), n; n = ctz32(rest), rest; rest &= rest - 1)

static A9Source source_of(A9Pmu *pmu, unsigned n)
{
    if (n == A9_PMU_CYCLE_COUNTER) {
        return pmu->control & A9_PMCR_D ? A9_CYCLES_BY_64 : A9_CYCLES;
    }
    if (pmu->event[n] == pmu->instruction_event) {
        return A9_INSTRUCTIONS;
    }
    switch (pmu->event[n]) {
    case 0x06:
        return A9_LOADS;
    case 0x07:
        return A9_STORES;
    case 0x0c:
        return A9_PC_WRITES;
    case 0x0d:
        return A9_IMMEDIATE_BRANCHES;
    case 0x11:
        return A9_CYCLES;
    default:
        return A9_NOTHING;
    }
}

/* The mask of the counters that are counting. */
uint32_t a9_pmu_running(A9Pmu *pmu)
{
    if (!(pmu->control & A9_PMCR_E)) {
        return 0;
    }
    if (pmu->gated && !(pmu->sder & A9_SDER_SUNIDEN)) {
        return pmu->control & A9_PMCR_DP ?
               0 : pmu->enabled & BIT(A9_PMU_CYCLE_COUNTER);
    }
    return pmu->enabled;
}

/* The mask of the counters whose next overflow changes the interrupt. */
static uint32_t armed(A9Pmu *pmu)
{
    return a9_pmu_running(pmu) & pmu->interrupts & ~pmu->overflows;
}

static uint64_t events_to_overflow(A9Pmu *pmu, unsigned n)
{
    return BIT_ULL(32) - pmu->count[n];
}

static void add(A9Pmu *pmu, unsigned n, uint64_t events)
{
    if (events >= events_to_overflow(pmu, n)) {
        bool lost = (pmu->lossy_counters & BIT(n)) &&
                    ++pmu->lossy_wraps[n] % pmu->lose_every == 0;

        if (!lost) {
            pmu->overflows |= BIT(n);
        }
    }
    pmu->count[n] += events;
}

/* Must come before each change to what is counted. */
void a9_pmu_catch_up(A9Pmu *pmu)
{
    uint64_t *totals = pmu->cpu->env.A9_TOTALS;

    if (pmu->has_turn) {
        int64_t icount = icount_get_raw();

        totals[A9_INSTRUCTIONS] += icount - pmu->icount;
        pmu->icount = icount;
    }
    totals[A9_CYCLES] = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
    totals[A9_CYCLES_BY_64] = totals[A9_CYCLES] / 64;

    FOR_EACH_COUNTER(n, a9_pmu_running(pmu)) {
        A9Source source = source_of(pmu, n);

        add(pmu, n, totals[source] - pmu->counted[source]);
    }
    memcpy(pmu->counted, totals, sizeof(pmu->counted));
}

void a9_pmu_software_increment(A9Pmu *pmu, uint32_t counters)
{
    counters &= a9_pmu_running(pmu) & ~BIT(A9_PMU_CYCLE_COUNTER);
    FOR_EACH_COUNTER(n, counters) {
        if (pmu->event[n] == EVENT_SOFTWARE_INCREMENT) {
            add(pmu, n, 1);
        }
    }
}

/* Cores that are wired to the same interrupt drive it through an OR gate. */
static void drive_line(qemu_irq line)
{
    bool level = false;

    for (int i = 0; i < A9_PMU_MAX_CPUS; i++) {
        level |= a9_pmus[i] && a9_pmus[i]->irq == line && a9_pmus[i]->irq_level;
    }
    qemu_set_irq(line, level);
}

/* Sets the interrupt's level, and a timer for the next overflow of cycles. */
void a9_pmu_update_interrupt(A9Pmu *pmu)
{
    bool level = (pmu->control & A9_PMCR_E) &&
                 (pmu->overflows & pmu->interrupts);

    if (level != pmu->irq_level) {
        pmu->irq_level = level;
        drive_line(pmu->irq);
    }

    FOR_EACH_COUNTER(n, armed(pmu)) {
        A9Source source = source_of(pmu, n);
        uint64_t due = pmu->counted[source] + events_to_overflow(pmu, n);

        /* A timer that has become too early is harmless, and is left alone. */
        if (source == A9_CYCLES) {
            timer_mod_anticipate_ns(pmu->timer, due);
        } else if (source == A9_CYCLES_BY_64) {
            timer_mod_anticipate_ns(pmu->timer, due * 64);
        }
    }
}

/*
 * How far the core may run before the counters need another look. No
 * instruction causes an event twice, so generated code need not watch for
 * overflow.
 */
int64_t a9_pmu_instructions_to_interrupt(A9Pmu *pmu)
{
    int64_t limit = INT64_MAX;

    FOR_EACH_COUNTER(n, armed(pmu)) {
        A9Source source = source_of(pmu, n);
        int64_t events = events_to_overflow(pmu, n);

        if (source == A9_INSTRUCTIONS) {
            limit = MIN(limit, events);
        } else if (source < A9_CYCLES) {
            limit = MIN(limit, MAX(events, MAX_SKID));
        }
    }
    return limit;
}

void a9_pmu_reset(A9Pmu *pmu)
{
    pmu->control = 0;
    pmu->enabled = 0;
    pmu->interrupts = 0;
    pmu->overflows = 0;
    pmu->selected = 0;
    pmu->user_enable = 0;
    pmu->sder = 0;
    for (int n = 0; n < ARRAY_SIZE(pmu->count); n++) {
        pmu->count[n] = UNKNOWN_COUNT;
        pmu->event[n] = UNKNOWN_EVENT;
    }
    a9_pmu_update_interrupt(pmu);
}
