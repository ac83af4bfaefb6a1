// SPDX-License-Identifier: GPL-2.0

//! Counts of loops whose counts are known.

use crate::board::{self, code};
use crate::measure::*;
use perf_event::{flag, system, Attr, Event, Target};
use std::{iter::zip, time::Duration};
use tap::{check, within, Result, Test};
use workloads::*;

pub const TESTS: &[Test] = &[
    ("counting/instructions", instructions_of_each_loop),
    ("counting/cycles", cycles_of_a_loop),
    ("counting/branches", branches_of_every_kind),
    ("counting/raw-events", raw_events),
    ("counting/disable-and-reset", disable_and_reset),
    ("counting/per-task", per_task),
    ("counting/per-cpu", per_cpu),
    ("counting/migration", migration),
    ("counting/inherited", inherited),
    ("counting/unread-for-10s", unread_for_10s),
];

const WORK: u32 = 50_000_000;

fn per_turn(what: &str, attr: Attr, code: Loop, turns: u32, each: u32) -> Result {
    let found = quiet_count(attr, || code.run(turns))?;
    let what = format!("{what} of {}", code.name);
    within(what, found, f64::from(turns) * f64::from(each), 1.0)
}

fn instructions_of_each_loop() -> Result {
    board::need_event_counters()?;
    each(LOOPS, |code| {
        let each = code.per_turn.instructions;
        per_turn(
            "instructions",
            instructions(),
            code,
            10_000_000 / each,
            each,
        )
    })
}

fn cycles_of_a_loop() -> Result {
    let expected = f64::from(WORK) * board::cycles_per_instruction()?;
    within("cycles", count(cycles(), || spin(WORK))?, expected, 1.0)
}

fn branches_of_every_kind() -> Result {
    board::need_branch_events()?;
    each([BRANCHES, BRANCHES_THUMB, INDIRECT, CALLS], |code| {
        per_turn(
            "branches",
            branches(),
            code,
            500_000,
            code.per_turn.branches,
        )
    })
}

fn raw_events() -> Result {
    board::need_a9_events()?;
    let by_pmu_type = board::pmu()?.attr(code::STORES);
    each([BRANCHES, BRANCHES_THUMB], |code| {
        let (taken, each) = (
            Attr::raw(code::TAKEN_BRANCHES),
            code.per_turn.taken_branches,
        );
        per_turn("taken branches", taken, code, 1_000_000, each)
    })?;
    each([MEMORY, MEMORY_THUMB], |code| {
        let Counts { loads, stores, .. } = code.per_turn;
        per_turn("loads", Attr::raw(code::LOADS), code, 2_000_000, loads)?;
        per_turn("stores", by_pmu_type, code, 2_000_000, stores)
    })
}

fn disable_and_reset() -> Result {
    board::need_event_counters()?;
    let event = open(instructions())?;
    spin(WORK);
    check(event.count()? == 0, "it counted before it was enabled")?;
    let first = during(&event, || spin(WORK))?.count;
    spin(WORK);
    check(event.count()? == first, "it counted while disabled")?;
    let both = during(&event, || spin(WORK))?.count;
    within("two runs", both as f64, 2.0 * f64::from(WORK), 1.0)?;

    event.enable()?;
    spin(WORK);
    event.reset()?;
    spin(WORK);
    within("after a reset", event.count()? as f64, WORK.into(), 1.0)
}

/// Another thread does as much work on the same CPU at the same time.
fn per_task() -> Result {
    board::need_event_counters()?;
    let event = open(instructions())?;
    let rival = std::thread::spawn(|| spin(4 * WORK));
    let found = during(&event, || spin(4 * WORK))?.count;
    rival.join().expect("the thread panicked");
    within("own instructions", found as f64, 4.0 * f64::from(WORK), 1.0)
}

fn per_cpu() -> Result {
    board::need_event_counters()?;
    let cpus = board::cpus()?;
    each(cpus.iter().copied(), |busy| {
        system::pin_to(busy)?;
        let open = |&cpu| instructions().with(flag::DISABLED).open(Target::Cpu(cpu));
        let events: Vec<Event> = cpus.iter().map(open).collect::<std::io::Result<_>>()?;
        // The busy CPU's event must not count its waiting for the others.
        let (own, others): (Vec<_>, Vec<_>) = zip(&cpus, &events).partition(|e| *e.0 == busy);
        others.iter().try_for_each(|(_, event)| event.enable())?;
        during(own[0].1, || spin(4 * WORK))?;
        each(zip(&cpus, &events), |(&cpu, event)| {
            let share = event.count()? as f64 / f64::from(4 * WORK);
            let what = format!("CPU {cpu}'s share of the work on CPU {busy}");
            match (cpu == busy, board::on_stock_qemu()) {
                (true, _) => within(what, share, 1.0, 1.0),
                (false, false) => at_most(what, share, 0.05),
                (false, true) => Ok(()),
            }
        })
    })
}

fn migration() -> Result {
    board::need_event_counters()?;
    let cpus = board::need_several_cpus()?;
    let anywhere = open(instructions())?;
    let on_second = instructions().open(Target::ThisThreadOn(cpus[1]))?;
    anywhere.enable()?;
    for &cpu in cpus[..2].iter().cycle().take(10) {
        system::pin_to(cpu)?;
        spin(WORK);
    }
    let share = |event: &Event| event.count().map(|count| count as f64 / f64::from(WORK));
    within("stints on both CPUs", share(&anywhere)?, 10.0, 1.0)?;
    within("stints on one CPU", share(&on_second)?, 5.0, 1.0)
}

fn inherited() -> Result {
    board::need_event_counters()?;
    let family = open(instructions().with(flag::INHERIT))?;
    let parent = instructions().open(Target::ThisThread)?;
    family.enable()?;
    spin(WORK);
    on_cpu(0, || {
        spin(WORK);
        on_cpu(0, || {
            spin(WORK);
            Ok(())
        })
    })?;
    let work = f64::from(WORK);
    within("three generations", family.count()? as f64, 3.0 * work, 1.0)?;
    within("the parent alone", parent.count()? as f64, work, 1.0)
}

/// At 1 GHz, a 32-bit counter wraps twice in that time.
fn unread_for_10s() -> Result {
    let per_instruction = board::cycles_per_instruction()?;
    let mut events = vec![("cycles", cycles(), 1.0)];
    if !board::is_gated() {
        events.push(("event 0x11", Attr::raw(code::CYCLES), 1.0));
        events.push(("instructions", instructions(), per_instruction));
    }
    each(system::online_cpus()?, |cpu| {
        system::pin_to(cpu)?;
        let open = |&(_, attr, _): &(_, Attr, _)| attr.open(Target::Cpu(cpu));
        let opened: Vec<Event> = events.iter().map(open).collect::<std::io::Result<_>>()?;
        SPIN.run_for(Duration::from_secs(10));
        each(events.iter().zip(opened), |((name, _, lasts), event)| {
            let reading = event.read()?;
            let truth = reading.time_enabled as f64 / lasts;
            let what = format!("{name} on CPU {cpu} / truth");
            within(what, reading.count as f64 / truth, 1.0, 0.1)
        })
    })
}
