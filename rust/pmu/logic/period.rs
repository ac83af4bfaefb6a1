// SPDX-License-Identifier: GPL-2.0

//! When an event's next sample is due, and how many events it stands for.
//!
//! A fixed period is kept exactly. In every other case the events are cut into *blocks*, each with
//! one sample at a random point. Each event of a block then has the same chance of being sampled,
//! and the sample's weight is one over that chance. This is what makes a profile fair, however the
//! lengths are chosen, and it needs only that no block's end depends on its own point. A block may
//! therefore be given up at any other moment, and nothing is owed for it.

use super::floor::{Floor, MAX_MEAN, SKID};
use super::{frequency::Frequency, units::Clocks};
use core::mem::take;

/// Periods are cut to this, which no counter reaches, so that sums of them cannot overflow.
const MAX_PERIOD: u64 = 1 << 60;

/// The furthest from overflow that a counter is set. The rest is room for a late interrupt.
pub(crate) const MAX_SPAN: u32 = 1 << 31;

/// How many periods are blocks after one has ended in an overloaded event's interrupt. Exact ones
/// could fall into step with those interrupts.
const DISTURBED_SAMPLES: u8 = 255;

/// What the user asked for.
#[derive(Clone, Copy, Debug)]
// The tag would otherwise take two words on 32-bit ARM.
#[repr(u8)]
pub(crate) enum Rule {
    Fixed(u64),
    Frequency(Frequency),
}

/// Where an overflow has happened.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    #[default]
    Program,
    /// In the tick, or in the interrupt of an event that is within its budget.
    Interrupt,
    /// In the interrupt of an overloaded event.
    Overload,
}

/// The events around the next overflow.
#[derive(Clone, Copy, Debug, Default)]
struct Block {
    /// Each event has one chance in this many of being sampled.
    mean: u32,
    /// The events up to the overflow, and after it.
    point: u32,
    rest: u32,
    /// The mean of the block before, which lasts until only `point` events are left.
    earlier_mean: u32,
}

/// The countdown to an event's next sample.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Period {
    /// The events until the next overflow.
    left: i64,
    /// What that overflow's sample stands for. It is zero if there is none, or it has been taken.
    weight: u64,
    block: Block,
    pub(crate) floor: Floor,
    /// How many of the [`DISTURBED_SAMPLES`] are to come.
    disturbed: u8,
    /// Whether the weights stand in for the event's count.
    estimates_count: bool,
    /// Whether they do, and each sample also makes the kernel send a signal.
    pub(crate) signals: bool,
    random: u32,
    /// The events that the frequency is yet to hear of.
    unobserved: i64,
    pub(crate) rule: Rule,
}

impl Period {
    pub(crate) fn new(rule: Rule, estimates_count: bool, seed: u32) -> Self {
        Self {
            left: 0,
            weight: 0,
            block: Block::default(),
            floor: Floor::default(),
            disturbed: 0,
            estimates_count,
            signals: false,
            random: seed,
            unobserved: 0,
            rule,
        }
    }

    /// Returns the events until the next overflow. An overdue sample takes one more.
    #[inline]
    pub(crate) fn left(&self) -> i64 {
        self.left.max(1)
    }

    /// Gives up the current period for one of `events`, or for a whole one if that is not positive.
    pub(crate) fn set_left(&mut self, events: i64) {
        (self.left, self.weight, self.block) = (0, 0, Block::default());
        if let (Rule::Fixed(period), 1.., false) = (self.rule, events, self.estimates_count) {
            (self.left, self.weight) = (events.min(MAX_PERIOD as i64), period);
        }
    }

    /// Moves to a random place in the current period.
    pub(crate) fn stagger(&mut self) {
        self.left -= i64::from(self.draw(self.left.clamp(0, u32::MAX.into()) as u32));
    }

    /// Counts down by `events`.
    #[inline]
    pub(crate) fn advance(&mut self, events: i64) {
        self.left = self.left.wrapping_sub(events);
        self.unobserved = self.unobserved.wrapping_add(events);
    }

