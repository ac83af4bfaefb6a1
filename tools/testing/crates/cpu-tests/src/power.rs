// SPDX-License-Identifier: GPL-2.0

//! What power management leaves in the registers, and what it expects of a driver.

use crate::board::{self, lab_has};
use crate::measure::*;
use crate::user_reads;
use perf_event::{flag, registers::PMCCNTR, system, Target};
use std::{fs, io, process::Command, thread};
use tap::{check, require, within, Result, Test};

pub const TESTS: &[Test] = &[
    ("power/junk-is-ignored", junk_is_ignored),
    ("power/two-entries-one-exit", || nested_notifications(1)),
    ("power/two-entries-two-exits", || nested_notifications(2)),
    ("power/parent-is-held", parent_is_held),
];

fn run(script: &str) -> Result {
    let status = Command::new("sh").args(["-ec", script]).status()?;
    check(status.success(), format_args!("{script:?} failed"))
}

fn pmu_interrupts() -> io::Result<f64> {
    let table = fs::read_to_string("/proc/interrupts")?;
    let rows = table.lines().filter(|row| row.contains("pmu"));
    let counts = rows.flat_map(|row| {
        let cells = row.split_whitespace().skip(1);
        cells.map_while(|cell| cell.parse::<f64>().ok())
    });
    Ok(counts.sum())
}

/// A core wakes with any counter enabled, overflowed and allowed to interrupt.
fn junk_is_ignored() -> Result {
    require(lab_has("BOARD", "vexpress-idle"), "the lab's power-down")?;
    system::pin_to(0)?;
    let nap = || thread::sleep(millis(20));
    // The first nap has no event on the CPU, and the others have one that is far from due.
    nap();
    let before = pmu_interrupts()?;
    let event = instructions().period(1 << 30).open(Target::Cpu(0))?;
    let mut ring = event.map(1)?;
    for _ in 0..20 {
        spin(10_000_000);
        nap();
    }
    within("instructions", event.count()? as f64, 2e8, 1.0)?;
    within("samples", ring.samples()?.len() as f64, 0.0, 0.0)?;
    within("interrupts", pmu_interrupts()? - before, 0.0, 0.0)
}

fn nested_notifications(exits: u32) -> Result {
    const MODULE: &str = "/files/nested_pm.ko";
    const WORK: u32 = 100_000_000;
    const PERIOD: u64 = 500_009;
    require(fs::exists(MODULE)?, MODULE)?;
    board::need_sampled_events()?;
    each(board::cpus()?, |cpu| {
        system::pin_to(cpu)?;
        let leader = instructions().with(flag::DISABLED).open(Target::Cpu(cpu))?;
        let sampler = instructions().period(PERIOD).open_in(&leader)?;
        let mut ring = sampler.map(8)?;
        leader.enable()?;
        spin(WORK);
        run(&format!("insmod {MODULE} exits={exits}; rmmod nested_pm"))?;

        let before = leader.count()? as f64;
        // Loading the module adds some tens of millions; a counter that jumped adds billions.
        at_least("instructions before", before, WORK.into())?;
        at_most("instructions before", before, 3.0 * f64::from(WORK))?;
        // The kernel frees the module's memory in the background.
        thread::sleep(millis(100));
        let before = leader.count()? as f64;
        ring.records();
        spin(WORK);
        let after = leader.count()? as f64 - before;
        within("instructions afterwards", after, WORK.into(), 1.0)?;
        let samples = ring.samples()?.len() as f64;
        within("samples afterwards", samples, after / PERIOD as f64, 1.0)
    })
}

/// The kernel holds a parent awake during a probe. After that the driver has to, but only while
/// something uses the counters.
fn parent_is_held() -> Result {
    const STATUS: &str = "/sys/devices/platform/debug-bus/power/runtime_status";
    require(lab_has("FAULT", "unclocked"), "the lab's gated parent")?;
    let parent_is = |expected: &str, when: &str| {
        thread::sleep(millis(1000));
        let found = system::read_line(STATUS)?;
        check(
            found == expected,
            format_args!("the parent is {found} {when}"),
        )
    };
    parent_is("suspended", "before the first event")?;
    each(system::online_cpus()?, check_cpu)?;
    parent_is("suspended", "after the last event")?;

    let access = user_reads::access(2)?;
    parent_is("active", "while user mode has the cycle counter")?;
    let before = PMCCNTR.read();
    check(PMCCNTR.read() != before, "the cycle counter stands still")?;
    drop(access);
    parent_is("suspended", "after user mode has given it back")?;

    run("unload-drivers; load-drivers")?;
    parent_is("suspended", "after a reload")?;
    check_cpu(0)
}
