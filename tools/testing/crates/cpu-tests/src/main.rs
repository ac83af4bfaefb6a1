// SPDX-License-Identifier: GPL-2.0

//! Tests of the ARMv7 CPU PMU through the perf ABI, for the lab and for real boards.
//!
//! Arguments choose tests by the start of their names.

mod access;
mod baseline;
mod board;
mod cores;
mod counting;
mod estimates;
mod fairness;
mod faults;
mod groups;
mod harsh;
mod lifecycle;
mod lossless;
mod measure;
mod modes;
mod others;
mod perf_tool;
mod power;
mod prediction;
mod profile;
mod rate;
mod refusals;
mod sampling;
mod secure;
mod small_periods;
mod sysfs;
mod user_reads;
mod wiring;

use perf_event::{software, Attr, Target};
use std::process::ExitCode;

fn main() -> ExitCode {
    if let Err(error) = board::check_usable() {
        println!("Bail out! {error}");
        return ExitCode::FAILURE;
    }
    // Around the first and the last per-task event, the kernel stops all CPUs to patch its
    // code. Holding one keeps that work out of the counts.
    let _held = Attr::software(software::DUMMY).open(Target::ThisThread);
    let topics = [
        sysfs::TESTS,
        counting::TESTS,
        groups::TESTS,
        refusals::TESTS,
        baseline::TESTS,
        sampling::TESTS,
        small_periods::TESTS,
        rate::TESTS,
        profile::TESTS,
        fairness::TESTS,
        harsh::TESTS,
        lossless::TESTS,
        modes::TESTS,
        estimates::TESTS,
        cores::TESTS,
        faults::TESTS,
        wiring::TESTS,
        power::TESTS,
        others::TESTS,
        secure::TESTS,
        prediction::TESTS,
        perf_tool::TESTS,
        lifecycle::TESTS,
        user_reads::TESTS,
        access::TESTS,
    ];
    tap::main(&topics.concat())
}
