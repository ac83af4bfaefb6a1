// SPDX-License-Identifier: GPL-2.0
/*
 * A client of perf in the kernel that sets its event's period itself.
 * Loading it runs 200 turns of 500,000 instructions.
 */

#include <linux/module.h>
#include <linux/perf_event.h>

static unsigned int period;
module_param(period, uint, 0);
MODULE_PARM_DESC(period, "The period that each turn begins with");

static unsigned int overflows;
module_param(overflows, uint, 0444);
MODULE_PARM_DESC(overflows, "The result");

static void overflowed(struct perf_event *event, struct perf_sample_data *data,
		       struct pt_regs *regs)
{
	overflows++;
}

static void turn(struct perf_event *event)
{
	unsigned int rounds = 5000;

	scoped_guard(irqsave) {
		event->pmu->stop(event, PERF_EF_UPDATE);
		event->hw.sample_period = period;
		local64_set(&event->hw.period_left, period);
		event->pmu->start(event, PERF_EF_RELOAD);
	}
	asm volatile("1: .rept 98\n nop\n .endr\n subs %0, %0, #1\n bne 1b"
		     : "+r" (rounds) : : "cc");
}

static long run(void *unused)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.sample_period = 100000000,
		.pinned = 1,
	};
	struct perf_event *event;

	event = perf_event_create_kernel_counter(&attr, 0, NULL, overflowed, NULL);
	if (IS_ERR(event))
		return PTR_ERR(event);
	/* The kernel's other work would make some turns longer. */
	local_bh_disable();
	for (int i = 0; i < 200; i++)
		turn(event);
	scoped_guard(irqsave)
		event->pmu->stop(event, PERF_EF_UPDATE);
	local_bh_enable();
	return perf_event_release_kernel(event);
}

static int __init reload_client_init(void)
{
	return work_on_cpu(0, run, NULL);
}
module_init(reload_client_init);

static void __exit reload_client_exit(void)
{
}
module_exit(reload_client_exit);

MODULE_DESCRIPTION("A kernel client of perf, for testing PMU drivers");
MODULE_LICENSE("GPL");
