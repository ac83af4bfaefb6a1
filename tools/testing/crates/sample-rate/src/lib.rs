// SPDX-License-Identifier: GPL-2.0

//! Measures how many samples an event at a frequency really gives, and how true they are.

pub mod harsh;
pub mod profiles;

use perf_event::{flag, read_format, sample, Attr, Record, Target};
use std::{fmt, io, time::Duration};

/// Samples that do not fit are counted all the same, as lost ones.
const RING_PAGES: usize = 64;

/// How the sampled task spends its time.
#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    Busy,
    /// Runs for the first time and sleeps for the second, in microseconds.
    RunSleep(u64, u64),
}

impl Pattern {
    /// Follows the pattern until the calling thread has run for `running`.
    pub fn run(self, running: Duration) {
        match self {
            Self::Busy => _ = workloads::SPIN.run_for(running),
            Self::RunSleep(run, sleep) => workloads::run_and_sleep(
                Duration::from_micros(run),
                Duration::from_micros(sleep),
                running,
            ),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Busy => write!(f, "busy"),
            Self::RunSleep(run, sleep) => {
                write!(
                    f,
                    "run/sleep {}/{} ms",
                    run as f64 / 1e3,
                    sleep as f64 / 1e3
                )
            }
        }
    }
}

/// What one event gave.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    /// The frequency that was asked for.
    pub requested: u64,
    pub samples: usize,
    /// How often the event was throttled.
    pub throttles: usize,
    /// How long the event was on a counter.
    pub running: Duration,
}

impl Rate {
    /// The right number of samples: frequency times running time.
    pub fn due(&self) -> f64 {
        self.requested as f64 * self.running.as_secs_f64()
    }

    /// Samples for each second of running time.
    pub fn achieved(&self) -> f64 {
        self.samples as f64 / self.running.as_secs_f64()
    }

    /// Samples / (frequency x running time), which should be 1.
    pub fn ratio(&self) -> f64 {
        self.samples as f64 / self.due()
    }
}

/// Samples the calling thread with `event` while it runs in `pattern` for `running`.
pub fn measure(event: Attr, hertz: u64, pattern: Pattern, running: Duration) -> io::Result<Rate> {
    Ok(measure_all(&[event], hertz, Target::ThisThread, || pattern.run(running))?[0])
}

/// Samples `target` with all of `events` at once, while `work` runs.
pub fn measure_all(
    events: &[Attr],
    hertz: u64,
    target: Target,
    work: impl FnOnce(),
) -> io::Result<Vec<Rate>> {
    let open = |attr: &Attr| {
        let attr = attr
            .frequency(hertz)
            .with(flag::DISABLED)
            .reading(read_format::LOST);
        let event = attr.sampling(sample::IP).open(target)?;
        Ok((event.map(RING_PAGES)?, event))
    };
    let opened: Vec<_> = events.iter().map(open).collect::<io::Result<_>>()?;
    opened.iter().try_for_each(|(_, event)| event.enable())?;
    work();
    opened.iter().try_for_each(|(_, event)| event.disable())?;

    let mut rates = Vec::new();
    for (mut ring, event) in opened {
        let records = ring.records();
        let count = |wanted: fn(&&Record) -> bool| records.iter().filter(wanted).count();
        rates.push(Rate {
            requested: hertz,
            samples: count(|record| matches!(record, Record::Sample(_)))
                + event.read()?.lost as usize,
            throttles: count(|record| matches!(record, Record::Throttle { .. })),
            running: Duration::from_nanos(event.read()?.time_running),
        });
    }
    Ok(rates)
}
