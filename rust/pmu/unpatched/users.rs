// SPDX-License-Identifier: GPL-2.0

//! Finds out whether anything still uses a PMU.
//!
//! Besides its own events, that can be software events which are, or were, in a group with one of
//! those. They live in the PMU's context, but the core lists them with their own PMU.

use crate::{api::perf::instance::Events, bindings};
use core::{mem::offset_of, ptr};
use kernel::{
    prelude::*,
    sync::{rcu, SpinLock},
    time::{delay::fsleep, Delta},
};

/// # Safety
///
/// `pmu` must be registered, and stay so for `'a`.
unsafe fn events_lock<'a>(pmu: *mut bindings::pmu) -> &'a SpinLock<()> {
    // SAFETY: Registering has initialised the lock.
    unsafe { SpinLock::from_raw(&raw mut (*pmu).events_lock) }
}

/// Calls `work` with the events of `pmu`, while none can be added or freed.
///
/// # Safety
///
/// `pmu` must be registered.
pub(super) unsafe fn with_events<R>(pmu: *mut bindings::pmu, work: impl FnOnce(&Events) -> R) -> R {
    // SAFETY: By the caller's promise, and the lock keeps the list still.
    unsafe {
        let _guard = events_lock(pmu).lock();
        work(Events::from_raw(&raw mut (*pmu).events))
    }
}

/// Returns whether any event uses `pmu`. May sleep.
///
/// # Safety
///
/// `pmu` must be registered, and must accept no new event but the copies of those that it has.
pub(super) unsafe fn has_any(pmu: *mut bindings::pmu) -> bool {
    // Its own come first, since only they can bring a software event into its context.
    // SAFETY: By the caller's promise.
    if unsafe { with_events(pmu, |events| !events.is_empty()) } {
        return true;
    }
    loop {
        let guard = rcu::read_lock();
        // SAFETY: By the caller's promise.
        if let Some(found) = unsafe { search_after(pmu, pmu, &guard) } {
            return found;
        }
        guard.unlock();
        fsleep(Delta::from_millis(1));
    }
}

/// Returns the PMU after `pmu` in the core's list. After the last one, that is the first.
///
/// # Safety
///
/// `pmu` must have been in the list at some time since the guard was taken.
unsafe fn next(pmu: *mut bindings::pmu, _: &rcu::Guard) -> *mut bindings::pmu {
    // SAFETY: The core waits for a grace period before it lets go of a PMU.
    unsafe {
        let mut entry = (&raw const (*pmu).entry.next).read_volatile();
        if (*pmu).type_ as u32 == bindings::perf_type_id_PERF_TYPE_SOFTWARE {
            // That was the list's head.
            entry = (&raw const (*entry).next).read_volatile();
        }
        kernel::container_of!(entry, bindings::pmu, entry)
    }
}

/// Searches the software PMUs between `previous` and `pmu` for an event in a context of `pmu`.
/// Returns `None` if one of them is busy.
///
/// All are locked before any is searched. Otherwise an event could join a group in a PMU that has
/// been searched, while its leader leaves one that has not. The core has no order for these locks,
/// so they are only tried.
///
/// # Safety
///
/// `pmu` must be registered, and `previous` as [`next`] needs it.
unsafe fn search_after(
    previous: *mut bindings::pmu,
    pmu: *mut bindings::pmu,
    guard: &rcu::Guard,
) -> Option<bool> {
    // SAFETY: The guard keeps each PMU of the list, and a PMU's lock keeps its events.
    unsafe {
        let mut other = next(previous, guard);
        while other != pmu
            && (*other).task_ctx_nr != bindings::perf_event_task_context_perf_sw_context
        {
            other = next(other, guard);
        }
        if other == pmu {
            return Some(false);
        }
        let _locked = events_lock(other).try_lock()?;
        let events = Events::from_raw(&raw mut (*other).events);
        let found = search_after(other, pmu, guard)?;
        Some(found || events.iter().any(|event| context_pmu(event.get()) == pmu))
    }
}

/// Returns the PMU in whose context `event` lives, or null.
///
/// # Safety
///
/// `event` must be alive.
unsafe fn context_pmu(event: *mut bindings::perf_event) -> *mut bindings::pmu {
    // SAFETY: By the caller's promise.
    let context = unsafe { (&raw const (*event).pmu_ctx).read_volatile() };
    // The core lets go of a context before it clears the pointer, so this one may have been freed.
    // A wrong answer for such an event only makes us look again.
    let field = offset_of!(bindings::perf_event_pmu_context, pmu);
    match context.is_null() {
        true => ptr::null_mut(),
        false => peek_pmu(context.wrapping_byte_add(field).cast()),
    }
}

/// Reads a pointer from `address`, which need not be valid. Returns null if it is not.
pub(super) fn peek_pmu(address: *const c_void) -> *mut bindings::pmu {
    let mut pmu: *mut bindings::pmu = ptr::null_mut();
    let (place, size) = ((&raw mut pmu).cast(), size_of::<*mut bindings::pmu>());
    // SAFETY: The place has that size, and the function survives any source.
    match unsafe { bindings::copy_from_kernel_nofault(place, address, size) } {
        0 => pmu,
        _ => ptr::null_mut(),
    }
}
