// SPDX-License-Identifier: GPL-2.0

//! What the PMU's other users expect of its driver: modules, and programs with user access.

use crate::measure::*;
use crate::{baseline, board, lifecycle::succeeds, user_reads};
use perf_event::registers::{PMCCNTR, PMOVSR};
use perf_event::system;
use std::{fs, time::Duration};
use tap::{check, require, within, Result, Test};
use workloads::SPIN;

pub const TESTS: &[Test] = &[
    ("others/module-masks-overflows", module_masks_overflows),
    ("others/kernel-client-sets-the-period", kernel_client),
    ("others/program-sees-its-overflow-flag", own_overflow_flag),
    ("others/refresh-stops-promptly", refresh_stops_promptly),
];

/// Loads a module of `tools/testing/modules`, and removes it after `look`.
fn with_module<T>(name: &str, option: &str, look: impl FnOnce() -> Result<T>) -> Result<T> {
    let path = format!("/files/{name}.ko");
    require(fs::exists(&path)?, &path)?;
    check(succeeds("insmod", &[&path, option])?, "insmod failed")?;
    let result = look();
    check(succeeds("rmmod", &[name])?, "rmmod failed").and(result)
}

fn module_masks_overflows() -> Result {
    const PERIOD: u64 = 1_000_003;
    const LONGER_THAN_A_LAP: Duration = Duration::from_secs(6);
    board::cycles_per_instruction()?;
    with_module("mask_overflows", "", || Ok(()))?;
    let profile = Profile::of(cycles().period(PERIOD), || _ = SPIN.run_for(millis(200)))?;
    within("samples", profile.samples.len() as f64, 200.0, 1.0)?;

    with_module("mask_overflows", "", || Ok(()))?;
    let found = count(cycles(), || _ = SPIN.run_for(LONGER_THAN_A_LAP))?;
    within("cycles", found, LONGER_THAN_A_LAP.as_nanos() as f64, 1.0)
}

/// The client starts a period anew after each 500,000 instructions, 200 times.
fn kernel_client() -> Result {
    board::need_sampled_events()?;
    each(
        [(600_000, 0.0), (400_000, 200.0), (200_000, 400.0)],
        |(period, due)| {
            let overflows = with_module("reload_client", &format!("period={period}"), || {
                Ok(system::read_line("/sys/module/reload_client/parameters/overflows")?.parse()?)
            })?;
            within(
                format_args!("overflows at a period of {period}"),
                overflows,
                due,
                1.0,
            )
        },
    )
}

fn own_overflow_flag() -> Result {
    const CYCLE_COUNTER: u32 = 1 << 31;
    let _access = user_reads::access(2)?;
    system::pin_to(0)?;
    PMOVSR.write(CYCLE_COUNTER);
    PMCCNTR.write(u32::MAX - 1_000_000);
    let is_flagged = || {
        PMOVSR
            .read()
            .is_some_and(|flags| flags & CYCLE_COUNTER != 0)
    };
    check(!is_flagged(), "the flag is set before the overflow")?;
    // Another event's overflows must leave the flag alone.
    Profile::of(instructions().period(100_003), || {
        _ = SPIN.run_for(millis(50))
    })?;
    check(is_flagged(), "the flag is clear after the overflow")
}

/// What an event counts after the overflow that ends it is at most a tenth more than in `BASELINE`.
fn refresh_stops_promptly() -> Result {
    const PERIOD: u64 = 100_000;
    board::need_sampled_events()?;
    board::need_interrupts()?;
    let overshoot = median_of_three(|| {
        let event = open(instructions().period(PERIOD))?;
        event.refresh(1)?;
        spin(3 * PERIOD as u32);
        Ok(event.count()? as f64 - PERIOD as f64)
    })?;
    let figures = [(
        "instructions from an overflow to the stop".into(),
        overshoot,
    )];
    baseline::compare(&figures, |found, baseline| {
        (0.0..=1.1 * baseline).contains(&found)
    })
}
