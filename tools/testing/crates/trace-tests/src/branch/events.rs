// SPDX-License-Identifier: GPL-2.0

//! What is refused, and what an event with branch stacks survives.

use super::{exact::Truth, *};
use crate::{
    abi::{check_errno, check_logged, user_code, DRIVER, ETB},
    program::{FIRST_PTM, RESET},
};
use perf_event::{
    errno::{EBUSY, EOPNOTSUPP},
    system, KernelLog,
};
use std::{fs, path::Path, thread, time::Duration};
use tap::require;
use workloads::{HEAVY, LIGHT, SPIN};

pub const TESTS: &[Test] = &[
    ("branch/events: refusals give their reasons", refusals),
    (
        "branch/events: a sample that also counts down a limit",
        with_limit,
    ),
    ("branch/events: the profile stays fair", fair_profile),
    ("branch/events: a tiny period takes no CPU", tiny_period),
    ("branch/events: a CPU goes offline and comes back", hotplug),
    ("branch/events: unbinding the ETB", unbind),
    ("reset of the PTM empties one stack", reset),
    ("fault/trace-hangs: stacks are true", hangs),
];

fn refusals() -> Result {
    let mut log = KernelLog::from_now()?;
    let open = |filter| cycles(filter).open(Target::ThisThread);
    // abort_tx, in_tx, no_tx, stack, ind_jmp, call, hw_index, priv and counter.
    for bit in [7, 8, 9, 11, 12, 13, 17, 18, 19] {
        check_errno(
            &format!("bit {bit}"),
            open(USER_BRANCHES | (1 << bit)),
            EOPNOTSUPP,
        )?;
    }
    check_errno("hv alone", open(branch::HV | branch::ANY), EOPNOTSUPP)?;
    check_logged(&mut log, &["the branch filters are"])?;

    let trace = user_code()?.open(Target::ThisThread)?;
    check_errno("beside cs_etm", open(USER_BRANCHES), EBUSY)?;
    drop(trace);
    let stacks = open(USER_BRANCHES)?;
    check_errno("cs_etm", user_code()?.open(Target::ThisThread), EBUSY)?;
    check_logged(
        &mut log,
        &["end the recording of cs_etm", "perf record -b has the"],
    )?;
    drop(stacks);

    fs::write(format!("{DRIVER}/unbind"), ETB)?;
    let without_trace = open(USER_BRANCHES);
    fs::write(format!("{DRIVER}/bind"), ETB)?;
    check_errno("with no trace", without_trace, EOPNOTSUPP)?;
    check_logged(&mut log, &["load arm_ptm_rust"])
}

/// Such a sample takes another way through the perf core.
fn with_limit() -> Result {
    let truth = Truth::new(30_000, 100);
    let event = cycles(USER_BRANCHES).open(Target::ThisThread)?;
    let mut ring = event.map(16)?;
    event.refresh(25)?;
    truth.run();
    check_full(truth.check(&ring.samples()?, USER_BRANCHES)?, FULL_IN_USER)
}

/// With 1,200 samples, 4 points are three standard deviations of a random sampler.
fn fair_profile() -> Result {
    let attr = cycles(USER_BRANCHES).frequency(10_000);
    let samples = samples_of(attr, Target::ThisThread, || {
        workloads::three_to_one(5_171, 200)
    })?;
    let weight = |code: workloads::Loop| {
        samples
            .iter()
            .filter(|s| code.contains(s.ip))
            .map(|s| s.period)
            .sum::<u64>() as f64
    };
    println!("# {} samples", samples.len());
    tap::within(
        "heavy's share",
        weight(HEAVY) / (weight(HEAVY) + weight(LIGHT)),
        0.75,
        4.0 / 0.75,
    )
}

/// The manual promises a program three quarters of its CPU, and decoding must count toward that.
fn tiny_period() -> Result {
    // The better of two, since the kernel has work of its own for a while after the boot.
    let run = || SPIN.run_for(Duration::from_millis(150)) as f64;
    let work = || run().max(run());
    let (alone, mut sampled) = (work(), 0.0);
    let attr = cycles(USER_BRANCHES).period(1000);
    let samples = samples_of(attr, Target::ThisThread, || sampled = work())?;
    let share = sampled / alone;
    println!("# the program has done {share:.3} of its work");
    check((0.75..0.95).contains(&share), "that is not its share")?;
    check_full(samples.iter().map(|sample| sample.branches.len()), 90)
}

/// Walks after each of `steps`, and checks the stacks of each walk.
fn check_after(steps: &[(&dyn Fn() -> std::io::Result<()>, usize)]) -> Result {
    let truth = Truth::new(25_000, 100);
    let event = cycles(USER_BRANCHES).open(Target::ThisThread)?;
    let mut ring = event.map(128)?;
    event.enable()?;
    for (step, percent) in steps {
        step()?;
        ring.records();
        truth.run();
        check_full(truth.check(&ring.samples()?, USER_BRANCHES)?, *percent)?;
    }
    Ok(system::unpin()?)
}

fn hotplug() -> Result {
    let back = || {
        system::set_online(1, true)?;
        thread::sleep(Duration::from_millis(50));
        system::pin_to(1)
    };
    check_after(&[
        (&|| system::pin_to(1), FULL_IN_USER),
        (&|| system::set_online(1, false), FULL_IN_USER),
        (&back, FULL_IN_USER),
    ])
}

/// The event goes on with empty stacks, and a new one has full ones.
fn unbind() -> Result {
    let write = |file| fs::write(format!("{DRIVER}/{file}"), ETB);
    check_after(&[
        (&|| Ok(()), FULL_IN_USER),
        (&|| write("unbind"), 0),
        (&|| write("bind"), 0),
    ])?;
    check_after(&[(&|| Ok(()), FULL_IN_USER)])
}

fn reset() -> Result {
    require(Path::new(RESET).exists(), "ptm_reset.ko")?;
    check_after(&[
        (&|| system::pin_to(0), FULL_IN_USER),
        (&|| fs::write(RESET, FIRST_PTM), FULL_IN_USER),
    ])
}

fn hangs() -> Result {
    crate::faults::require_fault("trace-hangs")?;
    check_after(&[(&|| Ok(()), 60)])
}
