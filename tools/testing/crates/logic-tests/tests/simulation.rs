// SPDX-License-Identifier: GPL-2.0

//! A task and a counter in continuous time, to drive a `Period` as the engine does.

use crate::{logic::period::Period, random::Random};

/// A task. All times are in nanoseconds.
pub struct Task {
    /// The length and the events per nanosecond of each phase. They repeat, in running time.
    pub phases: Vec<(f64, f64)>,
    /// How long it runs between two stops, and how long a stop lasts.
    pub run: f64,
    pub sleep: f64,
    /// The longest delay of an interrupt.
    pub latency: f64,
    /// Its whole running time.
    pub length: f64,
}

pub struct Sample {
    /// In running time.
    pub time: f64,
    pub phase: usize,
    pub weight: u64,
}

impl Task {
    pub fn steady(per_ns: f64, length: f64) -> Self {
        Self {
            phases: vec![(1e6, per_ns)],
            run: 1e7,
            sleep: 0.0,
            latency: 500.0,
            length,
        }
    }

    pub fn cycle_time(&self) -> f64 {
        self.phases.iter().map(|phase| phase.0).sum()
    }

    pub fn cycle_events(&self) -> f64 {
        self.phases.iter().map(|phase| phase.0 * phase.1).sum()
    }

    /// Returns the phase at `time`, and the events until then.
    pub fn at(&self, time: f64) -> (usize, f64) {
        let mut events = (time / self.cycle_time()).floor() * self.cycle_events();
        let mut rest = time % self.cycle_time();
        for (index, &(length, rate)) in self.phases.iter().enumerate() {
            events += rest.min(length) * rate;
            rest -= length;
            if rest < 0.0 {
                return (index, events);
            }
        }
        (0, events)
    }

    fn time_of(&self, events: f64) -> f64 {
        let mut time = (events / self.cycle_events()).floor() * self.cycle_time();
        let mut rest = events % self.cycle_events();
        for &(length, rate) in &self.phases {
            time += (rest / rate).clamp(0.0, length);
            rest -= length * rate;
        }
        time
    }

    pub fn sample(&self, hertz: f64, random: &mut Random) -> Vec<Sample> {
        let mut period = Period::paced(hertz as u64, random.next() as u32);
        let mut samples = Vec::new();
        let (mut slept, mut stop, mut counted) = (1e9, self.run, 0);
        let mut now = 0.0f64;
        period.resume(|| slept as u64);
        while now < self.length {
            let span = i64::from(period.span());
            let overflow = self.time_of((counted + span) as f64).max(now);
            let interrupt = overflow + random.between(0.5, 1.0) * self.latency;
            now = interrupt.min(stop);
            let (phase, events) = self.at(now);
            let clock = (now + slept) as u64;
            let new = (events as i64 - counted).max(if interrupt < stop { span } else { 0 });
            counted += new;
            if interrupt >= stop {
                period.advance(new);
                period.pause(|| clock);
                slept += self.sleep;
                stop += self.run;
                period.resume(|| (now + slept) as u64);
                continue;
            }
            period.advance(span);
            let mut weight = period.renew(|| clock);
            period.advance(new - span);
            weight += period.catch_up();
            if weight != 0 && now < self.length {
                samples.push(Sample {
                    time: now,
                    phase,
                    weight,
                });
            }
        }
        samples
    }
}
