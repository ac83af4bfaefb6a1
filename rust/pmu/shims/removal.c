// SPDX-License-Identifier: GPL-2.0
/*
 * The steps of api/perf/removal.rs that are made of list, lock and work macros.
 * Documentation/removal.rst says what they rely on in the perf core.
 */

#include <linux/cpuhotplug.h>
#include <linux/kref.h>
#include <linux/module.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/wait_bit.h>
#include <linux/workqueue.h>

#include "removal.h"

struct removal {
	struct rust_pmu public;
	struct kref kref;

	/* Inherited events, by their active_entry. Both are under events_lock. */
	struct list_head children;
	bool refuses_children;

	void (*driver_read)(struct perf_event *event);
	struct list_head unregistering_entry;
	struct work_struct unregister;
	struct delayed_work retry;
	/* With no reference, it looks like an event that is still being freed. */
	struct perf_event placeholder;
};

static struct workqueue_struct *workqueue;
static int dead_state, online_state;

/* Our PMUs that have left the core's list, and may still have events. */
static LIST_HEAD(unregistering);
/* Guards that list, and lets its holder take several PMUs' events_lock. */
static DEFINE_MUTEX(removal_lock);

static struct removal *to_removal(struct pmu *pmu)
{
	return container_of(pmu, struct removal, public.pmu);
}

struct rust_pmu *rust_pmu_alloc(void)
{
	struct removal *removal = kzalloc_obj(*removal);

	if (!removal)
		return NULL;
	kref_init(&removal->kref);
	INIT_LIST_HEAD(&removal->children);
	return &removal->public;
}

static void release(struct kref *kref)
{
	kfree(container_of(kref, struct removal, kref));
}

void rust_pmu_put(struct rust_pmu *pmu)
{
	kref_put(&to_removal(&pmu->pmu)->kref, release);
}
EXPORT_SYMBOL_GPL(rust_pmu_put);

/* Forks */

static int gate_event_init(struct perf_event *event)
{
	if (!event->parent || event->attr.type != event->pmu->type)
		return -ENOENT;

	/* A real-time task would otherwise starve the removal that it waits for. */
	schedule_timeout_uninterruptible(1);
	/* A kernel thread is in no system call, and would never clear the signal flag. */
	return current->flags & PF_KTHREAD ? -EAGAIN : restart_syscall();
}

/*
 * The core drops the error of an inherited event's own PMU, and asks the PMU
 * that attr.type names. This one has the fork start again. It has no events
 * and is not in sysfs. It is also our way into the core's list of PMUs.
 */
static struct pmu gate = {
	.dev		= PMU_NULL_DEV,
	.task_ctx_nr	= perf_sw_context,
	.event_init	= gate_event_init,
};

int rust_pmu_restart_fork(struct perf_event *event)
{
	event->attr.type = gate.type;
	return -ENOENT;
}

bool rust_pmu_track_child(struct perf_event *event)
{
	struct removal *removal = to_removal(event->pmu);

	guard(spinlock)(&event->pmu->events_lock);
	if (removal->refuses_children)
		return false;
	list_add(&event->active_entry, &removal->children);
	return true;
}

void rust_pmu_untrack_child(struct perf_event *event)
{
	guard(spinlock)(&event->pmu->events_lock);
	list_del_init(&event->active_entry);
}

void rust_pmu_stop_inheritance(struct rust_pmu *pmu)
{
	guard(spinlock)(&pmu->pmu.events_lock);
	to_removal(&pmu->pmu)->refuses_children = true;
}

/* A task stays new while its parent waits for a page fault, which a user can draw out. */
static bool is_being_copied(struct task_struct *task)
{
	guard(rcu)();
	return READ_ONCE(task->__state) == TASK_NEW &&
	       pid_task(find_pid_ns(READ_ONCE(task->pid), &init_pid_ns), PIDTYPE_PID) != task;
}

bool rust_pmu_is_forking(struct rust_pmu *pmu)
{
	struct perf_event *child;

	guard(spinlock)(&pmu->pmu.events_lock);
	list_for_each_entry(child, &to_removal(&pmu->pmu)->children, active_entry) {
		if (is_being_copied(child->hw.target))
			return true;
	}
	return false;
}

/* Software events */

/* From the gate, this leads through every registered PMU and back to the gate. */
static struct pmu *next_pmu(struct pmu *pmu)
{
	struct list_head *next = rcu_dereference(list_next_rcu(&pmu->entry));

