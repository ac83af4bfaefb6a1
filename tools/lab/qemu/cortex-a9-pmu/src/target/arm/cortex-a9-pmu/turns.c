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
#include "pmu.h"

/*
 * QEMU's own turns last milliseconds, in which the waiting cores' cycle
 * counters would overflow unheard. These limits, in instructions, hold while
 * any counter is enabled.
 */
#define TURN_WHILE_OTHERS_RUN 1000
#define TURN_WHILE_INTERRUPT_WAITS 50

static int64_t fair_turn(A9Pmu *pmu)
{
    int64_t limit = INT64_MAX;
    bool in_use = false;

    for (int i = 0; i < A9_PMU_MAX_CPUS; i++) {
        A9Pmu *other = a9_pmus[i];
        CPUState *cs;

        if (!other) {
            continue;
        }
        in_use |= other->enabled;
        if (other == pmu || other->cpu->power_state == PSCI_OFF) {
            continue;
        }
        cs = CPU(other->cpu);
        if (cs->interrupt_request & CPU_INTERRUPT_HARD) {
            limit = MIN(limit, TURN_WHILE_INTERRUPT_WAITS);
        } else if (!cs->halted) {
            limit = MIN(limit, TURN_WHILE_OTHERS_RUN);
        }
    }
    return in_use ? limit : INT64_MAX;
}

static int64_t longest_turn(A9Pmu *pmu)
{
    return MIN(fair_turn(pmu), a9_pmu_instructions_to_interrupt(pmu));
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
