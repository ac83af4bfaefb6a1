// SPDX-License-Identifier: GPL-2.0

//! How short an event's period may be, so that sampling neither feeds on itself nor overloads.

/// The longest mean period that overload leads to, and that a count can be estimated from.
pub(crate) const MAX_MEAN: u32 = 1 << 30;

/// How many events a program can add between an overflow and its interrupt.
pub(crate) const SKID: i32 = 64;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Floor {
    /// The events that an interrupt with a sample adds, and the program's just before those.
    pub(super) own_events: u32,
    pub(super) skid: u32,
    /// The least mean that overload allows.
    pub(super) of_overload: u32,
    /// Whether samples are fewer than asked for, to spare the CPU.
    pub(crate) binds: bool,
}

impl Floor {
    /// Below this, an exact period would be mostly the interrupt's own events, or cost too much.
    #[inline]
    pub(super) fn least_period(&self) -> u32 {
        self.of_overload
            .max(((self.own_events + self.skid) << 1) | 1)
    }

    /// A block is far longer, as the way out of an interrupt cannot be told from the program. Nor
    /// can the way in from its skid, and with the entry hook those two are all that it adds.
    #[inline]
    pub(super) fn least_mean(&self) -> u32 {
        let least = (8 * self.own_events).max(64 * self.skid);
        self.of_overload.max(least).max(1)
    }

    #[inline]
    pub(super) fn saw_skid(&mut self, events: i32) {
        self.skid = events.clamp(0, SKID) as u32;
    }

    /// The figure rises step by step, so that one late interrupt changes little.
    #[inline]
    pub(super) fn saw_interrupt(&mut self, events: u32) {
        let last = self.own_events;
        self.own_events = match events <= last {
            true => events,
            false => events.min(last + last / 2 + 128).min(MAX_MEAN / 16),
        };
    }

    /// Doubles a `mean` that costs too much, and returns whether it could. A frequency is seldom
    /// far too high, and loses only a fifth of its samples at first.
    pub(super) fn raise(&mut self, mean: u64, is_frequency: bool) -> bool {
        let mean = mean.clamp(self.of_overload.into(), MAX_MEAN.into()) as u32;
        let is_slight = is_frequency && !self.binds;
        let step = if is_slight { mean / 4 + 1 } else { mean };
        (self.of_overload, self.binds) = ((mean + step).min(MAX_MEAN), true);
        mean < MAX_MEAN
    }
}
