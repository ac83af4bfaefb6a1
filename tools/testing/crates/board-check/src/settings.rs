// SPDX-License-Identifier: GPL-2.0

//! The settings that a run can change. A test that is interrupted cannot restore its own.

use perf_event::system;
use std::fs;
use std::path::{Path, PathBuf};

const POLICIES: &str = "/sys/devices/system/cpu/cpufreq";

/// `file` in each entry of `directory` whose name starts with `prefix`.
fn each(directory: &str, prefix: &str, file: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path().join(file).components().collect())
        .collect()
}

/// The affinities that root may set. The others are their drivers' business.
fn movable_interrupts() -> Vec<PathBuf> {
    let mut paths = each("/proc/irq", "", "smp_affinity");
    paths.retain(|path| {
        fs::read(path)
            .and_then(|mask| fs::write(path, mask))
            .is_ok()
    });
    paths
}

fn governors() -> Vec<PathBuf> {
    each(POLICIES, "policy", "scaling_governor")
}

/// Cycles are a measure of time only at one frequency. Returns what the kernel refused.
pub fn fix_cpu_frequency() -> Vec<String> {
    let refusal = |path: &PathBuf| set(path, "performance").err();
    governors().iter().filter_map(refusal).collect()
}

fn set(path: &Path, value: &str) -> Result<(), String> {
    match system::read_line(path) {
        Ok(found) if found != value => fs::write(path, value)
            .map_err(|error| format!("{} to {value}: {error}", path.display())),
        // An interrupt may have been freed, and a policy whose CPUs are off line has no value.
        _ => Ok(()),
    }
}

/// Files and their values, in the order in which they can be written back.
pub struct Settings(Vec<(PathBuf, String)>);

impl Settings {
    pub fn save() -> Self {
        let paths = [
            each("/sys/devices/system/cpu", "cpu", "online"),
            // A CPU that goes off line gives its interrupts away.
            movable_interrupts(),
            governors(),
            // The frequency that was chosen under the `userspace` governor.
            each(POLICIES, "policy", "scaling_setspeed"),
            // The kernel itself lowers the highest sample rate when interrupts take long.
            each("/proc/sys/kernel", "perf_", ""),
        ];
        let with_value = |path: PathBuf| Some((path.clone(), system::read_line(path).ok()?));
        Self(paths.into_iter().flatten().filter_map(with_value).collect())
    }

    /// Returns what the kernel refused.
    pub fn restore(self) -> Vec<String> {
        let refusal = |(path, value): &(PathBuf, String)| set(path, value).err();
        self.0.iter().filter_map(refusal).collect()
    }
}
