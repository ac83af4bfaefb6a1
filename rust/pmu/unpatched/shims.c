// SPDX-License-Identifier: GPL-2.0

#include <linux/module.h>
#include <linux/stop_machine.h>

#include "shims.h"

struct device *rust_pmu_null_dev(void)
{
	return PMU_NULL_DEV;
}

void rust_pmu_stop_machine(int (*fn)(void *), void *data)
{
	stop_machine(fn, data, cpu_online_mask);
}

struct workqueue_struct *rust_pmu_alloc_workqueue(void)
{
	return alloc_workqueue("rust_pmu", WQ_UNBOUND, 0);
}

bool rust_pmu_try_module_get(struct module *module)
{
	return try_module_get(module);
}

void rust_pmu_module_get(struct module *module)
{
	__module_get(module);
}

void rust_pmu_module_put(struct module *module)
{
	module_put(module);
}
