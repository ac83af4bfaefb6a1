// SPDX-License-Identifier: GPL-2.0

//! The tables of what operations cost.

use crate::figures::{Figures, ALLOCATIONS, BYTES, CP15, DMB, DSB, INSTRUCTIONS, ISB};
use crate::table::{self, cell, judged, NONE};

/// A name, a title, and the highest share of the C driver's instructions that we accept.
const OPERATIONS: [(&str, &str, f64); 9] = [
    ("read", "read, cycles", 1.0),
    ("read-event", "read, instructions", 1.0),
    ("toggle", "disable + enable, cycles", 1.0),
    ("toggle-event", "disable + enable, instructions", 1.0),
    ("sample", "one sample, cycles", 0.85),
    ("sample-event", "one sample, instructions", 0.85),
    ("frequency", "one sample at a frequency", 0.85),
    ("switch-1", "context switch, 1 event", 1.0),
    ("switch-7", "context switch, 7 events", 1.0),
];

const CONTENDERS: [&str; 4] = ["c", "floor", "plain", "integrated"];

pub fn operations(figures: &Figures<'_>) -> Result<(), String> {
    instructions(figures);
    accesses_and_barriers(figures);
    allocations(figures, &OPERATIONS.map(|operation| operation.0))?;
    let bytes = |contender| cell(figures.get(contender, "open", BYTES), 0);
    println!(
        "Opening an event allocates {} bytes with the C driver and {} with ours.\n",
        bytes("c"),
        bytes("plain")
    );
    Ok(())
}

fn instructions(figures: &Figures<'_>) {
    let rows = OPERATIONS.map(|(name, title, target)| {
        let [c, floor, plain, integrated] =
            CONTENDERS.map(|contender| cell(figures.get(contender, name, INSTRUCTIONS), 0));
        let ratio = |contender| figures.ratio(contender, name, INSTRUCTIONS);
        [
            title.into(),
            c,
            floor,
            plain,
            integrated,
            cell(ratio("floor"), 3),
            judged(ratio("plain"), 3, |ratio| ratio <= target),
            judged(ratio("integrated"), 3, |ratio| ratio <= target),
            format!("{target:.2}"),
        ]
    });
    table::print(
        [
            "Instructions",
            "C",
            "Floor",
            "Module",
            "Built in",
            "Floor/C",
            "Module/C",
            "Built in/C",
            "Target",
        ],
        rows,
    );
}

fn accesses_and_barriers(figures: &Figures<'_>) {
    let rows = OPERATIONS.map(|(name, title, ..)| {
        let tenths = |contender| {
            let get = |place| figures.get(contender, name, place);
            let counts = [get(CP15)?, get(ISB)?, get(DSB)? + get(DMB)?];
            Some(counts.map(|count| (count * 10.0).round() as i64))
        };
        let [c, floor, plain, integrated] = CONTENDERS.map(|contender| {
            let (Some(own), Some(c)) = (tenths(contender), tenths("c")) else {
                return NONE.into();
            };
            let within_c = own[0] <= c[0] && own[1] + own[2] <= c[1] + c[2];
            let text = own.map(|count| (count as f64 / 10.0).to_string());
            text.join(" / ") + if within_c { "" } else { table::missed() }
        });
        [title.into(), c, floor, plain, integrated]
    });
    let heading = ["CP15 / ISB / DMB + DSB", "C", "Floor", "Module", "Built in"];
    table::print(heading, rows);
}

/// Fails if the kernel allocated during one of the operations, under our driver.
fn allocations(figures: &Figures<'_>, names: &[&str]) -> Result<(), String> {
    for contender in ["plain", "integrated"] {
        let seen = |name| figures.get(contender, name, ALLOCATIONS);
        if seen("open") == Some(0.0) {
            return Err("the tracepoints missed the allocations of an open".into());
        }
        if let Some(name) = names.iter().find(|name| seen(name) > Some(0.0)) {
            return Err(format!("the {contender} kernel allocated during {name}"));
        }
    }
    println!("The kernel allocates nothing during these operations.");
    Ok(())
}

pub fn multiplexing(figures: &Figures<'_>) -> Result<(), String> {
    let mut rows = Vec::new();
    let mut names = Vec::new();
    for (operation, title) in [("switch", "context switch"), ("rotation", "rotation")] {
        for events in [7, 14, 35, 70] {
            let name = format!("{operation}-{events}");
            let cost = |contender| figures.get(contender, &name, INSTRUCTIONS);
            let each = |contender| cost(contender).map(|cost| cost / f64::from(events));
            rows.push([
                title.into(),
                events.to_string(),
                cell(cost("c"), 0),
                cell(cost("plain"), 0),
                cell(each("c"), 0),
                cell(each("plain"), 0),
                judged(figures.ratio("plain", &name, INSTRUCTIONS), 3, |ratio| {
                    ratio <= 1.0
                }),
            ]);
            names.push(name);
        }
    }
    table::print(
        [
            "Instructions",
            "Events",
            "C",
            "Module",
            "C per event",
            "Module per event",
            "Module/C",
        ],
        rows,
    );
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    allocations(figures, &names).map(|()| println!())
}

pub fn entry_hook(figures: &Figures<'_>) {
    let cases = [
        ("entry-none", "no event"),
        ("entry-all-modes", "7 events without a modifier"),
        ("entry-user", "1 event with :u"),
        ("entry-both", "1 with :u and 1 with :k"),
        ("entry-seven", "7 events with :u"),
    ];
    let rows = cases.map(|(name, title)| {
        let added = |place| {
            Some(figures.get("integrated", name, place)? - figures.get("c", "entry-none", place)?)
        };
        [
            title.into(),
            cell(figures.get("integrated", name, INSTRUCTIONS), 0),
            cell(added(INSTRUCTIONS), 0),
            cell(added(CP15), 0),
            cell(added(ISB), 0),
        ]
    });
    let heading = [
        "One system call with",
        "Instructions",
        "Added",
        "CP15",
        "ISB",
    ];
    table::print(heading, rows);
}
