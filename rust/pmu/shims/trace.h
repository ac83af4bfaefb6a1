/* SPDX-License-Identifier: GPL-2.0 */
/* Shims for the AUX buffer and the address filters. */

#ifndef _RUST_PMU_TRACE_SHIMS_H
#define _RUST_PMU_TRACE_SHIMS_H

#include <linux/perf_event.h>
#ifdef CONFIG_ARM
#include <asm/thread_notify.h>
extern struct atomic_notifier_head thread_notify_head;
#endif

unsigned int rust_pmu_address_ranges(struct perf_event *event,
				     struct perf_addr_filter_range *ranges, unsigned int room);
void rust_pmu_inherit_to_threads_only(struct perf_event *event);
void rust_pmu_read_fifo(const void __iomem *fifo, u32 *words, size_t count);
unsigned long rust_pmu_user_address_limit(void);
bool rust_pmu_perfmon_capable(void);

#endif /* _RUST_PMU_TRACE_SHIMS_H */
