// SPDX-License-Identifier: GPL-2.0

//! Takes a PMU away without meeting the perf core's faults, which `Documentation/removal.rst`
//! describes. The guards are there on a patched kernel too, where they find nothing to do.

use super::log;
use crate::bindings;
use core::ptr::NonNull;
use kernel::{
    device::Device,
    error::to_result,
    prelude::*,
    time::{delay::fsleep, Delta},
};

/// Owns what the guards share: a work queue, two hotplug states and a PMU that restarts forks.
pub(crate) struct Guards(());

impl Guards {
    /// Call this once, before any PMU is made.
    pub(crate) fn new() -> Result<Self> {
        // SAFETY: Only the library's initialisation calls this.
        to_result(unsafe { bindings::rust_pmu_removal_init() })?;
        Ok(Self(()))
    }
}

impl Drop for Guards {
    fn drop(&mut self) {
        // SAFETY: Drivers, and PMUs that outlive them, hold the library's module.
        unsafe { bindings::rust_pmu_removal_exit() };
    }
}

/// A `struct pmu` in memory of its own, since the core may need it after its driver has gone.
///
/// # Invariants
///
/// It holds one reference to what `rust_pmu_alloc` returned.
pub(super) struct RawPmu(NonNull<bindings::rust_pmu>);

impl RawPmu {
    /// Returns a zeroed `struct pmu` that belongs to `instance`.
    #[inline(never)]
    pub(super) fn new(instance: *const c_void) -> Result<Self> {
        // SAFETY: It has no requirements.
        let raw = NonNull::new(unsafe { bindings::rust_pmu_alloc() }).ok_or(ENOMEM)?;
        // SAFETY: Nothing else knows the allocation yet.
        unsafe { (*raw.as_ptr()).instance = instance.cast_mut() };
        Ok(Self(raw))
    }

    #[inline]
    pub(super) fn get(&self) -> *mut bindings::pmu {
        self.0.as_ptr().cast()
    }

    /// Returns what was given to [`new`](Self::new).
    ///
    /// # Safety
    ///
    /// `pmu` must come from [`get`](Self::get) of a `RawPmu` that is alive.
    #[inline]
    pub(super) unsafe fn instance(pmu: *mut bindings::pmu) -> *const c_void {
        // SAFETY: By the caller's promise, `pmu` is the first field of a `rust_pmu`.
        unsafe { (*pmu.cast::<bindings::rust_pmu>()).instance }
    }

    /// Unregisters the PMU, and revokes its events. After that, the core calls nothing of the
    /// driver's, and uses neither the PMU's name nor its attribute groups.
    ///
    /// # Safety
    ///
    /// The PMU must be registered, and its `event_init` and `destroy` must call [`admit`] and
    /// [`dismiss`].
    #[inline(never)]
    pub(super) unsafe fn unregister(&self, device: &Device) {
        let pmu = self.0.as_ptr();
        // SAFETY: The PMU is registered until the core has finished, which only the last step lets
        // it do. Each step comes once, in the order that the shims need.
        unsafe {
            // The core would revoke an inherited event that is half made.
            bindings::rust_pmu_stop_inheritance(pmu);
            wait_until(|| !bindings::rust_pmu_is_forking(pmu));
            // It reads a revoked child's group on whichever CPU it happens to be.
            bindings::rust_pmu_guard_reads(pmu);
            // A write to `perf_event_mux_interval_ms` would restart the timers that we cancel.
            bindings::rust_pmu_remove_sysfs(pmu);

            // The core now revokes the events, but is kept from freeing the PMU's contexts.
            bindings::rust_pmu_begin_unregister(pmu);
            wait_until(|| bindings::rust_pmu_events_are_gone(pmu));
            bindings::rust_pmu_make_inert(pmu);

            if bindings::rust_pmu_has_software_events(pmu) {
                dev_warn!(
                    device,
                    "software events that were grouped with this PMU's are still open: \
                     rust_pmu cannot be unloaded until they are closed\n"
                );
                bindings::rust_pmu_finish_unregister_later(pmu);
            } else {
                bindings::rust_pmu_finish_unregister(pmu);
            }
        }
    }
}

impl Drop for RawPmu {
    fn drop(&mut self) {
        // SAFETY: By the invariant.
        unsafe { bindings::rust_pmu_put(self.0.as_ptr()) };
    }
}

/// Polls, because the core announces neither of the things that a removal waits for.
fn wait_until(condition: impl Fn() -> bool) {
    while !condition() {
        fsleep(Delta::from_millis(1));
    }
}

/// Refuses an event that the core would mishandle. [`dismiss`] must follow if this succeeds.
///
/// # Safety
///
/// `event` must be the argument of a running `event_init` of a [`RawPmu`].
#[inline(never)]
pub(super) unsafe fn admit(event: *mut bindings::perf_event, device: &Device) -> Result {
    // SAFETY: The event is not shared yet. The core holds its leader, and that one's mutex.
    unsafe {
        if !(*event).parent.is_null() {
            if bindings::rust_pmu_track_child(event) {
                return Ok(());
            }
            log::warn(device, fmt!("a fork waits for the PMU to be removed"));
            return to_result(bindings::rust_pmu_restart_fork(event));
        }

        // Such a group would never count. A software leader is revived as it moves to our context.
        const ATTACHED: u32 = bindings::PERF_ATTACH_CONTEXT | bindings::PERF_ATTACH_TASK;
        let leader = (*event).group_leader;
        if leader != event
            && (*leader).pmu == (*event).pmu
            && (*leader).attach_state & ATTACHED == 0
        {
            let reason = fmt!("the CPU has been offline since the group's leader was opened");
            return Err(log::refuse(device, ENODEV, reason));
        }
    }
    Ok(())
}

/// Undoes [`admit`].
///
/// # Safety
///
/// `event` must have been admitted, and be in its `event_init` or its `destroy`.
#[inline(never)]
pub(super) unsafe fn dismiss(event: *mut bindings::perf_event) {
    // SAFETY: The event is alive, and still has its PMU.
    unsafe {
        if !(*event).parent.is_null() {
            bindings::rust_pmu_untrack_child(event);
        }
    }
}
