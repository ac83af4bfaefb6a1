// SPDX-License-Identifier: GPL-2.0

//! The board's PMUs, and the modules and devices behind them.

use perf_event::{system::read_line, Pmu};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Cpu,
    Pcie,
    Trace,
}

/// A PMU under test.
#[derive(Clone, Debug)]
pub struct Unit {
    pub family: Family,
    pub pmu: Pmu,
}

/// Those that are registered now.
pub fn units() -> io::Result<Vec<Unit>> {
    let mut units = Vec::new();
    for (family, prefix) in [
        (Family::Cpu, "armv7"),
        (Family::Pcie, "hisi_pcie"),
        (Family::Trace, "cs_etm"),
    ] {
        units.extend(
            Pmu::all(prefix)?
                .into_iter()
                .map(|pmu| Unit { family, pmu }),
        );
    }
    Ok(units)
}

/// The modules that `load-drivers` loads.
pub fn modules() -> Vec<String> {
    let names = env::var("MODULES").unwrap_or_default();
    names.split_whitespace().map(String::from).collect()
}

/// The references to the modules, less those that they hold to each other.
pub fn module_references() -> io::Result<usize> {
    let mut references = 0;
    for module in modules() {
        let directory = Path::new("/sys/module").join(module);
        let count = read_line(directory.join("refcnt"))?;
        references += count.parse::<usize>().map_err(io::Error::other)?;
        references -= fs::read_dir(directory.join("holders"))?.count();
    }
    Ok(references)
}

/// Runs `load-drivers` or `unload-drivers`.
pub fn run(command: &str) -> io::Result<()> {
    let output = Command::new(command).output()?;
    if output.status.success() {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!("{command}: {}", complaint.trim())))
}

/// A device, and the driver that it belongs to.
#[derive(Debug)]
pub struct Binding {
    driver: PathBuf,
    pub device: String,
}

impl Binding {
    /// The devices that the modules' drivers hold now, and can give up.
    pub fn all() -> io::Result<Vec<Self>> {
        let mut bindings = Vec::new();
        for module in modules() {
            // The library has no driver.
            let drivers = fs::read_dir(format!("/sys/module/{module}/drivers"));
            for driver in drivers.into_iter().flatten() {
                let driver = fs::canonicalize(driver?.path())?;
                if !driver.join("unbind").exists() {
                    continue;
                }
                for entry in fs::read_dir(&driver)? {
                    let entry = entry?;
                    if entry.path().join("driver").exists() {
                        let device = entry.file_name().to_string_lossy().into();
                        let driver = driver.clone();
                        bindings.push(Self { driver, device });
                    }
                }
            }
        }
        Ok(bindings)
    }

    pub fn bind(&self) -> io::Result<()> {
        fs::write(self.driver.join("bind"), &self.device)
    }

    pub fn unbind(&self) -> io::Result<()> {
        fs::write(self.driver.join("unbind"), &self.device)
    }
}

/// Makes traffic for the PCIe PMU. Closing the disk empties its cache.
pub fn read_disk() -> io::Result<()> {
    io::Read::read_exact(&mut fs::File::open("/dev/nvme0n1")?, &mut [0; 4096])
}
