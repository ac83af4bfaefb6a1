// SPDX-License-Identifier: GPL-2.0
/*
 * Delivers samples on a kernel that does not export perf_event_overflow().
 *
 * A sample goes straight to the event's overflow handler. One that must also
 * trap, pause a trace or run a program enters the core as a tracepoint's does.
 * mod.rs lists what this relies on in the core.
 */

#include <linux/poll.h>
#include <linux/trace_events.h>

#include "../shims/shims.h"

static __always_inline void record(struct perf_event *event, struct pt_regs *regs, u64 period,
				   struct rust_pmu_branches *branches)
{
	struct perf_sample_data data __uninitialized;

	rust_pmu_sample_data_init(&data, period);
	if (branches)
		rust_pmu_sample_save_branches(&data, event, branches);
	READ_ONCE(event->overflow_handler)(event, &data, regs);
}

static noinline void record_and_signal(struct perf_event *event, struct pt_regs *regs, u64 period,
				       struct rust_pmu_branches *branches)
{
	bool is_last = atomic_dec_if_positive(&event->event_limit) == 0;

	event->pending_kill = is_last ? POLL_HUP : POLL_IN;
	if (is_last) {
		event->pending_disable = 1;
		irq_work_queue(&event->pending_disable_irq);
		event->pmu->stop(event, 0);
	}
	record(event, regs, period, branches);
	if (*perf_event_fasync(event)) {
		event->pending_wakeup = 1;
		irq_work_queue(&event->pending_irq);
	}
}

#ifdef CONFIG_EVENT_TRACING

static noinline void pass_to_core(struct perf_event *event, struct pt_regs *regs, u64 period)
{
	bool period_is_count = (event->attr.sample_type & PERF_SAMPLE_PERIOD) && !event->attr.freq;
	/* A program runs before sample_period.rs can set the period. */
	u64 count = period_is_count && READ_ONCE(event->prog) ? period : 0;
	struct hlist_head list = { .first = &event->hlist_entry };
	s64 period_left = local64_read(&event->hw.period_left);
	int context = perf_swevent_get_recursion_context();
	struct trace_entry scratch;

	if (has_branch_stack(event))
		pr_warn_once("rust_pmu: events with a BPF program get empty branch stacks: that needs a patched kernel\n");
	/* Hard interrupts do not nest, so this level of the context is free. */
	if (WARN_ON_ONCE(context < 0))
		return;

	/* The core adds the count to the event's, which has it already. */
	local64_sub(count, &event->count);
	event->hw.last_period = period;
	local64_set(&event->hw.period_left, 0);
	rust_pmu_skip_period_adjustment(event);

	/* This gives the context back. */
	scoped_guard(rcu)
		perf_tp_event(0, count, &scratch, 0, regs, &list, context, NULL);
	local64_set(&event->hw.period_left, period_left);
}

#else

/* Traps and AUX actions have been refused. A program may be a filter, so no sample gets past it. */
static void pass_to_core(struct perf_event *event, struct pt_regs *regs, u64 period)
{
	pr_warn_once("rust_pmu: events with a BPF program get no samples: that needs a patched kernel, or CONFIG_EVENT_TRACING\n");
}

#endif

void rust_pmu_output_sample(struct perf_event *event, struct pt_regs *regs, u64 period,
			    struct rust_pmu_branches *branches)
{
	if (unlikely(READ_ONCE(event->prog) || event->attr.sigtrap || event->attr.aux_action))
		pass_to_core(event, regs, period);
	else if (unlikely(atomic_read(&event->event_limit) || *perf_event_fasync(event)))
		record_and_signal(event, regs, period, branches);
	else
		record(event, regs, period, branches);
	/* On one core there is no self-IPI, and a signal would wait for the tick. */
	irq_work_run();
}
EXPORT_SYMBOL_GPL(rust_pmu_output_sample);
