// SPDX-License-Identifier: GPL-2.0

//! The frequency controller, on tasks with random rates, duty cycles and latencies.

use crate::{
    random::{cases, Random},
    simulation::{Sample, Task},
};
use tap::{check, Result, Test};

pub const TESTS: &[Test] = &[
    ("frequency/any-rate-and-duty-cycle", any_duty_cycle),
    ("frequency/short-run", short_run),
    ("frequency/erratic-rate", erratic_rate),
    ("frequency/tenfold-steps", tenfold_steps),
    ("frequency/steps-amid-bursts", steps_amid_bursts),
    ("frequency/collapse-of-the-rate", collapse),
    ("frequency/weights-add-up", weights_add_up),
    ("frequency/phases-in-step", phases_in_step),
    ("frequency/phases-of-unequal-rate", unequal_phases),
];

/// Returns a frequency, its interval, and a steady task that lasts about `samples` of those.
fn any_task(random: &mut Random, samples: f64) -> (f64, f64, Task) {
    let hertz = random.magnitude(1.0, 20_000.0).round();
    let interval = 1e9 / hertz;
    let per_ns = random.magnitude((300.0 / interval).max(1e-4), 4.0);
    let task = Task {
        run: interval * random.magnitude(0.05, 50.0),
        sleep: interval * random.magnitude(0.001, 100.0),
        latency: random.magnitude(100.0, interval / 50.0),
        ..Task::steady(per_ns, interval * samples * random.between(1.0, 1.1))
    };
    (hertz, interval, task)
}

fn check_count(hertz: f64, task: &Task, percent: f64, random: &mut Random) -> Result {
    let found = task.sample(hertz, random).len() as f64;
    let expected = hertz * task.length / 1e9;
    check(
        (found - expected).abs() <= (expected * percent / 100.0).max(1.05),
        format!("{found} samples for {expected:.2} at {hertz} Hz"),
    )
}

fn any_duty_cycle() -> Result {
    cases(2000, |random| {
        let samples = random.magnitude(50.0, 1000.0);
        let (hertz, _, task) = any_task(random, samples);
        check_count(hertz, &task, 2.0, random)
    })
}

fn short_run() -> Result {
    cases(5000, |random| {
        let samples = random.between(1.0, 50.0);
        let (hertz, _, task) = any_task(random, samples);
        check_count(hertz, &task, 5.0, random)
    })
}

fn erratic_phases(random: &mut Random, interval: f64, task: &mut Task) {
    let (base, scale) = (task.phases[0].1, interval * random.magnitude(0.05, 2.0));
    task.phases = (0..53)
        .map(|_| {
            let length = scale * random.between(0.2, 1.8);
            (length, base * random.magnitude(0.1, 1.0))
        })
        .collect();
}

fn erratic_rate() -> Result {
    cases(200, |random| {
        let (hertz, interval, mut task) = any_task(random, 1000.0);
        erratic_phases(random, interval, &mut task);
        check_count(hertz, &task, 5.0, random)
    })
}

/// From the tenth sample after a step, every single interval is within 10%.
fn tenfold_steps() -> Result {
    cases(500, |random| {
        let (hertz, interval, mut task) = any_task(random, 600.0);
        // With few events in an interval, rounding alone makes the rate look uneven.
        let rate = task.phases[0].1.max(5000.0 / interval);
        let length = interval * random.between(40.0, 120.0);
        task.phases = vec![(length, rate), (length, rate * 10.0)];
        task.latency = task.latency.min(interval / 1000.0);
        let samples = task.sample(hertz, random);
        for phase in samples.chunk_by(|a, b| a.phase == b.phase) {
            for (index, pair) in phase.windows(2).enumerate().skip(9) {
                let ratio = interval / (pair[1].time - pair[0].time);
                check(
                    (ratio - 1.0).abs() <= 0.1,
                    format!("{ratio} of the rate, {index} samples after a step"),
                )?;
            }
        }
        Ok(())
    })
}

