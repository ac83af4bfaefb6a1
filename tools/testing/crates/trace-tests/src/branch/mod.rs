// SPDX-License-Identifier: GPL-2.0

//! The branch stacks of the CPU's own events, as `perf record -b` asks for them.

pub mod cost;
mod events;
mod exact;
mod stock_perf;
mod tasks;

use perf_event::{branch, flag, hardware, sample, Attr, Sample, Target};
use tap::{check, Result, Test};

pub const TESTS: &[&[Test]] = &[exact::TESTS, tasks::TESTS, events::TESTS, stock_perf::TESTS];

const DEPTH: usize = 16;

/// The percentage of stacks that must be full. A sample's time is fixed, and can run out while the
/// decoder has not seen the code before. In the kernel, the way into the driver takes some of it.
/// These leave room for chance in a test's few dozen samples; `cost` measures the true shares.
const FULL_IN_USER: usize = 75;
const FULL_WITH_KERNEL: usize = 10;

/// A sample that comes while the other core reads the ETB has an empty stack.
const FULL_BESIDE_A_CORE: usize = 50;

const KERNEL_START: u64 = 0xbf00_0000;
const USER_BRANCHES: u64 = branch::USER | branch::ANY;
const ALL_BRANCHES: u64 = branch::USER | branch::KERNEL | branch::ANY;

/// Some 200 µs of cycles, and in step with nothing.
const PERIOD: u64 = 200_003;

/// The walk counts its turns down in the first of these registers. The second is the PC.
const REGISTERS: u64 = (1 << 1) | (1 << 15);

fn with_branches(attr: Attr, filter: u64) -> Attr {
    let fields =
        sample::IP | sample::TID | sample::PERIOD | sample::BRANCH_STACK | sample::REGS_USER;
    Attr {
        branch_sample_type: filter,
        sample_regs_user: REGISTERS,
        ..attr.sampling(fields).with(flag::DISABLED)
    }
}

fn cycles(filter: u64) -> Attr {
    with_branches(Attr::hardware(hardware::CYCLES).period(PERIOD), filter)
}

fn samples_of(attr: Attr, target: Target, work: impl FnOnce()) -> Result<Vec<Sample>> {
    let event = attr.open(target)?;
    let mut ring = event.map(1024)?;
    event.enable()?;
    work();
    event.disable()?;
    Ok(ring.samples()?)
}

/// Checks that there are at least 20 `stacks`, and that `percent` of them are full. Unless that is
/// 0, the others may not all be empty.
fn check_full(stacks: impl IntoIterator<Item = usize>, percent: usize) -> Result {
    let lengths = Vec::from_iter(stacks);
    let full = lengths.iter().filter(|&&length| length == DEPTH).count();
    let mean = lengths.iter().sum::<usize>() as f64 / lengths.len() as f64;
    println!(
        "# {full} of {} stacks are full, and the mean is {mean:.1}",
        lengths.len()
    );
    check(lengths.len() >= 20, "there are too few samples")?;
    check(percent == 0 || mean >= 7.0, "the stacks are too short")?;
    check(
        100 * full >= percent * lengths.len(),
        "too few stacks are full",
    )
}
