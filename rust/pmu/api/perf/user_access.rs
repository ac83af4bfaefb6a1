// SPDX-License-Identifier: GPL-2.0

//! Counters that programs read without a system call, and the sysctl `kernel.perf_user_access`.

use super::{
    cpus,
    event::Event,
    hotplug::CpusLocked,
    instance::Instance,
    new_event::NewEvent,
    notifier::{Chain, Notifier},
    pmu::Pmu,
    shared::Packed,
    this_cpu::Cpu,
};
use crate::bindings;
use kernel::{prelude::*, sync::Arc};

/// Whether the kernel can tell a program, in an event's page, that it may read the counter.
pub(crate) const PER_EVENT: bool = cfg!(CONFIG_ARM_PMU_USER_READ);

/// A value of the sysctl.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Setting {
    #[default]
    Off = 0,
    /// A task may read the counters while an event of its own that asks for that is on one.
    PerEvent = 1,
    /// The cycle counter runs freely, and any program may read it.
    CycleCounter = 2,
}

impl Packed for Setting {
    #[inline]
    fn pack(self) -> u32 {
        self as u32
    }

    #[inline]
    fn unpack(bits: u32) -> Self {
        match bits {
            0 => Self::Off,
            2 => Self::CycleCounter,
            _ => Self::PerEvent,
        }
    }
}

pub(crate) fn setting() -> Setting {
    // SAFETY: It has no requirements.
    Setting::unpack(unsafe { bindings::rust_pmu_user_access() })
}

/// Keeps the sysctl from giving the cycle counter away, for an event that may use it.
pub(crate) struct CycleCounterClaim(());

impl CycleCounterClaim {
    /// Returns `None` if user space has the cycle counter.
    pub(crate) fn new() -> Option<Self> {
        // SAFETY: It has no requirements.
        unsafe { bindings::rust_pmu_cycle_counter_get() }.then(|| Self(()))
    }
}

impl Drop for CycleCounterClaim {
    fn drop(&mut self) {
        // SAFETY: `new` took a reference.
        unsafe { bindings::rust_pmu_cycle_counter_put() };
    }
}

/// A PMU that follows the sysctl.
pub(crate) trait UserAccessHandler: Pmu {
    /// Runs on each online CPU, before the write to the sysctl returns.
    fn setting_changed(cpu: Cpu<'_, Self>);
}

pub(crate) struct Sysctl;

impl<P: UserAccessHandler> Chain<P> for Sysctl {
    const REGISTER: unsafe extern "C" fn(*mut bindings::notifier_block) -> c_int =
        bindings::rust_pmu_user_access_register;
    const UNREGISTER: unsafe extern "C" fn(*mut bindings::notifier_block) =
        bindings::rust_pmu_user_access_unregister;

    unsafe fn notify(instance: &Instance<P>, _: c_ulong) {
        CpusLocked::with(|| {
            for cpu in cpus::online() {
                // The CPU stays online under the lock, so this cannot fail.
                let _ = instance.run_on(cpu, P::setting_changed);
            }
        });
    }
}

/// Keeps the sysctl there. It goes with the last listener, and is 0 when it comes back.
///
/// Drop it before the PMU is unregistered.
pub(crate) struct Listener<P: UserAccessHandler>(Notifier<P, Sysctl>);

impl<P: UserAccessHandler> Drop for Listener<P> {
    fn drop(&mut self) {
        // SAFETY: The PMU is registered, or never was.
        unsafe { bindings::rust_pmu_withdraw_user_reads(self.0.instance().as_raw()) };
    }
}

impl<P: UserAccessHandler> Listener<P> {
    /// Call this before the instance is registered.
    pub(crate) fn new(instance: Arc<Instance<P>>) -> Result<Self> {
        // SAFETY: The core does not know the `struct pmu` yet.
        unsafe { (*instance.as_raw()).event_idx = Some(bindings::rust_pmu_event_idx) };
        Notifier::new(instance).map(Self)
    }
}

impl<P: Pmu> NewEvent<'_, P> {
    /// Has the event's page say that a program may read the counter. Opening must not fail after.
    pub(crate) fn offer_user_reads(&mut self) {
        // SAFETY: Nothing else can reach the event yet.
        unsafe { bindings::rust_pmu_offer_user_reads(self.as_raw()) };
    }
}

impl<P: Pmu> Event<'_, P> {
    /// Publishes that the event's count is up to date with its counter at `value`, or that the
    /// counter is not to be read.
    pub(crate) fn set_user_counter(self, value: Option<i32>) {
        let index = value.map_or(0, |_| self.slot().number() + 1);
        // SAFETY: The event is scheduled on this CPU.
        unsafe { bindings::rust_pmu_set_user_counter(self.as_raw(), index, value.unwrap_or(0)) };
    }
}
