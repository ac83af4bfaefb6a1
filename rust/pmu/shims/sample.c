// SPDX-License-Identifier: GPL-2.0
/* Delivers samples on a kernel that exports perf_event_overflow(). */

#include "shims.h"

void rust_pmu_output_sample(struct perf_event *event, struct pt_regs *regs, u64 period,
			    struct rust_pmu_branches *branches)
{
	struct perf_sample_data data __uninitialized;

	rust_pmu_sample_data_init(&data, period);
	if (branches)
		rust_pmu_sample_save_branches(&data, event, branches);
	rust_pmu_skip_period_adjustment(event);
	/* The limit on the rate is for the frequency. A burst of events must not be throttled. */
	if (event->attr.freq)
		event->hw.interrupts = min_t(u64, event->hw.interrupts,
					     (u32)event->attr.sample_freq / HZ);
	perf_event_overflow(event, &data, regs);
	/* On one core there is no self-IPI, and a signal would wait for the tick. */
	irq_work_run();
}
EXPORT_SYMBOL_GPL(rust_pmu_output_sample);

void rust_pmu_sample_took(u64 ns)
{
	perf_sample_event_took(ns);
}
EXPORT_SYMBOL_GPL(rust_pmu_sample_took);
