// SPDX-License-Identifier: GPL-2.0

//! Seeded property tests of the kernel code's pure logic, on the host.

// These are the kernel's own files, of which the tests do not use every item.
#[allow(dead_code)]
#[path = "../../../../../drivers/perf/hisi_pcie/config.rs"]
mod hisi_config;
#[allow(dead_code)]
#[path = "../../../../../rust/pmu/logic/mod.rs"]
mod logic;
#[allow(dead_code)]
#[path = "../../../../../drivers/perf/arm_ptm/pace.rs"]
mod ptm_pace;
#[allow(dead_code)]
#[path = "../../../../../rust/pmu/slot.rs"]
mod slot;

mod budget;
mod counter;
mod fairness;
mod frequency;
mod pace;
mod random;
mod sharing;
mod simulation;

fn main() -> std::process::ExitCode {
    tap::main(
        &[
            counter::TESTS,
            budget::TESTS,
            sharing::TESTS,
            fairness::TESTS,
            frequency::TESTS,
            pace::TESTS,
        ]
        .concat(),
    )
}
