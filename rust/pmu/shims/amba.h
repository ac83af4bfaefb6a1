/* SPDX-License-Identifier: GPL-2.0 */
/* Shims for the AMBA bus and the device tree's graph. */

#ifndef _RUST_PMU_AMBA_SHIMS_H
#define _RUST_PMU_AMBA_SHIMS_H

#include <linux/amba/bus.h>

int rust_pmu_amba_has_id(const struct fwnode_handle *node, u32 id, u32 mask);
struct amba_device *rust_pmu_amba_supplier(struct device *consumer,
					   const struct fwnode_handle *node, u32 id, u32 mask);
int rust_pmu_enable_optional_clock(struct device *dev, const char *name);
int rust_pmu_power_get(struct device *dev);
void rust_pmu_power_get_noresume(struct device *dev);
void rust_pmu_power_put(struct device *dev);
bool rust_pmu_coresight_is_loaded(void);

struct fwnode_handle *rust_pmu_graph_remote(const struct fwnode_handle *endpoint);
struct fwnode_handle *rust_pmu_next_compatible(const struct fwnode_handle *after,
					       const char *name);
int rust_pmu_node_cpu(const struct fwnode_handle *node);

#endif /* _RUST_PMU_AMBA_SHIMS_H */
