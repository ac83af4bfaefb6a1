// SPDX-License-Identifier: GPL-2.0

//! What the manual promises on a kernel that does not export `perf_event_overflow`.

use crate::signals::{self, POLL_IN};
use crate::{bpf, equal, notification, overflow, run_periods, sampler, RING_PAGES};
use perf_event::{errno, hardware, Attr, KernelLog, Record, Target};
use std::time::Instant;
use tap::{check, Result, Test};
use workloads::SPIN;

pub const TESTS: &[Test] = &[
    ("direct: sigtrap is refused", || {
        refused(notification::trapping())
    }),
    ("direct: AUX pause and resume are refused", aux_actions),
    (
        "direct: a BPF program means no samples, and one warning",
        bpf_program,
    ),
    ("direct: refresh enables the event, with no limit", refresh),
    (
        "direct: SIGIO comes with wake-ups, not with each overflow",
        sigio,
    ),
    (
        "direct: the interrupt budget stands in for throttling",
        budget,
    ),
];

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

fn bpf_program() -> Result {
    let mut log = KernelLog::since_boot()?;
    let (notes, samples) = bpf::ten_overflows()?;
    equal("runs", notes.runs as usize, 0)?;
    equal("samples", samples, 0)?;
    // The driver warns once for each time that it is loaded.
    let lines = log.new_lines()?;
    let since_load = lines
        .iter()
        .rev()
        .take_while(|line| !line.contains("samples go direct"));
    let is_warning = |line: &&String| line.contains("BPF program");
    equal("warnings", since_load.filter(is_warning).count(), 1)
}

fn refresh() -> Result {
    let event = sampler().open(Target::ThisThread)?;
    let mut ring = event.map(RING_PAGES)?;
    event.refresh(3)?;
    run_periods(8.4)?;
    equal("samples", ring.samples()?.len(), 8)
}

fn sigio() -> Result {
    let mut attr = sampler();
    attr.wakeup_events = 4;
    let event = attr.open(Target::ThisThread)?;
    let _ring = event.map(RING_PAGES)?;
    signals::catch_from(&event)?;
    overflow(&event, 10)?;
    signals::expect_from(&event, &[POLL_IN; 2])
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
    )
}
