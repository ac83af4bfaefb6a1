// SPDX-License-Identifier: GPL-2.0

//! When an event's next sample is due, and how many events it stands for.

use super::frequency::Frequency;

/// The furthest from overflow that a 32-bit counter is set. The other half of its range is room
/// for a late interrupt.
pub const MAX_SPAN: u32 = 1 << 31;

/// Periods are cut to this, which no counter reaches, so that sums of them cannot overflow.
const MAX_PERIOD: u64 = 1 << 60;

/// The state of an event that samples at a frequency.
#[derive(Clone, Copy, Debug)]
struct Paced {
    controller: Frequency,
    /// What `left` was at the last overflow.
    granted: i64,
    /// Events that no sample has stood for yet. Negative when some were reported ahead.
    unreported: i64,
    /// While running, the clock's time at the last overflow, less any time spent stopped since.
    /// While stopped, the running time since the last overflow.
    stamp: u64,
}

#[derive(Clone, Copy, Debug)]
enum Rule {
    Never,
    Fixed(i64),
    Paced(Paced),
}

/// The countdown to an event's next sample.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    left: i64,
    rule: Rule,
}

#[inline]
fn bounded(events: u64) -> i64 {
    events.clamp(1, MAX_PERIOD) as i64
}

#[inline]
fn short(events: u64) -> u32 {
    events.try_into().unwrap_or(u32::MAX)
}

impl Period {
    /// The period of an event that only counts.
    pub const NEVER: Self = Self {
        left: MAX_SPAN as i64,
        rule: Rule::Never,
    };

    /// Returns the period of an event that samples every `events`.
    pub fn fixed(events: u64) -> Self {
        Self {
            left: bounded(events),
            rule: Rule::Fixed(bounded(events)),
        }
    }

    /// Returns the period of a stopped event that samples `hertz` times a second.
    pub fn paced(hertz: u64, seed: u32) -> Self {
        Self {
            left: 1,
            rule: Rule::Paced(Paced {
                controller: Frequency::new(hertz, seed),
                granted: 1,
                unreported: 0,
                stamp: 0,
            }),
        }
    }

    /// Returns whether the event takes samples.
    #[inline]
    pub fn samples(&self) -> bool {
        !matches!(self.rule, Rule::Never)
    }

    /// Returns how far from overflow to set the counter. An overdue sample takes one more event.
    #[inline]
    pub fn span(&self) -> u32 {
        if self.left > MAX_SPAN.into() {
            // Stopping well short keeps the period from running out while that is handled.
            MAX_SPAN / 2
        } else {
            self.left.max(1) as u32
        }
    }

    /// Returns whether the period has run out.
    #[inline]
    pub fn has_expired(&self) -> bool {
        self.left <= 0
    }

    /// Counts down by `events`.
    #[inline]
    pub fn advance(&mut self, events: i64) {
        self.left -= events;
    }

    /// Stops the running time.
    #[inline]
    pub fn pause(&mut self, clock: impl FnOnce() -> u64) {
        if let Rule::Paced(paced) = &mut self.rule {
            paced.stamp = clock().wrapping_sub(paced.stamp);
        }
    }

    /// Starts the running time. A period that would take far too long is given up.
    #[inline]
    pub fn resume(&mut self, clock: impl FnOnce() -> u64) {
        if let Rule::Paced(paced) = &mut self.rule {
            if self.left > 1 && paced.controller.is_overdue(paced.stamp) {
                paced.controller.recalibrate();
                paced.unreported += paced.granted - self.left;
                (paced.granted, self.left, paced.stamp) = (1, 1, 0);
            }
            paced.stamp = clock().wrapping_sub(paced.stamp);
        }
    }

    /// Begins the next period if this one has run out. Returns the events that a sample taken now
    /// stands for, or zero if none is due.
    #[inline]
    pub fn renew(&mut self, clock: impl FnOnce() -> u64) -> u64 {
        if !self.has_expired() {
            return 0;
        }
        match &mut self.rule {
            Rule::Never => {
                self.left = MAX_SPAN.into();
                0
            }
            Rule::Fixed(period) => {
                self.left += *period;
                *period as u64
            }
            Rule::Paced(paced) => paced.renew(&mut self.left, clock()),
        }
    }

    /// Skips the periods that ran out before the last overflow was handled. Returns the events
    /// that its sample stands for in addition.
    #[cold]
    pub fn catch_up(&mut self) -> u64 {
        if !self.has_expired() {
            return 0;
        }
        let late = short(self.left.unsigned_abs());
        match &mut self.rule {
            Rule::Never => {
                self.left = MAX_SPAN.into();
                0
            }
            Rule::Fixed(period) => {
                let missed = i64::from(late / short(*period as u64).max(1)) + 1;
                self.left += missed * *period;
                (missed * *period) as u64
            }
            Rule::Paced(paced) => {
                let period = paced.granted.max(late.into()).max(1);
                paced.granted += period - self.left;
                self.left = period;
                0
            }
        }
    }
}

impl Paced {
    #[inline]
    fn renew(&mut self, left: &mut i64, now: u64) -> u64 {
        let events = self.granted - *left;
        let elapsed = now.wrapping_sub(self.stamp);
        self.stamp = now;
        let verdict = self.controller.overflow(events.max(0) as u64, elapsed);

        // Lateness comes out of the next period, up to half of it.
        let period = bounded(verdict.period);
        *left = period + (*left).max(-(period / 2));
        self.granted = *left;

        self.unreported += events;
        if !verdict.sample {
            return 0;
        }
        // A sample stands for half of the events on either side of it. Giving it all that came
        // before would bill the end of each busy phase to the quiet one that follows.
        let weight = (self.unreported + bounded(verdict.stride) / 2).max(1);
        self.unreported -= weight;
        weight as u64
    }
}
