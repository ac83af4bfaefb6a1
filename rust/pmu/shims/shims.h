/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The input of bindgen: perf's types, and the kernel's macros and inline
 * functions as functions that Rust can call.
 */

#ifndef _RUST_PMU_SHIMS_H
#define _RUST_PMU_SHIMS_H

#include <linux/amba/bus.h>
#include <linux/cpu.h>
#include <linux/cpu_pm.h>
#include <linux/cpuhotplug.h>
#include <linux/interrupt.h>
#include <linux/irq_work.h>
#include <linux/of_graph.h>
#include <linux/perf_event.h>
#include <linux/platform_device.h>
#include <linux/reboot.h>
#include <linux/sched/signal.h>
#include <linux/smp.h>
#include <linux/sysctl.h>

#ifdef CONFIG_ARM
#include <asm/fixmap.h>
#endif
#ifdef CONFIG_ARM_PMU_ENTRY_HOOK
#include <asm/pmu_entry_hook.h>
#endif
#ifdef CONFIG_ARM_PMU_USER_READ
#include <asm/pmu_user_read.h>
#endif

#include "trace.h"

static const int RUST_PMU_EV_CAP_SOFTWARE = PERF_EV_CAP_SOFTWARE;
static const u32 RUST_PMU_DL_FLAGS_POWERED_SUPPLIER =
	DL_FLAG_AUTOREMOVE_CONSUMER | DL_FLAG_PM_RUNTIME | DL_FLAG_RPM_ACTIVE;

/* A sample's branches. Unless ip is 0, they end there, and not where the interrupt came. */
struct rust_pmu_branches {
	u64 ip;
	struct perf_branch_stack stack;
};

void __percpu *rust_pmu_alloc_percpu(size_t size, size_t align);
void *rust_pmu_this_cpu_ptr(void __percpu *ptr);
void *rust_pmu_per_cpu_ptr(void __percpu *ptr, unsigned int cpu);
bool rust_pmu_cpu_possible(unsigned int cpu);
bool rust_pmu_cpu_online(unsigned int cpu);
bool rust_pmu_cpu_is_near(unsigned int cpu, struct device *dev);
u32 rust_pmu_wake_ups(void);

void rust_pmu_count_add(struct perf_event *event, u64 events);
s64 rust_pmu_period_left(struct perf_event *event);
void rust_pmu_set_period_left(struct perf_event *event, s64 left);
struct pt_regs *rust_pmu_irq_regs(void);
struct pt_regs *rust_pmu_user_regs(void);
bool rust_pmu_user_mode(struct pt_regs *regs);
void rust_pmu_output_sample(struct perf_event *event, struct pt_regs *regs, u64 period,
			    struct rust_pmu_branches *branches);
void rust_pmu_sample_took(u64 ns);

/*
 * The core fills in each field of a sample before it reads it, but for the
 * address that a BPF program sees. Clearing all of them would cost a sample
 * half as much as the engine does, so callers declare the data __uninitialized.
 */
static inline void rust_pmu_sample_data_init(struct perf_sample_data *data, u64 period)
{
	perf_sample_data_init(data, 0, period);
	data->addr = 0;
}

static inline void rust_pmu_sample_save_branches(struct perf_sample_data *data,
						 struct perf_event *event,
						 struct rust_pmu_branches *branches)
{
	perf_sample_save_brstack(data, event, &branches->stack, NULL);
	if (branches->ip) {
		data->ip = branches->ip;
		data->sample_flags |= PERF_SAMPLE_IP;
	}
}

/*
 * At a frequency, the core works out a period of its own after each sample
 * that comes soon after the last. The engine would only ignore it.
 */
static inline void rust_pmu_skip_period_adjustment(struct perf_event *event)
{
	event->hw.freq_time_stamp = 0;
}

void rust_pmu_attr_init(struct device_attribute *attr, const char *name,
			ssize_t (*show)(struct device *, struct device_attribute *, char *));
void rust_pmu_group_init(struct attribute_group *group, const char *name,
			 struct attribute **attrs);

int rust_pmu_cpuhp_setup(int (*online)(unsigned int, struct hlist_node *),
			 int (*offline)(unsigned int, struct hlist_node *));
void rust_pmu_cpuhp_remove(int state);
int rust_pmu_cpuhp_add_instance(int state, struct hlist_node *node);
void rust_pmu_cpuhp_remove_instance(int state, struct hlist_node *node);
void rust_pmu_cpus_read_lock(void);
bool rust_pmu_cpus_read_trylock(void);
void rust_pmu_cpus_read_unlock(void);
void rust_pmu_runtime_pm_enable(struct device *dev);
void rust_pmu_runtime_pm_disable(struct device *dev);
int rust_pmu_runtime_pm_get(struct device *dev);
void rust_pmu_runtime_pm_put(struct device *dev);
int rust_pmu_cpu_pm_register(struct notifier_block *block);
void rust_pmu_cpu_pm_unregister(struct notifier_block *block);

bool rust_pmu_irq_is_percpu(unsigned int irq);
bool rust_pmu_irq_is_edge(unsigned int irq);
int rust_pmu_irq_pin(unsigned int irq, unsigned int cpu);
int rust_pmu_affinity_cpu(struct device *dev, int index);
u32 rust_pmu_pci_domain(struct device *dev);
int rust_pmu_pci_root_port(struct device *dev, u16 bdf);

void rust_pmu_power_get_noresume(struct device *dev);
void rust_pmu_power_put(struct device *dev);
bool rust_pmu_coresight_is_loaded(void);

bool rust_pmu_may_log(u32 kind);

void rust_pmu_set_prev_count(struct perf_event *event, s64 value);
int rust_pmu_restart_syscall(void);
void rust_pmu_init_delayed_work(struct delayed_work *work, work_func_t function);
struct ctl_table_header *rust_pmu_register_sysctl(const char *path, const struct ctl_table *entry);
void rust_pmu_unregister_sysctl(struct ctl_table_header *header);

#endif /* _RUST_PMU_SHIMS_H */
