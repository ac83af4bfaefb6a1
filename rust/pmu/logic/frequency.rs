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

/// Units in 16 ns at 1 Hz, times 2^22.
const UNITS_PER_STEP_AT_1_HZ: u64 = (1 << 42) / 1_000_000_000;

/// The rate is an average over about this many intervals.
const MEMORY: i32 = 32;

/// Longer waits count as this long.
const MAX_ELAPSED: i32 = 512 * INTERVAL;

/// Samples that are missed, or taken ahead, beyond this are not made up for.
const MAX_DEBT: i32 = 16 * INTERVAL;

/// How far an interval may stray from the request while the event's rate is steady.
const MAX_STEADY_CORRECTION: i32 = INTERVAL / 16;

/// A period grows at most this many times in a step, whatever a coarse clock suggests.
const MAX_GROWTH: u32 = 16;

/// Tells a sign that keeps coming from one that comes now and then.
#[derive(Clone, Copy, Debug, Default)]
struct Suspicion(u8);

impl Suspicion {
    /// What a sign adds. Its absence takes one away.
    const WEIGHT: u8 = 4;
    /// One step in the rate gives up to three signs in a row.
    const THRESHOLD: u8 = 3 * Self::WEIGHT;

    /// Returns whether the suspicion holds.
    #[inline]
    fn note(&mut self, sign: bool) -> bool {
        self.0 = if sign {
            (self.0 + Self::WEIGHT).min(3 * Self::THRESHOLD)
        } else {
            self.0.saturating_sub(1)
        };
        self.holds()
    }

    #[inline]
    fn holds(self) -> bool {
        self.0 > Self::THRESHOLD
    }
}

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
    /// 1 or -1.
    direction: i32,
    random: u32,
}

impl Sweep {
    fn new(seed: u32) -> Self {
        let mut sweep = Self {
            position: 0,
            direction: 1,
            random: seed,
        };
        sweep.position = sweep.draw(INTERVAL);
        sweep
    }

    /// Returns a random number below `limit`, a power of two up to `INTERVAL`.
    #[inline]
    fn draw(&mut self, limit: i32) -> i32 {
        self.random = self.random.wrapping_mul(0x9e37_79b9).wrapping_add(1);
        (self.random >> 16) as i32 & (limit - 1)
    }

    /// Moves the next due time anywhere in its interval, and returns by how much.
    ///
    /// Where the rate varies, samples must be spread evenly over events rather than over time. A
    /// period that is this random does so, whatever the controller has made of the last ones.
    #[inline]
    fn jump(&mut self) -> i32 {
        let from = self.position;
        self.position = self.draw(INTERVAL);
        self.position - from
    }

    /// Moves the next due time a little, and returns by how much.
    #[inline]
    fn advance(&mut self) -> i32 {
        let from = self.position;
        self.position += self.direction * (INTERVAL / 64 + self.draw(INTERVAL / 32));
        if self.position < 0 {
            (self.position, self.direction) = (-self.position, 1);
        } else if self.position > INTERVAL {
            (self.position, self.direction) = (2 * INTERVAL - self.position, -1);
        }
        self.position - from
    }
}

/// The frequency controller of one event.
#[derive(Clone, Copy, Debug)]
pub struct Frequency {
    units_per_step: u32,
    /// Recent events, and the time that they took.
    events: u64,
    time: i32,
    /// From the last overflow to when the next sample is due.
    due: i32,
    /// The time that the current period should take.
    aim: i32,
    sweep: Sweep,
    /// That the rate changes a lot from one interval to the next.
    erratic: Suspicion,
    /// That it changes at all.
    uneven: Suspicion,
    /// That it changes severalfold, again and again.
    bursty: Suspicion,
    /// 1 if the last interval was far too long, and -1 if far too short.
    far_side: i8,
    was_surprised: bool,
    calibrating: bool,
}

impl Frequency {
    /// Returns a controller that knows nothing of the rate yet. Its first period is 1.
    pub fn new(hertz: u64, seed: u32) -> Self {
        let sweep = Sweep::new(seed);
        Self {
            units_per_step: u32::try_from(hertz.saturating_mul(UNITS_PER_STEP_AT_1_HZ))
                .unwrap_or(u32::MAX),
            events: 0,
            time: 0,
            // The first sample comes at a random time, so short runs get their share.
            due: sweep.position,
            aim: 0,
            sweep,
            erratic: Suspicion::default(),
            uneven: Suspicion::default(),
            bursty: Suspicion::default(),
            far_side: 0,
            was_surprised: false,
            calibrating: true,
        }
    }

