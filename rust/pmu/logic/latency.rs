// SPDX-License-Identifier: GPL-2.0

//! Tells whether an overflow that interrupts user code really happened there.
//!
//! One that happens in the kernel with interrupts off is not seen until user code runs again. By
//! then its counter is further past the overflow than usual.

/// An interrupt may always be this many events later than usual, since user code runs until then.
const LEAST_SLACK: u32 = 32;

/// How many events one event's counter usually is past its overflow when the handler reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Latency(pub(crate) u32);

impl Latency {
    pub(crate) const UNKNOWN: Self = Self(1 << 30);

    /// Returns whether an overflow that is seen `late` events after it was held up in the kernel.
    ///
    /// Cold caches also make an interrupt late, so that takes twice the usual. The way back from
    /// a system call is too short for this, but there the address is a second sign, and any delay
    /// is enough.
    pub(crate) fn was_held_up(&mut self, late: u32, after_system_call: bool) -> bool {
        let usual = self.0;
        // The figure falls at once and rises slowly, since most interrupts may be held up.
        self.0 = late
            .min(usual + u32::from(!after_system_call))
            .min(Self::UNKNOWN.0);
        match after_system_call {
            true => late > usual,
            false => late > usual + usual.max(LEAST_SLACK),
        }
    }
}
