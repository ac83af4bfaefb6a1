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
    /// Runs the same callback sooner than any timer could.
    at_once: Opaque<bindings::irq_work>,
    owner: Cell<*const c_void>,
}

impl Timer {
    /// # Safety
    ///
    /// The result must be [set up](Self::setup) before it is used.
    pub(crate) unsafe fn new() -> Self {
        Self {
            raw: Opaque::zeroed(),
            at_once: Opaque::zeroed(),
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
        let mut work = bindings::irq_work {
            func: Some(Self::run_at_once),
            ..Default::default()
        };
        work.node.__bindgen_anon_1.u_flags = bindings::IRQ_WORK_HARD_IRQ;
        // SAFETY: By the caller's promise.
        unsafe {
            bindings::hrtimer_setup(self.raw.get(), Some(callback), clock, MODE);
            self.at_once.get().write(work);
        }
    }

    /// # Safety
    ///
    /// Only the `at_once` of a timer may call this.
    unsafe extern "C" fn run_at_once(work: *mut bindings::irq_work) {
        // SAFETY: The work is in a timer that has been set up, and that waits for it before it
        // goes. It runs on the timer's CPU with interrupts off, as the callback expects.
        unsafe {
            let timer = (*kernel::container_of!(Opaque::cast_from(work), Self, at_once))
                .raw
                .get();
            (*timer).function.inspect(|callback| _ = callback(timer));
        }
    }

    /// Returns what the timer was set up for.
    pub(crate) fn owner(&self) -> *const c_void {
        self.owner.get()
    }

    pub(crate) fn start(&self, _: IrqsOff<'_>, ns: u32) {
        // SAFETY: By the invariant.
        unsafe { bindings::hrtimer_start_range_ns(self.raw.get(), ns.into(), 0, MODE) };
    }

    /// Runs the callback as soon as interrupts are on. That cannot be cancelled.
    pub(crate) fn expire_now(&self, _: IrqsOff<'_>) {
        // SAFETY: By the invariant.
        unsafe { bindings::irq_work_queue(self.at_once.get()) };
    }

    pub(crate) fn cancel(&self) {
        // SAFETY: By the invariant.
        unsafe { bindings::hrtimer_try_to_cancel(self.raw.get()) };
    }

    pub(crate) fn cancel_and_wait(&self) {
        // SAFETY: By the invariant.
        unsafe {
            bindings::irq_work_sync(self.at_once.get());
            bindings::hrtimer_cancel(self.raw.get());
        }
    }
}
