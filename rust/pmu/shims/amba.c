// SPDX-License-Identifier: GPL-2.0
/* Shims for drivers on the AMBA bus. */

#include <linux/coresight.h>
#include <linux/module.h>
#include <linux/pm_runtime.h>

#include "shims.h"

void rust_pmu_power_get_noresume(struct device *dev)
{
	pm_runtime_get_noresume(dev);
}
EXPORT_SYMBOL_GPL(rust_pmu_power_get_noresume);

void rust_pmu_power_put(struct device *dev)
{
	pm_runtime_put(dev);
}
EXPORT_SYMBOL_GPL(rust_pmu_power_put);

bool rust_pmu_coresight_is_loaded(void)
{
	if (!IS_MODULE(CONFIG_CORESIGHT))
		return IS_BUILTIN(CONFIG_CORESIGHT);
	if (!symbol_get(coresight_register))
		return false;
	symbol_put(coresight_register);
	return true;
}
