// SPDX-License-Identifier: GPL-2.0

//! Turns the readings of one event's counter into counts and samples.
//!
//! A CPU's counter is 32 bits wide, and is set as far below its overflow as the next sample is
//! away. That part of the period is then *loaded*: the hardware counts it down, and the [`Period`]
//! holds only the rest. So reading the count need not touch the period.

use super::floor::SKID;
use super::period::{Period, MAX_SPAN};
use super::units::{Clocks, Value};

/// More events than the way out of an interrupt has.
const NEAR: i32 = 4096;

/// One event's running counter, and its clocks.
pub(crate) trait Register {
    fn read(&self) -> Value;

    /// Clears the overflow flag, and sets the counter.
    fn set(&self, value: Value);

    /// Sets the counter, and returns its value just before.
    fn replace(&self, value: Value) -> Value;

    /// Takes `events` off the counter, and returns its value just before.
    fn rewind(&self, events: u32) -> Value;

    fn clocks(&self) -> Clocks;
}

/// Takes `events` off a counter, and returns its values before and after.
#[inline(always)]
fn rewind(register: &impl Register, events: u32) -> (Value, Value) {
    let before = register.rewind(events);
    (before, before.minus(events))
}

/// One event's view of a counter.
#[derive(Clone, Copy, Debug, Default)]
// The fields that `read` needs come first, within reach of one short load on 32-bit ARM.
#[repr(C)]
pub(crate) struct Counter {
    running: bool,
    /// The counter's value when the count was last brought up to date.
    prev_count: Value,
    /// Between [`overflow`](Self::overflow) and [`reload`](Self::reload), how far the counter was
    /// past its overflow at the former.
    late: Option<i32>,
    /// Whether it also overflows shortly before each sample, so that a trace can be started.
    pub(crate) gives_notice: bool,
    /// An event that only counts has none.
    pub(crate) period: Option<Period>,
}

impl Counter {
    /// Returns a stopped counter.
    pub(crate) fn new(period: Option<Period>) -> Self {
        let stopped = Self::default();
        Self { period, ..stopped }
    }

    /// Returns whether the counter runs, and its next overflow is the end of a period.
    #[inline]
    pub(crate) fn is_in_last_span(&self) -> bool {
        self.running && matches!(&self.period, Some(period) if period.left() == 1)
    }

    /// Returns whether the event has started, and not stopped since.
    #[inline]
    pub(crate) fn is_running(&self) -> bool {
        self.running
    }

    /// Returns the counter's value when the count was last brought up to date.
    #[inline]
    pub(crate) fn prev_count(&self) -> Value {
        self.prev_count
    }

    /// Returns whether the next overflow may come before the current interrupt has returned.
    #[inline]
    pub(crate) fn is_near_overflow(&self) -> bool {
        self.prev_count.past_overflow() > -NEAR
    }

    /// Returns the events to count, now that the counter holds `value`.
    #[inline]
    pub(crate) fn read(&mut self, value: Value) -> u64 {
        value.since(core::mem::replace(&mut self.prev_count, value), u32::BITS)
    }

    #[inline]
    pub(crate) fn start(&mut self, register: &impl Register) {
        if let Some(period) = &mut self.period {
            period.resume(|| register.clocks());
        }
        (self.running, self.late) = (true, None);
        self.prev_count = Value(0).minus(self.load());
        register.set(self.prev_count);
    }

    /// Returns the events to count. A sample that is due stays so, and is taken one event after the
    /// next start.
    #[inline]
    pub(crate) fn stop(&mut self, register: &impl Register) -> u64 {
        let value = register.read();
        (self.running, self.late) = (false, None);
        if let Some(period) = &mut self.period {
            // Before the overflow, this gives back what was loaded but not counted.
            period.advance(value.past_overflow().into());
            period.observe(|| register.clocks());
            period.next();
        }
        self.read(value)
    }

    /// Begins to handle an overflow, with the counter's `value` if it has been read. Returns the
    /// events to count, and the weight of the sample to take before the reload, or zero.
    #[inline]
    pub(crate) fn overflow(
        &mut self,
        register: &impl Register,
        value: Option<Value>,
    ) -> (u64, u64) {
        // A block leaves out the interrupt's events, but the program's skid belongs in it.
        let skid = || match &self.period {
            Some(period) if period.is_short_block() => register.read().past_overflow().min(SKID),
            _ => 0,
        };
        let at_least = || Value(skid().max(self.prev_count.past_overflow()).max(0) as u64);
        let events = self.read(value.unwrap_or_else(at_least));
        let late = *self.late.insert(self.prev_count.past_overflow());
        let weight = self.period.as_mut().map(|period| period.take_sample(late));
        (events, weight.unwrap_or(0))
    }

    /// Sets the counter for its next overflow, unless the sample has stopped the event. Returns the
    /// events to count.
    #[inline(always)]
    pub(crate) fn reload(&mut self, register: &impl Register, sampled: bool) -> u64 {
        let Some(late) = self.late.take() else {
            return 0;
        };
        let period = self.period.as_mut().filter(|_| !self.gives_notice);
        let (before, after) = match period.and_then(Period::repeat) {
            Some(events) => rewind(register, events),
            None => self.set_anew(register, late, sampled),
        };
        let mut events = self.read(before);
        self.prev_count = after;
        if let Some(period) = &mut self.period {
            period.interrupted(before.minus(late as u32).0 as u32, sampled);
        }
        if after.past_overflow() >= 0 {
            events += self.skip_periods(register);
        }
        events
    }

    /// Chooses the next overflow and sets the counter. Returns its values before and after.
    #[inline(never)]
    fn set_anew(&mut self, register: &impl Register, late: i32, sampled: bool) -> (Value, Value) {
        if let Some(period) = &mut self.period {
            period.overflowed(late, sampled, || register.clocks());
        }
        let span = self.load();
        // The interrupt's own events count toward an exact period, as the user expects. They are
        // left out of a block, or its sample would stand for them as well as for the program's.
        if self.period.as_ref().is_none_or(Period::is_exact) {
            return rewind(register, span.wrapping_add(late as u32));
        }
        let after = Value(0).minus(span);
        (register.replace(after), after)
    }

    /// Begins a whole period after some have run out with interrupts off. No sample could have
    /// shown the code of those, so they are billed to none.
    #[cold]
    fn skip_periods(&mut self, register: &impl Register) -> u64 {
        if let Some(period) = &mut self.period {
            period.set_left(0);
        }
        let after = Value(0).minus(self.load());
        let events = self.read(register.replace(after));
        self.prev_count = after;
        events
    }

    /// Takes as much out of the period as the hardware can count down, and returns that.
    #[inline(always)]
    fn load(&mut self) -> u32 {
        let Some(period) = &mut self.period else {
            return MAX_SPAN;
        };
        period.next();
        // A notice of a quarter of a period outlasts another event's sample, and leaves the rest of
        // the trace to other CPUs. Otherwise a span that is cut leaves 2^30 for a late interrupt.
        let margin = match self.gives_notice {
            true => (period.mean() / 4).clamp(2048, 1 << 16) as u32,
            false => MAX_SPAN / 2,
        };
        let span = match period.left() > i64::from(2 * margin) {
            true => (period.left() - i64::from(margin)).min((MAX_SPAN / 2).into()) as u32,
            false => period.left() as u32,
        };
        period.advance(span.into());
        span
    }
}
