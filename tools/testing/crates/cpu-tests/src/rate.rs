// SPDX-License-Identifier: GPL-2.0

//! Frequency mode gives the requested samples for each second that the event runs.

use crate::board;
use crate::measure::*;
use perf_event::{flag, system, Target};
use sample_rate::{Pattern, Rate};
use tap::{check, within, Result, Test};
use workloads::{SPIN, TIGHT};

pub const TESTS: &[Test] = &[
    ("rate/busy", busy),
    ("rate/short-run", short_run),
    ("rate/run-and-sleep", run_and_sleep),
    ("rate/multiplexed", multiplexed),
    ("rate/steps", steps),
    ("rate/new-frequency", new_frequency),
];

fn holds(what: impl std::fmt::Display, rate: Rate, percent: f64) -> Result {
    // The sample of the block in which a run ends may fall on either side of that end, and the
    // first block is cut short while the rate is found.
    let edges = 150.0 / rate.due();
    within(what, rate.ratio(), 1.0, percent.max(edges))
}

fn pattern(pattern: Pattern, hertz: u64, running: u64, percent: f64) -> Result {
    system::pin_to(0)?;
    each(sampled_kinds(), |(name, attr)| {
        let rate = sample_rate::measure(attr, hertz, pattern, millis(running))?;
        let what = format!("{name}, F={hertz}, {pattern}, {running} ms");
        holds(what, rate, percent)
    })
}

fn busy() -> Result {
    let cases = [(10, 5000), (100, 3000), (1000, 1000), (4000, 500)];
    each(cases, |(hertz, running)| {
        pattern(Pattern::Busy, hertz, running, 2.0)
    })
}

fn short_run() -> Result {
    pattern(Pattern::Busy, 1000, 50, 5.0)
}

fn run_and_sleep() -> Result {
    each(
        [(1000, 3000), (200, 800), (2000, 31_000)],
        |(run, sleep)| pattern(Pattern::RunSleep(run, sleep), 1000, 400, 5.0),
    )
}

fn multiplexed() -> Result {
    board::need_sampled_events()?;
    system::pin_to(0)?;
    let work = || Pattern::Busy.run(millis(1000));
    let rates = sample_rate::measure_all(&[instructions(); 12], 1000, Target::ThisThread, work)?;
    each(rates, |rate| {
        check(rate.running < millis(900), "it was not multiplexed")?;
        holds("one of 12 events", rate, 5.0)
    })
}

/// The branch rate goes up tenfold and down again. The mean follows the last 50 ms, and then has
/// to make up for the samples that were too many or too few.
fn steps() -> Result {
    const SETTLING: u64 = 400;
    board::need_a9_events()?;
    let event = open(branches().frequency(1000))?;
    let mut ring = event.map(8)?;
    event.enable()?;
    each([SPIN, TIGHT, SPIN], |code| {
        code.run_for(millis(SETTLING));
        ring.samples()?;
        code.run_for(millis(100));
        let what = format!("samples in a tenth of a second of {}", code.name);
        within(what, ring.samples()?.len() as f64, 100.0, 10.0)
    })
}

fn new_frequency() -> Result {
    let event = open(cycles().frequency(100).with(flag::DISABLED))?;
    let mut ring = event.map(8)?;
    event.enable()?;
    each([2000, 200], |hertz| {
        SPIN.run_for(millis(50));
        event.set_period(hertz)?;
        ring.samples()?;
        SPIN.run_for(millis(1000));
        let samples = ring.samples()?.len() as f64;
        within("samples in the next second", samples, hertz as f64, 5.0)
    })
}
