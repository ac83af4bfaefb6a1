// SPDX-License-Identifier: GPL-2.0

//! Predicts when a counter will overflow, for a timer to stand in for its interrupt.

/// The shortest wait. A timer interrupt alone takes a good part of this.
pub const MIN_WAIT_NS: u32 = 10_000;

/// The longest wait, and so the longest that a sudden burst of events goes unnoticed.
pub const MAX_WAIT_NS: u32 = 1_000_000;

/// An event's recent rate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Forecast {
    events: u32,
    ns: u32,
}

impl Forecast {
    /// Records that `events` came in `ns` of running.
    #[inline]
    pub fn observe(&mut self, events: u32, ns: u32) {
        self.events = (self.events / 4).saturating_add(events);
        self.ns = (self.ns / 4).saturating_add(ns);
    }

    /// Returns how long to wait for `left` more events. It errs late, since a poll that comes
    /// early has to be repeated.
    pub fn wait_ns(&self, left: u32) -> u32 {
        let wait = match self.events.checked_ilog2() {
            None => u64::from(self.ns) * 2,
            Some(magnitude) => {
                // Keeps the division in 32 bits.
                let shift = magnitude.saturating_sub(14);
                let times_256 = (left >> shift).saturating_mul(256) / (self.events >> shift).max(1);
                (u64::from(self.ns) * u64::from(times_256)) >> 8
            }
        };
        (wait + wait / 32).clamp(MIN_WAIT_NS.into(), MAX_WAIT_NS.into()) as u32
    }
}
