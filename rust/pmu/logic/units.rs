// SPDX-License-Identifier: GPL-2.0

//! Times and counter values as types, and the arithmetic that converts between them.

/// A length of time in nanoseconds. The kernel's `Delta` has 64 bits, which cost on 32-bit ARM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Nanos(pub(crate) u32);

impl Nanos {
    /// Returns so many milliseconds.
    pub(crate) const fn from_millis(millis: u32) -> Self {
        Self(millis * 1_000_000)
    }
}

/// The low 32 bits of a clock that counts nanoseconds. It wraps every four seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timestamp(pub(crate) u32);

impl Timestamp {
    /// Returns the time at which the clock read `ns`.
    #[inline]
    pub(crate) const fn new(ns: u64) -> Self {
        Self(ns as u32)
    }

    /// Returns the time that is `wait` later.
    #[inline]
    pub(crate) const fn plus(self, wait: Nanos) -> Self {
        Self(self.0.wrapping_add(wait.0))
    }

    /// Returns whether this comes before `other`, which must be within two seconds of it.
    #[inline]
    pub(crate) const fn is_before(self, other: Self) -> bool {
        (self.since(other).0 as i32) < 0
    }

    /// Returns the time since `earlier`.
    #[inline]
    pub(crate) const fn since(self, earlier: Self) -> Nanos {
        Nanos(self.0.wrapping_sub(earlier.0))
    }
}

/// A reading of the clocks by which an event's running time is measured.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Clocks {
    pub(crate) ns: u64,
    /// How often the CPU has come out of idle. It stands still for a task's event.
    pub(crate) wake_ups: u32,
}

/// What a hardware counter holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Value(pub(crate) u64);

impl Value {
    /// Returns the events since a counter of `bits` bits held `earlier`. It may have wrapped once.
    #[inline]
    pub(crate) const fn since(self, earlier: Self, bits: u32) -> u64 {
        self.0.wrapping_sub(earlier.0) & (u64::MAX >> (u64::BITS - bits))
    }

    /// Returns this value of a 32-bit counter, less `events`.
    #[inline]
    pub(crate) const fn minus(self, events: u32) -> Self {
        Self((self.0 as u32).wrapping_sub(events) as u64)
    }

    /// Returns how far a 32-bit counter is past its overflow. That is negative before it.
    #[inline]
    pub(crate) const fn past_overflow(self) -> i32 {
        self.0 as i32
    }
}

/// Returns `value * times / over`, without the 64-bit division that 32-bit kernels lack.
#[inline]
pub(crate) fn scale(value: u64, times: u32, over: u32) -> u32 {
    let shift = 16u32.saturating_sub(over.leading_zeros());
    let inverse = u32::MAX / (over >> shift).max(1);
    let scaled = (value.saturating_mul(times.into()) >> shift).saturating_mul(inverse.into());
    (scaled.saturating_add(1 << 31) >> 32) as u32
}
