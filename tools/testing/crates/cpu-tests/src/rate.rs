// SPDX-License-Identifier: GPL-2.0

//! Frequency mode gives the requested samples for each second that the event runs.

use crate::board;
use crate::measure::*;
use perf_event::{flag, system, Sample, Target};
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
    let one_sample = 100.0 / rate.due();
    within(what, rate.ratio(), 1.0, percent.max(one_sample))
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

/// The branch rate goes up tenfold and down again, ten times.
fn steps() -> Result {
    const SETTLING: usize = 10;
    /// Single intervals may vary, so that sampling does not lock on to a loop.
    const AVERAGED: usize = 20;
    board::need_a9_events()?;
    let profile = Profile::of(branches().frequency(1000), || {
        for code in [SPIN, TIGHT].iter().cycle().take(21) {
            code.run_for(millis(if code.name == SPIN.name { 100 } else { 50 }));
        }
    })?;

    let mut in_tight = false;
    let mut phases: Vec<Vec<&Sample>> = vec![Vec::new()];
    for sample in &profile.samples {
        if (if in_tight { SPIN } else { TIGHT }).contains(sample.ip) {
            in_tight = !in_tight;
            phases.push(Vec::new());
        }
        phases.last_mut().expect("never empty").push(sample);
    }
    check(phases.len() == 21, "a phase had no sample")?;

    each([("up", 1), ("down", 2)], |(direction, first)| {
        let settled = |phase: &Vec<&Sample>| match phase.get(SETTLING - 1..SETTLING + AVERAGED) {
            Some(window) => AVERAGED as f64 * 1e6 / (window[AVERAGED].time - window[0].time) as f64,
            None => 0.0,
        };
        let mut ratios: Vec<f64> = phases[first..].iter().step_by(2).map(settled).collect();
        ratios.sort_by(|a, b| (a - 1.0).abs().total_cmp(&(b - 1.0).abs()));
        // With lockdep, the tick has nearly as many branches as the slow loop. That noise alone
        // puts a window outside the bound now and then.
        if board::lab_has("KERNEL", "debug") {
            println!("# left out, the worst of ten: {:.4?}", ratios.pop());
        }
        let worst = ratios.pop();
        let what = format!("worst rate / F, {SETTLING} samples after a step {direction}");
        within(what, worst.unwrap_or_default(), 1.0, 10.0)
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
