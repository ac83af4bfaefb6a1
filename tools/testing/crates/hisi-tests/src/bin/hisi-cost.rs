// SPDX-License-Identifier: GPL-2.0

//! Prints the register accesses of the loaded driver beside those of the C driver.

use hisi_tests::{cost, Device};
use std::io;

fn main() -> io::Result<()> {
    let device = Device::core(0)?;
    let rust = cost::of_pair(&device)?.map(|step| step.len());
    let c = device.under_c_driver(|| cost::of_pair(&device))?;
    let c = c.map(|step| step.len());

    let row = |name: &str, rust: usize, c: usize| {
        println!("{name:8}{rust:6}{c:6}{:10.2}", rust as f64 / c as f64);
    };
    println!("HiSilicon PCIe PMU: MMIO accesses for a related pair of events");
    println!("{:8}{:>6}{:>6}{:>10}", "", "Rust", "C", "Rust / C");
    for (index, name) in cost::STEPS.iter().enumerate() {
        row(name, rust[index], c[index]);
    }
    row("total", rust.iter().sum(), c.iter().sum());
    Ok(())
}
