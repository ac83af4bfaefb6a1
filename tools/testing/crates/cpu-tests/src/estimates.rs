// SPDX-License-Identifier: GPL-2.0

//! `:u` counts that are estimated from samples, on a core with no mode filter and no entry hook.
//!
//! An overflow in the kernel with interrupts off is seen at the next instruction of user code.

use crate::board::{self, code::LOADS};
use crate::measure::*;
use perf_event::errno::{EINVAL, EOPNOTSUPP};
use perf_event::flag::{EXCLUDE_HV, EXCLUDE_KERNEL, INHERIT};
use perf_event::{system, Attr, Event, KernelLog, Pmu, Target};
use std::{os::fd::AsRawFd, thread};
use tap::{check, require, within, Result, Test};
use workloads::{DENSE, GETPPID, HEAVY, THIN, TIGHT};

pub const TESTS: &[Test] = &[
    ("estimates/system-calls", system_calls),
    ("estimates/short-tasks", short_tasks),
    ("estimates/a-dense-loop", dense_loop),
    ("estimates/shortest-period", shortest_period),
    ("estimates/several-at-once", several_at_once),
    ("estimates/signals-and-migration", signals_and_migration),
    ("estimates/beside-a-trace", beside_a_trace),
    ("estimates/too-long-a-period", too_long_a_period),
];

fn user_only(attr: Attr) -> Result<Attr> {
    require(
        !board::counts_by_mode()?,
        "no mode filter and no entry hook",
    )?;
    board::need_interrupts()?;
    Ok(attr.with(EXCLUDE_KERNEL | EXCLUDE_HV))
}

/// Some 3% of the instructions are the program's, so it takes many to see those to within 10%.
fn system_calls() -> Result {
    const CALLS: u32 = 12_000_000;
    let found = count(user_only(instructions().period(10_007))?, || {
        GETPPID.run(CALLS)
    })?;
    within(
        "instructions",
        found,
        f64::from(CALLS * GETPPID.per_turn.instructions),
        10.0,
    )
}

/// Each task has about one sample, too few to learn from how punctual its interrupts are.
fn short_tasks() -> Result {
    const TASKS: u32 = 8000;
    let attr = user_only(instructions().period(50_021))?.with(INHERIT);
    let per_task = |work: fn()| {
        let tasks = || (0..TASKS).for_each(|_| thread::spawn(work).join().expect("no panic"));
        // An event that is not inherited keeps the core from lending the parent's to a child.
        let _own = cycles().open(Target::ThisThread)?;
        Result::Ok(count(attr, tasks)? / f64::from(TASKS))
    };
    let found = per_task(|| {
        GETPPID.run(400);
        spin(20_000);
    })?;
    let truth = 20_000 + 400 * GETPPID.per_turn.instructions;
    within("instructions", found - per_task(|| ())?, truth.into(), 10.0)
}

/// Its interrupts are late by varying amounts, and a tenth come at the function's first address.
fn dense_loop() -> Result {
    const TURNS: u32 = 10_000_000;
    board::need_a9_events()?;
    let profile = Profile::of(user_only(Attr::raw(LOADS).frequency(4000))?, || {
        for _ in 0..10 {
            THIN.run(10_000);
            DENSE.run(TURNS / 10);
        }
    })?;
    let loads = f64::from(TURNS * DENSE.per_turn.loads);
    within("its loads", profile.weight_in(DENSE), loads, 3.0)
}

/// The interrupts have a sixth of all the instructions, and none of those is the program's.
fn shortest_period() -> Result {
    let found = count(user_only(instructions().period(1))?, || spin(30_000_000))?;
    within("instructions", found, 3e7, 4.0)
}

/// Many of these overflow on the way into another's interrupt, and are seen sooner than is usual.
fn several_at_once() -> Result {
    const INSTRUCTIONS: u32 = 100_000_000;
    let attrs = [vec![cycles()], vec![instructions(); 3]].concat();
    let truths = [board::cycles_per_instruction()?, 1.0, 1.0, 1.0];
    let open = |attr: Attr| Ok(open(user_only(attr.period(1))?)?);
    let events: Vec<Event> = attrs.into_iter().map(open).collect::<Result<_>>()?;
    events.iter().try_for_each(Event::enable)?;
    spin(INSTRUCTIONS);
    each(events.iter().zip(truths), |(event, each)| {
        let truth = each * f64::from(INSTRUCTIONS);
        within("a count", event.count()? as f64, truth, 6.0)
    })
}

/// Has each sample of `event` interrupt the calling thread with a signal.
fn signal_at_each_sample(event: &Event) -> Result {
    extern "C" fn ignore(_: libc::c_int) {}
    // SAFETY: The handler does nothing, and these commands take a number.
    let worked = unsafe {
        libc::signal(libc::SIGIO, ignore as libc::sighandler_t) != libc::SIG_ERR
            && libc::fcntl(event.as_raw_fd(), libc::F_SETOWN, libc::getpid()) == 0
            && libc::fcntl(event.as_raw_fd(), libc::F_SETFL, libc::O_ASYNC) == 0
    };
    check(worked, "the signal could not be set up")
}

fn signals_and_migration() -> Result {
    let cpus = board::need_several_cpus()?;
    let event = user_only(instructions().period(20_000))?.open(Target::ThisThread)?;
    signal_at_each_sample(&event)?;
    for &cpu in cpus.iter().cycle().take(100) {
        system::pin_to(cpu)?;
        spin(1_000_000);
    }
    within("instructions", event.count()? as f64, 1e8, 10.0)
}

/// Draining the trace keeps interrupts off, and one of two equal loops makes more of it.
fn beside_a_trace() -> Result {
    const INSTRUCTIONS: u32 = 200_000;
    let attr = user_only(cycles().frequency(4000))?;
    let Ok(tracer) = Pmu::named("cs_etm") else {
        return require(false, "a program trace");
    };
    system::pin_to(0)?;
    let trace = tracer
        .attr(0)
        .with(EXCLUDE_KERNEL | EXCLUDE_HV)
        .open(Target::ThisThread)?;
    let _buffer = trace.map_aux(4096, false)?;
    let profile = Profile::of(attr, || {
        for _ in 0..4000 {
            HEAVY.run(INSTRUCTIONS / HEAVY.per_turn.instructions);
            TIGHT.run(INSTRUCTIONS / TIGHT.per_turn.instructions);
        }
    })?;
    let tight = profile.weight_in(TIGHT);
    within_2_points("its share", tight / (tight + profile.weight_in(HEAVY)), 0.5)
}

fn too_long_a_period() -> Result {
    let attr = user_only(instructions())?;
    let mut log = KernelLog::from_now()?;
    refused(
        "a period of 2^60",
        open(attr.period(1 << 60)),
        &[EOPNOTSUPP],
    )?;
    logged(&log.new_lines()?, &["period", "2^30"])?;
    let error = open(attr.period(1 << 20))?.set_period(1 << 60).err();
    let errno = error.and_then(|error| error.raw_os_error());
    check(
        errno == Some(EINVAL),
        format_args!("changing to it gave {errno:?}"),
    )
}
