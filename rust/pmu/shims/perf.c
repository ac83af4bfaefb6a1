// SPDX-License-Identifier: GPL-2.0
/*
 * Macros and inline functions, for Rust. They are exported because generic
 * library code is compiled into each driver.
 */

#include <linux/context_tracking_state.h>
#include <linux/irq.h>
#include <linux/of.h>
#include <linux/pci.h>
#include <linux/pm_runtime.h>
#include <linux/ratelimit.h>
#include <linux/sched/task.h>
#include <linux/sched/task_stack.h>

#include "shims.h"

void __percpu *rust_pmu_alloc_percpu(size_t size, size_t align)
{
	return __alloc_percpu(size, align);
}
EXPORT_SYMBOL_GPL(rust_pmu_alloc_percpu);

void *rust_pmu_this_cpu_ptr(void __percpu *ptr)
{
	return this_cpu_ptr(ptr);
}
EXPORT_SYMBOL_GPL(rust_pmu_this_cpu_ptr);

void *rust_pmu_per_cpu_ptr(void __percpu *ptr, unsigned int cpu)
{
	return per_cpu_ptr(ptr, cpu);
}
EXPORT_SYMBOL_GPL(rust_pmu_per_cpu_ptr);

bool rust_pmu_cpu_possible(unsigned int cpu)
{
	return cpu_possible(cpu);
}
EXPORT_SYMBOL_GPL(rust_pmu_cpu_possible);

bool rust_pmu_cpu_online(unsigned int cpu)
{
	return cpu_online(cpu);
}
EXPORT_SYMBOL_GPL(rust_pmu_cpu_online);

bool rust_pmu_cpu_is_near(unsigned int cpu, struct device *dev)
{
	return dev_to_node(dev) == NUMA_NO_NODE || dev_to_node(dev) == cpu_to_node(cpu);
}
EXPORT_SYMBOL_GPL(rust_pmu_cpu_is_near);

#ifdef CONFIG_CONTEXT_TRACKING_IDLE
u32 rust_pmu_wake_ups(void)
{
	/* A nohz_full CPU counts its returns from user mode too. */
	return context_tracking_enabled_this_cpu() ? 0 : ct_rcu_watching() / (2 * CT_RCU_WATCHING);
}
#else
/* There is one CPU, whose idle task is init_task. An interrupt may wake it and no other task. */
u32 rust_pmu_wake_ups(void)
{
	static u32 interrupts;

	interrupts += is_idle_task(current);
	return init_task.nivcsw + interrupts;
}
#endif
EXPORT_SYMBOL_GPL(rust_pmu_wake_ups);

void rust_pmu_count_add(struct perf_event *event, u64 events)
{
	local64_add(events, &event->count);
}
EXPORT_SYMBOL_GPL(rust_pmu_count_add);

s64 rust_pmu_period_left(struct perf_event *event)
{
	return local64_read(&event->hw.period_left);
}
EXPORT_SYMBOL_GPL(rust_pmu_period_left);

void rust_pmu_set_period_left(struct perf_event *event, s64 left)
{
	local64_set(&event->hw.period_left, left);
}
EXPORT_SYMBOL_GPL(rust_pmu_set_period_left);

void rust_pmu_set_prev_count(struct perf_event *event, s64 value)
{
	local64_set(&event->hw.prev_count, value);
}
EXPORT_SYMBOL_GPL(rust_pmu_set_prev_count);

struct pt_regs *rust_pmu_irq_regs(void)
{
	return get_irq_regs();
}
EXPORT_SYMBOL_GPL(rust_pmu_irq_regs);

struct pt_regs *rust_pmu_user_regs(void)
{
	return is_user_task(current) ? task_pt_regs(current) : NULL;
}
EXPORT_SYMBOL_GPL(rust_pmu_user_regs);

bool rust_pmu_user_mode(struct pt_regs *regs)
{
	return user_mode(regs);
}
EXPORT_SYMBOL_GPL(rust_pmu_user_mode);

void rust_pmu_attr_init(struct device_attribute *attr, const char *name,
			ssize_t (*show)(struct device *, struct device_attribute *, char *))
{
	sysfs_attr_init(&attr->attr);
	attr->attr.name = name;
	attr->attr.mode = 0444;
	attr->show = show;
}

void rust_pmu_group_init(struct attribute_group *group, const char *name,
			 struct attribute **attrs)
{
	group->name = name;
	group->attrs = attrs;
}

int rust_pmu_restart_syscall(void)
{
	return restart_syscall();
}
EXPORT_SYMBOL_GPL(rust_pmu_restart_syscall);

void rust_pmu_init_delayed_work(struct delayed_work *work, work_func_t function)
{
	INIT_DELAYED_WORK(work, function);
}

