// SPDX-License-Identifier: GPL-2.0
/*
 * A counted reference to the kernel's entry hook.
 *
 * Switching the hook takes the CPU hotplug lock, which nests outside an event
 * context's mutex. The perf core holds that mutex while it opens a group
 * member, and sometimes while it frees an event.
 */

#include <linux/mutex.h>
#include <linux/workqueue.h>

#include <asm/pmu_entry_hook.h>

#include "shims.h"

/*
 * Switching the hook patches the kernel's text, which stops all CPUs many
 * times. It stays for a while, so that no user can have that done in a loop.
 */
#define LINGER (10 * HZ)

static DEFINE_PER_CPU(u32, slots[2]);
static DEFINE_MUTEX(switch_lock);
static atomic_t users;
static void (*installed)(bool to_user);

static void remove_if_unused(struct work_struct *work)
{
	guard(cpus_read_lock)();
	guard(mutex)(&switch_lock);

	if (installed && !atomic_read(&users)) {
		arm_pmu_entry_hook_unregister();
		installed = NULL;
	}
}
static DECLARE_DELAYED_WORK(removal, remove_if_unused);

static int install(void (*hook)(bool to_user))
{
	int err;

	guard(mutex)(&switch_lock);

	if (installed != hook) {
		err = arm_pmu_entry_hook_register(hook);
		if (err)
			return err;
		installed = hook;
	}
	atomic_inc_return_release(&users);
	return 0;
}

int rust_pmu_entry_hook_get(void (*hook)(bool to_user), bool may_wait)
{
	int err;

	if (atomic_inc_not_zero(&users)) {
		if (installed == hook)
			return 0;
		rust_pmu_entry_hook_put();
		return -EBUSY;
	}

	if (may_wait)
		cpus_read_lock();
	else if (!cpus_read_trylock())
		return -EBUSY;
	err = install(hook);
	cpus_read_unlock();
	return err;
}
EXPORT_SYMBOL_GPL(rust_pmu_entry_hook_get);

void rust_pmu_entry_hook_put(void)
{
	if (atomic_dec_and_test(&users))
		mod_delayed_work(system_percpu_wq, &removal, LINGER);
}
EXPORT_SYMBOL_GPL(rust_pmu_entry_hook_put);

void rust_pmu_entry_hook_flush(void)
{
	flush_delayed_work(&removal);
}
EXPORT_SYMBOL_GPL(rust_pmu_entry_hook_flush);

u32 *rust_pmu_entry_hook_slots(void)
{
	return raw_cpu_ptr(slots);
}
EXPORT_SYMBOL_GPL(rust_pmu_entry_hook_slots);