/// A costly tick adds a burst of events to each interval or so. The mean of the twenty intervals
/// from the tenth sample after a step is within 10%, nine times in ten or more.
fn steps_amid_bursts() -> Result {
    const TICKS: usize = 80;
    cases(50, |random| {
        let (hertz, interval, mut task) = any_task(random, 8000.0);
        let rate = task.phases[0].1.max(5000.0 / interval);
        let (tick, burst) = (
            interval * random.between(0.5, 1.5),
            random.between(0.1, 1.0),
        );
        let level = |times: f64| {
            [
                (tick * 0.95, rate * times),
                (tick * 0.05, rate * burst * 20.0),
            ]
        };
        task.phases = [level(1.0).repeat(TICKS), level(10.0).repeat(TICKS)].concat();
        (task.run, task.latency) = (tick, interval / 1000.0);

        let samples = task.sample(hertz, random);
        let ratios: Vec<f64> = samples
            .chunk_by(|a, b| a.phase / (2 * TICKS) == b.phase / (2 * TICKS))
            .filter_map(|level| Some(20.0 * interval / (level.get(29)?.time - level[9].time)))
            .collect();
        let off = ratios.iter().filter(|r| (**r - 1.0).abs() > 0.1).count();
        check(off * 10 <= ratios.len(), format!("{ratios:.2?}"))
    })
}

/// A period that was chosen in a burst does not silence the long calm after it.
fn collapse() -> Result {
    cases(300, |random| {
        let (hertz, interval, mut task) = any_task(random, 1000.0);
        let rate = task.phases[0].1;
        task.phases = vec![(interval * 20.0, rate * 1000.0), (task.length, rate)];
        task.run = interval * random.between(1.0, 10.0);
        check_count(hertz, &task, 5.0, random)
    })
}

fn total(samples: &[Sample], phase: Option<usize>) -> f64 {
    let chosen = samples
        .iter()
        .filter(|sample| phase.is_none_or(|phase| sample.phase == phase));
    chosen.map(|sample| sample.weight as f64).sum()
}

fn weights_add_up() -> Result {
    cases(300, |random| {
        let (hertz, interval, mut task) = any_task(random, 300.0);
        if random.below(2) == 0 {
            erratic_phases(random, interval, &mut task);
        }
        let samples = task.sample(hertz, random);
        let largest = samples.iter().map(|sample| sample.weight).max();
        let (sum, count) = (total(&samples, None), task.at(task.length).1);
        check(
            (sum - count).abs() <= largest.unwrap_or(0) as f64,
            format!("weights of {sum} for {count} events"),
        )
    })
}

fn check_profile(hertz: f64, task: &Task, random: &mut Random) -> Result {
    let samples = task.sample(hertz, random);
    let found = 100.0 * total(&samples, Some(0)) / total(&samples, None);
    let expected = 100.0 * task.phases[0].0 * task.phases[0].1 / task.cycle_events();
    check(
        (found - expected).abs() <= 2.0,
        format!("{found:.1}% for {expected:.1}% in {:?}", task.phases),
    )
}

fn phases_in_step() -> Result {
    cases(300, |random| {
        let (hertz, interval, mut task) = any_task(random, 10_000.0);
        let ratios = [1.0 / 32.0, 0.1, 0.25, 0.5, 1.0, 2.0, 3.0, 10.0];
        let cycle = interval * ratios[random.below(8) as usize];
        let (share, rate) = (random.between(0.1, 0.9), task.phases[0].1);
        task.phases = vec![(cycle * share, rate), (cycle * (1.0 - share), rate)];
        // Stopping once a cycle is what the tick does to a task in step with it.
        task.run = cycle.max(interval);
        task.latency = task.latency.min(cycle / 200.0);
        check_profile(hertz, &task, random)
    })
}

fn unequal_phases() -> Result {
    cases(200, |random| {
        let (hertz, interval, mut task) = any_task(random, 20_000.0);
        let cycle = interval * random.magnitude(0.3, 100.0);
        let (share, rate) = (random.between(0.2, 0.8), task.phases[0].1);
        let faster = rate * random.between(2.0, 10.0);
        task.phases = vec![(cycle * share, faster), (cycle * (1.0 - share), rate)];
        task.run = task.run.max(interval);
        task.latency = task.latency.min(cycle / 1000.0);
        check_profile(hertz, &task, random)
    })
}
