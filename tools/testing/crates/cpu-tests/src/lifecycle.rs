// SPDX-License-Identifier: GPL-2.0

//! CPUs and modules that come and go.

use crate::board::{self, lab_has};
use crate::measure::*;
use perf_event::{errno, system, KernelLog};
use std::path::Path;
use std::{io, process::Command};
use tap::{check, require, within, Result, Test};

pub const TESTS: &[Test] = &[
    ("lifecycle/hotplug", hotplug),
    ("lifecycle/hotplug-under-a-task", hotplug_under_a_task),
    ("lifecycle/reload", reload),
    (
        "lifecycle/reload-with-a-cpu-offline",
        reload_with_a_cpu_offline,
    ),
    ("lifecycle/no-unload-while-in-use", no_unload_while_in_use),
    (
        "lifecycle/c-driver-holds-the-device",
        c_driver_holds_the_device,
    ),
];

/// Runs `work` while a CPU is off line.
pub fn without_cpu(cpu: usize, work: impl FnOnce() -> Result) -> Result {
    let switch = format!("/sys/devices/system/cpu/cpu{cpu}/online");
    require(Path::new(&switch).exists(), "CPU hotplug")?;
    system::set_online(cpu, false)?;
    let result = work();
    system::set_online(cpu, true)?;
    result
}

fn hotplug() -> Result {
    let cpus = board::need_several_cpus()?;
    each(cpus[1..].iter().copied(), |cpu| {
        without_cpu(cpu, || each(system::online_cpus()?, check_cpu))?;
        check_cpu(cpu)
    })
}

/// The task is pushed off its CPU with its event running.
fn hotplug_under_a_task() -> Result {
    const WORK: u32 = 200_000_000;
    board::need_event_counters()?;
    let cpu = board::need_several_cpus()?[1];
    let event = open(instructions())?;
    system::pin_to(cpu)?;
    event.enable()?;
    spin(WORK);
    // Another thread does the switching, so that the event does not count it.
    let switch = |online| on_cpu(0, || Ok(system::set_online(cpu, online)?));
    switch(false)?;
    spin(WORK);
    switch(true)?;
    system::pin_to(cpu)?;
    spin(WORK);
    let found = event.count()? as f64;
    within("instructions", found, 3.0 * f64::from(WORK), 1.0)
}

pub fn need_modules() -> Result {
    let loaded = Path::new("/sys/module/arm_v7_pmu_rust/refcnt").exists();
    require(
        board::in_lab() && loaded,
        "the lab, with the driver as a module",
    )
}

pub fn succeeds(program: &str, arguments: &[&str]) -> io::Result<bool> {
    Ok(Command::new(program)
        .args(arguments)
        .output()?
        .status
        .success())
}

pub fn unload_and_load() -> Result {
    check(succeeds("unload-drivers", &[])?, "rmmod failed")?;
    let (left, opened) = (board::pmus()?, open(cycles()));
    check(succeeds("load-drivers", &[])?, "insmod failed")?;
    check(left.is_empty(), "a PMU outlived its driver")?;
    refused("cycles without a driver", opened, &[errno::ENOENT])
}

fn reload() -> Result {
    need_modules()?;
    (0..3).try_for_each(|_| unload_and_load())?;
    each(system::online_cpus()?, check_cpu)
}

fn reload_with_a_cpu_offline() -> Result {
    need_modules()?;
    let cpu = board::need_several_cpus()?[1];
    without_cpu(cpu, unload_and_load)?;
    each(system::online_cpus()?, check_cpu)
}

fn no_unload_while_in_use() -> Result {
    need_modules()?;
    let event = open(cycles())?;
    let removed = succeeds("rmmod", &["arm_v7_pmu_rust"])?;
    check(!removed, "the module went away under an open event")?;
    let cycles = during(&event, || spin(1_000_000))?.count;
    at_least("cycles afterwards", cycles as f64, 300_000.0)
}

fn c_driver_holds_the_device() -> Result {
    require(lab_has("DRIVER", "c"), "the lab, with DRIVER=c")?;
    let mut log = KernelLog::from_now()?;
    let library = succeeds("insmod", &["/lab/modules/rust_pmu.ko"])?;
    check(library, "the library did not load")?;
    succeeds("insmod", &["/lab/modules/arm_v7_pmu_rust.ko"])?;
    let (lines, pmus) = (log.new_lines()?, board::pmus()?.len());
    succeeds("rmmod", &["arm_v7_pmu_rust", "rust_pmu"])?;
    logged(&lines, &["initcall_blacklist=armv7_pmu_driver_init"])?;
    check(pmus == 1, "two drivers share the hardware")?;
    check_cpu(0)
}
