// SPDX-License-Identifier: GPL-2.0

//! Tests of a HiSilicon PCIe PMU driver, Rust or C, on `BOARD=hisi` with `SMP=4`.

mod compare;
mod counting;
mod hotplug;
mod overflow;
mod refusals;
mod sharing;
mod stock_perf;

use hisi_tests::Device;
use std::{fmt::Debug, process::ExitCode};

fn equal<T: Debug + PartialEq>(what: &str, found: T, expected: T) -> tap::Result {
    tap::check(
        found == expected,
        format_args!("{what}: {found:?}, expected {expected:?}"),
    )
}

/// Where the C driver has a fault, it must show exactly that fault. This proves the test.
fn equal_but_for_c<T: Debug + PartialEq>(
    device: &Device,
    what: &str,
    found: T,
    right: T,
    from_c: T,
) -> tap::Result {
    if !device.has_c_driver() {
        return equal(what, found, right);
    }
    println!("# a fault of the C driver: {what}: {found:?}, not {right:?}");
    equal(what, found, from_c)
}

fn main() -> ExitCode {
    let groups = [
        counting::TESTS,
        sharing::TESTS,
        overflow::TESTS,
        refusals::TESTS,
        stock_perf::TESTS,
        compare::TESTS,
        hotplug::TESTS,
    ];
    tap::main(&groups.concat())
}
