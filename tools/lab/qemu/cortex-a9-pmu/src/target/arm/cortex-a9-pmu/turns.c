/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Cortex-A9 PMU: the cores' turns.
 *
 * Under -icount the cores take turns on one thread, and share one clock and
 * one instruction count. What that count gains in a turn belongs to the core
 * whose turn it is, and a turn ends where an overflow may be due, or a change
 * of an interrupt's level.
 */

#include "qemu/osdep.h"
#include "system/cpu-timers.h"
#include "system/cpus.h"
#include "pmu.h"

/*
 * QEMU's own turns last milliseconds. In that time the waiting cores' cycle
 * counters would overflow unheard, and a core whose turn ends at each broadcast
 * TLB operation would starve. These limits are in instructions.
 */
#define SHORT_TURN 1000
#define BRIEF_TURN 50

static bool any_counter_enabled(void)
{
    FOR_EACH_PMU(pmu) {
        if (pmu->enabled_on_purpose) {
            return true;
        }
    }
    return false;
}

/* How long a core may be kept waiting. */
static int64_t patience(A9Pmu *pmu)
{
    CPUState *cs = CPU(pmu->cpu);

    if (pmu->cpu->power_state == PSCI_OFF) {
        return INT64_MAX;
    }
    if (pmu->turn_cut_short && !cs->halted) {
        return BRIEF_TURN;
    }
    if (!any_counter_enabled()) {
        return INT64_MAX;
    }
    if (cs->interrupt_request & CPU_INTERRUPT_HARD) {
        return BRIEF_TURN;
    }
    if (cs->halted) {
        return INT64_MAX;
    }
    /* Its turns are short before an overflow, but it must not slow down. */
    return MIN(SHORT_TURN, a9_pmu_instructions_to_interrupt(pmu));
}

static int64_t longest_turn(A9Pmu *pmu)
{
    int64_t limit = a9_pmu_instructions_to_interrupt(pmu);

    FOR_EACH_PMU(each) {
        int64_t arrival = a9_pmu_next_arrival(each);

        /* Ending a turn costs the host far less than a timer does. */
        if (arrival != INT64_MAX) {
            limit = MIN(limit, MAX(icount_round(arrival - icount_get()), 1));
        }
        if (each != pmu) {
            limit = MIN(limit, patience(each));
        }
    }
    return limit;
}

int64_t a9_pmu_begin_turn(CPUState *cs, int64_t budget)
{
    A9Pmu *pmu = a9_pmu_of(cs);

    if (!pmu || !icount_enabled()) {
        return budget;
    }
    pmu->has_turn = true;
    pmu->icount = icount_get_raw();
    return MIN(budget, longest_turn(pmu));
}

void a9_pmu_end_turn(CPUState *cs)
{
    A9Pmu *pmu = a9_pmu_of(cs);

    if (pmu) {
        a9_pmu_catch_up(pmu);
        pmu->has_turn = false;
        pmu->turn_cut_short = !cpu_work_list_empty(cs);
        a9_pmu_update_interrupt(pmu);
        FOR_EACH_PMU(each) {
            a9_pmu_deliver_levels(each, pmu->time);
        }
    }
}

static void shorten_turn(A9Pmu *pmu)
{
    CPUState *cs = CPU(pmu->cpu);
    int64_t left = cs->neg.icount_decr.u16.low + cs->icount_extra;
    int64_t limit = longest_turn(pmu);

    if (limit < left) {
        cs->icount_budget -= left - limit;
        cs->neg.icount_decr.u16.low = MIN(limit, UINT16_MAX);
        cs->icount_extra = limit - cs->neg.icount_decr.u16.low;
    }
}

/* For a change in mid-turn, which may have brought an interrupt nearer. */
void a9_pmu_look_ahead(A9Pmu *pmu)
{
    a9_pmu_update_interrupt(pmu);
    if (pmu->has_turn) {
        shorten_turn(pmu);
    }
}
