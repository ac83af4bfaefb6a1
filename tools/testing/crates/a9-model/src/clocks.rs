// SPDX-License-Identifier: GPL-2.0

//! The core's clock, which stops and changes its rate, and the kernel's, which may be coarse.

use crate::measure::*;
use perf_event::{sample, system, Attr, Event, Record, Ring, Sample, Target};
use std::time::{Duration, Instant};
use std::{fs, io, thread};
use tap::{check, within, Result};
use workloads::{meter, SPIN};

pub fn idle() -> Result {
    // The work that the kernel leaves over from the boot is not idle time.
    thread::sleep(Duration::from_secs(2));
    on_each_cpu(|cpu| {
        for attr in [cycles(), Attr::raw(0x11)] {
            let event = attr.open(Target::Cpu(cpu))?;
            thread::sleep(Duration::from_secs(1));
            let rate = gigahertz(&event)?;
            println!("# CPU {cpu}, GHz: {rate:.4}");
            check(rate < 0.01, "cycles ran in idle")?;
        }
        Ok(())
    })
}

/// Needs `cpufreq-dt.ko`.
pub fn cpufreq() -> Result {
    const SPEED: &str = "/sys/devices/system/cpu/cpufreq/policy0/scaling_setspeed";
    let shift: u32 = std::env::var("ICOUNT")?.parse()?;
    // The cores share one clock, so the kernel's work on any of them takes cycles of all.
    let on_cpu = |cpu| Attr::raw(INSTRUCTIONS).open(Target::Cpu(cpu));
    let counters: io::Result<Vec<_>> = system::online_cpus()?.into_iter().map(on_cpu).collect();
    let counters = counters?;
    let instructions = || counters.iter().map(Event::count).sum::<io::Result<u64>>();
    for megahertz in [250, 125, 500, 1000] {
        fs::write(SPEED, (megahertz * 1000).to_string())?;
        for cpu in system::online_cpus()? {
            system::pin_to(cpu)?;
            let sampler = cycles().period(1_000_000).open(Target::ThisThread)?;
            let mut ring = sampler.map(8)?;
            // Those of the whole CPU, since another task may have a turn.
            let all_cycles = Attr::raw(0x11).open(Target::Cpu(cpu))?;
            let before = (all_cycles.count()?, instructions()?);
            SPIN.run(1_000_000 >> shift);
            sampler.disable()?;
            let each =
                (all_cycles.count()? - before.0) as f64 / (instructions()? - before.1) as f64;
            let what = |figure| format!("CPU {cpu} at {megahertz} MHz, {figure}");
            let rate = 1000.0 * gigahertz(&sampler)?;
            within(what("MHz"), rate, megahertz.into(), 0.5)?;
            let periods = (sampler.count()? / 1_000_000) as f64;
            within(what("samples"), ring.samples()?.len() as f64, periods, 1.0)?;
            within(
                what("cycles an instruction"),
                each,
                (1 << shift).into(),
                5.0,
            )?;
        }
    }
    Ok(())
}

/// The smallest step between readings of a clock.
fn resolution(readings: &[u64]) -> f64 {
    let steps = readings.windows(2).map(|two| two[1] - two[0]);
    steps.filter(|&step| step > 0).min().unwrap_or(0) as f64
}

/// The samples so far, whether the event was throttled or not.
fn samples_in(ring: &mut Ring) -> impl Iterator<Item = Sample> {
    ring.records()
        .into_iter()
        .filter_map(|record| match record {
            Record::Sample(sample) => Some(sample),
            _ => None,
        })
}

/// Checks both clocks' steps, in nanoseconds, and their rates against the meter.
fn coarse(sched_clock: f64, clocksource: Option<f64>) -> Result {
    system::pin_to(0)?;
    let start = Instant::now();
    let now = |_| start.elapsed().as_nanos() as u64;
    let step = resolution(&(0..1000).map(now).collect::<Vec<_>>());
    match clocksource {
        None => check(step < 10_000.0, "the clocksource is coarse")?,
        Some(expected) => within("the clocksource's step", step, expected, 0.1)?,
    }

    // The C driver's rate, after the first tenth of a second.
    let sampler = cycles().frequency(4000).open(Target::ThisThread)?;
    let mut ring = sampler.map(64)?;
    SPIN.run_for(Duration::from_millis(100));
    ring.records();
    let (start, ran) = (meter::now(), sampler.read()?.time_running);
    SPIN.run_for(Duration::from_secs(1));
    let ran = (sampler.read()?.time_running - ran) as f64 / 1e9;
    within("a second", (meter::now() - start).as_secs_f64(), 1.0, 0.1)?;
    within("a second of sched_clock", ran, 1.0, 1.1)?;
    let samples = samples_in(&mut ring).count();
    println!("# samples at -F 4000: {samples}");
    drop((ring, sampler));

    // Samples are stamped by sched_clock, and these are closer than two of its steps.
    let sampler = cycles().period(50_000).sampling(sample::TIME);
    let sampler = sampler.open(Target::ThisThread)?;
    let mut ring = sampler.map(64)?;
    SPIN.run_for(Duration::from_millis(30));
    sampler.disable()?;
    let times: Vec<u64> = samples_in(&mut ring).map(|sample| sample.time).collect();
    within("sched_clock's step", resolution(&times), sched_clock, 0.1)
}

pub fn slow() -> Result {
    coarse(1e9 / 32768.0, Some(1e9 / 32768.0))
}

pub fn jiffies() -> Result {
    coarse(1e7, None)
}
