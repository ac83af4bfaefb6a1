// SPDX-License-Identifier: GPL-2.0

//! Tests program trace with stock `perf`, on a program whose branches are known.
//!
//! `trace-tests [PREFIX...]` runs tests, `trace-tests rates` and `trace-tests cost` measure
//! whole traces and branch stacks, and `trace-tests walk STEP...` is the program itself.

#[cfg(target_arch = "arm")]
mod abi;
#[cfg(target_arch = "arm")]
mod branch;
#[cfg(target_arch = "arm")]
mod compare;
#[cfg(target_arch = "arm")]
mod faults;
#[cfg(target_arch = "arm")]
mod long;
#[cfg(target_arch = "arm")]
mod processes;
#[cfg(target_arch = "arm")]
mod program;
#[cfg(target_arch = "arm")]
mod rates;
#[cfg(target_arch = "arm")]
mod recording;
#[cfg(target_arch = "arm")]
mod tests;
#[cfg(target_arch = "arm")]
mod walk;

use std::process::ExitCode;

#[cfg(target_arch = "arm")]
fn main() -> ExitCode {
    use tap::Stop;

    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match arguments.first().map(String::as_str) {
        Some("walk") => program::Program::parse(&arguments[1..].join(" "))
            .and_then(|program| program.run())
            .map_err(Stop::from),
        Some("rates") => rates::print_table(),
        Some("cost") => branch::cost::print_table(),
        _ => {
            let whole = [
                tests::TESTS,
                processes::TESTS,
                abi::TESTS,
                faults::TESTS,
                long::TESTS,
            ];
            return tap::main(&[whole.concat(), branch::TESTS.concat()].concat());
        }
    };
    let Err(Stop::Fail(reason) | Stop::Skip(reason)) = result else {
        return ExitCode::SUCCESS;
    };
    eprintln!("trace-tests: {reason}");
    ExitCode::FAILURE
}

#[cfg(not(target_arch = "arm"))]
fn main() -> ExitCode {
    eprintln!("trace-tests: the traced program is 32-bit Arm code");
    ExitCode::FAILURE
}
