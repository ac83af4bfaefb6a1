// SPDX-License-Identifier: GPL-2.0

//! The guest's half of the CPU driver's benchmarks. Prints a name and its figures on each line.

mod meter;
mod operations;

use meter::Meter;
use operations::{open, read, rotation, sample, switch, system_call, toggle};
use perf_event::system::{self, Sysctl};
use perf_event::{flag, hardware, Attr, Target};
use sample_rate::{harsh, profiles::Workload, Pattern};
use std::{env, io, process::ExitCode, time::Duration};

/// Both make 10,000 samples a second at `ICOUNT=2`.
const CYCLES_PERIOD: u64 = 100_003;
const INSTRUCTIONS_PERIOD: u64 = 25_013;
/// `perf record`'s default.
const FREQUENCY: u64 = 4000;

fn cycles() -> Attr {
    Attr::hardware(hardware::CYCLES)
}

fn instructions() -> Attr {
    Attr::hardware(hardware::INSTRUCTIONS)
}

/// One event for each counter of a Cortex-A9.
fn seven_events() -> Vec<Attr> {
    let mut events = vec![cycles()];
    events.extend([0x68, 0x0c, 0x0d, 0x06, 0x07, 0x09].map(Attr::raw));
    events
}

/// What the floor driver can do.
fn cycles_costs(meter: &mut Meter) -> io::Result<()> {
    println!("read {}", read(meter, cycles())?);
    println!("toggle {}", toggle(meter, cycles())?);
    println!("sample {}", sample(meter, cycles().period(CYCLES_PERIOD))?);
    println!("switch-1 {}", switch(meter, &[cycles()])?);
    println!("open {}", open(meter, cycles())?);
    Ok(())
}

fn costs(meter: &mut Meter) -> io::Result<()> {
    cycles_costs(meter)?;
    println!("switch-7 {}", switch(meter, &seven_events())?);
    println!("read-event {}", read(meter, instructions())?);
    println!("toggle-event {}", toggle(meter, instructions())?);
    let periodic = instructions().period(INSTRUCTIONS_PERIOD);
    println!("sample-event {}", sample(meter, periodic)?);
    let steady = cycles().frequency(FREQUENCY);
    println!("frequency {}", sample(meter, steady)?);
    Ok(())
}

fn multiplexing(meter: &mut Meter) -> io::Result<()> {
    let sets = [7, 14, 35, 70].map(|number| vec![instructions(); number]);
    for events in &sets {
        println!("switch-{} {}", events.len(), switch(meter, events)?);
    }
    // These come last, as they leave the rotation fast.
    for events in &sets {
        println!("rotation-{} {}", events.len(), rotation(meter, events)?);
    }
    Ok(())
}

fn kernel_entry(meter: &mut Meter) -> io::Result<()> {
    println!("entry-none {}", system_call(meter, &[])?);
    println!("entry-all-modes {}", system_call(meter, &seven_events())?);
    Ok(())
}

fn entry_hook(meter: &mut Meter) -> io::Result<()> {
    kernel_entry(meter)?;
    let user = |attr: Attr| attr.with(flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV);
    let kernel = |attr: Attr| attr.with(flag::EXCLUDE_USER | flag::EXCLUDE_HV);
    for (name, events) in [
        ("user", vec![user(instructions())]),
        ("both", vec![user(instructions()), kernel(instructions())]),
        ("seven", seven_events().into_iter().map(user).collect()),
    ] {
        println!("entry-{name} {}", system_call(meter, &events)?);
    }
    Ok(())
}

/// Prints the true share of the last loop of each hard case, its share of the profile, and how far
/// chance moves that, in percent.
fn profiles() -> io::Result<()> {
    let _governor = Sysctl::set("kernel/perf_cpu_time_max_percent", 0)?;
    for (name, mut workload) in Workload::hard_cases() {
        workload.length *= 3;
        let share = workload.run()?.pop().expect("a workload has loops");
        let [truth, found, deviation] =
            [share.truth, share.found, share.deviation].map(|share| 100.0 * share);
        println!("{name} {truth:.3} {found:.3} {deviation:.3}");
    }
    Ok(())
}

