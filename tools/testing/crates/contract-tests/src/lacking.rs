// SPDX-License-Identifier: GPL-2.0

//! What the manual promises where an unpatched kernel keeps the driver from an action.

use crate::{bpf, equal, notification, sampler, RING_PAGES};
use perf_event::{errno, hardware, Attr, KernelLog, Record, Target};
use std::time::Instant;
use tap::{check, Result, Test};
use workloads::SPIN;

pub const SIGTRAP: &[Test] = &[
    ("lacking: sigtrap is refused", || {
        refused(notification::trapping())
    }),
    ("lacking: AUX pause and resume are refused", aux_actions),
];

pub const BPF: &[Test] = &[(
    "lacking: a BPF program means no samples, and one warning",
    bpf_program,
)];

pub const THROTTLE: &[Test] = &[(
    "lacking: the limit on overload stands in for throttling",
    budget,
)];

const AUX_PAUSE: u32 = 1 << 1;
const AUX_RESUME: u32 = 1 << 2;

fn refused(attr: Attr) -> Result {
    let error = attr.open(Target::ThisThread).err();
    let error = error.and_then(|error| error.raw_os_error());
    check(
        error == Some(errno::EOPNOTSUPP),
        format_args!("the error is {error:?}"),
    )
}

fn aux_actions() -> Result {
    [AUX_PAUSE, AUX_RESUME]
        .into_iter()
        .try_for_each(|aux_action| {
            refused(Attr {
                aux_action,
                ..sampler()
            })
        })
}

/// Fails unless one line has had these words since the library was loaded.
fn logged_once(words: &str) -> Result {
    let lines = KernelLog::since_boot()?.new_lines()?;
    let since_load = lines
        .iter()
        .rev()
        .take_while(|line| !line.contains("sample delivery"));
    equal(
        "log lines",
        since_load.filter(|line| line.contains(words)).count(),
        1,
    )
}

fn bpf_program() -> Result {
    let (notes, samples) = bpf::ten_overflows()?;
    equal("runs", notes.runs as usize, 0)?;
    equal("samples", samples, 0)?;
    logged_once("BPF program")
}

fn budget() -> Result {
    let timed_work = || {
        let start = Instant::now();
        SPIN.run(500_000);
        start.elapsed()
    };
    let undisturbed = timed_work();
    let attr = Attr::hardware(hardware::CYCLES).period(100);
    let event = attr.open(Target::ThisThread)?;
    let mut ring = event.map(RING_PAGES)?;
    let slowdown = timed_work().div_duration_f64(undisturbed);
    println!("# a period of 100 cycles makes work take {slowdown:.2} times as long");
    check(slowdown < 2.0, "sampling took most of the CPU")?;

    ring.records();
    timed_work();
    let is_sample = |record: &Record| matches!(record, Record::Sample(_));
    check(
        ring.records().iter().any(is_sample),
        "sampling never resumed",
    )?;
    logged_once("its period is longer")
}
