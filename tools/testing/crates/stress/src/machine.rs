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

pub const LIBRARY: &str = "rust_pmu";

/// Whether the kernel has the fixes in `tools/patches/`.
pub fn is_patched() -> bool {
    env::var("KERNEL").is_ok_and(|kernel| kernel != "plain")
}

/// Whether QEMU's clock goes by the instructions, and not by the host's.
pub fn time_is_exact() -> bool {
    env::var("ICOUNT").is_ok_and(|icount| icount != "off")
}

/// The modules that `load-drivers` loads after the library.
pub fn drivers() -> Vec<String> {
    let names = env::var("MODULES").unwrap_or_default();
    let drivers = names.split_whitespace().filter(|name| *name != LIBRARY);
    drivers.map(String::from).collect()
}

pub fn is_built_in() -> bool {
    drivers().is_empty()
}

/// The references to a module, less those of other modules.
fn references(module: &str) -> io::Result<usize> {
    let directory = Path::new("/sys/module").join(module);
    let count = read_line(directory.join("refcnt"))?;
    let count: usize = count.parse().map_err(io::Error::other)?;
    Ok(count - fs::read_dir(directory.join("holders"))?.count())
}

pub fn driver_references() -> io::Result<usize> {
    drivers().iter().map(|driver| references(driver)).sum()
}

pub fn library_references() -> io::Result<usize> {
    references(LIBRARY)
}

pub fn unload(module: &str) -> io::Result<()> {
    run(Command::new("rmmod").arg(module))
}

pub fn load(modules: &[String]) -> io::Result<()> {
    run(Command::new("load-drivers").env("MODULES", modules.join(" ")))
}

fn run(command: &mut Command) -> io::Result<()> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!(
        "{command:?}: {}",
        complaint.trim()
    )))
}

/// A device, and the driver that it belongs to.
#[derive(Debug)]
pub struct Binding {
    driver: PathBuf,
    pub device: String,
}

impl Binding {
    /// The devices whose PMUs are registered now.
    pub fn all() -> io::Result<Vec<Self>> {
        let of = |unit: Unit| {
            let device = fs::canonicalize(unit.pmu.path().join(".."))?;
            let name = device.file_name().unwrap_or_default();
            Ok(Self {
                driver: fs::canonicalize(device.join("driver"))?,
                device: name.to_string_lossy().into(),
            })
        };
        units()?.into_iter().map(of).collect()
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
