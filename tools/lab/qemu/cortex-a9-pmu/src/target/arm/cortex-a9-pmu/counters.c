/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cortex-A9 PMU: counting, overflow and the interrupt. */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "system/cpu-timers.h"
#include "pmu.h"
#include "internals.h"

#define EVENT_SOFTWARE_INCREMENT 0x00
#define EVENT_CYCLES 0x11

#define UNKNOWN_COUNT 0x5a5a5a5a

/* The most instructions for which an overflow may go unnoticed. */
#define MAX_SKID 16
/* Without -icount a timer looks for overflows, at most this often. */
#define MIN_POLL_NS 50000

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
    case 0x10:
        return A9_MISPREDICTIONS;
    case EVENT_CYCLES:
        return A9_CYCLES;
    case 0x12:
        return pmu->taken_only ? A9_PC_WRITES : A9_PREDICTABLE_BRANCHES;
    default:
        return A9_NOTHING;
    }
}

/* SUNIDEN permits non-invasive debug in user mode, and in no other. */
static bool prohibited(A9Pmu *pmu)
{
    return pmu->gated && !((pmu->sder & A9_SDER_SUNIDEN) &&
                           arm_current_el(&pmu->cpu->env) == 0);
}

static bool switched_on(A9Pmu *pmu)
{
    return (pmu->control & A9_PMCR_E) &&
           (!pmu->unclocked || pmu->debug_clock_on);
}

/* The mask of the counters that are counting. */
static uint32_t running(A9Pmu *pmu)
{
    if (!switched_on(pmu)) {
        return 0;
    }
    if (prohibited(pmu)) {
        return pmu->control & A9_PMCR_DP ?
               0 : pmu->enabled & BIT(A9_PMU_CYCLE_COUNTER);
    }
    return pmu->enabled;
}

/* The mask of the counters whose next overflow changes the interrupt. */
static uint32_t armed(A9Pmu *pmu)
{
    return running(pmu) & pmu->interrupts & ~pmu->overflows;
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

static void update_totals(A9Pmu *pmu)
{
    uint64_t *totals = pmu->cpu->env.A9_TOTALS;
    int64_t now = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);

    if (pmu->has_turn) {
        int64_t icount = icount_get_raw();

        totals[A9_INSTRUCTIONS] += icount - pmu->icount;
        pmu->icount = icount;
    }
    if (!pmu->asleep) {
        pmu->millicycles += (now - pmu->time) * pmu->megahertz;
    }
    pmu->time = now;
    totals[A9_CYCLES] = pmu->millicycles / 1000;
    totals[A9_CYCLES_BY_64] = totals[A9_CYCLES] / 64;
    totals[A9_PREDICTABLE_BRANCHES] =
        totals[A9_IMMEDIATE_BRANCHES] + totals[A9_INDIRECT_BRANCHES];
}

/* Must come before each change to what is counted. */
void a9_pmu_catch_up(A9Pmu *pmu)
{
    uint64_t totals[A9_SOURCES];

    /* A copy, because without -icount the core may be running meanwhile. */
    update_totals(pmu);
    memcpy(totals, pmu->cpu->env.A9_TOTALS, sizeof(totals));

    FOR_EACH_COUNTER(n, running(pmu)) {
        A9Source source = source_of(pmu, n);

        add(pmu, n, totals[source] - pmu->counted[source]);
    }
    memcpy(pmu->counted, totals, sizeof(totals));
}

void a9_pmu_software_increment(A9Pmu *pmu, uint32_t counters)
{
    counters &= running(pmu) & ~BIT(A9_PMU_CYCLE_COUNTER);
    FOR_EACH_COUNTER(n, counters) {
        if (pmu->event[n] == EVENT_SOFTWARE_INCREMENT) {
            add(pmu, n, 1);
        }
    }
}

/* When a counter of an awake core needs a look that no turn's end gives it. */
static int64_t next_look(A9Pmu *pmu, unsigned n)
{
    A9Source source = source_of(pmu, n);
    uint64_t events = events_to_overflow(pmu, n);

    if (source == A9_CYCLES || source == A9_CYCLES_BY_64) {
        uint64_t due = (pmu->counted[source] + events) *
                       (source == A9_CYCLES ? 1000 : 64000);

        return pmu->time + DIV_ROUND_UP(due - pmu->millicycles, pmu->megahertz);
    }
    if (source == A9_NOTHING || icount_enabled()) {
        return INT64_MAX;
    }
    return pmu->time + MAX(events, MIN_POLL_NS);
}

/* Sets the interrupt's level and the timer. Must follow a catch-up. */
void a9_pmu_update_interrupt(A9Pmu *pmu)
{
    int64_t look = INT64_MAX;

    a9_pmu_send_level(pmu,
                      switched_on(pmu) && (pmu->overflows & pmu->interrupts));
    if (pmu->asleep) {
        /* There may be no more turns to carry the level to its end. */
        look = a9_pmu_next_arrival(pmu);
    } else {
        FOR_EACH_COUNTER(n, armed(pmu)) {
            look = MIN(look, next_look(pmu, n));
        }
    }
    /* A timer that has become too early is harmless, and is left alone. */
    if (look != INT64_MAX) {
        timer_mod_anticipate_ns(pmu->timer, look);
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

/* What has no defined reset value is left ready to count and to interrupt. */
void a9_pmu_reset(A9Pmu *pmu)
{
    pmu->control = 0;
    pmu->user_enable = 0;
    pmu->sder = 0;

    pmu->enabled = a9_pmu_counters(pmu);
    pmu->enabled_on_purpose = 0;
    pmu->interrupts = a9_pmu_counters(pmu);
    pmu->overflows = a9_pmu_counters(pmu);
    pmu->selected = pmu->event_counters - 1;
    for (int n = 0; n < ARRAY_SIZE(pmu->count); n++) {
        pmu->count[n] = UNKNOWN_COUNT;
        pmu->event[n] = EVENT_CYCLES;
    }

    pmu->asleep = true;
    pmu->millicycles = 0;
    a9_pmu_catch_up(pmu);
    a9_pmu_update_interrupt(pmu);
}
