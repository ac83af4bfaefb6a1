// SPDX-License-Identifier: GPL-2.0

//! Every core counts and samples, however the interrupts are wired.

use crate::board;
use crate::measure::*;
use perf_event::system;
use std::{fs, io, thread};
use tap::{check, within, Result, Test};
use workloads::{Loop, HEAVY, INNER, LIGHT, SPIN};

pub const TESTS: &[Test] = &[
    ("cores/one-at-a-time", one_at_a_time),
    ("cores/all-at-once", all_at_once),
    ("cores/no-interrupt-storm", no_interrupt_storm),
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
        let what = format!("interrupts for each sample on CPU {cpu}");
        at_most(what, extra / samples, 2.0 * cpus.len() as f64)
    })
}
