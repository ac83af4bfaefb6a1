// SPDX-License-Identifier: GPL-2.0

//! What the PMU says about itself.

use crate::board::{self, lab_has};
use crate::measure::*;
use perf_event::system;
use std::{collections::BTreeSet, fs};
use tap::{check, require, Result, Test};

pub const TESTS: &[Test] = &[
    ("sysfs/name-and-format", name_and_format),
    ("sysfs/cpus", cpus),
    ("sysfs/caps", caps),
    ("sysfs/named-events-open", named_events_open),
    ("sysfs/cortex-a9-events", cortex_a9_events),
];

fn holds(file: &str, expected: &str) -> Result {
    let found = board::pmu()?.read(file)?;
    println!("# {file}: {found}");
    check(found == expected, format_args!("{file} is not {expected}"))
}

fn name_and_format() -> Result {
    let mut compatibles = String::new();
    for device in fs::read_dir("/sys/bus/platform/devices")? {
        let file = device?.path().join("of_node/compatible");
        compatibles += &fs::read_to_string(file).unwrap_or_default();
    }
    for pmu in board::pmus()? {
        let compatible = pmu.name.replace("armv7_cortex_", "arm,cortex-") + "-pmu";
        let fault = format!("the device tree has no {compatible}");
        check(compatibles.contains(&compatible), fault)?;
    }
    holds("format/event", "config:0-7")
}

fn cpus() -> Result {
    let mut listed = Vec::new();
    for pmu in board::pmus()? {
        listed.extend(pmu.cpus("cpus")?);
    }
    each(system::online_cpus()?, |cpu| {
        let pmus = listed.iter().filter(|&&other| other == cpu).count();
        check(pmus == 1, format_args!("CPU {cpu} has {pmus} PMUs"))
    })
}

fn caps() -> Result {
    require(board::in_lab(), "the lab's known wiring")?;
    let core = board::core()?;
    let plain = lab_has("KERNEL", "plain");
    let overflow = if board::lacks_interrupt() {
        "timer"
    } else if lab_has("BOARD", "sabrelite") && !lab_has("SMP", "1") {
        "shared-interrupt"
    } else {
        "interrupt"
    };
    let mode_filter = match (core.has_mode_filter, plain) {
        (true, _) => "hardware",
        (false, false) => "entry-hook",
        (false, true) => "samples-only",
    };
    let counters = board::need_event_counters().unwrap_or(0).to_string();
    let files = [
        ("caps/overflow", overflow),
        ("caps/event_counters", &counters),
        ("caps/mode_filter", mode_filter),
        (
            "caps/sample_delivery",
            if plain { "direct" } else { "core" },
        ),
    ];
    each(files, |(file, expected)| holds(file, expected))
}

/// The name and code of each event in sysfs.
pub fn named_events() -> Result<Vec<(String, u64)>> {
    let pmu = board::pmu()?;
    let with_code = |name: String| {
        let text = pmu.read(&format!("events/{name}"))?;
        let code = u64::from_str_radix(text.trim_start_matches("event=0x"), 16)?;
        Ok((name, code))
    };
    pmu.list("events")?.into_iter().map(with_code).collect()
}

fn named_events_open() -> Result {
    board::need_event_counters()?;
    let (pmu, events) = (board::pmu()?, named_events()?);
    at_least("named events", events.len() as f64, 17.0)?;
    each(events, |(name, code)| {
        let opened = open(pmu.attr(code));
        check(opened.is_ok(), format_args!("{name}: {opened:?}"))
    })
}

fn cortex_a9_events() -> Result {
    board::need_a9_events()?;
    // The Cortex-A9's manual, with the events that revision r4 added.
    let manual = [
        0x00..=0x07,
        0x09..=0x0d,
        0x0f..=0x12,
        0x40..=0x42,
        0x50..=0x51,
        0x60..=0x6b,
        0x6e..=0x6e,
        0x70..=0x74,
        0x80..=0x86,
        0x8a..=0x8e,
        0x90..=0x93,
        0xa0..=0xa5,
    ];
    let manual: BTreeSet<u64> = manual.into_iter().flatten().collect();
    let named: BTreeSet<u64> = named_events()?.iter().map(|&(_, code)| code).collect();
    let (missing, extra) = (&manual - &named, &named - &manual);
    check(
        missing.is_empty() && extra.is_empty(),
        format_args!("not named: {missing:x?}; not in the core: {extra:x?}"),
    )
}
