// SPDX-License-Identifier: GPL-2.0

//! Proves the lab's model of the Cortex-A9's PMU through the kernel's C driver.
//!
//! The tests named `healthy` hold where all works. Each of the others shows a fault.

mod code;

use code::{Code, EVENTS};
use perf_event::{hardware, read_format, sample, system, Attr, Event, Target};
use std::{process::ExitCode, thread, time::Duration};
use tap::{check, within, Result};
use workloads::{MEMORY, SPIN};

const INSTRUCTIONS: u64 = 0x68;
const TIMES: u64 = read_format::TIME_ENABLED | read_format::TIME_RUNNING;

fn cycles() -> Attr {
    Attr::hardware(hardware::CYCLES)
}

/// Runs `work` on all CPUs at once.
fn on_each_cpu(work: impl Fn(usize) -> Result + Sync) -> Result {
    let cpus = system::online_cpus()?;
    let work = &work;
    thread::scope(|scope| {
        let start = |&cpu| {
            scope.spawn(move || {
                system::pin_to(cpu)?;
                work(cpu)
            })
        };
        let threads: Vec<_> = cpus.iter().map(start).collect();
        threads.into_iter().try_for_each(|t| t.join().unwrap())
    })
}

/// What 100 turns add to an event. The least of many runs is one with no interrupt in it.
fn hundred_turns(attr: Attr, code: Code) -> Result<u64> {
    let event = attr.open(Target::ThisThread)?;
    let mut least = [u64::MAX; 2];
    for round in 0..20 {
        let before = event.count()?;
        code(100 << (round % 2), &mut [0; 4]);
        let count = event.count()? - before;
        least[round % 2] = least[round % 2].min(count);
    }
    Ok(least[1] - least[0])
}

fn exactly(what: String, found: u64, expected: u64) -> Result {
    check(
        found == expected,
        format!("{what}: {found}, not {expected}"),
    )
}

fn counts_exactly(code: Code, per_turn: [u64; 5]) -> Result {
    on_each_cpu(|cpu| {
        for (event, expected) in EVENTS.into_iter().zip(per_turn) {
            let found = hundred_turns(Attr::raw(event), code)?;
            exactly(format!("CPU {cpu}, {event:#x}"), found, 100 * expected)?;
        }
        Ok(())
    })
}

fn aborts() -> Result {
    for event in EVENTS {
        let first = hundred_turns(Attr::raw(event), code::ABORT_FIRST)?;
        let last = hundred_turns(Attr::raw(event), code::ABORT_LAST)?;
        exactly(format!("{event:#x}"), first, last)?;
    }
    Ok(())
}

fn read_zero(events: &[u64]) -> Result {
    for &number in events {
        let event = Attr::raw(number).open(Target::ThisThread)?;
        MEMORY.run(1000);
        exactly(format!("{number:#x}"), event.count()?, 0)?;
    }
    Ok(())
}

/// Cycles in a nanosecond of running.
fn gigahertz(event: &Event) -> Result<f64> {
    let reading = event.read()?;
    Ok(reading.count as f64 / reading.time_running as f64)
}

fn busy_cycles() -> Result {
    on_each_cpu(|cpu| {
        let event = cycles().reading(TIMES).open(Target::ThisThread)?;
        SPIN.run_for(Duration::from_millis(200));
        within(format!("CPU {cpu}, GHz"), gigahertz(&event)?, 1.0, 0.5)
    })
}

/// Leaves a count unread for 10 s, in which the counter wraps twice.
fn unread(attr: Attr, expected: f64) -> Result {
    on_each_cpu(|cpu| {
        let event = attr.reading(TIMES).open(Target::Cpu(cpu))?;
        thread::sleep(Duration::from_secs(10));
        within(format!("CPU {cpu}, GHz"), gigahertz(&event)?, expected, 0.1)
    })
}

/// The rate that 10 s seem to have when both wraps go unseen.
const WRAPPED: f64 = (10_000_000_000u64 % (1 << 32)) as f64 / 1e10;

/// The samples of a loop of two million instructions, and the periods that it lasted.
fn samples_and_periods(attr: Attr, period: u64) -> Result<(f64, f64)> {
    let sampler = attr.period(period).sampling(sample::IP);
    let sampler = sampler.open(Target::ThisThread)?;
    let mut ring = sampler.map(8)?;
    MEMORY.run(400_000);
    sampler.disable()?;
    let samples = ring.samples()?;
    let in_loop = samples.iter().filter(|s| MEMORY.contains(s.ip)).count();
    Ok((in_loop as f64, (sampler.count()? / period) as f64))
}