    #[inline]
    fn units(&self, ns: u64) -> i32 {
        // Steps of 16 ns make the product 32 bits by 32, and still reach past a minute.
        let steps = u32::try_from(ns >> 4).unwrap_or(u32::MAX);
        ((u64::from(steps) * u64::from(self.units_per_step)) >> 22).min(MAX_ELAPSED as u64) as i32
    }

    /// Returns the events expected in `time`, which is under four intervals.
    #[inline]
    fn events_in(&self, time: i32) -> u64 {
        let ratio = ((time as u32) << 14) / (self.time as u32 >> 2).max(1);
        let events = self.events.saturating_mul(ratio.into());
        (events >> 15).div_ceil(2).max(1)
    }

    /// Returns whether a period that has run for `ns` was chosen for a far higher rate.
    #[inline]
    pub fn is_overdue(&self, ns: u64) -> bool {
        self.units(ns) > 2 * MAX_DEBT
    }

    /// Forgets the rate. The next period is 1.
    pub fn recalibrate(&mut self) {
        (self.events, self.time, self.calibrating) = (0, 0, true);
        self.due = self.sweep.draw(INTERVAL);
    }

    /// Takes note of an overflow that came `events` and `ns` of running after the last one.
    #[inline]
    pub fn overflow(&mut self, events: u64, ns: u64) -> Verdict {
        let elapsed = self.units(ns);
        self.due = (self.due - elapsed).max(-MAX_DEBT);
        if self.calibrating {
            return self.calibrate(events, elapsed);
        }

        let error = (elapsed - self.aim).abs();
        let surprised = error > INTERVAL / 8;
        let erratic = self.erratic.note(surprised);
        // The interval in which the rate steps is a mix, so the one after it starts afresh too.
        let stepped = if erratic {
            self.stepped_amid_noise(elapsed)
        } else {
            surprised || self.was_surprised
        };
        self.was_surprised = surprised;
        let uneven = self.uneven.note(!stepped && error > INTERVAL / 256);

        self.due += INTERVAL;
        let jump = if erratic || uneven {
            self.sweep.jump()
        } else {
            self.due += self.sweep.advance();
            0
        };
        let correction = self.due - INTERVAL;
        self.due = (self.due + jump).min(MAX_DEBT);

        let correction = if erratic && self.bursty.holds() {
            // Forecasts are poor, so the due times get more say, but slowly.
            correction / 16
        } else {
            // Jumps use up part of the leeway, and an estimate from a short history the rest.
            let limit = match (erratic || uneven, self.time > MEMORY * INTERVAL * 2 / 3) {
                (false, _) => MAX_STEADY_CORRECTION,
                (true, true) => MAX_STEADY_CORRECTION * 2 / 3,
                (true, false) => MAX_STEADY_CORRECTION / 8,
            };
            correction.clamp(-limit, limit)
        };
        self.aim = (INTERVAL + correction + jump).max(INTERVAL / 16);

        if stepped {
            (self.events, self.time) = (0, 0);
        }
        self.events -= self.events / MEMORY as u64;
        self.time -= self.time / MEMORY;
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

    /// Returns whether an erratic rate has moved to a new level: two intervals in a row are far out
    /// on one side, where that is rare. Following bursts that keep coming would skew the profile.
    #[cold]
    fn stepped_amid_noise(&mut self, elapsed: i32) -> bool {
        // A short period can fall within one burst, and so says little.
        if self.aim < INTERVAL * 3 / 4 && elapsed < 2 * INTERVAL {
            return false;
        }
        let side = i8::from(elapsed > 2 * self.aim) - i8::from(3 * elapsed < self.aim);
        let is_usual = self.bursty.note(side != 0);
        core::mem::replace(&mut self.far_side, side) == side && side != 0 && !is_usual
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
            (self.calibrating, self.was_surprised) = (false, true);
            self.aim = self.aim.max(INTERVAL - MAX_STEADY_CORRECTION);
        }
        Verdict {
            sample,
            period: self.events_in(self.aim),
            stride: self.events_in(INTERVAL),
        }
    }
}