	/* That PMU was registered first, so the list's head comes after it. */
	if (pmu->type == PERF_TYPE_SOFTWARE)
		next = rcu_dereference(list_next_rcu(next));
	return list_entry(next, struct pmu, entry);
}

static bool is_in_context_of(struct perf_event *event, struct pmu *pmu)
{
	/* An event that is being opened is about to get its leader's context. */
	struct perf_event_pmu_context *context =
		READ_ONCE(event->pmu_ctx) ?: READ_ONCE(event->group_leader->pmu_ctx);
	struct pmu *owner;

	/* The core frees a context before it clears the pointers to it. */
	return context && !get_kernel_nofault(owner, &context->pmu) && owner == pmu;
}

/*
 * Searches the software PMUs after @previous. Each stays locked until the end,
 * or an event could appear in one while its leader vanishes from the next.
 */
static bool search_software_pmus(struct pmu *previous, struct pmu *pmu)
{
	struct pmu *software = next_pmu(previous);
	struct perf_event *event;
	bool found = false;

	while (software->task_ctx_nr != perf_sw_context)
		software = next_pmu(software);
	if (software == &gate)
		return false;

	spin_lock_nest_lock(&software->events_lock, &removal_lock);
	list_for_each_entry(event, &software->events, pmu_list)
		found = found || is_in_context_of(event, pmu);
	found = found || search_software_pmus(software, pmu);
	spin_unlock(&software->events_lock);
	return found;
}

bool rust_pmu_has_software_events(struct rust_pmu *pmu)
{
	guard(mutex)(&removal_lock);
	guard(rcu)();
	return search_software_pmus(&gate, &pmu->pmu);
}

/* Unregistering */

static void read_on_own_cpu(struct perf_event *event)
{
	/* Whoever has seen this function in pmu->read must see driver_read. */
	smp_rmb();
	if (READ_ONCE(event->oncpu) == smp_processor_id())
		to_removal(event->pmu)->driver_read(event);
}

void rust_pmu_guard_reads(struct rust_pmu *pmu)
{
	to_removal(&pmu->pmu)->driver_read = pmu->pmu.read;
	/* Pairs with the barrier in read_on_own_cpu(). */
	smp_store_release(&pmu->pmu.read, read_on_own_cpu);
}

void rust_pmu_remove_sysfs(struct rust_pmu *pmu)
{
	struct device *dev = xchg(&pmu->pmu.dev, PMU_NULL_DEV);

	if (dev)
		device_unregister(dev);
}

static void unregister(struct work_struct *work)
{
	/* Without event_unmapped, this cannot fail. */
	perf_pmu_unregister(&container_of(work, struct removal, unregister)->public.pmu);
}

void rust_pmu_begin_unregister(struct rust_pmu *pmu)
{
	struct removal *removal = to_removal(&pmu->pmu);

	scoped_guard(mutex, &removal_lock)
		list_add(&removal->unregistering_entry, &unregistering);
	scoped_guard(spinlock, &pmu->pmu.events_lock)
		list_add(&removal->placeholder.pmu_list, &pmu->pmu.events);
	INIT_WORK(&removal->unregister, unregister);
	queue_work(workqueue, &removal->unregister);
}

/* Whether the core has revoked what it is going to, and sleeps until the rest is freed. */
static bool core_waits_for_events(struct pmu *pmu)
{
	struct wait_queue_head *queue = __var_waitqueue(pmu);
	struct wait_bit_queue_entry *waiter;

	guard(spinlock_irq)(&queue->lock);
	list_for_each_entry(waiter, &queue->head, wq_entry.entry) {
		if (waiter->key.flags == (void *)pmu)
			return true;
	}
	return false;
}

bool rust_pmu_events_are_gone(struct rust_pmu *pmu)
{
	if (!core_waits_for_events(&pmu->pmu))
		return false;

	guard(spinlock)(&pmu->pmu.events_lock);
	return list_is_singular(&pmu->pmu.events);
}

static void do_nothing(struct pmu *pmu)
{
}

static bool filter_no_cpu(struct pmu *pmu, int cpu)
{
	return false;
}

void rust_pmu_make_inert(struct rust_pmu *pmu)
{
	/* The core makes these calls for a context, the others only for an event. */
	WRITE_ONCE(pmu->pmu.pmu_enable, do_nothing);
	WRITE_ONCE(pmu->pmu.pmu_disable, do_nothing);
	WRITE_ONCE(pmu->pmu.filter, filter_no_cpu);
	synchronize_rcu();
}

