// SPDX-License-Identifier: GPL-2.0
/* Shims for the AUX buffer and the address filters. */

#include <linux/capability.h>
#include <linux/export.h>
#include <linux/io.h>
#include <linux/uaccess.h>

#include "trace.h"

unsigned int rust_pmu_address_ranges(struct perf_event *event,
				     struct perf_addr_filter_range *ranges, unsigned int room)
{
	struct perf_addr_filters_head *filters = perf_event_addr_filters(event);
	unsigned int count;

	guard(raw_spinlock)(&filters->lock);
	count = min_t(size_t, room, list_count_nodes(&filters->list));
	for (unsigned int i = 0; i < count; i++)
		ranges[i] = event->addr_filter_ranges[i];
	return count;
}
EXPORT_SYMBOL_GPL(rust_pmu_address_ranges);

void rust_pmu_inherit_to_threads_only(struct perf_event *event)
{
	event->attr.inherit_thread = 1;
}
EXPORT_SYMBOL_GPL(rust_pmu_inherit_to_threads_only);

void rust_pmu_read_fifo(const void __iomem *fifo, u32 *words, size_t count)
{
	readsl(fifo, words, count);
}
EXPORT_SYMBOL_GPL(rust_pmu_read_fifo);

unsigned long rust_pmu_user_address_limit(void)
{
	return TASK_SIZE_MAX;
}

bool rust_pmu_perfmon_capable(void)
{
	return perfmon_capable();
}
