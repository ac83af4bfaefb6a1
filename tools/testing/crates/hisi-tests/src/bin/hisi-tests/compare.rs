// SPDX-License-Identifier: GPL-2.0

//! The Rust driver beside the C driver, on the same device in the same boot.

use crate::counting::FILTERS;
use crate::{equal, stock_perf::stat_disk};
use hisi_tests::{cost, Device, C_MODULE};
use perf_event::{flag, Target};
use std::collections::{BTreeMap, HashMap};
use std::os::unix::{ffi::OsStringExt, fs::MetadataExt};
use std::{fs, io, path::Path};

pub const TESTS: &[tap::Test] = &[
    ("compare: sysfs, byte for byte", sysfs),
    ("compare: perf prints the added events in MiB", mebibytes),
    ("compare: the order of programming a slot", order),
    ("compare: register accesses of a pair", accesses),
];

fn rust_device(core: u32) -> tap::Result<Device> {
    let device = Device::core(core)?;
    tap::require(!device.has_c_driver(), "the Rust driver")?;
    tap::require(Path::new(C_MODULE).exists(), C_MODULE)?;
    Ok(device)
}

/// The mode and content of all that is under `root`, by relative path.
fn snapshot(root: &Path) -> io::Result<BTreeMap<String, (u32, String)>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(root)? {
        let entry = entry?;
        let (path, metadata) = (entry.path(), entry.metadata()?);
        let name = entry.file_name().to_string_lossy().into_owned();
        // The driver core's own, with a file that cannot be read.
        if name == "power" {
            continue;
        }
        let bytes = if metadata.is_dir() {
            let inner = snapshot(&path)?.into_iter();
            files.extend(inner.map(|(file, content)| (format!("{name}/{file}"), content)));
            Vec::new()
        } else if metadata.is_symlink() {
            path.read_link()?.into_os_string().into_vec()
        } else {
            fs::read(path)?
        };
        let content = String::from_utf8(bytes).map_err(io::Error::other)?;
        files.insert(name, (metadata.mode(), content));
    }
    Ok(files)
}

/// The board's root ports, and their masks by the rule of the kernel's `hisi_ptt` driver.
const PORTS: [&[(&str, &str)]; 2] = [
    &[("0000:00:08.0", "0x1\n"), ("0000:00:09.0", "0x4\n")],
    &[("0000:00:01.0", "0x4\n")],
];

fn sysfs() -> tap::Result {
    for (core, ports) in (0..).zip(PORTS) {
        let device = rust_device(core)?;
        let path = device.pmu()?.path();
        let c = device.under_c_driver(|| snapshot(&path))?;
        let mut rust = snapshot(&path)?;
        for (name, file) in &c {
            equal(name, rust.remove(name).as_ref(), Some(file))?;
            if name.ends_with("_flux") {
                let mut added = |suffix| rust.remove(&format!("{name}_mib{suffix}"));
                equal("the event in MiB", added("").as_ref(), Some(file))?;
                equal("its unit", added(".unit"), Some((file.0, "MiB\n".into())))?;
                let scale = added(".scale").and_then(|file| file.1.trim_end().parse().ok());
                equal("its scale", scale, Some(4.0 / 1048576.0))?;
            }
        }
        rust.remove("ports");
        for &(port, mask) in ports {
            let file = rust.remove(&format!("ports/{port}"));
            equal(port, file.map(|file| file.1), Some(mask.into()))?;
        }
        println!("# core{core}: {} entries are equal", c.len());
        equal("other additions", rust, BTreeMap::new())?;
    }
    Ok(())
}

fn mebibytes() -> tap::Result {
    rust_device(0)?;
    let ([mebibytes, words], text) = stat_disk([
        "rx_mwr_flux_mib,port=0x1,len_mode=1",
        "rx_mwr_flux,port=0x1,len_mode=1",
    ])?;
    tap::check(text.contains(" MiB "), &text)?;
    tap::within("MiB", mebibytes, 64.0, 1.0)?;
    tap::within("words", words, (64 << 18).into(), 1.0)
}

/// The writes that start an event, less those that repeat a register's last value.
fn first_programming(device: &Device, terms: &str) -> io::Result<Vec<String>> {
    let attr = device.attr(terms)?.with(flag::DISABLED);
    let event = attr.open(Target::Cpu(device.owner()?))?;
    let (_, accesses) = device.model.watch(|| event.enable())?;
    // The global enable is off while there is no event.
    let mut last = HashMap::from([(0, 0)]);
    let writes = accesses
        .iter()
        .filter(|a| a.write && last.insert(a.offset, a.value) != Some(a.value))
        .map(|a| format!("{:#x}/{}={:#x}", a.register(), a.size, a.value));
    Ok(writes.collect())
}

fn order() -> tap::Result {
    let device = rust_device(0)?;
    let filtered = FILTERS.iter().map(|row| format!("rx_mwr_flux,{}", row.0));
    let events: Vec<_> = filtered.chain(["rx_mwr_cnt,port=0x1".into()]).collect();
    let program_all = || -> io::Result<Vec<_>> {
        let program = |terms: &String| first_programming(&device, terms);
        events.iter().map(program).collect()
    };
    let (rust, c) = (program_all()?, device.under_c_driver(program_all)?);
    println!("# {}: {}", events[0], c[0].join(" "));
    for ((terms, rust), c) in events.iter().zip(rust).zip(c) {
        equal(terms, rust, c)?;
    }
    Ok(())
}

fn accesses() -> tap::Result {
    let device = rust_device(0)?;
    let total = || cost::of_pair(&device).map(|steps| steps.concat().len());
    let (rust, c) = (total()?, device.under_c_driver(total)?);
    println!("# Rust {rust}, C {c}");
    tap::check(10 * rust <= 6 * c, "more than 0.6 of the C driver's")
}
