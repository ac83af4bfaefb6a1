// SPDX-License-Identifier: GPL-2.0
/* Shims for the AMBA bus and the device tree's graph. */

#include <linux/clk.h>
#include <linux/coresight.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/of_graph.h>
#include <linux/pm_runtime.h>

#include "amba.h"

static bool is_bound(struct device *dev)
{
	return READ_ONCE(dev->links.status) == DL_DEV_DRIVER_BOUND;
}

int rust_pmu_amba_has_id(const struct fwnode_handle *node, u32 id, u32 mask)
{
	struct device *dev __free(put_device) = bus_find_device_by_fwnode(&amba_bustype, node);
	u32 periphid;

	if (!dev)
		return false;
	/* The bus reads an ID once the device's clock and power domain have drivers. */
	periphid = READ_ONCE(to_amba_device(dev)->periphid);
	return periphid ? (periphid & mask) == id : -EPROBE_DEFER;
}

/* On success the link holds the device, and keeps it bound and powered while the consumer is. */
struct amba_device *rust_pmu_amba_supplier(struct device *consumer,
					   const struct fwnode_handle *node, u32 id, u32 mask)
{
	struct device *dev __free(put_device) = bus_find_device_by_fwnode(&amba_bustype, node);
	struct device_link *link;

	if (!dev || (to_amba_device(dev)->periphid & mask) != id)
		return ERR_PTR(-ENODEV);
	if (!is_bound(dev))
		return ERR_PTR(-EPROBE_DEFER);

	link = device_link_add(consumer, dev, DL_FLAG_AUTOREMOVE_CONSUMER | DL_FLAG_PM_RUNTIME |
			       DL_FLAG_RPM_ACTIVE);
	if (!link)
		return ERR_PTR(-EINVAL);
	/* It may have begun to unbind meanwhile. */
	if (READ_ONCE(link->status) != DL_STATE_CONSUMER_PROBE || !is_bound(dev))
		return ERR_PTR(-EPROBE_DEFER);
	return to_amba_device(dev);
}

int rust_pmu_enable_optional_clock(struct device *dev, const char *name)
{
	return PTR_ERR_OR_ZERO(devm_clk_get_optional_enabled(dev, name));
}

int rust_pmu_power_get(struct device *dev)
{
	return pm_runtime_resume_and_get(dev);
}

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

struct fwnode_handle *rust_pmu_graph_remote(const struct fwnode_handle *endpoint)
{
	struct device_node *remote __free(device_node) =
		of_graph_get_remote_port_parent(to_of_node(endpoint));

	return of_device_is_available(remote) ? fwnode_handle_get(of_fwnode_handle(remote)) : NULL;
}

struct fwnode_handle *rust_pmu_next_compatible(const struct fwnode_handle *after, const char *name)
{
	struct device_node *node = of_node_get(to_of_node(after));

	do {
		node = of_find_compatible_node(node, NULL, name);
	} while (node && !of_device_is_available(node));
	return of_fwnode_handle(node);
}

int rust_pmu_node_cpu(const struct fwnode_handle *node)
{
	struct device_node *cpu __free(device_node) = of_parse_phandle(to_of_node(node), "cpu", 0);

	return cpu ? of_cpu_node_to_id(cpu) : -ENODEV;
}
