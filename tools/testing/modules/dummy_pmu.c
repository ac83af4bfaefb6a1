// SPDX-License-Identifier: GPL-2.0
/*
 * The least PMU that can follow tasks and be unbound. It counts nanoseconds,
 * and has an AUX buffer that it never writes.
 * It guards against nothing, and so shows the perf core's faults as they are.
 */

#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/platform_device.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>

static int dummy_event_init(struct perf_event *event)
{
	return event->attr.type == event->pmu->type ? 0 : -ENOENT;
}

static void dummy_read(struct perf_event *event)
{
	u64 now = local_clock();

	WARN_ON_ONCE(event->oncpu != smp_processor_id());
	local64_add(now - local64_xchg(&event->hw.prev_count, now), &event->count);
}

static void dummy_start(struct perf_event *event, int flags)
{
	local64_set(&event->hw.prev_count, local_clock());
}

static void dummy_stop(struct perf_event *event, int flags)
{
	dummy_read(event);
}

static int dummy_add(struct perf_event *event, int flags)
{
	dummy_start(event, flags);
	return 0;
}

static void *dummy_setup_aux(struct perf_event *event, void **pages, int count, bool overwrite)
{
	return kzalloc(64, GFP_KERNEL);
}

static void dummy_free_aux(void *private)
{
	kfree(private);
}

static int dummy_probe(struct platform_device *pdev)
{
	struct pmu *pmu = devm_kzalloc(&pdev->dev, sizeof(*pmu), GFP_KERNEL);

	if (!pmu)
		return -ENOMEM;

	*pmu = (struct pmu) {
		.module		= THIS_MODULE,
		.parent		= &pdev->dev,
		.task_ctx_nr	= perf_hw_context,
		.event_init	= dummy_event_init,
		.add		= dummy_add,
		.del		= dummy_stop,
		.start		= dummy_start,
		.stop		= dummy_stop,
		.read		= dummy_read,
		.setup_aux	= dummy_setup_aux,
		.free_aux	= dummy_free_aux,
	};
	platform_set_drvdata(pdev, pmu);
	return perf_pmu_register(pmu, "dummy", -1);
}

static void dummy_remove(struct platform_device *pdev)
{
	perf_pmu_unregister(platform_get_drvdata(pdev));
}

static struct platform_driver dummy_driver = {
	.probe = dummy_probe,
	.remove = dummy_remove,
	.driver.name = "dummy_pmu",
};

static struct platform_device *dummy_device;

static int __init dummy_init(void)
{
	int error = platform_driver_register(&dummy_driver);

	if (error)
		return error;

	dummy_device = platform_device_register_simple("dummy_pmu", PLATFORM_DEVID_NONE, NULL, 0);
	if (IS_ERR(dummy_device))
		platform_driver_unregister(&dummy_driver);
	return PTR_ERR_OR_ZERO(dummy_device);
}
module_init(dummy_init);

static void __exit dummy_exit(void)
{
	platform_device_unregister(dummy_device);
	platform_driver_unregister(&dummy_driver);
}
module_exit(dummy_exit);

MODULE_DESCRIPTION("A PMU for tests of the perf core");
MODULE_LICENSE("GPL");
