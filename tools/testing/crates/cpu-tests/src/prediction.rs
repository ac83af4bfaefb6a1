// SPDX-License-Identifier: GPL-2.0

//! Which event `branches` is, and the miss rate that follows from it.

use crate::board;
use crate::measure::*;
use perf_event::{hardware, Attr, KernelLog};
use tap::{check, require, within, Result, Test};
use workloads::{BRANCHES, CALLS, INDIRECT};

pub const TESTS: &[Test] = &[
    ("prediction/each-event", each_event),
    ("prediction/miss-rate", miss_rate),
    ("prediction/untaken-are-unpredictable", fall_back),
];

const TURNS: u32 = 500_000;

/// The manuals leave much of these events to the core, so the board kit reports them.
fn each_event() -> Result {
    board::need_branch_events()?;
    // What the architecture's manual makes of a turn, and for 0x10 the lab's predictor.
    let loops = [
        (BRANCHES, [(0x0c, 2), (0x0d, 3), (0x10, 0), (0x12, 3)]),
        (CALLS, [(0x0c, 3), (0x0d, 1), (0x10, 1), (0x12, 3)]),
    ];
    each(loops, |(code, events)| {
        each(events, |(event, expected)| {
            let found = quiet_count(Attr::raw(event), || code.run(TURNS))? / f64::from(TURNS);
            println!(
                "# event {event:#04x} in a turn of {}: {found:.4}",
                code.name
            );
            check(
                !board::in_lab() || (found - f64::from(expected)).abs() < 0.01,
                format_args!("event {event:#04x} should be {expected}"),
            )
        })
    })
}

/// The lab's predictor misses each indirect branch of these loops, and no return.
fn miss_rate() -> Result {
    require(board::in_lab(), "the lab's known predictor")?;
    board::need_branch_events()?;
    each(
        [(INDIRECT, 80.0), (CALLS, 100.0 / 3.0)],
        |(code, expected)| {
            let misses = open(Attr::hardware(hardware::BRANCH_MISSES))?;
            let all = branches().open_in(&misses)?;
            let percent = 100.0 * during(&misses, || code.run(4 * TURNS))?.count as f64;
            let what = format!("branch-misses / branches of {} in %", code.name);
            within(what, percent / all.count()? as f64, expected, 1.0)
        },
    )
}

fn fall_back() -> Result {
    require(
        board::lab_has("FAULT", "taken-only"),
        "an event 0x12 that misses untaken branches",
    )?;
    logged(&KernelLog::since_boot()?.new_lines()?, &["0x12", "0x0d"])?;
    let found = quiet_count(branches(), || BRANCHES.run(TURNS))?;
    within("branches", found, 3.0 * f64::from(TURNS), 1.0)
}
