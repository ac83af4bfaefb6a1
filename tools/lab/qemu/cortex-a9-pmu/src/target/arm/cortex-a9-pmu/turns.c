/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Cortex-A9 PMU: the cores' turns.
 *
 * Under -icount the cores take turns on one thread, and share one clock and
 * one instruction count. What that count gains in a turn belongs to the core
 * whose turn it is, and a turn ends where an overflow may be due.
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
    for (int i = 0; i < A9_PMU_MAX_CPUS; i++) {
        if (a9_pmus[i] && a9_pmus[i]->enabled) {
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
    return cs->halted ? INT64_MAX : SHORT_TURN;
}

static int64_t longest_turn(A9Pmu *pmu)
{
    int64_t limit = a9_pmu_instructions_to_interrupt(pmu);

    for (int i = 0; i < A9_PMU_MAX_CPUS; i++) {
        if (a9_pmus[i] && a9_pmus[i] != pmu) {
            limit = MIN(limit, patience(a9_pmus[i]));
        }
    }
    return limit;
}

int64_t a9_pmu_begin_turn(CPUState *cs, int64_t budget)
{
    A9Pmu *pmu = a9_pmu_of(cs);

    if (!pmu) {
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
    }
}

/* For a register write, which may have brought an overflow nearer. */
void a9_pmu_shorten_turn(A9Pmu *pmu)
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