fn overflows_on(cpu: usize) -> Result {
    for event in EVENTS {
        let (samples, periods) = samples_and_periods(Attr::raw(event), 10_000)?;
        check(periods >= 40.0, "too few events")?;
        within(format!("CPU {cpu}, {event:#x}"), samples, periods, 8.0)?;
    }
    Ok(())
}

fn no_samples(attr: Attr) -> Result {
    let (samples, periods) = samples_and_periods(attr, 100_000)?;
    check(periods >= 20.0, "too few events")?;
    within("samples", samples, 0.0, 0.0)
}

fn sample_rate() -> Result {
    on_each_cpu(|cpu| {
        let sampler = cycles().period(1_000_000).reading(TIMES);
        let sampler = sampler.open(Target::ThisThread)?;
        let mut ring = sampler.map(8)?;
        SPIN.run_for(Duration::from_millis(200));
        sampler.disable()?;
        let seconds = sampler.read()?.time_running as f64 / 1e9;
        let rate = ring.samples()?.len() as f64 / seconds;
        within(format!("CPU {cpu}, samples a second"), rate, 1000.0, 4.0)
    })
}

/// The C driver finds one interrupt, and so takes only CPU 0.
fn only_first_cpu() -> Result {
    system::pin_to(0)?;
    overflows_on(0)?;
    for cpu in system::online_cpus()?.into_iter().skip(1) {
        system::pin_to(cpu)?;
        read_zero(&EVENTS)?;
    }
    Ok(())
}

/// Cycles stop while the power is off, and the C driver has to program the counters again.
fn power_down() -> Result {
    on_each_cpu(|cpu| {
        let cycles = cycles().reading(TIMES).open(Target::Cpu(cpu))?;
        let loads = Attr::raw(0x06).open(Target::Cpu(cpu))?;
        for _ in 0..5 {
            thread::sleep(Duration::from_millis(500));
            MEMORY.run(1_000_000);
        }
        within(format!("CPU {cpu}, loads"), loads.count()? as f64, 1e7, 5.0)?;
        let state = format!("/sys/devices/system/cpu/cpu{cpu}/cpuidle/state1/usage");
        check(system::read_line(state)? != "0", "never powered down")?;
        check(gigahertz(&cycles)? < 0.5, "cycles ran without power")
    })
}

/// Each PMU counts instructions under its own event number, on its own CPU.
fn two_pmus() -> Result {
    for (cpu, name, event) in [(0, "armv7_cortex_a9", 0x68), (1, "armv7_cortex_a5", 0x08)] {
        let directory = format!("/sys/bus/event_source/devices/{name}");
        let cpus = system::read_line(format!("{directory}/cpus"))?;
        check(cpus == cpu.to_string(), format!("{name} has CPUs {cpus}"))?;
        system::pin_to(cpu)?;
        let attr = Attr::new(
            system::read_line(format!("{directory}/type"))?.parse()?,
            event,
        );
        let found = hundred_turns(attr, code::ARM)?;
        exactly(name.into(), found, 100 * code::ARM_COUNTS[0])?;
        let (samples, periods) = samples_and_periods(attr, 100_000)?;
        within(name, samples, periods, 8.0)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    tap::main(&[
        ("healthy-count-arm", || {
            counts_exactly(code::ARM, code::ARM_COUNTS)
        }),
        ("healthy-count-thumb", || {
            counts_exactly(code::THUMB, code::THUMB_COUNTS)
        }),
        ("healthy-count-aborts", aborts),
        ("healthy-count-unmodelled", || {
            read_zero(&[0x03, 0x08, 0x0e])
        }),
        ("healthy-count-cycles", busy_cycles),
        ("healthy-overflow-unread", || unread(cycles(), 1.0)),
        ("healthy-overflow-events", || on_each_cpu(overflows_on)),
        ("healthy-overflow-rate", sample_rate),
        ("only-first-cpu", only_first_cpu),
        ("silent-cycles", || no_samples(cycles())),
        ("silent-events", || no_samples(Attr::raw(INSTRUCTIONS))),
        ("wrapped-cycles", || unread(cycles(), WRAPPED)),
        ("gated", || read_zero(&EVENTS)),
        ("power-down", power_down),
        ("two-pmus", two_pmus),
    ])
}
