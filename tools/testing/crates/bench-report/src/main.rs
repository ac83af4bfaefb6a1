// SPDX-License-Identifier: GPL-2.0

//! The host's half of the CPU driver's benchmarks. Turns the figures on standard input into
//! tables or a plot.

mod cost;
mod figures;
mod profile;
mod rate;
mod table;

use figures::Figures;
use std::{env, io, process::ExitCode, sync::atomic::Ordering::Relaxed};

fn report() -> Result<(), String> {
    let input = io::read_to_string(io::stdin()).map_err(|error| error.to_string())?;
    let figures = Figures::parse(&input)?;
    match env::args_os().nth(1).unwrap_or_default().to_str() {
        Some("profile") => profile::table(&figures),
        Some("cost") => cost::operations(&figures)?,
        Some("multiplexing") => cost::multiplexing(&figures)?,
        Some("entry-hook") => cost::entry_hook(&figures),
        Some("rate") => rate::table(&figures),
        Some("plot") => rate::plot(&figures),
        _ => return Err("choose from: profile cost multiplexing entry-hook rate plot".into()),
    }
    match table::MISSED.load(Relaxed) {
        true => Err("a target has been missed".into()),
        false => Ok(()),
    }
}

fn main() -> ExitCode {
    if let Err(error) = report() {
        eprintln!("bench-report: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