/// Prints samples / (frequency x running time).
fn rates() -> io::Result<()> {
    system::pin_to(0)?;
    // The governor would lower the limit for the slow CPU that makes this run affordable.
    let _governor = Sysctl::set("kernel/perf_cpu_time_max_percent", 0)?;
    let millis = Duration::from_millis;
    for (name, pattern) in [
        ("busy", Pattern::Busy),
        ("1/3", Pattern::RunSleep(1000, 3000)),
        ("0.2/0.8", Pattern::RunSleep(200, 800)),
        ("2/31", Pattern::RunSleep(2000, 31_000)),
    ] {
        for (hertz, time) in [
            (10, 5000),
            (30, 3000),
            (100, 3000),
            (300, 1000),
            (1000, 1000),
            (4000, 500),
        ] {
            let rate = sample_rate::measure(cycles(), hertz, pattern, millis(time))?;
            println!("{name}@{hertz} {:.4}", rate.ratio());
        }
    }
    let short = sample_rate::measure(cycles(), 1000, Pattern::Busy, millis(50))?;
    println!("short {:.4}", short.ratio());

    let work = || Pattern::Busy.run(millis(2000));
    let rates = sample_rate::measure_all(&[instructions(); 12], 1000, Target::ThisThread, work)?;
    let error = |ratio: &f64| (ratio - 1.0).abs();
    let ratios = rates.iter().map(|rate| rate.ratio());
    let worst = ratios.max_by(|a, b| error(a).total_cmp(&error(b)));
    println!("multiplexed {:.4}", worst.expect("there are events"));
    Ok(())
}

/// Prints figures that should be 1, or for an idle CPU at least 1. It needs cpufreq.
fn harsh_rates() -> io::Result<()> {
    let _governor = Sysctl::set("kernel/perf_cpu_time_max_percent", 0)?;
    let millis = Duration::from_millis;
    for hertz in [1000, FREQUENCY] {
        let density = harsh::idle_cpu(hertz, millis(5), 100)?.density;
        println!("idle@{hertz} {:.4}", density / hertz as f64);
    }
    let rate = harsh::clock_speed_steps(1000, millis(20))?;
    println!("speed-steps {:.4}", rate.ratio());
    for intervals in [0.1, 0.5, 3.0] {
        let reported = harsh::short_tasks(intervals)?.reported;
        println!("tasks-{intervals} {reported:.4}");
    }
    Ok(())
}

/// Prints samples / (frequency x time), under the name of the lab's fault.
fn coarse_clock_rate() -> io::Result<()> {
    let _governor = Sysctl::set("kernel/perf_cpu_time_max_percent", 0)?;
    let fault = env::var("FAULT").map_err(io::Error::other)?;
    println!("{fault} {:.4}", harsh::after_first_tenth(FREQUENCY)?);
    Ok(())
}

fn metered(benchmark: fn(&mut Meter) -> io::Result<()>) -> io::Result<()> {
    // Leaves the governor running, with room enough that it never lowers the limit.
    let _limit = Sysctl::set("kernel/perf_event_max_sample_rate", 15_000)?;
    benchmark(&mut Meter::new()?)
}

fn main() -> ExitCode {
    let result = match env::args_os().nth(1).unwrap_or_default().to_str() {
        Some("cost") => metered(costs),
        Some("floor") => metered(cycles_costs),
        Some("multiplexing") => metered(multiplexing),
        Some("entry") => metered(kernel_entry),
        Some("entry-hook") => metered(entry_hook),
        Some("profile") => profiles(),
        Some("rate") => rates(),
        Some("harsh-rate") => harsh_rates(),
        Some("coarse-rate") => coarse_clock_rate(),
        _ => Err(io::Error::other(
            "choose from: cost floor multiplexing entry entry-hook profile rate harsh-rate \
             coarse-rate",
        )),
    };
    if let Err(error) = result {
        eprintln!("bench: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
