// SPDX-License-Identifier: GPL-2.0

//! Finds the mean period that gives a requested number of samples for each second of running.
//!
//! Only the number of samples depends on this. A profile is fair whatever the mean is. It has the
//! least noise when all samples have the same weight, so the mean follows the rate of the last few
//! dozen milliseconds, and not each burst.

use super::units::{scale, Clocks};

/// A millisecond. Times are in steps of 16 ns here, which keeps a minute in 32 bits.
const MILLISECOND: i32 = 62_500;

/// How far back the rate is remembered, unless four intervals are longer.
const MEMORY: i32 = 50 * MILLISECOND;

/// This many wake-ups are taken to keep a CPU busy for one sample's time, at least.
const WAKE_UPS_FOR_A_SAMPLE: u32 = 8;

/// The rate of an event that samples at a frequency.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frequency {
    /// The requested time between samples.
    interval: i32,
    /// The recent events, and the running time in which they came.
    events: u64,
    time: i32,
    /// The time that the CPU was idle meanwhile, up to half of `time`.
    idle: i32,
    /// The running time between samples: `interval`, less the share of `idle`. So a CPU that is
    /// mostly busy gives the requested samples each second, and the little work of an idle one
    /// gets half as many again.
    spacing: i32,
    /// The running time, less a spacing for each sample. It is positive if samples are missing.
    lag: i32,
    last: Clocks,
    /// What [`mean`](Self::mean) has worked out since the last observation, or zero.
    mean: u32,
}

#[inline]
fn steps(later_ns: u64, earlier_ns: u64) -> i32 {
    (later_ns >> 4).wrapping_sub(earlier_ns >> 4) as i32
}

impl Frequency {
    /// Takes a first guess at the mean, or 1 if there is none.
    pub(crate) fn new(hertz: u64, guess: u64) -> Self {
        let interval = 1000 * MILLISECOND / hertz.clamp(1, 1_000_000) as i32;
        Self {
            interval,
            events: guess / 4,
            time: if guess > 1 { interval / 4 } else { 0 },
            idle: 0,
            spacing: interval,
            // A sample comes halfway through its interval, on average.
            lag: interval / 2,
            last: Clocks::default(),
            mean: 0,
        }
    }

    /// Leaves out the time until `now`, in which the event was stopped.
    #[inline]
    pub(crate) fn resume(&mut self, now: Clocks) {
        self.last = now;
    }

    /// Returns whether so many new `events` could change the mean enough to be worth observing.
    #[inline]
    pub(crate) fn is_news(&self, events: i64) -> bool {
        events >= (self.events / 32) as i64
    }

    /// Takes note of the `events` since the last call. Returns whether half of the past has been
    /// forgotten to make room for them.
    #[inline]
    pub(crate) fn observe(&mut self, events: u64, now: Clocks) -> bool {
        let memory = MEMORY.max(self.interval << 2);
        let (time, idle) = self.split_time(events, now);
        let time = time.min(memory);
        self.lag = (self.lag + time).clamp(-memory, memory);
        self.events = self.events.saturating_add(events);
        (self.time, self.mean) = (self.time + time, 0);
        if (idle != 0 || self.idle != 0) && self.time != 0 {
            self.idle = self.idle.saturating_add(idle).min(self.time / 2);
            let all = (self.time + self.idle) as u32;
            self.spacing = scale(self.interval as u64, self.time as u32, all).max(1) as i32;
        }
        let forgets = self.time > memory;
        if forgets {
            (self.events, self.time, self.idle) = (self.events / 2, self.time / 2, self.idle / 2);
        }
        forgets
    }

    /// Returns how much of the time since the last call the CPU has run, and how much it was idle.
    ///
    /// The kernel knows of short idle times only by what its tick finds, and a program can run in
    /// step with that. So the rate is learnt between calls that have no idle time between them, and
    /// other events are taken to have come at that rate. That holds too if a CPU counts in idle.
    #[inline]
    fn split_time(&mut self, events: u64, now: Clocks) -> (i32, i32) {
        let last = core::mem::replace(&mut self.last, now);
        let elapsed = steps(now.ns, last.ns).max(0);
        let wake_ups = now.wake_ups.wrapping_sub(last.wake_ups);
        if wake_ups == 0 {
            return (elapsed, 0);
        }
        let needed = scale(events, self.time as u32, self.events.min(1 << 31) as u32);
        // Without this, an event that has become rare might never have two samples in one burst.
        let least = wake_ups.saturating_mul(self.spacing as u32 / WAKE_UPS_FOR_A_SAMPLE);
        let time = needed.max(least).min(elapsed as u32) as i32;
        (time, elapsed - time)
    }

    /// Takes note of a sample.
    #[inline]
    pub(crate) fn sampled(&mut self) {
        self.lag = self.lag.saturating_sub(self.spacing);
    }

    /// Returns the events between samples, changed to make up for the lag. On a slow CPU with many
    /// events, a third of the overflows can fall into interrupts, and give no sample.
    #[inline]
    pub(crate) fn mean(&mut self) -> u32 {
        if self.mean == 0 {
            let correction = (self.lag / 8).clamp(-self.spacing / 4, self.spacing / 2);
            let spacing = (self.spacing - correction) as u32;
            // Until a coarse clock has stepped, the rate would seem endless.
            let time = if self.time == 0 {
                spacing / 8
            } else {
                self.time as u32
            };
            self.mean = scale(self.events.saturating_add(1), spacing, time);
        }
        self.mean
    }

    /// Returns whether `mean` is more than twice the events in an interval.
    #[inline]
    pub(crate) fn is_too_long(&self, mean: u32) -> bool {
        let twice = self.events.saturating_mul(2 * self.interval as u64);
        u64::from(mean) * self.time as u64 > twice
    }

    /// Returns for how many events the mean can be trusted. That is less than the mean itself only
    /// while a new event's rate is being found.
    #[inline]
    pub(crate) fn horizon(&self) -> u32 {
        (self.events.min(1 << 28) as u32) * 15 + 1
    }
}
