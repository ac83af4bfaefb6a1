// SPDX-License-Identifier: GPL-2.0

//! Has the kernel's entry code switch counters at each change between user and kernel mode.
//!
//! The entry code writes the ARMv7 PMU's enable registers itself, so a slot's number must be that
//! of its bit there.

use super::{hotplug::CpusLocked, irqs_off::IrqsOff};
use crate::{api::syscall, bindings, slot::Slot};
use kernel::{error::to_result, prelude::*, time::msecs_to_jiffies, types::Opaque};

pub(crate) const AVAILABLE: bool = true;

/// Switching the hook stops all CPUs several times. It stays on for this long after its last user,
/// so that no one can have that done in a loop.
const LINGER_MILLIS: u32 = 10_000;

kernel::sync::global_lock! {
    // SAFETY: `Lingering::new` initialises it, before any driver can load.
    unsafe(uninit) static USERS: Mutex<Option<usize>> = None;
}

/// The work that switches the hook off. `USERS` is `None` while it is off.
struct SwitchOff(Opaque<bindings::delayed_work>);

// SAFETY: The work queue locks the work.
unsafe impl Sync for SwitchOff {}

static SWITCH_OFF: SwitchOff = SwitchOff(Opaque::uninit());

extern "C" fn switch_off_if_unused(_: *mut bindings::work_struct) {
    CpusLocked::with(|| {
        let mut users = USERS.lock();
        if *users == Some(0) {
            // SAFETY: The hook is on, and the CPU hotplug lock is held.
            unsafe { bindings::arm_pmu_entry_hook_disable() };
            *users = None;
        }
    });
}

/// Lets the hook outlast its users, but not the library's module.
pub(crate) struct Lingering(());

impl Lingering {
    /// # Safety
    ///
    /// Call this once, before anything else here.
    pub(crate) unsafe fn new() -> Self {
        // SAFETY: By the caller's promise, nothing uses the lock or the work yet.
        unsafe {
            USERS.init();
            bindings::rust_pmu_init_delayed_work(SWITCH_OFF.0.get(), Some(switch_off_if_unused));
        }
        Self(())
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        // SAFETY: `new` has initialised the work.
        unsafe { bindings::flush_delayed_work(SWITCH_OFF.0.get()) };
    }
}

/// Keeps the hook on.
pub(crate) struct EntryHook(());

impl EntryHook {
    /// Restarts the system call if the hook is off and a CPU is going on or off line, unless the
    /// caller `may_wait` for that. It may not while it holds the mutex of an event context, which
    /// CPU hotplug takes.
    pub(crate) fn new(may_wait: bool) -> Result<Self> {
        if let Some(users) = &mut *USERS.lock() {
            *users += 1;
            return Ok(Self(()));
        }
        let switch_on = || {
            let mut users = USERS.lock();
            if users.is_none() {
                // SAFETY: The hook is off, and the CPU hotplug lock is held.
                to_result(unsafe { bindings::arm_pmu_entry_hook_enable() })?;
            }
            *users.get_or_insert(0) += 1;
            Ok(Self(()))
        };
        match may_wait {
            true => CpusLocked::with(switch_on),
            false => CpusLocked::try_with(switch_on).unwrap_or_else(|| Err(syscall::restart())),
        }
    }

    /// Lets this CPU's `slot` count in user mode alone, or in the kernel alone, from the next
    /// change of mode on. With neither, the hook leaves the slot as it is.
    #[inline]
    pub(crate) fn set_modes(&self, _: IrqsOff<'_>, slot: Slot, user: bool, kernel: bool) {
        // SAFETY: Interrupts are off.
        unsafe { bindings::arm_pmu_entry_hook_set(1 << slot.index(), user, kernel) };
    }
}

impl Drop for EntryHook {
    fn drop(&mut self) {
        if let Some(users) = &mut *USERS.lock() {
            *users -= 1;
        }
        // SAFETY: `Lingering` has initialised the work, and flushes it after the last event.
        unsafe {
            bindings::mod_delayed_work_on(
                bindings::wq_misc_consts_WORK_CPU_UNBOUND as c_int,
                bindings::system_percpu_wq,
                SWITCH_OFF.0.get(),
                msecs_to_jiffies(LINGER_MILLIS),
            )
        };
    }
}
