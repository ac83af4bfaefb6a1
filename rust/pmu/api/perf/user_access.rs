// SPDX-License-Identifier: GPL-2.0

//! Counters that programs read without a system call.

use super::{
    event::Event,
    instance::Instance,
    new_event::NewEvent,
    notifier::{Chain, Notifier},
    pmu::Pmu,
    user_sysctl,
};
use crate::bindings;
use kernel::{prelude::*, sync::Arc};

pub(crate) use user_sysctl::{init, setting, CycleCounterClaim, Setting, PER_EVENT};

/// A PMU that follows the sysctl.
pub(crate) trait UserAccessHandler: Pmu {
    /// Runs before the write to the sysctl returns, and may sleep.
    fn setting_changed(instance: &Instance<Self>);
}

pub(crate) struct Sysctl;

impl<P: UserAccessHandler> Chain<P> for Sysctl {
    const REGISTER: unsafe extern "C" fn(*mut bindings::notifier_block) -> c_int =
        user_sysctl::register;
    const UNREGISTER: unsafe extern "C" fn(*mut bindings::notifier_block) = user_sysctl::unregister;

    unsafe fn notify(instance: &Instance<P>, _: c_ulong) {
        P::setting_changed(instance);
    }
}

/// Keeps the sysctl there. It goes with the last listener, and is 0 when it comes back.
pub(crate) struct Listener<P: UserAccessHandler> {
    _notifier: Notifier<P, Sysctl>,
}

impl<P: UserAccessHandler> Listener<P> {
    /// Call this before the instance is registered.
    pub(crate) fn new(instance: Arc<Instance<P>>) -> Result<Self> {
        // SAFETY: The core does not know the `struct pmu` yet.
        unsafe { (*instance.as_raw()).event_idx = Some(event_idx) };
        Notifier::new(instance).map(|_notifier| Self { _notifier })
    }
}

/// Returns the fields of an event's `hw` that belong to a driver of counters.
///
/// # Safety
///
/// `event` must be alive.
pub(super) unsafe fn counter_fields(
    event: *mut bindings::perf_event,
) -> *mut bindings::hw_perf_event__bindgen_ty_1__bindgen_ty_1 {
    // SAFETY: By the caller's promise. Each member of a union is at its start.
    unsafe { (&raw mut (*event).hw.__bindgen_anon_1).cast() }
}

/// Returns the `index` for an event's page.
///
/// # Safety
///
/// Only the perf core may call this, as the `event_idx` of a PMU.
unsafe extern "C" fn event_idx(event: *mut bindings::perf_event) -> c_int {
    // SAFETY: The core keeps the event alive. The field can change on the event's CPU, so is read
    // once.
    unsafe { (&raw const (*counter_fields(event)).idx).read_volatile() }
}

impl<P: Pmu> NewEvent<'_, P> {
    /// Has the event's page say that a program may read the counter. Opening must not fail after.
    pub(crate) fn offer_user_reads(&mut self) {
        const FLAG: c_int = bindings::PERF_EVENT_FLAG_USER_READ_CNT as c_int;
        // SAFETY: Nothing else can reach the event yet.
        unsafe { (*counter_fields(self.as_raw())).flags |= FLAG };
    }
}

impl<P: Pmu> Event<'_, P> {
    /// Publishes that the event's count is up to date with its counter at `value`, or that the
    /// counter is not to be read.
    pub(crate) fn set_user_counter(self, value: Option<i32>) {
        let (raw, index) = (self.as_raw(), value.map_or(0, |_| self.slot().number() + 1));
        // SAFETY: The event is scheduled on this CPU, and these fields are its driver's.
        unsafe {
            (&raw mut (*counter_fields(raw)).idx).write_volatile(index as c_int);
            bindings::rust_pmu_set_prev_count(raw, value.unwrap_or(0).into());
        }
        self.update_user_page();
    }
}
