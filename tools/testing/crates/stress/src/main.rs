// SPDX-License-Identifier: GPL-2.0

//! Stresses the drivers of the lab's guest.
//!
//! `SEED`, `OPERATIONS` and `RELOADS` in the environment shape the random run. With `STRIDE`, only
//! one in so many of a probe's allocations fails. Most faults show as a warning or an oops, which
//! fails the boot. Only the random run works without the debug kernel.

mod attributes;
mod audit;
mod failures;
mod machine;
mod random;
mod storm;
mod worker;

use std::{env, num::NonZero, process::ExitCode};
use tap::{Result, Stop};

/// The core's limit holds for each event, and a dozen at the default would starve a debug kernel.
const SAMPLE_RATE_LIMIT: usize = 3000;

fn setting(name: &str, default: usize) -> Result<usize> {
    let text = env::var_os(name).unwrap_or_default();
    match text.to_string_lossy().parse::<NonZero<usize>>() {
        Ok(number) => Ok(number.get()),
        Err(_) if text.is_empty() => Ok(default),
        Err(_) => Err(Stop::Fail(format!(
            "{name}={text:?} is not a number above zero"
        ))),
    }
}

fn main() -> ExitCode {
    tap::main(&[
        (
            "random operations under hotplug, unbinding and reloading",
            storm::run,
        ),
        (
            "tampering with the counters meanwhile",
            storm::run_with_tampering,
        ),
        (
            "probe unwinds from each failed allocation",
            failures::probing,
        ),
        (
            "open unwinds from each failed allocation",
            failures::opening,
        ),
        ("leaks: kmemleak finds none", audit::check_no_leak),
    ])
}
