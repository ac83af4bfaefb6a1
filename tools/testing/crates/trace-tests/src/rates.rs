// SPDX-License-Identifier: GPL-2.0

//! Measures what tracing costs, and the branch rate at which it begins to lose.

use crate::{
    compare::locate,
    recording::{output_of, Recording, Report},
};
use std::{env, process::Command};
use tap::Result;

const TURNS: u32 = 8000;
const PADDINGS: [u32; 6] = [400, 200, 100, 50, 20, 0];

pub fn print_table() -> Result {
    println!("padding  branches/us  recovered  slowdown");
    for padding in PADDINGS {
        let steps = format!("sleep {TURNS}x{padding} sleep report");
        let alone = output_of(Command::new(env::current_exe()?).args(["walk", &steps]))?;
        let alone = Report::parse(&alone)?.nanoseconds;
        let recording = Recording::of(&steps)?;
        let traced = Report::parse(&recording.output)?.nanoseconds;
        let found = locate(&recording.decode(None)?, &recording.history)?;
        println!(
            "{padding:7}  {:11.1}  {:8.2}%  {:7.1}%",
            1000.0 * found.total as f64 / alone,
            found.percent(),
            100.0 * (traced / alone - 1.0)
        );
    }
    Ok(())
}
