// SPDX-License-Identifier: GPL-2.0

//! What is known about the system under test, mostly without asking the driver.

use perf_event::{system, Pmu};
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::{fs, io};
use tap::{require, Result};

const PMU_PREFIX: &str = "armv7_cortex_";

/// Event numbers from the architecture's manual.
pub mod code {
    pub const LOADS: u64 = 0x06;
    pub const STORES: u64 = 0x07;
    pub const TAKEN_BRANCHES: u64 = 0x0c;
    pub const CYCLES: u64 = 0x11;
}

/// Says why no test can run, if that is so.
pub fn check_usable() -> io::Result<()> {
    if fs::metadata("/proc/self")?.uid() != 0 {
        return Err(io::Error::other("these tests need root"));
    }
    pmu().map(drop)
}

pub fn pmus() -> io::Result<Vec<Pmu>> {
    Pmu::all(PMU_PREFIX)
}

/// The PMU of CPU 0, on which most tests run.
pub fn pmu() -> io::Result<Pmu> {
    let has_cpu0 = |pmu: &Pmu| pmu.cpus("cpus").is_ok_and(|cpus| cpus.contains(&0));
    let missing = || io::Error::other(format!("CPU 0 has no {PMU_PREFIX}* PMU: load a driver"));
    pmus()?.into_iter().find(has_cpu0).ok_or_else(missing)
}

/// A kind of core, as its manual describes it.
#[derive(Clone, Copy)]
pub struct Core {
    pub event_counters: usize,
    pub has_mode_filter: bool,
}

/// The kind of core that a PMU is named after.
pub fn core_of(pmu: &Pmu) -> Result<Core> {
    let (event_counters, has_mode_filter) = match &pmu.name[PMU_PREFIX.len()..] {
        "a5" => (2, false),
        "a7" => (4, true),
        "a8" => (4, false),
        "a9" => (6, false),
        "a12" | "a15" | "a17" => (6, true),
        _ => return Err(tap::Stop::Fail(format!("{} is no known core", pmu.name))),
    };
    Ok(Core {
        event_counters,
        has_mode_filter,
    })
}

pub fn core() -> Result<Core> {
    core_of(&pmu()?)
}

pub fn is_a9() -> bool {
    pmu().is_ok_and(|pmu| pmu.name == "armv7_cortex_a9")
}

/// A setting that the lab was started with. The environment would not do: the board kit clears it.
fn lab_setting(name: &str) -> Option<&'static str> {
    static TEXT: LazyLock<String> =
        LazyLock::new(|| fs::read_to_string("/lab/settings").unwrap_or_default());
    let prefix = format!("export {name}=");
    TEXT.lines().find_map(|line| line.strip_prefix(&prefix))
}

/// Whether the lab was started with this value of a setting.
pub fn lab_has(setting: &str, value: &str) -> bool {
    lab_setting(setting) == Some(value)
}

pub fn in_lab() -> bool {
    lab_setting("BOARD").is_some()
}

/// The lab's cycles last a nanosecond, and each instruction takes this many.
pub fn cycles_per_instruction() -> Result<f64> {
    let shift = lab_setting("ICOUNT").and_then(|text| text.parse().ok());
    require(shift.is_some(), "the lab's known clock")?;
    Ok(2f64.powi(shift.unwrap_or_default()))
}

/// QEMU as Debian ships it counts only cycles and instructions, and those of all CPUs together.
pub fn on_stock_qemu() -> bool {
    lab_setting("BOARD").is_some_and(|board| board.starts_with("virt-"))
}

/// A file of the PMU's `caps` directory. The C driver has none.
pub fn capability(name: &str) -> Option<String> {
    pmu().ok()?.read(&format!("caps/{name}")).ok()
}

pub fn is_gated() -> bool {
    match in_lab() {
        true => lab_has("FAULT", "gated"),
        false => capability("event_counters").is_some_and(|count| count == "0"),
    }
}

/// Whether the overflow interrupt is missing, so that a timer has to stand in.
pub fn lacks_interrupt() -> bool {
    match in_lab() {
        true => lab_has("FAULT", "no-irq") || lab_has("FAULT", "dead-irq"),
        false => capability("overflow").is_some_and(|mode| mode == "timer"),
    }
}

/// Whether `exclude_user` and `exclude_kernel` should work for a counting event.
pub fn counts_by_mode() -> Result<bool> {
    let hooked = capability("mode_filter").is_some_and(|mode| mode == "entry-hook");
    Ok(core()?.has_mode_filter || hooked)
}

/// Skips the test unless a count can be split by mode to within 1%.
pub fn need_exact_modes() -> Result {
    need_event_counters()?;
    require(counts_by_mode()?, "a mode filter or the entry hook")?;
    let slow_entry = lab_has("KERNEL", "debug") && !core()?.has_mode_filter;
    require(!slow_entry, "entry code without lock checking")
}

/// Skips the test unless the event counters work. Returns their number.
pub fn need_event_counters() -> Result<usize> {
    require(!is_gated(), "event counters")?;
    Ok(core()?.event_counters)
}

/// Skips the test unless events other than cycles can be sampled. Stock QEMU notices an
/// event counter's overflow only at the next exception.
pub fn need_sampled_events() -> Result {
    need_event_counters()?;
    require(!on_stock_qemu(), "event counters that interrupt on time")
}

/// Skips the test unless branches, loads and stores are counted as they retire.
pub fn need_a9_events() -> Result {
    need_event_counters()?;
    require(is_a9(), "a Cortex-A9")
}

/// Skips the test unless the core counts branches as they retire.
pub fn need_branch_events() -> Result {
    need_event_counters()?;
    require(!on_stock_qemu(), "a PMU that counts branches")?;
    let retires = ["a5", "a7", "a8", "a9"].contains(&&pmu()?.name[PMU_PREFIX.len()..]);
    require(retires, "a Cortex-A5, A7, A8 or A9")
}

/// A field of `MIDR` on a PMU's first CPU, by its name in `/proc/cpuinfo`.
pub fn cpu_id(pmu: &Pmu, field: &str) -> Result<u32> {
    let (text, cpu) = (fs::read_to_string("/proc/cpuinfo")?, pmu.cpus("cpus")?[0]);
    let own = text
        .lines()
        .skip_while(|line| *line != format!("processor\t: {cpu}"));
    let mut values = own.filter_map(|line| line.strip_prefix(field)?.split_once("0x"));
    Ok(u32::from_str_radix(
        values.next().unwrap_or_default().1,
        16,
    )?)
}

/// Skips the test unless each overflow of each counter raises an interrupt.
pub fn need_interrupts() -> Result {
    let lossy = lacks_interrupt() || lab_has("FAULT", "lost-overflow");
    require(!lossy, "an interrupt for each overflow")
}

/// Skips the test unless there are several CPUs. Returns those that share CPU 0's PMU.
pub fn need_several_cpus() -> Result<Vec<usize>> {
    let cpus = cpus()?;
    require(cpus.len() > 1, "two CPUs of one kind")?;
    Ok(cpus)
}

/// The online CPUs that are of the same kind as CPU 0.
pub fn cpus() -> io::Result<Vec<usize>> {
    match pmus()?.len() {
        1 => system::online_cpus(),
        _ => pmu()?.cpus("cpus"),
    }
}
