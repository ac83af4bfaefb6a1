// SPDX-License-Identifier: GPL-2.0

//! Finds the event that is to blame when overflows take more than a quarter of a CPU's time.
//!
//! Reading the clock is slow, so a CPU's overflows are added up in windows of about sixteen, and
//! only the last of each is timed. What the window has overspent is booked to that overflow's
//! event. Each event thus owes in proportion to its overflows, and its debt leaves the CPU with it.

use super::units::{Nanos, Timestamp};

/// Overflows may take one part in this many of a CPU's time, as the core's do by default.
const SHARE: u32 = 4;

/// An event is slowed once it owes this much. That allows a burst of 2 ms of overflows.
const MAX_DEBT: u32 = SHARE * Nanos::from_millis(2).0;

/// A handler that took longer than this was held up by something else, such as a debugger.
const MAX_COST: u32 = Nanos::from_millis(1).0;

/// The step of the coarsest clock source, which runs at 32,768 Hz.
const CLOCK_STEP: u32 = 30_517;

/// How many readings of the clock are timed together. One alone would be too erratic.
pub(crate) const READINGS: u32 = 4;

/// The time of an overflow: that of its handler alone, and with the way there and back.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    pub(crate) handler: Nanos,
    pub(crate) whole: Nanos,
}

/// Returns the cost of an overflow that has taken `handler`, and so many `interrupts`.
///
/// A handler cannot time the way into and out of its interrupt. That is taken to be as long as 15
/// readings of the clock, which errs a little high. So the limit follows the CPU's speed. A clock
/// that is too coarse to time its own readings leaves only the handler to go by.
pub(crate) fn cost(handler: Nanos, readings: Nanos, interrupts: u32) -> Cost {
    let handler = Nanos(handler.0.min(MAX_COST));
    let way = match readings.0 {
        1..CLOCK_STEP => readings.0 * 15 / READINGS,
        _ => handler.0,
    };
    let whole = Nanos((handler.0 + way * interrupts).min(2 * MAX_COST));
    Cost { handler, whole }
}

/// What one event's overflows cost.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Account {
    /// A mean over up to 64 that were timed. A coarse clock times most at zero and a few at a whole
    /// step, which is right on average. The first few count for less, as if after zeroes.
    pub(crate) cost: Cost,
    timed: u32,
    debt: u32,
}

/// One CPU's current window.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Window {
    untimed: u32,
    spent: u32,
    start: Timestamp,
    noise: u32,
}

impl Window {
    /// Returns whether the next overflow ends the window, and so must be timed.
    #[inline]
    pub(crate) fn is_ending(&self) -> bool {
        self.untimed == 0
    }

    /// Charges for an overflow that was not timed.
    #[inline]
    pub(crate) fn charge(&mut self, account: &Account) {
        self.untimed = self.untimed.wrapping_sub(1);
        self.spent = self.spent.wrapping_add(account.cost.whole.0);
    }

    /// Ends the window with an overflow that took `cost`, on a CPU that has its share in common
    /// with `sharers` in all. Returns whether the event must be slowed, which one that is
    /// `overloaded` already must be at once.
    pub(crate) fn end(
        &mut self,
        account: &mut Account,
        (cost, now): (Cost, Timestamp),
        sharers: u32,
        overloaded: bool,
    ) -> bool {
        let timed = (account.timed + 1).clamp(7, 64);
        let mix = |mean: &mut Nanos, new: Nanos| mean.0 = (mean.0 * (timed - 1) + new.0) / timed;
        mix(&mut account.cost.handler, cost.handler);
        mix(&mut account.cost.whole, cost.whole);
        account.timed = timed;
        self.charge(account);

        // The first few timings by a coarse clock can claim more time than there was.
        let paid = now.since(self.start).0;
        let spent = self.spent.min(paid.saturating_add(CLOCK_STEP));
        let owed = spent.saturating_mul(SHARE * sharers);
        let debt = account.debt.saturating_add(owed).saturating_sub(paid);
        account.debt = debt.min(MAX_DEBT);

        // The length varies, so that the timed overflow is not always that of the same event.
        self.noise = self.noise.wrapping_mul(69_069).wrapping_add(paid | 1);
        self.untimed = 8 + (self.noise.wrapping_mul(0x9e37_79b9) >> 28);
        (self.spent, self.start) = (0, now);
        owed > paid && (overloaded || debt > MAX_DEBT)
    }
}
