// SPDX-License-Identifier: GPL-2.0

//! Tables in reStructuredText, which read well in a terminal too.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether any figure has missed its target.
pub static MISSED: AtomicBool = AtomicBool::new(false);

/// Stands for a figure that was not measured.
pub const NONE: &str = "n/a";

/// A figure with so many decimals.
pub fn cell(figure: Option<f64>, decimals: usize) -> String {
    figure.map_or(NONE.into(), |figure| format!("{figure:.decimals$}"))
}

/// A figure, marked if it fails its target.
pub fn judged(figure: Option<f64>, decimals: usize, passes: impl Fn(f64) -> bool) -> String {
    match figure {
        Some(value) if !passes(value) => cell(figure, decimals) + missed(),
        _ => cell(figure, decimals),
    }
}

/// Returns the mark of a figure that fails its target, and has the benchmark fail.
pub fn missed() -> &'static str {
    MISSED.store(true, Relaxed);
    " (missed)"
}

/// Prints a table and the empty line that ends it.
pub fn print<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let heading = heading.map(String::from);
    let rows: Vec<_> = rows.into_iter().collect();
    let rule: [String; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row[column].len());
        "=".repeat(widths.fold(heading[column].len(), usize::max))
    });
    for row in [&rule, &heading, &rule]
        .into_iter()
        .chain(&rows)
        .chain([&rule])
    {
        let padded = |(text, rule): (&String, &String)| format!("{text:0$}  ", rule.len());
        let line: String = row.iter().zip(&rule).map(padded).collect();
        println!("{}", line.trim_end());
    }
    println!();
}
