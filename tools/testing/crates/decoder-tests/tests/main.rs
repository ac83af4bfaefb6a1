// SPDX-License-Identifier: GPL-2.0

//! Seeded tests of the PTM driver's decoder, on the host.
//!
//! `SEED` chooses the cases, and `EFFORT` multiplies their number.

// These are the kernel's own files, of which the tests do not use every item.
#[allow(dead_code)]
#[path = "../../../../../drivers/perf/arm_ptm/decode/mod.rs"]
mod decode;

mod fuzz;
mod hardware;
mod instructions;
mod opencsd;
mod program;
mod stacks;

use std::{env, process::Command};

fn setting(name: &str) -> u64 {
    env::var(name).map_or(1, |value| value.parse().expect("a setting is a number"))
}

fn random() -> fastrand::Rng {
    fastrand::Rng::with_seed(setting("SEED"))
}

fn cases(count: usize) -> usize {
    count * setting("EFFORT") as usize
}

/// Runs a command in the temporary directory, and returns its output.
fn run(command: &str) -> tap::Result<String> {
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-ec", command])
        .current_dir(env::temp_dir())
        .output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    tap::check(output.status.success(), format_args!("{command}: {errors}"))?;
    Ok(String::from_utf8(output.stdout)?)
}

fn main() -> std::process::ExitCode {
    tap::main(
        &[
            instructions::TESTS,
            stacks::TESTS,
            fuzz::TESTS,
            opencsd::TESTS,
        ]
        .concat(),
    )
}
