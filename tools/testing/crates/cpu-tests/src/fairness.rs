// SPDX-License-Identifier: GPL-2.0

//! Each function's share of the weights is its true share of the events, whatever the program.
//!
//! A share must be within a point and within a quarter of itself, as far as chance can tell. One
//! that is not must be no further off than under the driver in `BASELINE`.

use crate::measure::*;
use crate::{baseline, board};
use perf_event::system::{self, Sysctl};
use perf_event::{branch, sample, Pmu};
use sample_rate::harsh::CLOCK_SPEED;
use sample_rate::profiles::{Neighbour, Share, Workload};
use std::{env, fs};
use tap::{check, require, Result, Test};

pub const TESTS: &[Test] = &[
    ("fairness/hard-cases", hard_cases),
    ("fairness/seeded", seeded),
    ("branch-stacks/fairness", with_branch_stacks),
];

/// How many standard deviations chance may account for.
const DEVIATIONS: f64 = 4.0;

fn check_share(workload: &str, share: &Share) -> Result {
    let Share {
        name,
        truth,
        found,
        deviation,
    } = *share;
    let label = format!("{workload}, error of {name}");
    let error = (found - truth).abs();
    println!(
        "# {name}: {:.3}% for {:.3}%, by chance {:.3}",
        100.0 * found,
        100.0 * truth,
        100.0 * deviation
    );
    println!("# {label}: {error:.6}");
    let allowed = (truth / 4.0)
        .min(0.01)
        .max(baseline::figure(&label)?.unwrap_or(0.0));
    check(
        error <= allowed + DEVIATIONS * deviation,
        format_args!("{workload}: {name} is shown with {found:.4} for {truth:.4}"),
    )
}

fn check_all(workloads: impl IntoIterator<Item = (String, Workload)>) -> Result {
    board::need_a9_events()?;
    require(board::in_lab(), "loads that are counted exactly")?;
    // The kernel would lower its limit on the rate for good, and refuse later frequencies.
    let _governor = Sysctl::set("kernel/perf_cpu_time_max_percent", 0)?;
    let mut sampled = Vec::new();
    each(workloads, |(name, mut workload)| {
        workload.speed_steps &= fs::exists(CLOCK_SPEED)?;
        if let Neighbour::Task(cpu) = &mut workload.neighbour {
            *cpu = (*cpu).min(system::online_cpus()?.len() - 1);
        }
        println!("# {name}: {workload}");
        let shares = workload.run()?;
        each(&shares, |share| check_share(&name, share))?;
        sampled.push(shares.iter().any(|share| share.found > 0.0));
        Ok(())
    })?;
    // A seed can give a program whose loops have hardly any of its events.
    let empty = sampled.iter().filter(|&&any| !any).count();
    check(
        8 * empty <= sampled.len(),
        format_args!("{empty} programs have no samples"),
    )
}

fn hard_cases() -> Result {
    check_all(
        Workload::hard_cases()
            .into_iter()
            .map(|(name, workload)| (name.into(), workload)),
    )
}

/// Such an event also interrupts shortly before each sample, and its samples take much longer.
fn with_branch_stacks() -> Result {
    require(Pmu::named("cs_etm").is_ok(), "a program trace")?;
    check_all(
        Workload::hard_cases()
            .into_iter()
            .map(|(name, mut workload)| {
                workload.attr.branch_sample_type = branch::ANY;
                workload.attr.sample_type |= sample::BRANCH_STACK;
                // The model is slow while it traces.
                workload.length /= 3;
                (format!("{name} with -b"), workload)
            }),
    )
}

/// Checks `WORKLOADS` of them, from `SEED` on.
fn seeded() -> Result {
    let number = |name, default: u64| env::var(name).map_or(Ok(default), |text| text.parse());
    let (first, count) = (number("SEED", 1)?, number("WORKLOADS", 24)?);
    check_all(
        (first..first + count).map(|seed| (format!("seed {seed}"), Workload::from_seed(seed))),
    )
}
