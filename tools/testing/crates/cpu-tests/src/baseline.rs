// SPDX-License-Identifier: GPL-2.0

//! Compares two drivers. Save this topic's output under one, and name that
//! file in `BASELINE` under the other.

use crate::board::{self, code};
use crate::measure::*;
use perf_event::{hardware, kind, Attr};
use std::{env, fs};
use tap::{check, require, Result, Stop, Test};
use workloads::LOOPS;

pub const TESTS: &[Test] = &[
    ("baseline/counts", counts),
    ("baseline/supported-events", supported_events),
];

/// Returns the figure that the baseline has printed under `name`, if there is a baseline.
pub fn figure(name: &str) -> Result<Option<f64>> {
    let Some(path) = env::var_os("BASELINE") else {
        return Ok(None);
    };
    let (baseline, label) = (fs::read_to_string(path)?, format!("# {name}: "));
    let text = baseline.lines().find_map(|line| line.strip_prefix(&label));
    let missing = || Stop::Fail(format!("the baseline has no figure for {name}"));
    Ok(Some(text.ok_or_else(missing)?.parse()?))
}

/// Prints the figures, and compares each with the baseline's if there is one.
pub fn compare(figures: &[(String, f64)], agree: fn(found: f64, baseline: f64) -> bool) -> Result {
    each(figures, |(name, found)| {
        let Some(expected) = figure(name)? else {
            println!("# {name}: {found}");
            return Ok(());
        };
        if *found != expected {
            println!("# {name}: {found}, baseline {expected}");
        }
        check(agree(*found, expected), format_args!("{name} differs"))
    })?;
    require(
        env::var_os("BASELINE").is_some(),
        "BASELINE, from the other driver",
    )
}

/// `branches` is left out: it differs on purpose.
fn counts() -> Result {
    const INSTRUCTIONS: u32 = 10_000_000;
    board::need_event_counters()?;
    let mut figures = Vec::new();
    for code in LOOPS {
        let mut events = both_kinds();
        if board::is_a9() {
            events.push(("taken branches", Attr::raw(code::TAKEN_BRANCHES)));
        }
        if board::is_a9() && code.per_turn.loads > 0 {
            events.push(("loads", Attr::raw(code::LOADS)));
            events.push(("stores", Attr::raw(code::STORES)));
        }
        for (name, attr) in events {
            let found = quiet_count(attr, || code.run(INSTRUCTIONS / code.per_turn.instructions))?;
            figures.push((format!("{name} of {}", code.name), found));
        }
    }
    let others: [(_, fn(u32)); 2] = [
        ("system calls", workloads::system_calls),
        ("page faults", workloads::page_faults),
    ];
    for (workload, run) in others {
        for (name, attr) in both_kinds() {
            figures.push((
                format!("{name} of {workload}"),
                quiet_count(attr, || run(2000))?,
            ));
        }
    }
    compare(&figures, |found, baseline| {
        (found - baseline).abs() <= tap::widened(1.0) / 100.0 * baseline
    })
}

/// Each generic and cache event that opens under the baseline opens here too.
fn supported_events() -> Result {
    board::need_event_counters()?;
    let mut events: Vec<Attr> = (0..=hardware::REF_CYCLES).map(Attr::hardware).collect();
    for cache in 0..7 {
        for operation in 0..3 {
            let config = |result: u64| cache | (operation << 8) | (result << 16);
            events.extend([0, 1].map(|result| Attr::new(kind::HW_CACHE, config(result))));
        }
    }
    let figure = |attr: Attr| {
        let name = format!("type {} config {:#x} opens", attr.kind, attr.config);
        (name, f64::from(open(attr).is_ok()))
    };
    let figures: Vec<_> = events.into_iter().map(figure).collect();
    compare(&figures, |found, baseline| found >= baseline)
}
