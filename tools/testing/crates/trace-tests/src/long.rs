// SPDX-License-Identifier: GPL-2.0

//! Recordings whose position in the AUX buffer outgrows 31 and 32 bits.

use crate::{
    program::WIND,
    recording::{Recording, USER_TRACE},
    tests::{check_complete, coverage},
};
use perf_event::KernelLog;
use std::path::Path;
use tap::{check, require, within, Result, Test};

pub const TESTS: &[Test] = &[
    ("long/patched: across 2 and 4 GiB", across),
    ("long/patched: a snapshot after 2 and 4 GiB", snapshot),
    (
        "long/unpatched: the trace ends at 2 GiB, and is marked",
        loss_is_logged,
    ),
];

const AUX_BYTES: u64 = 16 * 4096;

/// Records 1.5 AUX buffers of trace, from one buffer short of `boundary`.
fn record_across(boundary: u64, options: &[&str]) -> Result<Recording> {
    require(Path::new(WIND).exists(), "aux_wind.ko")?;
    let options = [&USER_TRACE[..], &["-m", "16,16"], options].concat();
    let walks = "sleep 1000x100 ".repeat(6);
    let start = boundary - AUX_BYTES;
    Recording::with(&options, &format!("sleep wind={start} {walks} sleep"))
}

fn across() -> Result {
    check_complete(&record_across(1 << 31, &[])?)?;
    check_complete(&record_across(1 << 32, &[])?)
}

fn snapshot() -> Result {
    for boundary in [1 << 31, 1 << 32] {
        let found = coverage(&record_across(boundary, &["--snapshot=e"])?)?;
        check(
            found.reaches_end && found.gaps == 0 && found.percent() > 5.0,
            "that is not the unbroken end of the run",
        )?;
    }
    Ok(())
}

fn loss_is_logged() -> Result {
    let mut log = KernelLog::from_now()?;
    let mut is_logged =
        || -> Result<bool> { Ok(log.new_lines()?.iter().any(|line| line.contains("2 GiB"))) };
    check_complete(&record_across(1 << 30, &[])?)?;
    check(!is_logged()?, "a whole recording is logged as lost")?;

    let recording = record_across(1 << 31, &[])?;
    // One AUX buffer of the one and a half comes before the limit.
    within(
        "percent recorded",
        coverage(&recording)?.percent(),
        66.0,
        15.0,
    )?;
    check(recording.is_marked()?, "perf does not warn")?;
    check(is_logged()?, "the log is silent")
}
