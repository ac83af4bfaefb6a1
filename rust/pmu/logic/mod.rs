// SPDX-License-Identifier: GPL-2.0

//! The engine's arithmetic. It uses no kernel types, so the host tests these same files.

pub mod budget;
pub mod forecast;
pub mod frequency;
pub mod period;
pub mod slots;

/// Returns the events between two readings of a counter that is `bits` wide and may have wrapped.
#[inline]
pub const fn events_between(earlier: usize, later: usize, bits: u32) -> usize {
    later.wrapping_sub(earlier) & (usize::MAX >> (usize::BITS - bits))
}
