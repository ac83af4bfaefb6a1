// SPDX-License-Identifier: GPL-2.0

//! Makes each allocation of a step fail in turn, through the kernel's fault injection.

use crate::audit::{self, Resources};
use crate::machine::{self, Binding, Family};
use crate::setting;
use perf_event::{hardware, Attr, KernelLog, Target};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use tap::{check, Result};

/// Fails one allocation of the calling thread.
struct Injector(File);

impl Injector {
    fn new() -> io::Result<Self> {
        for (setting, value) in [
            ("failslab/ignore-gfp-wait", "N"),
            ("failslab/verbose", "0"),
            ("fail_page_alloc/ignore-gfp-wait", "N"),
            ("fail_page_alloc/min-order", "0"),
            ("fail_page_alloc/verbose", "0"),
        ] {
            fs::write(format!("/sys/kernel/debug/{setting}"), value)?;
        }
        let mut options = File::options();
        let file = options
            .read(true)
            .write(true)
            .open("/proc/thread-self/fail-nth");
        file.map(Self)
    }

    /// The IRQ core ignores a failure to make a new interrupt's files in `/proc`, and then warns
    /// that they are missing when the interrupt is freed.
    fn spare_proc_entries(&self) -> io::Result<()> {
        for cache in fs::read_dir("/sys/kernel/slab")? {
            let cache = cache?;
            if cache.file_name() != "proc_dir_entry" {
                fs::write(cache.path().join("failslab"), "1")?;
            }
        }
        fs::write("/sys/kernel/debug/failslab/cache-filter", "Y")
    }

    /// Runs `step` with its `nth` allocation failing, and says whether it made that many.
    fn run<T>(&self, nth: usize, step: impl FnOnce() -> T) -> io::Result<(T, bool)> {
        let mut countdown = [0];
        self.0.write_at(nth.to_string().as_bytes(), 0)?;
        let result = step();
        self.0.read_at(&mut countdown, 0)?;
        self.0.write_at(b"0", 0)?;
        Ok((result, countdown == *b"0"))
    }
}

pub fn probing() -> Result {
    let stride = setting("STRIDE", 1)?;
    let injector = Injector::new()?;
    // Only there does a probe make an interrupt, for MSI.
    if machine::units()?.iter().any(|u| u.family == Family::Pcie) {
        injector.spare_proc_entries()?;
    }
    let bindings = Binding::all()?;
    check(!bindings.is_empty(), "no device is bound")?;
    for binding in bindings {
        binding.unbind()?;
        let unbound = Resources::now()?;
        let mut log = KernelLog::from_now()?;
        let mut failed_probes = 0;
        for nth in (1..).step_by(stride) {
            let (result, injected) = injector.run(nth, || binding.bind())?;
            if !injected {
                result?;
                println!(
                    "# {}: {} failures injected, {failed_probes} probes failed",
                    binding.device,
                    nth / stride
                );
                break;
            }
            if result.is_ok() {
                binding.unbind()?;
            }
            unbound.check_unchanged()?;
            let is_failure = |line: &String| line.contains("probe with driver");
            failed_probes += usize::from(log.new_lines()?.iter().any(is_failure));
        }
        check(failed_probes > 0, "no failure reached the driver's probe")?;
    }
    audit::check_health()
}

pub fn opening() -> Result {
    let injector = Injector::new()?;
    for unit in machine::units()? {
        let (attr, target) = match unit.family {
            Family::Cpu => (Attr::hardware(hardware::CYCLES), Target::ThisThread),
            Family::Pcie => (
                Attr {
                    config2: 1,
                    ..unit.pmu.attr(0x0104)
                },
                Target::Cpu(0),
            ),
            Family::Trace => (unit.pmu.attr(0), Target::ThisThread),
        };
        for nth in 1.. {
            let (result, injected) = injector.run(nth, || attr.open(target))?;
            if !injected {
                result?;
                check(nth > 1, "no failure was injected")?;
                break;
            }
            audit::check_references(result.iter().count())?;
        }
    }
    audit::check_health()
}
