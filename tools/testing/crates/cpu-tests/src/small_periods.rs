// SPDX-License-Identifier: GPL-2.0

//! A small period takes no CPU, whichever CPUs sample and however their interrupts are wired.
//!
//! One thread is busy at a time. The lab's cores take turns on one clock, so the time that the
//! others spend in interrupts is taken from it too.

use crate::measure::*;
use crate::{board, lifecycle};
use perf_event::system::{self, Sysctl};
use perf_event::{flag, Attr, Event, Target};
use sample_rate::harsh::CLOCK_SPEED;
use std::{fs, io};
use tap::{check, require, within, Result, Test};
use workloads::SPIN;

pub const TESTS: &[Test] = &[
    ("small-periods/one-task", one_task),
    ("small-periods/all-cpus", all_cpus),
    ("overload/follows-the-present-speed", present_speed),
    ("overload/spares-a-neighbour", neighbour),
];

/// Long enough that the first 2 ms, in which overflows may take all of a CPU, are 1% of it.
const RUN_MILLIS: u64 = 200;

/// What the manual promises a program.
const SHARE: f64 = 0.75;

fn work() -> f64 {
    SPIN.run_for(millis(RUN_MILLIS)) as f64
}

/// Returns the work that this thread gets done while `attr` samples the targets.
fn work_under(attr: Attr, targets: &[Target]) -> Result<f64> {
    let open = |&target| attr.with(flag::DISABLED).open(target);
    let events: Vec<Event> = targets.iter().map(open).collect::<io::Result<_>>()?;
    let ring = events[0].map(1)?;
    events.iter().try_for_each(Event::enable)?;
    // Stock QEMU can give the other core a turn of tens of milliseconds on the same clock.
    let runs = if board::on_stock_qemu() { 2 } else { 1 };
    let done = (0..runs).map(|_| work()).fold(0.0, f64::max);
    check(ring.pending() != 0, "there were no samples")?;
    Ok(done)
}

/// Runs `test` on `cpu` for each period, with its event and the work that is done without that.
fn each_period(cpu: usize, test: impl Fn(Attr, f64) -> Result) -> Result {
    // The kernel lowers this when interrupts take long, and never raises it again.
    let limit = "kernel/perf_event_max_sample_rate";
    let _restore = Sysctl::set(limit, system::read_line(format!("/proc/sys/{limit}"))?)?;
    system::pin_to(cpu)?;
    let undisturbed = work().max(work());
    let kinds = sampled_kinds().into_iter().cycle();
    each(
        kinds.zip([1, 3, 10, 100, 1000, 1000]),
        |((name, attr), period)| {
            println!("# a period of {period} {name}");
            test(attr.period(period), undisturbed)
        },
    )
}

fn check_share(what: &str, share: f64) -> Result {
    at_least(what, share, SHARE).and(at_most(what, share, 1.01))
}

/// A shared line takes the interrupts of the last CPU to the first.
fn one_task() -> Result {
    let last = *board::cpus()?.last().expect("a CPU is online");
    each_period(last, |attr, undisturbed| {
        let can_tell =
            last != 0 && board::in_lab() && !board::on_stock_qemu() && !board::is_gated();
        let first = can_tell
            .then(|| instructions().open(Target::Cpu(0)))
            .transpose()?;
        let done = work_under(attr, &[Target::ThisThreadOn(last)])?;
        if let Some(first) = first {
            let reading = first.read()?;
            let busy = reading.count as f64 * board::cycles_per_instruction()?;
            at_most(
                "share of CPU 0's time",
                busy / reading.time_enabled as f64,
                0.25,
            )?;
        }
        check_share("share of the task's work", done / undisturbed)
    })
}

/// The idle CPUs overflow too, on the events of their own interrupts.
fn all_cpus() -> Result {
    // There an idle CPU's cycles run on, and its own quarter comes off the same clock.
    require(!board::on_stock_qemu(), "cycles that stop in idle")?;
    let targets: Vec<Target> = board::cpus()?.into_iter().map(Target::Cpu).collect();
    each_period(0, |attr, undisturbed| {
        check_share(
            "share of CPU 0's work",
            work_under(attr, &targets)? / undisturbed,
        )
    })
}

/// A period that a slow CPU could not afford is kept once the CPU is fast.
fn present_speed() -> Result {
    const PERIOD: u64 = 10_000;
    lifecycle::need_modules()?;
    require(fs::exists(CLOCK_SPEED)?, "cpufreq")?;
    fs::write(CLOCK_SPEED, "125000")?;
    let reloaded = lifecycle::unload_and_load();
    fs::write(CLOCK_SPEED, "1000000")?;
    reloaded?;
    let profile = Profile::of(instructions().period(PERIOD), || spin(20_000_000))?;
    let due = (profile.reading.count / PERIOD) as f64;
    within("samples", profile.samples.len() as f64, due, 1.0)
}

/// The program's samples are as many as without the neighbour, and have the same weights.
fn neighbour() -> Result {
    const PERIOD: u64 = 50_021;
    board::need_sampled_events()?;
    board::need_interrupts()?;
    let samples = || {
        let profile = Profile::of(instructions().period(PERIOD), || spin(400_000_000))?;
        let is_exact = profile.samples.iter().all(|sample| sample.period == PERIOD);
        check(is_exact, "a sample has another weight")?;
        Result::Ok(profile.weight_in(SPIN) / PERIOD as f64)
    };
    let alone = samples()?;
    let _tiny = instructions().period(100).open(Target::Cpu(0))?;
    within("samples beside a tiny period", samples()?, alone, 5.0)
}
