// SPDX-License-Identifier: GPL-2.0

//! The token that proves that interrupts are off.

use crate::bindings;
use core::marker::PhantomData;
use kernel::interrupt::LocalInterruptDisabled;

/// Proof that interrupts are off on this CPU for `'a`, and so that the code stays on it.
///
/// Unlike a reference to a [`LocalInterruptDisabled`], it costs nothing to make or pass. There is
/// no safe way to make one from nothing:
///
/// ```compile_fail,E0133
/// use rust_pmu::{engine::Hardware, IrqsOff};
///
/// fn freeze_with_interrupts_on(hardware: &impl Hardware) {
///     hardware.freeze(IrqsOff::assume());
/// }
/// ```
///
/// Nor can the argument be left out:
///
/// ```compile_fail,E0061
/// fn freeze_without_a_token(hardware: &impl rust_pmu::engine::Hardware) {
///     hardware.freeze();
/// }
/// ```
#[derive(Clone, Copy)]
pub struct IrqsOff<'a>(PhantomData<(&'a (), *mut ())>);

impl IrqsOff<'_> {
    /// Asserts that interrupts are off.
    ///
    /// # Safety
    ///
    /// Interrupts must stay off on this CPU for as long as the token, or anything made from it,
    /// is in use.
    #[inline]
    pub unsafe fn assume() -> Self {
        // SAFETY: By the caller's promise, which this has lockdep check.
        #[cfg(CONFIG_PROVE_LOCKING)]
        let _ = unsafe { LocalInterruptDisabled::assume_disabled() };
        Self(PhantomData)
    }

    /// Returns a number that goes up whenever this CPU comes out of idle, and sometimes wraps.
    #[inline]
    pub(crate) fn wake_ups(self) -> u32 {
        // SAFETY: It needs only that interrupts are off.
        unsafe { bindings::rust_pmu_wake_ups() }
    }

    /// Returns `CLOCK_MONOTONIC`, in nanoseconds. Unlike the scheduler's clock, it always comes
    /// from a hardware counter, if only one of 32,768 Hz.
    #[inline]
    pub fn monotonic_clock(self) -> u64 {
        // SAFETY: It may be called in any context, also while timekeeping is suspended.
        unsafe { bindings::ktime_get_mono_fast_ns() }
    }
}

impl<'a> From<&'a LocalInterruptDisabled> for IrqsOff<'a> {
    #[inline]
    fn from(_: &'a LocalInterruptDisabled) -> Self {
        Self(PhantomData)
    }
}
