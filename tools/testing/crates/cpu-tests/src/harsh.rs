// SPDX-License-Identifier: GPL-2.0

//! Frequency mode with a coarse clock, an idle CPU, changes of speed and short tasks.

use crate::measure::*;
use crate::{baseline, board};
use perf_event::{system, Target};
use sample_rate::harsh::{self, CLOCK_SPEED};
use std::{fs, thread, time::Duration};
use tap::{require, within, Result, Test};

pub const TESTS: &[Test] = &[
    ("harsh/after-first-tenth", after_first_tenth),
    ("harsh/idle-density", idle_density),
    ("harsh/idle-limit", idle_limit),
    ("harsh/idle-rising-rate", idle_rising_rate),
    ("harsh/idle-profile", idle_profile),
    ("harsh/clock-speed-steps", clock_speed_steps),
    ("harsh/short-tasks", || each([0.5, 1.2, 3.0], short_tasks)),
    ("harsh/shortest-tasks", || short_tasks(0.1)),
];

/// The length and the number of the bursts of each load.
const BURSTS: [(Duration, u32); 2] = [
    (Duration::from_micros(500), 400),
    (Duration::from_millis(5), 40),
];

/// For a board whose `sched_clock` is coarse. Where the first step falls differs in each run.
fn after_first_tenth() -> Result {
    each(0..3, |_| {
        let ratio = harsh::after_first_tenth(4000)?;
        within("rate / F in the worst tenth", ratio, 1.0, 5.0)
    })
}

/// The busy time is sampled at least as densely as asked, and as by the driver in `BASELINE`.
/// Bursts of a few intervals throw the C driver's controller far off, and it is no measure there.
fn idle_density() -> Result {
    let mut figures = Vec::new();
    for (burst, count) in BURSTS {
        let name = format!("samples for each second of bursts of {burst:?}");
        let density = harsh::idle_cpu(4000, burst, count)?.density.round();
        at_least("density", density, 4000.0)?;
        at_most("density", density, 2.0 * 4000.0 + 1.0 / burst.as_secs_f64())?;
        figures.extend((burst >= millis(5)).then_some((name, density)));
    }
    baseline::compare(&figures, |found, baseline| found >= baseline)
}

/// A mostly idle CPU gives at most 2 F samples for each busy second, and one for each wake-up.
fn idle_limit() -> Result {
    const HERTZ: f64 = 4000.0;
    let nanos_per_instruction = board::cycles_per_instruction()?;
    system::pin_to(0)?;
    each(
        [(600, 1000), (60_000, 200), (600_000, 40)],
        |(work, wake_ups)| {
            let busy = instructions().open(Target::Cpu(0))?;
            let event = cycles().frequency(HERTZ as u64).open(Target::Cpu(0))?;
            let mut ring = event.map(RING_PAGES)?;
            for _ in 0..wake_ups {
                spin(work);
                thread::sleep(millis(10));
            }
            let due = HERTZ * busy.count()? as f64 * nanos_per_instruction / 1e9;
            let (what, found) = (
                format!("samples of jobs of {work}"),
                ring.samples()?.len() as f64,
            );
            at_least(&what, found, due / 2.0)?;
            at_most(&what, found, 2.0 * due + f64::from(wake_ups))
        },
    )
}

fn idle_rising_rate() -> Result {
    each(BURSTS, |(burst, count)| {
        let mut at_half = 0.0;
        each([250, 500, 1000, 2000, 4000, 8000], |hertz| {
            let density = harsh::idle_cpu(hertz, burst, count)?.density;
            let what = format!("samples a second in bursts of {burst:?} at F={hertz}");
            at_least(what, density, std::mem::replace(&mut at_half, density))
        })
    })
}

fn idle_profile() -> Result {
    each(BURSTS, |(burst, count)| {
        let share = harsh::idle_cpu(4000, burst, 5 * count)?.heavy_share;
        within_2_points(format!("heavy's share of {burst:?} bursts"), share, 0.75)
    })
}

fn clock_speed_steps() -> Result {
    let has_cpufreq = board::in_lab() && fs::metadata(CLOCK_SPEED).is_ok();
    require(has_cpufreq, "the lab's cpufreq")?;
    each([(1000, 20), (4000, 10), (4000, 100)], |(hertz, stay)| {
        let rate = harsh::clock_speed_steps(hertz, millis(stay))?;
        let what = format!("rate / F at F={hertz}, with a step each {stay} ms");
        within(what, rate.ratio(), 1.0, 5.0)
    })
}

fn short_tasks(intervals: f64) -> Result {
    let found = harsh::short_tasks(intervals)?;
    within("lifetime in intervals", found.lifetime, intervals, 20.0)?;
    let sum = within("periods / count", found.reported, 1.0, 5.0);
    sum.and(within_2_points("their share", found.share, 0.75))
}
