// SPDX-License-Identifier: GPL-2.0

//! The board kit's program: describes a real board, runs `cpu-tests` on it, and writes a report.
//!
//! Arguments choose tests by the start of their names.

mod describe;
mod report;
mod run;
mod settings;

use perf_event::KernelLog;
use report::Report;
use settings::Settings;
use std::process::{Command, ExitCode};
use std::{env, fs, io};

const REPORT: &str = "rust-pmu-report.txt";
/// The report of a whole run under the C driver.
const C_REPORT: &str = "rust-pmu-c-driver.txt";

/// The tests that need neither the lab nor a file of the board's. The C driver fails some of
/// them by design, and can be stormed by others, so it runs only `baseline`.
const TESTS: &str = "sysfs counting groups refusals baseline sampling rate profile lossless modes \
    cores prediction/each faults/interrupt faults/overflow faults/gated lifecycle/hotplug";

/// Percentage points added to each inexact bound, for speculation, interrupts and other tasks.
const MARGIN: &str = "4";

const USAGE: &str = "\
usage: sh check-board [TEST...]
Run it as root on an idle board, in a directory that outlasts a reboot. It takes a few minutes.
Run it under the C driver first, and it also compares the two drivers.";

/// Whether the C driver's report is of this board. Another's figures would prove nothing.
fn has_baseline(report: &mut Report) -> io::Result<bool> {
    let Ok(text) = fs::read_to_string(C_REPORT) else {
        report
            .say("Not compared with the C driver: run this under it first, in this directory.")?;
        return Ok(false);
    };
    let board = describe::board();
    if !text.lines().any(|line| line == board) {
        report.say(format_args!(
            "Not compared: {C_REPORT} is of another board."
        ))?;
        return Ok(false);
    }
    report.section("Under the C driver")?;
    text.lines()
        .try_for_each(|line| report.note(format_args!("| {line}")))?;
    Ok(true)
}

/// Returns whether the tests ran to their end and passed.
fn test(report: &mut Report, chosen: &[String], is_rust: bool) -> io::Result<bool> {
    let programs = env::current_exe()?.with_file_name("");
    // The tests of the perf tool run the kit's `workload` under the board's `perf`.
    let mut path = programs.clone().into_os_string();
    path.extend([":".into(), env::var_os("PATH").unwrap_or_default()]);
    let mut command = Command::new(programs.join("cpu-tests"));
    command.env_clear().env("PATH", path).env("MARGIN", MARGIN);
    match (is_rust, chosen) {
        (false, _) => command.arg("baseline"),
        (true, []) => command.args(TESTS.split(' ')),
        (true, _) => command.args(chosen),
    };
    if is_rust && has_baseline(report)? {
        command.env("BASELINE", C_REPORT);
    }

    report.section(format_args!("Tests, with a margin of {MARGIN} points"))?;
    run::catch_interruptions();
    let settings = Settings::save();
    for refusal in settings::fix_cpu_frequency() {
        report.say(format_args!("The CPU frequency is not fixed: {refusal}"))?;
    }
    let passed = run::tests(command, report);
    let unrestored = settings.restore();
    for setting in &unrestored {
        report.say(format_args!("Could not restore {setting}"))?;
    }
    Ok(passed? && unrestored.is_empty())
}

fn check(chosen: &[String]) -> io::Result<bool> {
    // SAFETY: The call takes nothing.
    if unsafe { libc::geteuid() } != 0 {
        return Err(io::Error::other("this needs root"));
    }
    if !fs::exists("/proc/self")? || !fs::exists("/sys/devices")? {
        return Err(io::Error::other("this needs /proc and /sys mounted"));
    }
    let mut report = Report::create(REPORT)?;
    describe::system(&mut report)?;
    let log = KernelLog::from_now();

    let is_rust = describe::driver_is_rust();
    let mut passed = match is_rust {
        Some(is_rust) => test(&mut report, chosen, is_rust)?,
        None => {
            report.say("No driver has the CPU's PMU, so no test was run.")?;
            false
        }
    };

    report.section("The kernel's log during the tests")?;
    for line in describe::log_lines(log) {
        let is_fault = ["WARNING:", "BUG:", "rcu: INFO", "nobody cared"];
        if is_fault.iter().any(|word| line.contains(word)) {
            passed = false;
            report.say(line)?;
        } else {
            report.note(line)?;
        }
    }

    report.section("Result")?;
    report.say(match (run::was_interrupted(), passed) {
        (true, _) => "INTERRUPTED",
        (false, true) => "PASSED",
        (false, false) => "FAILED",
    })?;
    if passed && is_rust == Some(false) {
        fs::copy(REPORT, C_REPORT)?;
        report.say("Now boot with the Rust driver, and run this again in this directory.")?;
    }
    report.say(format_args!(
        "The file to attach to a bug report is {REPORT}."
    ))?;
    Ok(passed)
}

fn main() -> ExitCode {
    let chosen: Vec<String> = env::args().skip(1).collect();
    if chosen.iter().any(|word| word.starts_with('-')) {
        eprintln!("{USAGE}\nThe default tests are: {TESTS}");
        return ExitCode::from(2);
    }
    match check(&chosen) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("check-board: {error}");
            ExitCode::from(2)
        }
    }
}
