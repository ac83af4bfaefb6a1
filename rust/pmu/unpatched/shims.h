/* SPDX-License-Identifier: GPL-2.0 */
/* More input for bindgen: the macros and inline functions that only this directory needs. */

#ifndef _RUST_PMU_UNPATCHED_SHIMS_H
#define _RUST_PMU_UNPATCHED_SHIMS_H

#include "../shims/shims.h"

struct device *rust_pmu_null_dev(void);
void rust_pmu_stop_machine(int (*fn)(void *), void *data);
struct workqueue_struct *rust_pmu_alloc_workqueue(void);
bool rust_pmu_try_module_get(struct module *module);
void rust_pmu_module_get(struct module *module);
void rust_pmu_module_put(struct module *module);

#endif /* _RUST_PMU_UNPATCHED_SHIMS_H */
