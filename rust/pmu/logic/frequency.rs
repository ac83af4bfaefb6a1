// SPDX-License-Identifier: GPL-2.0

//! Chooses periods that give a requested number of samples for each second that an event runs.
//!
//! Each sample has a time at which it is due, on a clock that runs only with the event. The next
//! period is the recent event rate times the wait until then, so errors do not add up.
//!
//! Times are in units of 1/65536 of the requested interval. That keeps them in 32 bits, and leaves
//! no constant here with a dimension.

/// The requested time between samples.
const INTERVAL: i32 = 1 << 16;

/// Units in a nanosecond at 1 Hz, times 2^28.
const UNITS_PER_NS_AT_1_HZ: u64 = (1 << 44) / 1_000_000_000;

/// Longer waits count as this long.
const MAX_ELAPSED: i32 = 1024 * INTERVAL;

/// Samples that are missed, or taken ahead, beyond this are not made up for.
const MAX_DEBT: i32 = 16 * INTERVAL;

/// How far an interval may stray from the request while the event's rate is steady.
const MAX_STEADY_CORRECTION: i32 = INTERVAL / 16;

/// A period grows at most this many times in a step, whatever a coarse clock suggests.
const MAX_GROWTH: u32 = 16;

/// What an interval far from its forecast adds to `unrest`. Any other takes one away.
const SURPRISE: u8 = 4;

/// A step in the rate causes up to three surprises. Any more, and the rate is erratic.
const MAX_STEADY_UNREST: u8 = 3 * SURPRISE;

/// What to do about an overflow.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    /// Whether to take a sample. The first overflows serve only to measure the rate.
    pub sample: bool,
    /// The events to wait for next.
    pub period: u64,
    /// The events expected before the next sample.
    pub stride: u64,
}

/// Moves the due times back and forth across one interval, at a random pace, so that samples visit
/// every phase of a program that runs in step with them.
#[derive(Clone, Copy, Debug)]
struct Sweep {
    position: i32,
    step: i32,
    random: u32,
}

impl Sweep {
    fn new(seed: u32) -> Self {
        let mut sweep = Self {
            position: 0,
            step: 0,
            random: seed,
        };
        sweep.position = sweep.draw(INTERVAL);
        sweep.step = sweep.pace();
        sweep
    }

    /// Returns a random number below `limit`, a power of two up to `INTERVAL`.
    #[inline]
    fn draw(&mut self, limit: i32) -> i32 {
        self.random = self.random.wrapping_mul(0x9e37_79b9).wrapping_add(1);
        (self.random >> 16) as i32 & (limit - 1)
    }

    #[inline]
    fn pace(&mut self) -> i32 {
        INTERVAL / 40 + self.draw(INTERVAL / 64)
    }

    /// Returns by how much the next due time moves.
    #[inline]
    fn advance(&mut self) -> i32 {
        let from = self.position;
        self.position += self.step;
        if self.position < 0 {
            (self.position, self.step) = (-self.position, self.pace());
        } else if self.position > INTERVAL {
            (self.position, self.step) = (2 * INTERVAL - self.position, -self.pace());
        }
        self.position - from
    }
}

/// The frequency controller of one event.
#[derive(Clone, Copy, Debug)]
pub struct Frequency {
    units_per_ns: u64,
    /// Recent events, and the time that they took.
    events: u64,
    time: i32,
    /// From the last overflow to when the next sample is due.
    due: i32,
    /// The time that the current period should take.
    aim: i32,
    sweep: Sweep,
    unrest: u8,
    calibrating: bool,
}

impl Frequency {
    /// Returns a controller that knows nothing of the rate yet. Its first period is 1.
    pub fn new(hertz: u64, seed: u32) -> Self {
        let sweep = Sweep::new(seed);
        Self {
            units_per_ns: hertz.saturating_mul(UNITS_PER_NS_AT_1_HZ),
            events: 0,
            time: 0,
            // The first sample comes at a random time, so short runs get their share.
            due: sweep.position,
            aim: 0,
            sweep,
            unrest: 0,
            calibrating: true,
        }
    }

    #[inline]
    fn units(&self, ns: u32) -> i32 {
        (self.units_per_ns.saturating_mul(ns.into()) >> 28).min(MAX_ELAPSED as u64) as i32
    }

    /// Returns the events expected in `time`, which is at most four intervals.
    #[inline]
    fn events_in(&self, time: i32) -> u64 {
        let ratio = ((time as u32) << 13) / (self.time.max(1) as u32);
        let events = self.events.saturating_mul(ratio.into());
        ((events >> 12).div_ceil(2)).max(1)
    }

    /// Returns whether a period that has run for `ns` was chosen for a far higher rate.
    #[inline]
    pub fn is_overdue(&self, ns: u32) -> bool {
        self.units(ns) > MAX_DEBT
    }

    /// Forgets the rate. The next period is 1.
    pub fn recalibrate(&mut self) {
        (self.events, self.time, self.calibrating) = (0, 0, true);
        self.due = self.sweep.draw(INTERVAL);
    }

    /// Takes note of an overflow that came `events` and `ns` of running after the last one.
    #[inline]
    pub fn overflow(&mut self, events: u64, ns: u32) -> Verdict {
        let elapsed = self.units(ns);
        self.due = (self.due - elapsed).max(-MAX_DEBT);
        if self.calibrating {
            return self.calibrate(events, elapsed);
        }

        let surprised = (elapsed - self.aim).abs() > self.aim / 8;
        self.unrest = if surprised {
            (self.unrest + SURPRISE).min(2 * MAX_STEADY_UNREST)
        } else {
            self.unrest.saturating_sub(1)
        };
        self.due = (self.due + INTERVAL + self.sweep.advance()).min(MAX_DEBT);
        let correction = self.due - INTERVAL;

        if self.unrest > MAX_STEADY_UNREST {
            // No one interval says much: average over many, and lean on the due times instead.
            self.fade(4);
            self.aim = (INTERVAL + correction / 8).clamp(INTERVAL / 4, 2 * INTERVAL);
        } else {
            self.fade(if surprised { 0 } else { 2 });
            self.aim = INTERVAL + correction.clamp(-MAX_STEADY_CORRECTION, MAX_STEADY_CORRECTION);
        }
        self.events = self.events.saturating_add(events);
        self.time += elapsed;
        self.time = self.time.max(self.aim / MAX_GROWTH as i32);

        let period = self.events_in(self.aim);
        Verdict {
            sample: true,
            period,
            stride: period,
        }
    }

    /// Forgets one part in 2^`shift` of the history.
    #[inline(always)]
    fn fade(&mut self, shift: u32) {
        self.events -= self.events >> shift;
        self.time -= self.time >> shift;
    }

    /// Never looks further ahead than a few times what has been seen so far.
    #[cold]
    fn calibrate(&mut self, events: u64, elapsed: i32) -> Verdict {
        self.events = self.events.saturating_add(events);
        self.time += elapsed.max(1);
        let sample = self.due <= INTERVAL / 32;
        if sample {
            self.due += INTERVAL;
        }
        self.aim = self.due.max(INTERVAL / 32).min(self.time.saturating_mul(8));
        if sample && self.time >= INTERVAL / 4 {
            self.calibrating = false;
            self.aim = self.aim.max(INTERVAL - MAX_STEADY_CORRECTION);
        }
        Verdict {
            sample,
            period: self.events_in(self.aim),
            stride: self.events_in(INTERVAL),
        }
    }
}
