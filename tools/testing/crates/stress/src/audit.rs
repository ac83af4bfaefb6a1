// SPDX-License-Identifier: GPL-2.0

//! Checks that the drivers still work, and have left nothing behind.

use crate::machine::{self, Family};
use perf_event::{flag, hardware, sample, system, Attr, Event, Pmu, Record, Target};
use std::{fs, io, thread, time::Duration};
use tap::{check, Result, Stop};
use workloads::SPIN;

/// What a driver takes from the kernel, other than memory.
#[derive(PartialEq)]
pub struct Resources(Vec<String>);

impl Resources {
    pub fn now() -> io::Result<Self> {
        let mut held = Vec::new();
        let mut note = |kind: &str, what: &str| held.push(format!("{kind} {}", what.trim()));
        for pmu in Pmu::all("")? {
            note("PMU", &pmu.name);
        }
        for state in fs::read_to_string("/sys/devices/system/cpu/hotplug/states")?.lines() {
            note("hotplug state", state);
        }
        for region in fs::read_to_string("/proc/iomem")?.lines() {
            note("region", region);
        }
        // Only interrupts with a handler are listed, and the last word names it.
        for interrupt in fs::read_to_string("/proc/interrupts")?.lines() {
            note(
                "interrupt",
                interrupt.split_whitespace().last().unwrap_or(""),
            );
        }
        Ok(Self(held))
    }

    pub fn check_unchanged(&self) -> Result {
        let now = Self::now()?;
        let added: Vec<_> = now.0.iter().filter(|line| !self.0.contains(line)).collect();
        check(now == *self, format_args!("left behind: {added:?}"))
    }
}

/// Ends a long run at the first warning, which the lab then prints.
pub fn check_no_warning() -> Result {
    const TAINT_WARN: u32 = 1 << 9;
    let taints: u32 = system::read_line("/proc/sys/kernel/tainted")?.parse()?;
    check(taints & TAINT_WARN == 0, "the kernel has warned")
}

/// Asks kmemleak for memory that nothing points to.
pub fn check_no_leak() -> Result {
    const KMEMLEAK: &str = "/sys/kernel/debug/kmemleak";
    // It reports an object that is five seconds old, and the same in two scans.
    thread::sleep(Duration::from_secs(6));
    fs::write(KMEMLEAK, "scan")?;
    fs::write(KMEMLEAK, "scan")?;
    let report = fs::read_to_string(KMEMLEAK)?;
    report
        .lines()
        .take(60)
        .for_each(|line| println!("# {line}"));
    check(report.is_empty(), "kmemleak found a leak")
}

/// Waits for a count of references, which are dropped a little after an event is closed.
fn check_settles(modules: &str, count: fn() -> io::Result<usize>, expected: usize) -> Result {
    if machine::is_built_in() {
        return Ok(());
    }
    for _ in 0..100 {
        if count()? == expected {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(10));
    }
    let found = count()?;
    Err(Stop::Fail(format!(
        "there are {found} references to {modules}, not {expected}"
    )))
}

/// Each open event holds one reference to its driver's module.
pub fn check_references(events: usize) -> Result {
    check_settles("the drivers", machine::driver_references, events)
}

/// Checks that each PMU has all of its counters free, and counts.
pub fn check_health() -> Result {
    check_references(0)?;
    check_settles("the library", machine::library_references, 0)?;
    for unit in machine::units()? {
        match unit.family {
            Family::Cpu => {
                for cpu in system::online_cpus()? {
                    system::pin_to(cpu)?;
                    check_cpu(&unit.pmu)?;
                }
                system::unpin()?;
            }
            Family::Pcie => check_pcie(&unit.pmu)?,
            Family::Trace => check_trace(&unit.pmu)?,
        }
    }
    Ok(())
}

fn check_all_run(events: &[Event]) -> Result {
    check_references(events.len())?;
    events.iter().try_for_each(|event| {
        let reading = event.read()?;
        check(
            reading.time_running == reading.time_enabled,
            format_args!("a counter is still taken: {reading:?}"),
        )
    })
}

fn check_cpu(pmu: &Pmu) -> Result {
    const PERIOD: u64 = 2_000_000;
    const CYCLES_BY_EVENT_COUNTER: u64 = 0x11;
    let cycles = Attr::hardware(hardware::CYCLES).period(PERIOD);
    let mut events = vec![cycles.sampling(sample::IP).open(Target::ThisThread)?];
    // QEMU counts instructions only under -icount, and its timers keep time only then.
    let (filler, periods) = match machine::time_is_exact() {
        true => (Attr::hardware(hardware::INSTRUCTIONS), 5),
        false => (Attr::raw(CYCLES_BY_EVENT_COUNTER), 500),
    };
    for _ in 0..pmu.read("caps/event_counters")?.parse()? {
        events.push(filler.open(Target::ThisThread)?);
    }
    let mut ring = events[0].map(8)?;
    SPIN.run_for(Duration::from_nanos(periods * PERIOD));
    check_all_run(&events)?;
    for event in &events {
        check(event.count()? > 0, "a counter stands still")?;
    }
    let is_sample = |record: &Record| matches!(record, Record::Sample(_));
    let samples = match machine::time_is_exact() {
        true => ring.samples()?.len(),
        // On QEMU's threads a sample can take so long that the core throttles even this rate.
        false => ring.records().into_iter().filter(is_sample).count(),
    };
    check(samples >= 3, "samples no longer come")
}

fn check_trace(pmu: &Pmu) -> Result {
    let attr = pmu.attr(0).with(flag::DISABLED | flag::EXCLUDE_KERNEL);
    let event = attr.open(Target::ThisThread)?;
    let mut aux = event.map_aux(4, false)?;
    event.enable()?;
    SPIN.run(1000);
    event.disable()?;
    let traced = aux.chunks().iter().any(|chunk| chunk.bytes > 0);
    check(traced, "trace no longer comes")
}

fn check_pcie(pmu: &Pmu) -> Result {
    const INBOUND_WRITES: u64 = 0x0104;
    let mut attr = pmu.attr(INBOUND_WRITES);
    attr.config2 = 1;
    let target = Target::Cpu(pmu.cpus("cpumask")?[0]);
    let events = (0..8).map(|_| attr.open(target));
    let events = events.collect::<io::Result<Vec<_>>>()?;
    machine::read_disk()?;
    check_all_run(&events)?;
    // The lab's disk is under the first PMU.
    let sees_disk = pmu.name.ends_with("core0");
    for event in &events {
        let count = event.count()?;
        check(
            (count > 0) == sees_disk,
            format_args!("{} counted {count}", pmu.name),
        )?;
    }
    Ok(())
}
