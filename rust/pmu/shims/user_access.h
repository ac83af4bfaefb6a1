/* SPDX-License-Identifier: GPL-2.0 */

#ifndef _RUST_PMU_USER_ACCESS_H
#define _RUST_PMU_USER_ACCESS_H

#include <linux/notifier.h>
#include <linux/perf_event.h>

unsigned int rust_pmu_user_access(void);
int rust_pmu_user_access_register(struct notifier_block *block);
void rust_pmu_user_access_unregister(struct notifier_block *block);
bool rust_pmu_cycle_counter_get(void);
void rust_pmu_cycle_counter_put(void);

void rust_pmu_offer_user_reads(struct perf_event *event);
void rust_pmu_withdraw_user_reads(struct pmu *pmu);
void rust_pmu_set_user_counter(struct perf_event *event, u32 index, s32 value);
int rust_pmu_event_idx(struct perf_event *event);

#endif /* _RUST_PMU_USER_ACCESS_H */