struct ctl_table_header *rust_pmu_register_sysctl(const char *path, const struct ctl_table *entry)
{
	return register_sysctl_sz(path, entry, 1);
}

void rust_pmu_unregister_sysctl(struct ctl_table_header *header)
{
	unregister_sysctl_table(header);
}

int rust_pmu_cpuhp_setup(int (*online)(unsigned int, struct hlist_node *),
			 int (*offline)(unsigned int, struct hlist_node *))
{
	return cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "perf/rust:online", online, offline);
}

void rust_pmu_cpuhp_remove(int state)
{
	cpuhp_remove_multi_state(state);
}

int rust_pmu_cpuhp_add_instance(int state, struct hlist_node *node)
{
	return cpuhp_state_add_instance(state, node);
}
EXPORT_SYMBOL_GPL(rust_pmu_cpuhp_add_instance);

void rust_pmu_cpuhp_remove_instance(int state, struct hlist_node *node)
{
	cpuhp_state_remove_instance(state, node);
}
EXPORT_SYMBOL_GPL(rust_pmu_cpuhp_remove_instance);

void rust_pmu_cpus_read_lock(void)
{
	cpus_read_lock();
}
EXPORT_SYMBOL_GPL(rust_pmu_cpus_read_lock);

bool rust_pmu_cpus_read_trylock(void)
{
	return cpus_read_trylock();
}
EXPORT_SYMBOL_GPL(rust_pmu_cpus_read_trylock);

void rust_pmu_cpus_read_unlock(void)
{
	cpus_read_unlock();
}
EXPORT_SYMBOL_GPL(rust_pmu_cpus_read_unlock);

void rust_pmu_runtime_pm_enable(struct device *dev)
{
	pm_runtime_enable(dev);
}

void rust_pmu_runtime_pm_disable(struct device *dev)
{
	pm_runtime_disable(dev);
}

int rust_pmu_runtime_pm_get(struct device *dev)
{
	return pm_runtime_get_sync(dev);
}

void rust_pmu_runtime_pm_put(struct device *dev)
{
	pm_runtime_put_sync(dev);
}

int rust_pmu_cpu_pm_register(struct notifier_block *block)
{
	return cpu_pm_register_notifier(block);
}
EXPORT_SYMBOL_GPL(rust_pmu_cpu_pm_register);

void rust_pmu_cpu_pm_unregister(struct notifier_block *block)
{
	cpu_pm_unregister_notifier(block);
}
EXPORT_SYMBOL_GPL(rust_pmu_cpu_pm_unregister);

bool rust_pmu_irq_is_percpu(unsigned int irq)
{
	return irq_is_percpu_devid(irq);
}
EXPORT_SYMBOL_GPL(rust_pmu_irq_is_percpu);

bool rust_pmu_irq_is_edge(unsigned int irq)
{
	return irq_get_trigger_type(irq) & IRQ_TYPE_EDGE_BOTH;
}
EXPORT_SYMBOL_GPL(rust_pmu_irq_is_edge);

int rust_pmu_irq_pin(unsigned int irq, unsigned int cpu)
{
	return irq_force_affinity(irq, cpumask_of(cpu));
}
EXPORT_SYMBOL_GPL(rust_pmu_irq_pin);

int rust_pmu_affinity_cpu(struct device *dev, int index)
{
	struct device_node *cpu __free(device_node) =
		of_parse_phandle(dev->of_node, "interrupt-affinity", index);

	return cpu ? of_cpu_node_to_id(cpu) : -ENODEV;
}

#ifdef CONFIG_PCI
int rust_pmu_pci_root_port(struct device *dev, u16 bdf)
{
	int domain = pci_domain_nr(to_pci_dev(dev)->bus);
	struct pci_dev *target __free(pci_dev_put) =
		pci_get_domain_bus_and_slot(domain, PCI_BUS_NUM(bdf), bdf & 0xff);
	struct pci_dev *port = target ? pcie_find_root_port(target) : NULL;

	return port ? pci_dev_id(port) : -ENODEV;
}
EXPORT_SYMBOL_GPL(rust_pmu_pci_root_port);

u32 rust_pmu_pci_domain(struct device *dev)
{
	return pci_domain_nr(to_pci_dev(dev)->bus);
}
EXPORT_SYMBOL_GPL(rust_pmu_pci_domain);
#endif

bool rust_pmu_may_log(u32 kind)
{
	static struct ratelimit_state limits[] = {
		[0 ... 63] = RATELIMIT_STATE_INIT(limits, DEFAULT_RATELIMIT_INTERVAL,
						  DEFAULT_RATELIMIT_BURST),
	};

	return __ratelimit(&limits[kind % ARRAY_SIZE(limits)]);
}
EXPORT_SYMBOL_GPL(rust_pmu_may_log);
