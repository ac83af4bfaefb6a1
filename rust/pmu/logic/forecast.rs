// SPDX-License-Identifier: GPL-2.0

//! Predicts when a counter will overflow, for a timer to stand in for its interrupt.

use super::units::{scale, Nanos, Timestamp, Value};

/// The shortest wait. A timer interrupt alone takes a good part of this.
pub(crate) const MIN_WAIT: Nanos = Nanos(10_000);

/// The longest wait, and so the longest that a sudden burst of events goes unnoticed.
pub(crate) const MAX_WAIT: Nanos = Nanos::from_millis(1);

/// An event's recent rate.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Forecast {
    events: u32,
    ns: u32,
    /// When the current wait began, and what the counter held then.
    waiting_since: Option<(Timestamp, Value)>,
}

impl Forecast {
    /// Ends a wait, with the counter at `value`.
    pub(crate) fn observe(&mut self, value: Value, now: Timestamp) {
        if let Some((then, earlier)) = self.waiting_since.take() {
            self.events = (self.events / 4).saturating_add(value.since(earlier, u32::BITS) as u32);
            self.ns = (self.ns / 4).saturating_add(now.since(then).0);
        }
    }

    /// Returns how long to wait for a counter at `value` to overflow. It errs late, since a poll
    /// that comes early has to be repeated.
    pub(crate) fn wait(&mut self, value: Value, now: Timestamp) -> Nanos {
        self.waiting_since = Some((now, value));
        let left = value.past_overflow().min(0).unsigned_abs();
        let wait = match self.events {
            0 => self.ns.saturating_mul(2),
            events => scale(left.into(), self.ns, events),
        };
        Nanos(wait.saturating_add(wait / 32)).clamp(MIN_WAIT, MAX_WAIT)
    }
}
