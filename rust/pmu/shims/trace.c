// SPDX-License-Identifier: GPL-2.0
/* Shims for the AUX buffer and the address filters. */

#include <linux/capability.h>
#include <linux/export.h>
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/uaccess.h>
#include <linux/xarray.h>

#include "trace.h"

/*
 * The PMU of each AUX buffer, by the buffer's private data. That is a folio, and
 * this list has a reference to it: we are not told when the core drops its own,
 * and the address must not pass to another driver while it is listed here.
 */
static DEFINE_XARRAY(aux_owners);
static DEFINE_MUTEX(aux_owners_lock);

/* Also forgets every buffer that the core has freed. */
void rust_pmu_aux_forget(struct pmu *pmu)
{
	unsigned long folio;
	struct pmu *owner;

	guard(mutex)(&aux_owners_lock);
	xa_for_each(&aux_owners, folio, owner) {
		if (owner == pmu || folio_ref_count((struct folio *)folio) == 1) {
			xa_erase(&aux_owners, folio);
			folio_put((struct folio *)folio);
		}
	}
}
EXPORT_SYMBOL_GPL(rust_pmu_aux_forget);

/* Returns private data for the core to drop with folio_put(), or NULL. */
void *rust_pmu_aux_new(struct pmu *pmu, const void *data, size_t size)
{
	struct folio *folio = folio_alloc(GFP_KERNEL, 0);

	if (!folio)
		return NULL;
	memcpy(folio_address(folio), data, size);
	rust_pmu_aux_forget(NULL);

	guard(mutex)(&aux_owners_lock);
	if (xa_insert(&aux_owners, (unsigned long)folio, pmu, GFP_KERNEL)) {
		folio_put(folio);
		return NULL;
	}
	folio_get(folio);
	return folio;
}

/* Returns the data that @pmu has made @private of, or NULL if it has not. */
const void *rust_pmu_aux_find(struct pmu *pmu, void *private)
{
	return xa_load(&aux_owners, (unsigned long)private) == pmu ? folio_address(private) : NULL;
}
EXPORT_SYMBOL_GPL(rust_pmu_aux_find);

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

void rust_pmu_stop_event_inheritance(struct perf_event *event)
{
	event->attr.inherit = 0;
}
EXPORT_SYMBOL_GPL(rust_pmu_stop_event_inheritance);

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
