// SPDX-License-Identifier: GPL-2.0
/*
 * The benchmark's floor: what an operation costs when the driver does next to
 * nothing. One cycles event at a time, on CPU 0, with no checks, no barriers
 * and no throttling. It is a yardstick, and unsafe for any other use.
 */

#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/platform_device.h>
#include <asm/cp15.h>
#include <asm/irq_regs.h>

#define PMCR		__ACCESS_CP15(c9, 0, c12, 0)
#define PMCNTENSET	__ACCESS_CP15(c9, 0, c12, 1)
#define PMCNTENCLR	__ACCESS_CP15(c9, 0, c12, 2)
#define PMOVSR		__ACCESS_CP15(c9, 0, c12, 3)
#define PMCCNTR		__ACCESS_CP15(c9, 0, c13, 0)
#define PMINTENSET	__ACCESS_CP15(c9, 0, c14, 1)

#define PMCR_ENABLE	BIT(0)
#define CYCLE_COUNTER	BIT(31)

static struct perf_event *running;
static u32 last_value;

static void floor_read(struct perf_event *event)
{
	u32 value = read_sysreg(PMCCNTR);

	local64_add(value - last_value, &event->count);
	last_value = value;
}

static void floor_arm(struct perf_event *event)
{
	last_value = -(u32)event->hw.sample_period;
	write_sysreg(last_value, PMCCNTR);
}

static void floor_start(struct perf_event *event, int flags)
{
	running = event;
	floor_arm(event);
	write_sysreg(CYCLE_COUNTER, PMCNTENSET);
}

static void floor_stop(struct perf_event *event, int flags)
{
	write_sysreg(CYCLE_COUNTER, PMCNTENCLR);
	floor_read(event);
	running = NULL;
}

static int floor_add(struct perf_event *event, int flags)
{
	floor_start(event, flags);
	return 0;
}

static int floor_event_init(struct perf_event *event)
{
	if (event->attr.type != PERF_TYPE_HARDWARE)
		return -ENOENT;
	if (event->attr.config != PERF_COUNT_HW_CPU_CYCLES || event->attr.freq)
		return -EOPNOTSUPP;
	return 0;
}

static irqreturn_t floor_overflow(int irq, void *unused)
{
	struct perf_event *event = running;
	struct perf_sample_data data;

	write_sysreg(CYCLE_COUNTER, PMOVSR);
	if (event) {
		floor_read(event);
		floor_arm(event);
		perf_sample_data_init(&data, 0, event->hw.sample_period);
		event->overflow_handler(event, &data, get_irq_regs());
	}
	return IRQ_HANDLED;
}

static struct pmu floor_pmu = {
	.module		= THIS_MODULE,
	.task_ctx_nr	= perf_hw_context,
	.event_init	= floor_event_init,
	.add		= floor_add,
	.del		= floor_stop,
	.start		= floor_start,
	.stop		= floor_stop,
	.read		= floor_read,
};

static void floor_enable(void *unused)
{
	write_sysreg(CYCLE_COUNTER, PMINTENSET);
	write_sysreg(PMCR_ENABLE, PMCR);
}

static int floor_probe(struct platform_device *pdev)
{
	int error = devm_request_irq(&pdev->dev, platform_get_irq(pdev, 0), floor_overflow,
				     IRQF_NOBALANCING | IRQF_NO_THREAD, "floor", NULL);

	if (error)
		return error;
	smp_call_function_single(0, floor_enable, NULL, true);
	return perf_pmu_register(&floor_pmu, "floor", -1);
}

static const struct of_device_id floor_devices[] = {
	{ .compatible = "arm,cortex-a9-pmu" },
	{ }
};

static struct platform_driver floor_driver = {
	.probe = floor_probe,
	.driver = {
		.name = "floor",
		.of_match_table = floor_devices,
		.suppress_bind_attrs = true,
	},
};

/* With no exit function, the module cannot be unloaded. */
builtin_platform_driver(floor_driver);

MODULE_DESCRIPTION("Yardstick for the cost of a PMU driver");
MODULE_LICENSE("GPL");
