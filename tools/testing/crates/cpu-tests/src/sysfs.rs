// SPDX-License-Identifier: GPL-2.0

//! What the PMU says about itself.

use crate::board::{self, lab_has};
use crate::measure::*;
use perf_event::{system, Pmu};
use std::{collections::BTreeSet, fs};
use tap::{check, require, Result, Stop, Test};

pub const TESTS: &[Test] = &[
    ("sysfs/name-and-format", name_and_format),
    ("sysfs/cpus", cpus),
    ("sysfs/caps", caps),
    ("sysfs/named-events-open", named_events_open),
    ("sysfs/named-as-in-the-manual", named_as_in_the_manual),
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
    named_events_of(&board::pmu()?)
}

fn named_events_of(pmu: &Pmu) -> Result<Vec<(String, u64)>> {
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

/// The event numbers in a core's manual, less those that it calls reserved.
fn in_the_manual(pmu: &Pmu) -> Result<BTreeSet<u64>> {
    let is_arms = board::cpu_id(pmu, "CPU implementer")? == 0x41;
    let revision = board::cpu_id(pmu, "CPU variant")?;
    let ranges = match pmu.name.trim_start_matches("armv7_cortex_") {
        "a5" | "a8" | "a9" if !is_arms => "00-12",
        _ if !is_arms => "00-1d",
        "a5" => "00-15 86-87 c0-c5 c7-c9",
        "a7" => "00-19 1d 60-61 86-87 c0-c5 c7-ca",
        "a8" => "00-12 40-5a 70-72",
        "a9" if revision < 2 => "00-07 09-0d 0f-12 40-42 50-51 60-68 6e 70-74 80-86 8a-8b 90-93",
        "a9" if revision < 4 => {
            "00-07 09-0d 0f-12 40-42 50-51 60-68 6e 70-74 80-86 8a-8b 90-93 a0-a5"
        }
        "a9" => "00-07 09-0d 0f-12 40-42 50-51 60-6b 6e 70-74 80-86 8a-8e 90-93 a0-a5",
        "a15" => "00-05 08-0b 10-1d 40-43 46-48 4c-4d 50-53 56-58 60-6a 6c-6e 70-76 78-7a 7c-7e",
        "a12" | "a17" => {
            "01-05 08-0b 10-19 1b-1d 40-41 50-51 56-58 62-6a 6c 6e-76 78-7a 7c-7e 81 8a \
             c0-c4 ca d3 d8-dc de-eb"
        }
        _ => return Err(Stop::Fail(format!("{} is no known core", pmu.name))),
    };
    let mut codes = BTreeSet::new();
    for range in ranges.split(' ') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        codes.extend(u64::from_str_radix(first, 16)?..=u64::from_str_radix(last, 16)?);
    }
    Ok(codes)
}

fn named_as_in_the_manual() -> Result {
    board::need_event_counters()?;
    each(board::pmus()?, |pmu| {
        let (manual, events) = (in_the_manual(&pmu)?, named_events_of(&pmu)?);
        println!("# {}: {} events", pmu.name, events.len());
        let named: BTreeSet<u64> = events.iter().map(|&(_, code)| code).collect();
        let (missing, extra) = (&manual - &named, &named - &manual);
        check(
            missing.is_empty() && extra.is_empty(),
            format_args!("not named: {missing:x?}; not in the core: {extra:x?}"),
        )
    })
}
