// SPDX-License-Identifier: GPL-2.0

//! The PMU under test, and the ways to remove it.

use perf_event::{errno, system, Attr, Event, KernelLog, Pmu, Reading, Target};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io, thread, time::Duration};
use tap::{check, require, Result};
use workloads::SPIN;

pub struct Subject {
    name: String,
    device: PathBuf,
    driver: PathBuf,
    /// `None` for a driver that is built in.
    module: Option<String>,
}

impl Subject {
    pub fn find() -> io::Result<Self> {
        let name = env::var("PMU").map_err(|_| io::Error::other("PMU is not set"))?;
        let device = fs::canonicalize(Pmu::named(&name)?.path().join(".."))?;
        let driver = fs::canonicalize(device.join("driver"))?;
        let module = fs::canonicalize(driver.join("module")).ok();
        let module = module
            .filter(|module| module.join("refcnt").exists())
            .map(|module| last(&module));
        Ok(Self {
            name,
            device,
            driver,
            module,
        })
    }

    pub fn pmu(&self) -> io::Result<Pmu> {
        Pmu::named(&self.name)
    }

    fn is_pcie(&self) -> bool {
        self.name.starts_with("hisi_pcie")
    }

    /// An event that the PMU accepts. On a CPU PMU it counts cycles.
    pub fn event(&self) -> io::Result<Attr> {
        let pmu = self.pmu()?;
        Ok(if self.is_pcie() {
            Attr {
                config2: 1,
                ..pmu.attr(0x0104)
            }
        } else if self.name.starts_with("armv7") {
            pmu.attr(0x11)
        } else {
            pmu.attr(0)
        })
    }

    pub fn counts_cycles(&self) -> bool {
        self.name.starts_with("armv7") || self.name == "dummy"
    }

    /// A CPU that the PMU's events can be on.
    pub fn cpu(&self) -> io::Result<Target> {
        Ok(match self.is_pcie() {
            true => Target::Cpu(self.pmu()?.cpus("cpumask")?[0]),
            false => Target::Cpu(1),
        })
    }

    /// Where the PMU's events can be, the calling thread if possible.
    pub fn target(&self) -> io::Result<Target> {
        match self.is_pcie() {
            true => self.cpu(),
            false => Ok(Target::ThisThread),
        }
    }

    pub fn unbind(&self) -> Result {
        fs::write(self.driver.join("unbind"), last(&self.device))?;
        check(self.pmu().is_err(), "the PMU is still in sysfs")
    }

    pub fn bind(&self) -> Result {
        fs::write(self.driver.join("bind"), last(&self.device))?;
        self.check_opens()
    }

    pub fn need_module(&self) -> Result {
        require(self.module.is_some(), "a driver that is a module")
    }

    /// Unloads the driver, or unbinds one that is built in.
    pub fn unload(&self) -> Result {
        match &self.module {
            Some(module) => run("rmmod", module),
            None => self.unbind(),
        }
    }

    /// Undoes [`unload`](Self::unload).
    pub fn load(&self) -> Result {
        let Some(module) = &self.module else {
            return self.bind();
        };
        run("insmod", &format!("/lab/modules/{module}.ko"))?;
        self.check_opens()
    }

    fn check_opens(&self) -> Result {
        self.event()?.open(self.target()?)?;
        Ok(())
    }
}

fn last(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into()
}

fn run(program: &str, argument: &str) -> Result {
    let output = Command::new(program).arg(argument).output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    check(output.status.success(), complaint.trim())
}

/// Whether the kernel has the fixes in `tools/patches/`.
pub fn is_patched() -> bool {
    env::var("KERNEL").is_ok_and(|kernel| kernel != "plain")
}

/// Runs and sleeps on each CPU, long enough for what was freed through RCU to be poisoned.
pub fn let_time_pass() -> io::Result<()> {
    for cpu in system::online_cpus()? {
        system::pin_to(cpu)?;
        SPIN.run(1000);
        thread::sleep(Duration::from_millis(150));
    }
    system::unpin()
}

/// Whether anything but a driver's module holds the library's.
pub fn library_is_held() -> Result<bool> {
    let Ok(holders) = fs::read_dir("/sys/module/rust_pmu/holders") else {
        return Ok(false);
    };
    let references: usize = system::read_line("/sys/module/rust_pmu/refcnt")?.parse()?;
    Ok(references > holders.count())
}

pub fn wait_was_logged(log: &mut KernelLog) -> io::Result<bool> {
    let lines = log.new_lines()?;
    Ok(lines.iter().any(|line| line.contains("still open")))
}

/// Checks an event whose PMU has gone, and returns its last value.
///
/// A patched kernel revokes the event. On another it stays enabled but never runs, and the log says
/// that it holds the library.
pub fn check_stopped(event: &Event, log: &mut KernelLog) -> Result<Reading> {
    let first = event.read()?;
    let is_revoked = event.enable().err().and_then(|e| e.raw_os_error()) == Some(errno::ENODEV);
    let_time_pass()?;
    let last = event.read()?;
    let (is_held, was_logged) = (library_is_held()?, wait_was_logged(log)?);
    println!("# {last:?}, revoked {is_revoked}, library held {is_held}, logged {was_logged}");
    check(
        (last.count, last.time_running) == (first.count, first.time_running),
        format_args!("the event has run on since {first:?}"),
    )?;
    let falls_behind = last.time_enabled > first.time_enabled;
    check(
        [!is_revoked, falls_behind, is_held, was_logged] == [!is_patched(); 4],
        "the event is not as it should be on this kernel",
    )?;
    Ok(last)
}

/// Once the last old event is closed, the library can be unloaded.
pub fn check_released() -> Result {
    for _ in 0..30 {
        if !library_is_held()? {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(100));
    }
    check(false, "the library is still held")
}
