// SPDX-License-Identifier: GPL-2.0

//! A frequency gives that many samples for each second of running.

use crate::random::{cases, Random};
use crate::simulation::{Phase, Run, Sampling, Workload};
use tap::{check, Result, Test};

pub const TESTS: &[Test] = &[
    ("frequency/steady", steady),
    ("frequency/coarse-clock", coarse_clock),
    ("frequency/clock-speed-steps", clock_speed_steps),
    ("frequency/steps-of-the-rate", steps),
    ("frequency/idle-cpu", idle_cpu),
    ("frequency/short-tasks", short_tasks),
    ("frequency/rare-events", rare_events),
    ("frequency/rare-after-a-burst", rare_after_a_burst),
];

fn at(hertz: f64, length_ns: f64) -> Workload {
    Workload {
        length_ns,
        ..Workload::steady(Sampling::Frequency(hertz as u64))
    }
}

/// Fails unless the samples between two times are within `percent` or 1.5 of those that are due.
///
/// Each block has one sample, but the one in which a run ends may have it on either side.
fn check_rate(run: &Run, hertz: f64, (from, to): (f64, f64), percent: f64) -> Result {
    let found = run
        .samples
        .iter()
        .filter(|sample| (from..to).contains(&sample.ns))
        .count() as f64;
    let due = hertz.floor() * (to - from) / 1e9;
    check(
        (found - due).abs() <= (due * percent / 100.0).max(1.5),
        format_args!("{found} samples at F={hertz:.0} from {from:.0} ns on, for {due:.1}"),
    )
}

fn any_hertz(random: &mut Random) -> f64 {
    random.magnitude(1.0, 8000.0).floor()
}

fn steady() -> Result {
    cases(1000, |random| {
        let hertz = any_hertz(random);
        let length = random.magnitude(50.0, 2000.0) / hertz * 1e9;
        let density = random.magnitude(0.01, 2.0);
        let workload = Workload {
            phases: vec![Phase::busy(0, 1e9, density)],
            handler_density: density,
            ..at(hertz, length)
        };
        check_rate(&workload.run(random), hertz, (0.0, length), 2.0)
    })
}

/// Old OMAPs have 32,768 Hz, and a board without a clock source has only its tick.
fn coarse_clock() -> Result {
    cases(100, |random| {
        let clock_step_ns = [1e9 / 32_768.0, 1e7][random.below(2) as usize];
        let run = Workload {
            clock_step_ns,
            ..at(4000.0, 6e8)
        }
        .run(random);
        (2..6).try_for_each(|tenth| {
            let from = f64::from(tenth) * 1e8;
            check_rate(&run, 4000.0, (from, from + 1e8), 5.0)
        })
    })
}

fn clock_speed_steps() -> Result {
    cases(200, |random| {
        let hertz = random.magnitude(1000.0, 4000.0);
        let speed_step_ns = random.magnitude(1e6, 1e8);
        let run = Workload {
            speed_step_ns,
            ..at(hertz, 1e9)
        }
        .run(random);
        check_rate(&run, hertz, (0.0, 1e9), 5.0)
    })
}

/// The rate goes up or down by up to 10,000 times, and stays there.
fn steps() -> Result {
    cases(200, |random| {
        let (hertz, factor) = (random.magnitude(200.0, 4000.0), random.magnitude(2.0, 1e4));
        let mut phases = vec![
            Phase::busy(0, 1.5e9, 1.0),
            Phase::busy(1, 1.5e9, 1.0 / factor),
        ];
        phases.rotate_left(random.below(2) as usize);
        let run = Workload {
            phases,
            handler_density: 0.0,
            ..at(hertz, 3e9)
        }
        .run(random);
        // Half of the past is forgotten in each 25 ms. A third more or a fifth fewer samples than
        // are due then make up for those that were too few or too many.
        let settled = 1.6e9 + 3e7 * (factor.log2() + 2.0);
        check_rate(&run, hertz, (settled, settled + 2e8), 36.0)?;
        check_rate(&run, hertz, (2.5e9, 3e9), 5.0)
    })
}

/// A mostly idle CPU gets between one and two times the frequency for each busy second, and at
/// most one sample more for each wake-up.
fn idle_cpu() -> Result {
    cases(300, |random| {
        let (hertz, burst) = (random.magnitude(200.0, 8000.0), random.magnitude(5e3, 2e7));
        let gap = burst * random.magnitude(2.0, 1000.0);
        let busy = (300.0 / hertz * 1e9).max(20.0 * burst);
        let run = Workload {
            phases: vec![Phase::busy(0, burst, 1.0), Phase::idle(gap)],
            jitter: 0.3,
            ..at(hertz, busy / burst * (burst + gap))
        }
        .run(random);
        let (found, due) = (
            run.samples.len() as f64,
            hertz * (run.ns - run.idle_ns) / 1e9,
        );
        check(
            (due..=2.0 * due + run.wake_ups).contains(&found),
            format_args!("{found} samples for {due:.0}, in bursts of {burst:.0} ns"),
        )
    })
}

fn short_tasks() -> Result {
    cases(100, |random| {
        let lifetime_ns = random.magnitude(1e5, 3e6);
        let run = Workload {
            lifetime_ns,
            ..at(1000.0, 6e9)
        }
        .run(random);
        let reported = run.samples.iter().map(|sample| sample.weight).sum::<f64>() / run.truth[0];
        check(
            (0.95..1.05).contains(&reported),
            format_args!("weights / events is {reported}"),
        )?;
        // A task starts from its parent's mean, which the lag may have changed by a quarter.
        check_rate(&run, 1000.0, (0.0, 6e9), 34.0)
    })
}

/// An event that is rarer than the frequency is sampled each time.
fn rare_events() -> Result {
    cases(100, |random| {
        let phases = vec![Phase::busy(0, 1e9, random.magnitude(1e-8, 1e-6))];
        let run = Workload {
            phases,
            handler_density: 0.0,
            ..at(4000.0, 4e9)
        }
        .run(random);
        let (found, events) = (run.samples.len() as f64, run.truth[0].floor());
        check(
            (events - 1.0..=events).contains(&found),
            format_args!("{found} samples of {events} events"),
        )
    })
}

/// So is one that has become that rare, from a second after its last burst.
fn rare_after_a_burst() -> Result {
    cases(20, |random| {
        let bursts = [Phase::busy(0, 1e6, 0.001), Phase::busy(1, 1e4, 1.0)].repeat(10);
        let run = Workload {
            phases: [bursts, vec![Phase::busy(2, 1e10, 2e-7)]].concat(),
            handler_density: 0.0,
            ..at(4000.0, 3e9)
        }
        .run(random);
        check_rate(&run, 100.0, (1e9, 3e9), 2.0)
    })
}