    /// Returns the mean number of events between samples.
    #[inline]
    pub(crate) fn mean(&self) -> u64 {
        self.weight.max(self.block.mean.into())
    }

    /// Returns whether a whole further period has gone by since the overflow was due.
    #[inline]
    pub(crate) fn is_long_overdue(&self) -> bool {
        self.left < 0 && self.left.unsigned_abs() > self.mean()
    }

    /// Returns whether the overflows are exactly a fixed period apart.
    #[inline]
    pub(crate) fn is_exact(&self) -> bool {
        self.block.mean == 0
    }

    /// Returns whether the skid of an interrupt could be a percent of the current block.
    #[inline]
    pub(crate) fn is_short_block(&self) -> bool {
        (1..=128 * SKID as u32).contains(&self.block.mean)
    }

    /// Returns whether an overflow from `origin` gives a sample.
    ///
    /// An interrupt's events are billed to no code. The user of an exact period expects a sample
    /// for each, so that leaves out only those of a neighbour's overload.
    pub(crate) fn takes(&mut self, origin: Origin) -> bool {
        if origin == Origin::Overload {
            self.disturbed = DISTURBED_SAMPLES;
        }
        origin == Origin::Program || (origin == Origin::Interrupt && self.is_exact())
    }

    /// Returns the weight of the sample that is due after `late` more events, or zero.
    #[inline]
    pub(crate) fn take_sample(&mut self, late: i32) -> u64 {
        match self.left > late.max(0).into() {
            true => 0,
            false => take(&mut self.weight),
        }
    }

    /// Takes note of an overflow that is seen `late` events after it, and was `sampled` or not.
    #[inline]
    pub(crate) fn overflowed(&mut self, late: i32, sampled: bool, clocks: impl FnOnce() -> Clocks) {
        self.advance(late.into());
        self.floor.saw_skid(late);
        if let Rule::Frequency(frequency) = &mut self.rule {
            if sampled {
                frequency.sampled();
            }
            if frequency.is_news(self.unobserved) {
                self.observe(clocks);
            }
        }
    }

    /// Takes note of the events that an interrupt has added, and whether it has `sampled`.
    #[inline]
    pub(crate) fn interrupted(&mut self, events: u32, sampled: bool) {
        if sampled {
            self.floor.saw_interrupt(events);
        }
        if !self.is_exact() {
            self.unobserved = self.unobserved.wrapping_add(events.into());
        }
    }

    /// Leaves so many of the counter's events out of the current block.
    pub(crate) fn leave_out(&mut self, events: u32) {
        self.block.rest = self.block.rest.saturating_add(events);
    }

    /// Lowers the rate of samples, or returns `false` if that is as low as it goes.
    pub(crate) fn slow_down(&mut self) -> bool {
        let is_frequency = matches!(self.rule, Rule::Frequency(_));
        self.floor.raise(self.mean(), is_frequency)
    }

    /// Tells the frequency of the events until now.
    #[inline]
    pub(crate) fn observe(&mut self, clocks: impl FnOnce() -> Clocks) {
        if let Rule::Frequency(frequency) = &mut self.rule {
            if frequency.observe(take(&mut self.unobserved).max(0) as u64, clocks()) {
                self.floor.of_overload /= 2;
            }
        }
    }

    /// Goes on after a stop. If the event has become much rarer, its next sample could be minutes
    /// away, so the block is given up.
    #[inline]
    pub(crate) fn resume(&mut self, clocks: impl FnOnce() -> Clocks) {
        if let Rule::Frequency(frequency) = &mut self.rule {
            frequency.resume(clocks());
            let mean = match self.left > self.block.point.into() {
                true => self.block.earlier_mean,
                false => self.block.mean,
            };
            if self.left > 0 && frequency.is_too_long(mean) {
                // The burst that had such a skid is over, and must not keep the blocks long.
                self.floor.skid /= 2;
                self.set_left(0);
            }
        }
    }

