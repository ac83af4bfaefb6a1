// SPDX-License-Identifier: GPL-2.0

//! `secure-reg-access`, which opens the event counters for user mode only.

use crate::board::{self, code, lab_has};
use crate::measure::*;
use perf_event::flag::{EXCLUDE_HV, EXCLUDE_KERNEL, EXCLUDE_USER};
use perf_event::{errno, Attr, Event, KernelLog};
use std::{io, thread};
use tap::{require, within, Result, Test};
use workloads::{meter, time_in_kernel, HEAVY};

pub const TESTS: &[Test] = &[
    ("secure/kernel-mode-is-refused", kernel_mode_is_refused),
    ("secure/total-cycles", total_cycles),
    ("secure/second-cycles", second_cycles),
    ("secure/user-counts", user_counts),
    ("secure/user-samples", user_samples),
];

const USER_ONLY: u64 = EXCLUDE_KERNEL | EXCLUDE_HV;
const USER_INSTRUCTIONS: u32 = 20_000_000;

fn need_gate() -> Result {
    let gated = lab_has("FAULT", "gated-secure") && lab_has("METER", "on");
    require(gated, "the lab, with FAULT=gated-secure METER=on")
}

/// Spends about as long in the kernel as in user mode.
fn work() {
    for _ in 0..50 {
        HEAVY.run(USER_INSTRUCTIONS / 50 / HEAVY.per_turn.instructions);
        time_in_kernel(1);
    }
}

/// Passes only if the event is refused with `error`, and the log gives this `reason`.
fn refused_for(
    what: &str,
    opening: impl FnOnce() -> io::Result<Event>,
    error: i32,
    reason: &str,
) -> Result {
    // Lets the log's rate limit forget earlier refusals.
    thread::sleep(millis(6000));
    let mut log = KernelLog::from_now()?;
    refused(what, opening(), &[error])?;
    logged(&log.new_lines()?, &[reason])
}

/// An event counter would pass the user's share off as the total, or give 0 for the kernel's.
fn kernel_mode_is_refused() -> Result {
    need_gate()?;
    let in_kernel = instructions().with(EXCLUDE_USER | EXCLUDE_HV);
    let events = [
        ("instructions", instructions()),
        ("sampled instructions", instructions().period(1_000_003)),
        ("instructions:k", in_kernel),
        ("sampled instructions:k", in_kernel.period(1_000_003)),
    ];
    each(events, |(name, attr)| {
        refused_for(name, || open(attr), errno::EACCES, "secure-reg-access")
    })
}

fn agrees_with_meter(what: &str, event: &Event) -> Result {
    let mut truth = 0;
    let reading = during(event, || truth = meter::cycles_during(work))?;
    within(what, reading.count as f64, truth.into(), 1.0)
}

/// No gate stops the cycle counter, so cycles go there under any name.
fn total_cycles() -> Result {
    need_gate()?;
    let events = [("cycles", cycles()), ("r11", Attr::raw(code::CYCLES))];
    each(events, |(name, attr)| agrees_with_meter(name, &open(attr)?))
}

/// The first takes the cycle counter, which no gate stops.
fn second_cycles() -> Result {
    need_gate()?;
    let meter = meter::cycles_during;
    each([cycles(), cycles().period(2_000_003)], |attr| {
        let first = open(cycles().period(1_000_003))?;
        agrees_with_meter("the first", &first)?;
        first.disable()?;
        let sibling = || attr.open_in(&first);
        refused_for("a sibling", sibling, errno::EINVAL, "more counters")?;

        // In no group it opens, and takes turns at the cycle counter.
        let second = open(attr)?;
        first.enable()?;
        let mut truth = 0;
        let reading = during(&second, || truth = meter(work))?;
        let running = reading.time_running as f64 / reading.time_enabled as f64;
        within("its share of the time", running, 0.5, 30.0)?;
        let expected = f64::from(truth) * running;
        within("one in no group", reading.count as f64, expected, 3.0)
    })
}

fn user_counts() -> Result {
    need_gate()?;
    let user = f64::from(USER_INSTRUCTIONS);
    let events = [
        ("instructions:u", instructions(), user),
        ("branches:u", branches(), user / 100.0),
        (
            "r11:u",
            Attr::raw(code::CYCLES),
            user * board::cycles_per_instruction()?,
        ),
    ];
    each(events, |(name, attr, expected)| {
        within(name, count(attr.with(USER_ONLY), work)?, expected, 1.0)
    })
}

fn user_samples() -> Result {
    need_gate()?;
    let profile = Profile::of(instructions().with(USER_ONLY).period(100_003), work)?;
    let user = f64::from(USER_INSTRUCTIONS);
    within("periods in the loop", profile.weight_in(HEAVY), user, 2.0)?;
    within("count", profile.reading.count as f64, user, 1.0)
}
