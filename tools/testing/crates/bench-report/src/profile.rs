// SPDX-License-Identifier: GPL-2.0

//! The table of how true a profile is.

use crate::figures::Figures;
use crate::table::{self, cell, judged};

/// Places in a line of figures, each in percent.
const TRUTH: usize = 0;
const FOUND: usize = 1;
const DEVIATION: usize = 2;

const CASES: [(&str, &str); 7] = [
    ("bursts", "loads in bursts"),
    ("beside-cycles", "the same, with cycles sampled too"),
    ("beside-tiny-period", "the same, with a period of 100 too"),
    ("other-task", "that period in another task"),
    ("other-cpu", "that period on another CPU"),
    ("with-stack", "bursts, -c 1000 with 8 KiB of stack"),
    ("short-jobs", "cycles of short jobs on an idle CPU"),
];

pub fn table(figures: &Figures<'_>) {
    let rows = CASES.map(|(name, title)| {
        let get = |contender, place| figures.get(contender, name, place);
        let ours = |contender| {
            let [truth, deviation] =
                [TRUTH, DEVIATION].map(|place| get(contender, place).unwrap_or(0.0));
            let error_of_c = get("c", FOUND).map_or(0.0, |found| (found - truth).abs());
            let allowed = (truth / 4.0).min(1.0).max(error_of_c) + 4.0 * deviation;
            judged(get(contender, FOUND), 1, |found| {
                (found - truth).abs() <= allowed
            })
        };
        [
            title.into(),
            cell(get("c", TRUTH), 1),
            cell(get("c", FOUND), 1),
            ours("plain"),
            ours("integrated"),
        ]
    });
    table::print(
        [
            "Share of the smaller function, %",
            "Truth",
            "C",
            "Module",
            "Built in",
        ],
        rows,
    );
}
