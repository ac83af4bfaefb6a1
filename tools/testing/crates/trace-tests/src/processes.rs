// SPDX-License-Identifier: GPL-2.0

//! `cs_etm` traces every thread of one process, and `perf` warns when there was more than that.

use crate::{
    abi::check_logged,
    compare::locate,
    program::{Program, THREAD_WALK},
    recording::{Recording, Segment, USER_TRACE},
    tests::check_complete,
};
use perf_event::KernelLog;
use tap::{check, Result, Test};

pub const TESTS: &[Test] = &[
    ("process/two threads at once", threads),
    ("process/two threads of a running process", running),
    ("process/a child is left out, with a mark", child),
    ("process/an exec is marked", || {
        marked(&PLAIN, "100x100 exec 100x100", "before an exec")
    }),
    (
        "process/--per-thread leaves threads out, with a mark",
        || marked(&USER_TRACE, "threads", "with --per-thread"),
    ),
    ("process/whole CPUs are marked", || {
        marked(
            &["-a", "-e", "cs_etm/one_in=64/u"],
            "100x100",
            "a whole CPU",
        )
    }),
];

const PLAIN: [&str; 2] = ["-e", "cs_etm//u"];

/// perf decodes one CPU's trace after the other's, and each CPU has had one of the threads.
fn check_both_threads(segments: &[Segment]) -> Result {
    let (turns, padding) = THREAD_WALK;
    let history = Program::parse(&format!("{turns}x{padding}"))?
        .history()
        .repeat(2);
    let found = locate(segments, &history)?;
    println!("# {} of {} branches", found.recovered, found.total);
    check(found.recovered == found.total, "branches are missing")
}

fn threads() -> Result {
    let recording = Recording::with(&PLAIN, "sleep threads sleep")?;
    check_both_threads(&recording.decode(None)?)?;
    check(!recording.is_marked()?, "perf warns of a whole recording")
}

/// With `-p`, each thread that is there already has events of its own.
fn running() -> Result {
    let recording = Recording::of_running(&PLAIN, "sleeper wait threads sleep")?;
    check_both_threads(&recording.decode(None)?)
}

/// The program stays on one CPU, since perf decodes one CPU's trace after the other's.
fn child() -> Result {
    let mut log = KernelLog::from_now()?;
    let recording = Recording::with(&PLAIN, "hop sleep 500x100 fork 500x100 fork 500x100 sleep")?;
    check_complete(&recording)?;
    check(recording.is_marked()?, "perf does not warn")?;
    check_logged(&mut log, &["the processes that the program started"])
}

fn marked(options: &[&str], steps: &str, reason: &str) -> Result {
    let mut log = KernelLog::from_now()?;
    check(
        Recording::with(options, steps)?.is_marked()?,
        "perf does not warn",
    )?;
    check_logged(&mut log, &[reason, "use perf record -b"])
}
