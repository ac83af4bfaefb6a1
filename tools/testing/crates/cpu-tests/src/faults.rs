// SPDX-License-Identifier: GPL-2.0

//! Boards whose PMU is partly broken.

use crate::board::{self, code};
use crate::measure::*;
use crate::user_reads;
use perf_event::errno::{EBUSY, EINVAL, ENODEV, ENOENT, EOPNOTSUPP};
use perf_event::{flag, kind, sample, system, Attr, KernelLog, Target};
use std::path::Path;
use std::{fs, io, time::Duration};
use tap::{check, require, within, Result, Test};
use workloads::SPIN;

pub const TESTS: &[Test] = &[
    ("faults/interrupt-is-reported", interrupt_is_reported),
    ("faults/overflow-sampling-carries-on", sampling_carries_on),
    ("faults/short-tasks-are-sampled", short_tasks_are_sampled),
    ("faults/overflow-found-in-idle", overflow_found_in_idle),
    ("faults/gated-is-reported", gated_is_reported),
    ("faults/gated-events-are-refused", gated_events_are_refused),
    ("faults/gated-cycles-are-taken", gated_cycles_are_taken),
    ("faults/timer-only-with-events", timer_only_with_events),
];

fn interrupt_is_reported() -> Result {
    require(board::lacks_interrupt(), "a PMU with no working interrupt")?;
    logged(
        &KernelLog::since_boot()?.new_lines()?,
        &["interrupt", "timer"],
    )
}

/// A driver that waits for a lost overflow goes quiet for a lap of the counter, or for ever.
fn sampling_carries_on() -> Result {
    const SECONDS: u64 = 6;
    board::need_sampled_events()?;
    let work = || _ = SPIN.run_for(Duration::from_secs(SECONDS));
    let profile = Profile::of(instructions().period(1_000_003), work)?;
    let due = profile.reading.count as f64 / 1_000_003.0;
    println!("# samples / due: {:.4}", profile.samples.len() as f64 / due);
    at_least("samples", profile.samples.len() as f64, SECONDS as f64)?;
    let gaps = profile
        .samples
        .windows(2)
        .map(|two| two[1].time - two[0].time);
    at_most(
        "longest gap in s",
        gaps.max().unwrap_or(0) as f64 / 1e9,
        1.0,
    )?;
    let ratio = profile.weight() / profile.reading.count as f64;
    within("periods / count", ratio, 1.0, 5.0)
}

/// Each task ends before it could learn for itself that overflows are being lost.
fn short_tasks_are_sampled() -> Result {
    const PERIOD: u64 = 100_003;
    board::need_sampled_events()?;
    system::pin_to(0)?;
    // An event that is not inherited keeps the core from lending the parent's to a child.
    let _own = cycles().open(Target::ThisThread)?;
    let attr = instructions().period(PERIOD).with(flag::INHERIT);
    let event = attr.open(Target::ThisThreadOn(0))?;
    let mut ring = event.map(8)?;
    for _ in 0..60 {
        std::thread::spawn(|| spin(450_000))
            .join()
            .expect("the loop does not panic");
    }
    let due = (event.count()? / PERIOD) as f64;
    within("samples", ring.samples()?.len() as f64, due, 15.0)
}

/// A timer that finds an overflow in the idle task has no user code to report.
fn overflow_found_in_idle() -> Result {
    require(board::lacks_interrupt(), "a PMU with no working interrupt")?;
    board::need_exact_modes()?;
    system::pin_to(0)?;
    let attr = instructions().period(100_003).sampling(sample::PERIOD);
    let event = attr.with(flag::EXCLUDE_KERNEL).open(Target::Cpu(0))?;
    let mut ring = event.map(RING_PAGES)?;
    for burst in 0..500 {
        spin(20_000 + 1000 * (burst % 100));
        std::thread::sleep(millis(2));
    }
    spin(1_000_000);
    event.disable()?;
    let weight: u64 = ring.samples()?.iter().map(|sample| sample.period).sum();
    within(
        "periods / count",
        weight as f64 / event.count()? as f64,
        1.0,
        2.0,
    )
}

fn gated_is_reported() -> Result {
    require(board::is_gated(), "gated event counters")?;
    let lines = KernelLog::since_boot()?.new_lines()?;
    if board::lab_has("BOARD", "sabrelite") {
        logged(&lines, &["ERR006259", "JTAG_TCK"])?;
    } else if board::in_lab() {
        let blamed = lines.iter().any(|line| line.contains("ERR006259"));
        check(!blamed, "the log names an erratum of another SoC")?;
    }
    logged(&lines, &["secure-reg-access"])
}

fn gated_events_are_refused() -> Result {
    require(board::is_gated(), "gated event counters")?;
    let events = [
        ("instructions", instructions()),
        ("sampled branches", branches().frequency(1000)),
        ("L1-dcache-loads", Attr::new(kind::HW_CACHE, 0)),
        ("a raw event", Attr::raw(code::LOADS)),
    ];
    let errors = [EINVAL, ENODEV, ENOENT, EOPNOTSUPP];
    each(events, |(name, attr)| refused(name, open(attr), &errors))?;
    let leader = open(cycles())?;
    refused("cycles twice", cycles().open_in(&leader), &errors).or_else(|_| {
        let twin = cycles().open_in(&leader)?;
        let first = during(&leader, || spin(1_000_000))?.count as f64;
        within("cycles twice", twin.count()? as f64, first, 1.0)
    })
}

fn gated_cycles_are_taken() -> Result {
    require(board::is_gated(), "gated event counters")?;
    let _access = user_reads::access(2)?;
    let mut log = KernelLog::from_now()?;
    refused("cycles", open(cycles()), &[EBUSY])?;
    logged(&log.new_lines()?, &["perf_user_access"])
}

/// How many of the timers that expire during `work` have a function of the driver.
fn driver_timers(work: impl FnOnce()) -> io::Result<usize> {
    let tracer = Path::new("/sys/kernel/tracing/instances/cpu-tests");
    fs::create_dir(tracer)?;
    let trace = (|| {
        for event in ["hrtimer_expire_entry", "timer_expire_entry"] {
            fs::write(tracer.join("events/timer").join(event).join("enable"), "1")?;
        }
        work();
        fs::write(tracer.join("tracing_on"), "0")?;
        fs::read_to_string(tracer.join("trace"))
    })();
    fs::remove_dir(tracer)?;
    let trace = trace?;
    let functions = trace
        .lines()
        .filter_map(|line| line.split_once("function="));
    Ok(functions.filter(|(_, name)| name.contains("pmu")).count())
}

fn timer_only_with_events() -> Result {
    let tracefs = Path::new("/sys/kernel/tracing/events/timer");
    require(tracefs.exists(), "tracefs, with the timers' tracepoints")?;
    let wait = || std::thread::sleep(Duration::from_secs(10));
    let events = both_kinds().into_iter();
    let on_cpu0 = events.map(|(_, attr)| attr.open(Target::Cpu(0)));
    let events: Vec<_> = on_cpu0.collect::<io::Result<_>>()?;
    let with_events = driver_timers(wait)?;
    drop(events);
    println!("# timers in 10 s with events: {with_events}");
    check(
        with_events > 0 || board::need_interrupts().is_ok(),
        "this test cannot see the driver's timer",
    )?;
    at_most("timers in 10 s without", driver_timers(wait)? as f64, 0.0)
}
