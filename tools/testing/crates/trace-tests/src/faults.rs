// SPDX-License-Identifier: GPL-2.0

//! Trace hardware that is slow, that hangs or that is locked. Each test needs its `FAULT`.

use crate::{
    abi::{check_errno, check_logged, user_code},
    compare::locate,
    recording::Recording,
};
use perf_event::{KernelLog, Target};
use std::env;
use tap::{check, require, Result, Test};

pub const TESTS: &[Test] = &[
    ("fault/trace-hangs: each wait times out", hangs),
    ("fault/slow-trace-bus: the FIFO overflows", slow_bus),
    ("fault/no-niden: trace is refused", || {
        forbidden("no-niden", "(NIDEN is low)")
    }),
    ("fault/no-spniden: trace is refused", || {
        forbidden("no-spniden", "(SPNIDEN is low)")
    }),
];

pub fn require_fault(fault: &str) -> Result {
    let present = env::var("FAULT").is_ok_and(|value| value == fault);
    require(present, format_args!("FAULT={fault}"))
}

/// Checks that all that is decoded is true, that there are gaps, and that trace goes on after them.
fn check_gaps(recording: &Recording) -> Result {
    let found = locate(&recording.decode(None)?, &recording.history)?;
    println!("# {:.1}% with {} gaps", found.percent(), found.gaps);
    check(found.gaps >= 3, "there are too few gaps")
}

fn hangs() -> Result {
    require_fault("trace-hangs")?;
    let mut log = KernelLog::from_now()?;
    let first = user_code()?.open(Target::ThisThread);
    check_errno("the first event", first, libc::ETIMEDOUT)?;
    check_gaps(&Recording::of("sleep 5000x100")?)?;
    let causes = [
        "the TPIU does not stop",
        "the PTM did not start",
        "the PTM did not stop",
        "the ETB did not flush",
    ];
    check_logged(&mut log, &causes)
}

fn slow_bus() -> Result {
    require_fault("slow-trace-bus")?;
    let recording = Recording::of("sleep 300x20 1000x0")?;
    let marked = recording.packets()?.contains("(Restart Overflow)");
    check(marked, "no packet tells of an overflow")?;
    check_gaps(&recording)
}

fn forbidden(fault: &str, cause: &str) -> Result {
    require_fault(fault)?;
    let mut log = KernelLog::from_now()?;
    let event = user_code()?.open(Target::ThisThread);
    check_errno("an event", event, libc::EPERM)?;
    check_logged(&mut log, &[cause])
}
