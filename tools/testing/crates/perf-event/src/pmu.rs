// SPDX-License-Identifier: GPL-2.0

//! A PMU's directory in sysfs.

use crate::system::{parse_cpu_list, read_line};
use crate::Attr;
use std::path::{Path, PathBuf};
use std::{fs, io};

const DEVICES: &str = "/sys/bus/event_source/devices";

/// A registered PMU.
#[derive(Clone, Debug)]
pub struct Pmu {
    pub name: String,
    /// Its value of [`Attr::kind`].
    pub kind: u32,
}

impl Pmu {
    pub fn named(name: &str) -> io::Result<Self> {
        let kind = read_line(Path::new(DEVICES).join(name).join("type"))?;
        Ok(Self {
            name: name.into(),
            kind: kind.parse().map_err(io::Error::other)?,
        })
    }

    /// The PMUs whose names start with `prefix`, sorted by name.
    pub fn all(prefix: &str) -> io::Result<Vec<Self>> {
        let names = list(Path::new(DEVICES))?;
        let matching = names.iter().filter(|name| name.starts_with(prefix));
        matching.map(|name| Self::named(name)).collect()
    }

    pub fn path(&self) -> PathBuf {
        Path::new(DEVICES).join(&self.name)
    }

    /// The content of a file such as `caps/overflow`, less its newline.
    pub fn read(&self, file: &str) -> io::Result<String> {
        read_line(self.path().join(file))
    }

    /// The sorted names in a directory such as `events`.
    pub fn list(&self, directory: &str) -> io::Result<Vec<String>> {
        list(&self.path().join(directory))
    }

    /// The CPUs in `cpus` or `cpumask`.
    pub fn cpus(&self, file: &str) -> io::Result<Vec<usize>> {
        parse_cpu_list(&self.read(file)?)
    }

    /// An event by its code.
    pub fn attr(&self, config: u64) -> Attr {
        Attr::new(self.kind, config)
    }
}

fn list(directory: &Path) -> io::Result<Vec<String>> {
    let mut names = fs::read_dir(directory)?
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}