    /// Begins an exact period after another, if there is nothing to decide, and returns it. The
    /// caller counts all of it down.
    #[inline(always)]
    pub(crate) fn repeat(&mut self) -> Option<u32> {
        let Rule::Fixed(period) = self.rule else {
            return None;
        };
        let is_plain = self.left == 0 && self.is_exact() && self.disturbed == 0;
        let allowed = self.floor.least_period().into()..=MAX_SPAN.into();
        (is_plain && allowed.contains(&period)).then(|| {
            self.weight = period;
            period as u32
        })
    }

    /// Chooses the next overflow, if the last has come and its sample has been taken.
    #[inline]
    pub(crate) fn next(&mut self) {
        if self.left > 0 || self.weight != 0 {
            return;
        }
        match self.rule {
            Rule::Fixed(period) => {
                self.floor.binds = period < self.floor.least_period().into();
                let mean = period.min(MAX_MEAN.into()) as u32;
                if self.floor.binds || self.estimates_count {
                    self.begin_block(mean.max(self.floor.least_mean()), u32::MAX);
                } else if self.disturbed > 0 && period == mean.into() {
                    // An exact period's sample stands for the half period after it too. It has
                    // the interrupt's events in it, and a block does not.
                    if self.is_exact() {
                        self.block.rest = mean / 2;
                    }
                    self.begin_block(mean - self.floor.own_events, u32::MAX);
                    (self.weight, self.disturbed) = (period, self.disturbed - 1);
                } else {
                    let period = period.min(MAX_PERIOD);
                    let left = self.left + period as i64;
                    self.left = if left > 0 { left } else { period as i64 };
                    (self.weight, self.block) = (period, Block::default());
                }
            }
            Rule::Frequency(ref mut frequency) => {
                let mean = frequency.mean().saturating_sub(self.floor.own_events);
                let horizon = frequency.horizon();
                self.floor.binds = mean < self.floor.of_overload;
                self.begin_block(mean.max(self.floor.least_mean()), horizon);
            }
        }
    }

    /// Plans the block that follows the current one. If it is cut short by `horizon`, its point
    /// may lie beyond its end. It then overflows at the end, without a sample.
    #[inline(never)]
    fn begin_block(&mut self, mean: u32, horizon: u32) {
        let mut start = (self.left + i64::from(self.block.rest)).max(0);
        if self.floor.of_overload != 0 {
            // The floor halves in some 3,000 samples, so that nearby code has the same weights.
            self.floor.of_overload -= (self.floor.of_overload + self.draw(4096)) / 4096;
        }

        let (mut drawn, mut length) = (self.draw(mean) + 1, mean.min(horizon));
        // Few points fall just after another. That shadow is unfair if it always covers a signal,
        // or never covers the rest of a neighbour's interrupt. Short blocks, most with no point,
        // have none. They have more noise, so they are used only where the shadow would matter.
        let is_disturbed = self.disturbed > 0 && matches!(self.rule, Rule::Fixed(_));
        if (self.signals || (is_disturbed && !self.floor.binds))
            && mean / 128 < self.floor.own_events
        {
            length = mean / 32 + 1;
            while drawn > length {
                (start, drawn) = (start + i64::from(length), self.draw(mean) + 1);
            }
        }
        let block = &mut self.block;
        (block.earlier_mean, block.mean) = (block.mean, mean);
        (block.point, block.rest) = (drawn.min(length), length.saturating_sub(drawn));
        self.left = start + i64::from(block.point);
        self.weight = if drawn <= length { mean.into() } else { 0 };
    }

    /// Returns a random number below `limit`.
    #[inline]
    fn draw(&mut self, limit: u32) -> u32 {
        self.random = self.random.wrapping_mul(0x915f_77f5).wrapping_add(1);
        let mixed = (self.random ^ (self.random >> 16)).wrapping_mul(0x9e37_79b9);
        ((u64::from(mixed) * u64::from(limit)) >> 32) as u32
    }
}
