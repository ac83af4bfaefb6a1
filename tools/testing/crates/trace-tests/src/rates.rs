// SPDX-License-Identifier: GPL-2.0

//! Measures what tracing costs, and the branch rate at which it begins to lose.

use crate::{
    compare::locate,
    recording::{output_of, Recording, Report},
};
use std::{env, process::Command};
use tap::Result;

const STEADY_PADDINGS: [u32; 5] = [1000, 400, 100, 20, 0];
const STEP_PADDINGS: [u32; 5] = [200, 170, 130, 100, 0];

/// Long enough for a driver to settle on a pace.
const CALM: &str = "1000x400";

/// Returns the nanoseconds that the walks take when they are not traced.
fn untraced(walks: &str) -> Result<f64> {
    let mut program = Command::new(env::current_exe()?);
    let output = output_of(program.args(["walk", "sleep", walks, "report"]))?;
    Ok(Report::parse(&output)?.nanoseconds)
}

/// Traces `before` and then `walk`, and prints a row. The rate is that of `walk` alone.
fn print_row(before: &str, walk: &str) -> Result {
    let branches = crate::program::Program::parse(walk)?.history().len();
    let rate = 1000.0 * branches as f64 / untraced(walk)?;
    let walks = format!("{before} {walk}");
    let recording = Recording::of(&format!("sleep {walks} sleep report"))?;
    let slowdown = Report::parse(&recording.output)?.nanoseconds / untraced(&walks)? - 1.0;
    let found = locate(&recording.decode(None)?, &recording.history)?;
    println!(
        "{rate:11.1}  {:8.2}%  {:5}  {:7.1}%",
        found.percent(),
        found.total - found.recovered,
        100.0 * slowdown
    );
    Ok(())
}

pub fn print_table() -> Result {
    const HEADING: &str = "branches/us  recovered   lost  slowdown";
    println!("At a steady rate:\n{HEADING}");
    for padding in STEADY_PADDINGS {
        print_row("", &format!("4000x{padding}"))?;
    }
    println!("After a step up from the second of those rates:\n{HEADING}");
    for padding in STEP_PADDINGS {
        print_row(CALM, &format!("2000x{padding}"))?;
    }
    Ok(())
}
