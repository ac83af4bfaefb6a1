// SPDX-License-Identifier: GPL-2.0
/*
 * The sysctl kernel.perf_user_access, which all CPU PMUs share, and the fields
 * of an event from which the core fills in its mapped page.
 */

#define pr_fmt(fmt) "rust_pmu: " fmt

#include <linux/mutex.h>
#include <linux/reboot.h>
#include <linux/sysctl.h>

#include "user_access.h"

enum { OFF, PER_EVENT, CYCLE_COUNTER };

static DEFINE_MUTEX(setting_lock);
static unsigned int setting;
static BLOCKING_NOTIFIER_HEAD(listeners);

/* Open events that may use the cycle counter, or -1 while user space has it. */
static atomic_t cycle_counter_claims;

/* Removing the file waits for its handler, so this is not setting_lock. */
static DEFINE_MUTEX(file_lock);
static struct ctl_table_header *file;

static int change_setting(unsigned int new)
{
	unsigned int old = setting;

	if (new == old)
		return 0;
	if (new == CYCLE_COUNTER && atomic_cmpxchg(&cycle_counter_claims, 0, -1)) {
		pr_warn_ratelimited("perf_user_access=2 needs the cycle counter: close the events that count cycles\n");
		return -EBUSY;
	}
	if (new == PER_EVENT && !IS_ENABLED(CONFIG_ARM_PMU_USER_READ))
		pr_warn_ratelimited("perf_user_access=1 needs a patched kernel: programs will use read()\n");

	WRITE_ONCE(setting, new);
	blocking_notifier_call_chain(&listeners, 0, NULL);
	if (old == CYCLE_COUNTER)
		atomic_set(&cycle_counter_claims, 0);
	return 0;
}

static int handle_sysctl(const struct ctl_table *table, int write, void *buffer, size_t *length,
			 loff_t *position)
{
	unsigned int value;
	const struct ctl_table range = {
		.data	= &value,
		.maxlen	= sizeof(value),
		.extra1	= SYSCTL_ZERO,
		.extra2	= SYSCTL_TWO,
	};
	int err;

	guard(mutex)(&setting_lock);
	value = setting;
	err = proc_douintvec_minmax(&range, write, buffer, length, position);
	return err ?: change_setting(value);
}

static const struct ctl_table table[] = {
	{
		.procname	= "perf_user_access",
		.mode		= 0644,
		.proc_handler	= handle_sysctl,
	},
};

/* A kernel that kexec starts would not know that access is open. */
static int close_access(struct notifier_block *block, unsigned long action, void *data)
{
	guard(mutex)(&setting_lock);
	change_setting(OFF);
	return NOTIFY_OK;
}

static struct notifier_block on_reboot = { .notifier_call = close_access };

unsigned int rust_pmu_user_access(void)
{
	return READ_ONCE(setting);
}
EXPORT_SYMBOL_GPL(rust_pmu_user_access);

int rust_pmu_user_access_register(struct notifier_block *block)
{
	guard(mutex)(&file_lock);

	if (!rcu_access_pointer(listeners.head)) {
		/* If this fails, the kernel says why, and the PMU works without it. */
		file = register_sysctl("kernel", table);
		register_reboot_notifier(&on_reboot);
	}
	return blocking_notifier_chain_register(&listeners, block);
}
EXPORT_SYMBOL_GPL(rust_pmu_user_access_register);

void rust_pmu_user_access_unregister(struct notifier_block *block)
{
	guard(mutex)(&file_lock);

	blocking_notifier_chain_unregister(&listeners, block);
	if (rcu_access_pointer(listeners.head))
		return;
	unregister_sysctl_table(file);
	unregister_reboot_notifier(&on_reboot);
	close_access(NULL, 0, NULL);
}
EXPORT_SYMBOL_GPL(rust_pmu_user_access_unregister);

bool rust_pmu_cycle_counter_get(void)
{
	return atomic_inc_unless_negative(&cycle_counter_claims);
}
EXPORT_SYMBOL_GPL(rust_pmu_cycle_counter_get);

void rust_pmu_cycle_counter_put(void)
{
	atomic_dec(&cycle_counter_claims);
}
EXPORT_SYMBOL_GPL(rust_pmu_cycle_counter_put);

void rust_pmu_offer_user_reads(struct perf_event *event)
{
	event->hw.flags |= PERF_EVENT_FLAG_USER_READ_CNT;
}
EXPORT_SYMBOL_GPL(rust_pmu_offer_user_reads);

/*
 * The kernel spares a task whose read comes too late only while its context
 * counts such an event. Without the flag, revoking the event leaves that count.
 */
void rust_pmu_withdraw_user_reads(struct pmu *pmu)
{
	struct perf_event *event;

	if (!pmu->events.next)
		return;
	guard(spinlock)(&pmu->events_lock);
	list_for_each_entry(event, &pmu->events, pmu_list)
		event->hw.flags &= ~PERF_EVENT_FLAG_USER_READ_CNT;
}
EXPORT_SYMBOL_GPL(rust_pmu_withdraw_user_reads);

void rust_pmu_set_user_counter(struct perf_event *event, u32 index, s32 value)
{
	event->hw.idx = index;
	local64_set(&event->hw.prev_count, value);
	perf_event_update_userpage(event);
}
EXPORT_SYMBOL_GPL(rust_pmu_set_user_counter);

int rust_pmu_event_idx(struct perf_event *event)
{
	return event->hw.idx;
}
EXPORT_SYMBOL_GPL(rust_pmu_event_idx);