void rust_pmu_finish_unregister(struct rust_pmu *pmu)
{
	struct removal *removal = to_removal(&pmu->pmu);
	int cpu;

	for_each_possible_cpu(cpu)
		hrtimer_cancel(&(*per_cpu_ptr(pmu->pmu.cpu_pmu_context, cpu))->hrtimer);

	scoped_guard(mutex, &removal_lock)
		list_del(&removal->unregistering_entry);
	scoped_guard(spinlock, &pmu->pmu.events_lock) {
		list_del(&removal->placeholder.pmu_list);
		wake_up_var_locked(&pmu->pmu, &pmu->pmu.events_lock);
	}
	flush_work(&removal->unregister);
}

static void retry(struct work_struct *work)
{
	struct removal *removal = container_of(work, struct removal, retry.work);
	struct rust_pmu *pmu = &removal->public;

	if (rust_pmu_has_software_events(pmu)) {
		/* The core's wait is uninterruptible, and would be reported as a hung task. */
		wake_up_var(&pmu->pmu);
		queue_delayed_work(workqueue, &removal->retry, HZ / 2);
		return;
	}
	rust_pmu_finish_unregister(pmu);
	rust_pmu_put(pmu);
	/* Unloading drains the work queue, so this function can still return. */
	module_put(THIS_MODULE);
}

void rust_pmu_finish_unregister_later(struct rust_pmu *pmu)
{
	struct removal *removal = to_removal(&pmu->pmu);

	__module_get(THIS_MODULE);
	kref_get(&removal->kref);
	INIT_DELAYED_WORK(&removal->retry, retry);
	queue_delayed_work(workqueue, &removal->retry, HZ / 2);
}

/* CPU hotplug */

static void mend_leaders(struct pmu *pmu, unsigned int cpu)
{
	struct perf_event *event;

	guard(spinlock)(&pmu->events_lock);
	list_for_each_entry(event, &pmu->events, pmu_list) {
		struct perf_event_context *ctx = READ_ONCE(event->ctx);

		if (!ctx || event->cpu != cpu || (event->attach_state & PERF_ATTACH_TASK))
			continue;

		guard(raw_spinlock_irq)(&ctx->lock);
		if (event->group_leader == event && event->state > PERF_EVENT_STATE_EXIT)
			event->attach_state |= PERF_ATTACH_GROUP;
	}
}

/*
 * An offline CPU's events lose PERF_ATTACH_GROUP, so the core would free one
 * without unlinking the siblings that join it later. No driver is asked about
 * a software sibling, so the only guard is to give each event the flag back.
 */
static int mend_all_leaders(unsigned int cpu)
{
	struct removal *removal;

	guard(mutex)(&removal_lock);
	list_for_each_entry(removal, &unregistering, unregistering_entry)
		mend_leaders(&removal->public.pmu, cpu);

	guard(rcu)();
	for (struct pmu *pmu = next_pmu(&gate); pmu != &gate; pmu = next_pmu(pmu))
		mend_leaders(pmu, cpu);
	return 0;
}

int rust_pmu_removal_init(void)
{
	int error;

	/* If kthreadd has an event of ours, no worker can be made until that is revoked. */
	workqueue = alloc_workqueue("rust_pmu", WQ_PERCPU | WQ_MEM_RECLAIM, 0);
	if (!workqueue)
		return -ENOMEM;

	error = perf_pmu_register(&gate, "rust_pmu", -1);
	if (error)
		goto destroy_workqueue;

	error = cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "perf/rust:dead",
					  NULL, mend_all_leaders);
	if (error < 0)
		goto unregister_gate;
	dead_state = error;

	/* For a CPU that turned back before it was dead, or went before we were loaded. */
	error = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "perf/rust:back", mend_all_leaders, NULL);
	if (error < 0)
		goto remove_dead_state;
	online_state = error;
	return 0;

remove_dead_state:
	cpuhp_remove_state_nocalls(dead_state);
unregister_gate:
	perf_pmu_unregister(&gate);
destroy_workqueue:
	destroy_workqueue(workqueue);
	return error;
}

void rust_pmu_removal_exit(void)
{
	cpuhp_remove_state_nocalls(online_state);
	cpuhp_remove_state_nocalls(dead_state);
	destroy_workqueue(workqueue);
	perf_pmu_unregister(&gate);
}
