/* SPDX-License-Identifier: GPL-2.0 */
/* What api/perf/removal.rs needs of the perf core's lists, and of work queues. */

#ifndef _RUST_PMU_REMOVAL_SHIMS_H
#define _RUST_PMU_REMOVAL_SHIMS_H

#include <linux/perf_event.h>

/* A struct pmu that can outlive its driver. */
struct rust_pmu {
	struct pmu pmu;
	void *instance;
};

int rust_pmu_removal_init(void);
void rust_pmu_removal_exit(void);

struct rust_pmu *rust_pmu_alloc(void);
void rust_pmu_put(struct rust_pmu *pmu);

bool rust_pmu_track_child(struct perf_event *event);
void rust_pmu_untrack_child(struct perf_event *event);
int rust_pmu_restart_fork(struct perf_event *event);
void rust_pmu_stop_inheritance(struct rust_pmu *pmu);
bool rust_pmu_is_forking(struct rust_pmu *pmu);

void rust_pmu_guard_reads(struct rust_pmu *pmu);
void rust_pmu_remove_sysfs(struct rust_pmu *pmu);
void rust_pmu_begin_unregister(struct rust_pmu *pmu);
bool rust_pmu_events_are_gone(struct rust_pmu *pmu);
void rust_pmu_make_inert(struct rust_pmu *pmu);
bool rust_pmu_has_software_events(struct rust_pmu *pmu);
void rust_pmu_finish_unregister(struct rust_pmu *pmu);
void rust_pmu_finish_unregister_later(struct rust_pmu *pmu);

#endif /* _RUST_PMU_REMOVAL_SHIMS_H */
