// SPDX-License-Identifier: GPL-2.0

//! Phases of known weight get their share of a profile.

use crate::board;
use crate::measure::*;
use std::time::Duration;
use tap::{Result, Test};
use workloads::{HEAVY, LIGHT, SPIN, TIGHT};

pub const TESTS: &[Test] = &[
    ("profile/free-running", free_running),
    ("profile/in-step-with-the-tick", in_step_with_the_tick),
    ("profile/in-step-with-the-period", in_step_with_the_period),
    ("profile/weighted-by-events", weighted_by_events),
];

fn heavy_share(profile: &Profile) -> f64 {
    let heavy = profile.weight_in(HEAVY);
    heavy / (heavy + profile.weight_in(LIGHT))
}

fn free_running() -> Result {
    each(
        [cycles().frequency(1000), cycles().period(1_000_003)],
        |attr| {
            let profile = Profile::of(attr, || workloads::three_to_one(25_771, 100))?;
            within_2_points("heavy's share", heavy_share(&profile), 0.75)
        },
    )
}

/// With 8,000 samples, 2 points are four standard deviations of a random sampler.
fn in_step(cycle: Duration, hertz: u64) -> Result {
    // Overflows during a tick are billed to the code that it interrupts, with any driver. With
    // lockdep, that is up to 2 points.
    tap::require(!board::lab_has("KERNEL", "debug"), "a tick without lockdep")?;
    let time = Duration::from_secs(8000) / hertz as u32;
    let mut truth = 0.0;
    let profile = Profile::of(cycles().frequency(hertz), || {
        truth = workloads::three_to_one_in_step(cycle, time.div_duration_f64(cycle) as u32);
    })?;
    let what = format!("heavy's share of a {cycle:?} cycle at F={hertz}");
    within_2_points(what, heavy_share(&profile), truth)
}

/// The ticks of HZ=100 and HZ=1000.
fn in_step_with_the_tick() -> Result {
    each([(10, 1000), (1, 3000)], |(tick, hertz)| {
        in_step(millis(tick), hertz)
    })
}

fn in_step_with_the_period() -> Result {
    each([500, 1000], |micros| {
        in_step(Duration::from_micros(micros), 2000)
    })
}

/// Two loops take the same time, and one has ten times the other's branches. The ticks that
/// interrupt them have branches too, so a counting event supplies the truth.
fn weighted_by_events() -> Result {
    board::need_a9_events()?;
    each(
        [branches().frequency(1000), branches().period(100_003)],
        |attr| {
            let (sparse, dense) = (open(branches())?, open(branches())?);
            let profile = Profile::of(attr, || {
                for (code, event) in [(SPIN, &sparse), (TIGHT, &dense)].repeat(3) {
                    during(event, || _ = code.run_for(millis(100))).expect("the event works");
                }
            })?;
            let (sparse, dense) = (sparse.count()? as f64, dense.count()? as f64);
            at_least("dense / sparse", dense / sparse, 4.0)?;
            let in_dense = profile.weight_in(TIGHT);
            let share = in_dense / (in_dense + profile.weight_in(SPIN));
            within_2_points("the dense loop's share", share, dense / (dense + sparse))
        },
    )
}
