// SPDX-License-Identifier: GPL-2.0

//! One PMU: its events, its PCI function and its driver.

use crate::model::Model;
use perf_event::system::{parse_cpu_list, read_line};
use perf_event::{Attr, Event, Pmu, Target};
use std::path::{Path, PathBuf};
use std::{fs, io, process::Command};

const DRIVERS: &str = "/sys/bus/pci/drivers";
const C_DRIVER: &str = "hisi_pcie_pmu";
pub const C_MODULE: &str = "/lab/modules/hisi_pcie_pmu.ko";

pub struct Device {
    name: String,
    /// The PCI function's directory in sysfs.
    pub function: PathBuf,
    pub model: Model,
}

impl Device {
    pub fn core(number: u32) -> io::Result<Self> {
        let name = format!("hisi_pcie0_core{number}");
        let mut function = Pmu::named(&name)?.path().canonicalize()?;
        function.pop();
        Ok(Self {
            name,
            model: Model::map(&function)?,
            function,
        })
    }

    pub fn pmu(&self) -> io::Result<Pmu> {
        Pmu::named(&self.name)
    }

    /// The CPU that the events run on.
    pub fn owner(&self) -> io::Result<usize> {
        only(self.pmu()?.cpus("cpumask")?)
    }

    /// An event from terms as perf takes them, such as `rx_mwr_flux,port=0x1`.
    pub fn attr(&self, terms: &str) -> io::Result<Attr> {
        let pmu = self.pmu()?;
        let mut attr = pmu.attr(0);
        for term in terms.split(',') {
            let term = match term.contains('=') {
                true => term.into(),
                false => pmu.read(&format!("events/{term}"))?,
            };
            let (field, value) = term.split_once('=').expect("a term has a value");
            let format = match field {
                "config" => "config:0".into(),
                _ => pmu.read(&format!("format/{field}"))?,
            };
            let mut parts = format.split([':', '-']);
            let word = match parts.next() {
                Some("config") => &mut attr.config,
                Some("config1") => &mut attr.config1,
                _ => &mut attr.config2,
            };
            *word |= number(value)? << number(parts.next().unwrap_or_default())?;
        }
        Ok(attr)
    }

    pub fn open(&self, terms: &str) -> io::Result<Event> {
        self.attr(terms)?.open(Target::Cpu(self.owner()?))
    }

    /// Opens a group, whose leader is the first.
    pub fn group(&self, members: &[impl AsRef<str>]) -> io::Result<Vec<Event>> {
        let mut events = vec![self.open(members[0].as_ref())?];
        for terms in &members[1..] {
            events.push(self.attr(terms.as_ref())?.open_in(&events[0])?);
        }
        Ok(events)
    }

    fn irq(&self) -> io::Result<String> {
        let vectors = fs::read_dir(self.function.join("msi_irqs"))?;
        Ok(last_part(&only(vectors.collect())??.path()))
    }

    /// The CPU that the interrupt goes to.
    pub fn irq_cpu(&self) -> io::Result<usize> {
        let path = format!("/proc/irq/{}/effective_affinity_list", self.irq()?);
        only(parse_cpu_list(&read_line(path)?)?)
    }

    /// How many interrupts the PMU has raised since its driver was bound.
    pub fn interrupts(&self) -> io::Result<u64> {
        let counts = read_line(format!("/sys/kernel/irq/{}/per_cpu_count", self.irq()?))?;
        counts.split(',').map(number).sum()
    }

    pub fn driver(&self) -> io::Result<String> {
        Ok(last_part(&self.function.join("driver").read_link()?))
    }

    pub fn has_c_driver(&self) -> bool {
        self.driver().is_ok_and(|name| name == C_DRIVER)
    }

    /// Unbinds the driver, runs `work`, and binds the driver again.
    pub fn unbound<T>(&self, work: impl FnOnce() -> T) -> io::Result<T> {
        let driver = self.driver()?;
        self.tell(&driver, "unbind")?;
        let result = work();
        self.tell(&driver, "bind")?;
        Ok(result)
    }

    /// Lends the device to the kernel's C driver for the time of `work`.
    pub fn under_c_driver<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        if !Path::new(DRIVERS).join(C_DRIVER).exists() {
            Command::new("insmod").arg(C_MODULE).status()?;
        }
        self.unbound(|| {
            self.tell(C_DRIVER, "bind")?;
            let result = work();
            self.tell(C_DRIVER, "unbind")?;
            result
        })?
    }

    fn tell(&self, driver: &str, action: &str) -> io::Result<()> {
        let path = Path::new(DRIVERS).join(driver).join(action);
        fs::write(path, last_part(&self.function))
    }
}

pub fn counts(events: &[Event]) -> io::Result<Vec<u64>> {
    events.iter().map(Event::count).collect()
}

fn number(text: &str) -> io::Result<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    }
    .map_err(io::Error::other)
}

fn last_part(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into()
}

fn only<T: std::fmt::Debug>(items: Vec<T>) -> io::Result<T> {
    match <[T; 1]>::try_from(items) {
        Ok([item]) => Ok(item),
        Err(items) => Err(io::Error::other(format!("expected one, not {items:?}"))),
    }
}
