// SPDX-License-Identifier: GPL-2.0

//! A timer that stays on one CPU, and runs in its hard interrupt.
//!
//! The kernel's `HrTimer` does not fit: starting it gives away a handle to the timer's owner, which
//! a callback with interrupts off could neither make nor drop.

use super::irqs_off::IrqsOff;
use crate::bindings;
use core::{cell::Cell, ptr};
use kernel::types::Opaque;

const MODE: bindings::hrtimer_mode = bindings::hrtimer_mode_HRTIMER_MODE_REL_PINNED_HARD;

pub(super) type Callback =
    unsafe extern "C" fn(*mut bindings::hrtimer) -> bindings::hrtimer_restart;

/// # Invariants
///
/// [`setup`](Self::setup) has been called before any other method is.
#[repr(C)]
pub(super) struct Timer {
    /// First, so that the callback can find the rest.
    raw: Opaque<bindings::hrtimer>,
    pmu: Cell<*mut bindings::pmu>,
}

impl Timer {
    /// # Safety
    ///
    /// The result must be [set up](Self::setup) before it is used.
    pub(super) unsafe fn new() -> Self {
        Self {
            raw: Opaque::zeroed(),
            pmu: Cell::new(ptr::null_mut()),
        }
    }

    /// # Safety
    ///
    /// Call this once, before the timer is shared. It must never move, and must be
    /// [cancelled](Self::cancel_and_wait) before anything that `callback` uses goes.
    pub(super) unsafe fn setup(&self, pmu: *mut bindings::pmu, callback: Callback) {
        self.pmu.set(pmu);
        let clock = bindings::CLOCK_MONOTONIC as i32;
        // SAFETY: By the caller's promise.
        unsafe { bindings::hrtimer_setup(self.raw.get(), Some(callback), clock, MODE) };
    }

    /// Returns the PMU that the timer was set up for.
    pub(super) fn pmu(&self) -> *mut bindings::pmu {
        self.pmu.get()
    }

    pub(super) fn start(&self, _: IrqsOff<'_>, ns: u32) {
        // SAFETY: By the invariant.
        unsafe { bindings::hrtimer_start_range_ns(self.raw.get(), ns.into(), 0, MODE) };
    }

    pub(super) fn cancel(&self) {
        // SAFETY: By the invariant.
        unsafe { bindings::hrtimer_try_to_cancel(self.raw.get()) };
    }

    pub(super) fn cancel_and_wait(&self) {
        // SAFETY: By the invariant.
        unsafe { bindings::hrtimer_cancel(self.raw.get()) };
    }
}
