// SPDX-License-Identifier: GPL-2.0

//! A timer that stays on one CPU, and runs in its hard interrupt.
//!
//! The kernel's `HrTimer` does not fit: starting it gives away a handle to the timer's owner, which
//! a callback with interrupts off could neither make nor drop.

use super::irqs_off::IrqsOff;
use crate::bindings;
use core::{cell::Cell, ptr};
use kernel::{ffi::c_void, types::Opaque};

const MODE: bindings::hrtimer_mode = bindings::hrtimer_mode_HRTIMER_MODE_REL_PINNED_HARD;

pub(crate) type Callback =
    unsafe extern "C" fn(*mut bindings::hrtimer) -> bindings::hrtimer_restart;

/// # Invariants
///
/// [`setup`](Self::setup) has been called before any other method is.
#[repr(C)]
pub(crate) struct Timer {
    /// First, so that the callback can find the rest.
    raw: Opaque<bindings::hrtimer>,
    owner: Cell<*const c_void>,
}

impl Timer {
    /// # Safety
    ///
    /// The result must be [set up](Self::setup) before it is used.
    pub(crate) unsafe fn new() -> Self {
        Self {
            raw: Opaque::zeroed(),
            owner: Cell::new(ptr::null()),
        }
    }

    /// # Safety
    ///
    /// Call this once, before the timer is shared. It must never move, and must be
    /// [cancelled](Self::cancel_and_wait) before anything that `callback` uses goes.
    pub(crate) unsafe fn setup(&self, owner: *const c_void, callback: Callback) {
        self.owner.set(owner);
        let clock = bindings::CLOCK_MONOTONIC as i32;
        // SAFETY: By the caller's promise.
        unsafe { bindings::hrtimer_setup(self.raw.get(), Some(callback), clock, MODE) };
    }

    /// Returns what the timer was set up for.
    pub(crate) fn owner(&self) -> *const c_void {
        self.owner.get()
    }

    pub(crate) fn start(&self, _: IrqsOff<'_>, ns: u32) {
        // SAFETY: By the invariant.
        unsafe { bindings::hrtimer_start_range_ns(self.raw.get(), ns.into(), 0, MODE) };
    }

    pub(crate) fn cancel(&self) {
        // SAFETY: By the invariant.
        unsafe { bindings::hrtimer_try_to_cancel(self.raw.get()) };
    }

    pub(crate) fn cancel_and_wait(&self) {
        // SAFETY: By the invariant.
        unsafe { bindings::hrtimer_cancel(self.raw.get()) };
    }
}
