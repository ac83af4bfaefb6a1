// SPDX-License-Identifier: GPL-2.0

//! Every core counts and samples, however the interrupts are wired.

use crate::board;
use crate::measure::*;
use perf_event::{errno, flag, hardware, system, Attr, Pmu, Target};
use std::{fs, io, thread};
use tap::{check, require, within, Result, Test};
use workloads::{Loop, HEAVY, INNER, LIGHT, SPIN};

pub const TESTS: &[Test] = &[
    ("cores/one-at-a-time", one_at_a_time),
    ("cores/all-at-once", all_at_once),
    ("cores/no-interrupt-storm", no_interrupt_storm),
    ("cores/two-pmus", two_pmus),
    ("cores/power-down", power_down),
];

/// The code that each CPU runs.
const CODE: [Loop; 4] = [SPIN, HEAVY, LIGHT, INNER];

fn one_at_a_time() -> Result {
    each(system::online_cpus()?, check_cpu)
}

fn profile_of(cpu: usize) -> io::Result<Profile> {
    let work = || _ = CODE[cpu % CODE.len()].run_for(millis(1000));
    Profile::on(cpu, cycles().frequency(1000), work)
}

fn all_at_once() -> Result {
    let cpus = board::need_several_cpus()?;
    // Stock QEMU's turns are long, and keep a busy core from its interrupts.
    require(!board::on_stock_qemu(), "cores that take short turns")?;
    let start = |&cpu: &usize| (cpu, thread::spawn(move || profile_of(cpu)));
    let threads: Vec<_> = cpus.iter().map(start).collect();
    each(threads, |(cpu, thread)| {
        let profile = thread.join().expect("the thread panicked")?;
        let own = profile.weight_in(CODE[cpu % CODE.len()]);
        let in_any: f64 = CODE.iter().map(|&code| profile.weight_in(code)).sum();
        let what = format!("samples a second on CPU {cpu}");
        within(what, profile.rate(), 1000.0, 5.0)?;
        check(own == in_any, "it has samples of another CPU's code")?;
        at_least("share in its own code", own / profile.weight(), 0.95)
    })
}

/// All interrupts of all CPUs since boot.
fn interrupts() -> io::Result<f64> {
    let table = fs::read_to_string("/proc/interrupts")?;
    let row = |line: &str| -> u64 {
        let cells = line.split_whitespace().skip(1);
        cells.map_while(|cell| cell.parse::<u64>().ok()).sum()
    };
    Ok(table.lines().map(row).sum::<u64>() as f64)
}

/// To find the core that overflowed, a shared interrupt may have to visit each of them.
fn no_interrupt_storm() -> Result {
    let cpus = system::online_cpus()?;
    each(cpus.iter().copied(), |cpu| {
        system::pin_to(cpu)?;
        let start = interrupts()?;
        SPIN.run_for(millis(1000));
        let middle = interrupts()?;
        let samples = profile_of(cpu)?.samples.len() as f64;
        let extra = (interrupts()? - middle) - (middle - start);
        check(samples > 0.0, format_args!("CPU {cpu} gave no samples"))?;
        let what = format!("interrupts for each sample on CPU {cpu}");
        at_most(what, extra / samples, 2.0 * cpus.len() as f64)
    })
}

fn two_pmus() -> Result {
    const WORK: u32 = 100_000_000;
    let pmus = board::pmus()?;
    require(pmus.len() == 2, "two kinds of core")?;
    // The upper half of a generic event's config names its PMU.
    let of = |pmu: &Pmu| Attr::hardware((u64::from(pmu.kind) << 32) | hardware::INSTRUCTIONS);
    each(
        [(&pmus[0], &pmus[1]), (&pmus[1], &pmus[0])],
        |(pmu, other)| {
            let (own_cpu, other_cpu) = (pmu.cpus("cpus")?[0], other.cpus("cpus")?[0]);
            let event = of(pmu).open(Target::ThisThread)?;
            for (cpu, stints) in [(other_cpu, 2), (own_cpu, 1), (other_cpu, 2), (own_cpu, 1)] {
                system::pin_to(cpu)?;
                spin(stints * WORK);
            }
            let stints = event.count()? as f64 / f64::from(WORK);
            within(format_args!("stints on {}", pmu.name), stints, 2.0, 1.0)?;

            let foreign = of(pmu).open(Target::Cpu(other_cpu));
            refused("another PMU's CPU", foreign, &[errno::ENOENT])?;
            refused("a mixed group", of(other).open_in(&event), &[errno::EINVAL])?;

            let join = |code| pmu.attr(code).open_in(&event);
            let members: Vec<_> = (1..=7).map(join).map_while(io::Result::ok).collect();
            let counters = board::core_of(pmu)?.event_counters as f64;
            within(
                "its largest group",
                1.0 + members.len() as f64,
                counters,
                0.0,
            )
        },
    )
}

/// A CPU-wide event stays on its counter while the core sleeps.
fn power_down() -> Result {
    const NAPS: u32 = 20;
    const WORK: u32 = 20_000_000;
    const PERIOD: u64 = 3_000_017;
    let usage = |cpu| format!("/sys/devices/system/cpu/cpu{cpu}/cpuidle/state1/usage");
    require(fs::exists(usage(0))?, "an idle state deeper than WFI")?;
    board::need_event_counters()?;
    each(system::online_cpus()?, |cpu| {
        let sleeps = || -> Result<f64> { Ok(system::read_line(usage(cpu))?.parse()?) };
        system::pin_to(cpu)?;
        let leader = instructions().with(flag::DISABLED).open(Target::Cpu(cpu))?;
        let cycles = cycles().open_in(&leader)?;
        let sampler = instructions().period(PERIOD).open_in(&leader)?;
        let mut ring = sampler.map(8)?;
        let before = sleeps()?;
        let reading = during(&leader, || {
            for _ in 0..NAPS {
                thread::sleep(millis(20));
                spin(WORK);
            }
        })?;
        let count = reading.count as f64;
        at_least("power-downs", sleeps()? - before, f64::from(NAPS / 2))?;
        within("instructions", count, f64::from(NAPS * WORK), 1.0)?;
        let samples = ring.samples()?.len() as f64;
        within("samples", samples, (count / PERIOD as f64).floor(), 1.0)?;
        if let Ok(expected) = board::cycles_per_instruction() {
            let found = cycles.count()? as f64 / count;
            within("cycles for each instruction", found, expected, 1.0)?;
        }
        // The core also has to come back from a sleep during which it had no events.
        drop((ring, sampler, cycles, leader));
        thread::sleep(millis(20));
        check_cpu(cpu)
    })
}
