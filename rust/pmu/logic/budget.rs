// SPDX-License-Identifier: GPL-2.0

//! The limit on a CPU's time in overflow interrupts that the perf core does not throttle.
//!
//! Reading the clock is dear, so only one interrupt in a window of a few dozen is timed.

/// Interrupts may take one part in this many of a CPU's time, as the core's do by default.
const SHARE: u32 = 4;

/// An allowance for the exception and the interrupt controller, which no faster core makes faster.
const ENTRY_AND_EXIT_NS: u32 = 500;

/// The longest pause. It is short enough that no counter laps unseen.
pub const MAX_PAUSE_NS: u32 = 100_000_000;

/// Returns how many interrupts the next window has. It varies with `noise`, so that no program
/// can arrange for only its cheap interrupts to be timed.
#[inline]
pub fn window_length(noise: u32) -> u32 {
    16 + (noise.wrapping_mul(0x9e37_79b9) >> 27)
}

/// Estimates the time taken by interrupts whose handler takes `cost_ns`.
///
/// The way into and out of the handler cannot be timed, and must not hide a storm. It is most of
/// a `barren` interrupt, one that writes no sample.
#[inline]
pub fn spent_ns(sampled: u32, barren: u32, cost_ns: u32) -> u32 {
    (sampled + 4 * barren).saturating_mul(cost_ns.saturating_add(ENTRY_AND_EXIT_NS))
}

/// Returns how long to hold interrupts off, after they took `spent_ns` of `window_ns`.
#[inline]
pub fn pause_ns(spent_ns: u32, window_ns: u32) -> u32 {
    spent_ns
        .min(window_ns)
        .saturating_mul(SHARE)
        .saturating_sub(window_ns)
        .min(MAX_PAUSE_NS)
}

/// Returns the least time between the end of a poll that took `cost_ns` and the next poll.
#[inline]
pub fn rest_ns(cost_ns: u32) -> u32 {
    cost_ns.saturating_mul(SHARE).min(MAX_PAUSE_NS)
}
