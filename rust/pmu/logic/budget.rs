// SPDX-License-Identifier: GPL-2.0

//! The limit on a CPU's time in overflow interrupts that the perf core does not throttle.
//!
//! Reading the clock is dear, so only one interrupt in a window of a few dozen is timed.

/// Interrupts may take one part in this many of a CPU's time, as the core's do by default.
const SHARE: u32 = 4;

/// The longest pause. It is short enough that no counter laps unseen.
pub const MAX_PAUSE_NS: u32 = 100_000_000;

/// Returns how many interrupts the next window has. It varies with `noise`, so that no program
/// can arrange for only its cheap interrupts to be timed.
#[inline]
pub fn window_length(noise: u32) -> u32 {
    16 + (noise.wrapping_mul(0x9e37_79b9) >> 27)
}

/// Returns how long to hold interrupts off, after `interrupts` of them at `cost_ns` each came
/// within `window_ns`.
#[inline]
pub fn pause_ns(interrupts: u32, cost_ns: u32, window_ns: u32) -> u32 {
    let spent = interrupts.saturating_mul(cost_ns).min(window_ns);
    spent
        .saturating_mul(SHARE)
        .saturating_sub(window_ns)
        .min(MAX_PAUSE_NS)
}

/// Returns the least time between the end of a poll that took `cost_ns` and the next poll.
#[inline]
pub fn rest_ns(cost_ns: u32) -> u32 {
    cost_ns.saturating_mul(SHARE).min(MAX_PAUSE_NS)
}
