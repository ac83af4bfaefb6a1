// SPDX-License-Identifier: GPL-2.0

//! Events that the hardware cannot count must not open, and their near neighbours must.

use crate::board;
use crate::measure::*;
use perf_event::errno::{EINVAL, ENOENT, EOPNOTSUPP};
use perf_event::{branch, flag, hardware, kind, sample, Attr, KernelLog, Pmu, Target};
use std::{io, thread};
use tap::{check, within, Result, Test};

pub const TESTS: &[Test] = &[
    ("refusals/raw-code-out-of-range", raw_code_out_of_range),
    ("refusals/mode-bits-in-raw-codes", mode_bits_in_raw_codes),
    ("refusals/reserved-code-is-logged", reserved_code_is_logged),
    ("refusals/unknown-events", unknown_events),
    ("refusals/missing-features", missing_features),
    ("refusals/not-idle", not_idle),
    ("refusals/guest-only", guest_only),
    ("refusals/disabled-members", disabled_members),
];

const INSTRUCTIONS: u32 = 10_000_000;

/// Waits until the driver may log again, however much earlier tests have made it log.
fn fresh_log() -> io::Result<KernelLog> {
    thread::sleep(millis(5500));
    KernelLog::from_now()
}

fn raw_code_out_of_range() -> Result {
    let pmu = board::pmu()?;
    each([0x100, 0x1211, 0x2000_0011, 0x1_0000_0011], |code| {
        each([Attr::raw(code), pmu.attr(code)], |attr| {
            refused(
                format_args!("code {code:#x}"),
                open(attr),
                &[EINVAL, ENOENT],
            )
        })
    })
}

/// libpfm4 before 4.12 sets these bits. Only the attributes choose the modes.
fn mode_bits_in_raw_codes() -> Result {
    board::need_event_counters()?;
    let code = if board::is_a9() { 0x68 } else { 0x08 };
    each([0x0800_0000, 0x4000_0000, 0xc800_0000], |bits| {
        let found = quiet_count(Attr::raw(bits | code), || spin(INSTRUCTIONS))?;
        let what = format!("r{:x}", bits | code);
        within(what, found, INSTRUCTIONS.into(), 1.0)
    })
}

fn reserved_code_is_logged() -> Result {
    board::need_event_counters()?;
    let mut log = fresh_log()?;
    open(Attr::raw(0x3f))?;
    logged(&log.new_lines()?, &["no event 0x3f"])
}

fn unknown_events() -> Result {
    let cache = |config| Attr::new(kind::HW_CACHE, config);
    let events = [
        ("ref-cycles", Attr::hardware(hardware::REF_CYCLES)),
        ("generic event 99", Attr::hardware(99)),
        ("cache 99", cache(99)),
        ("cache operation 99", cache(99 << 8)),
        ("cache result 99", cache(99 << 16)),
    ];
    each(events, |(name, attr)| {
        refused(name, open(attr), &[EINVAL, ENOENT])
    })
}

fn missing_features() -> Result {
    // A board with program trace has branch stacks, but not of aborted transactions.
    let aborts = if Pmu::named("cs_etm").is_ok() {
        1 << 7
    } else {
        0
    };
    let branch_stack = Attr {
        branch_sample_type: branch::ANY | aborts,
        ..cycles().period(1_000_000).sampling(sample::BRANCH_STACK)
    };
    refused("a branch stack", open(branch_stack), &[EOPNOTSUPP])
}

/// A task is never the idle task. A CPU's counters cannot leave that one out.
fn not_idle() -> Result {
    board::need_event_counters()?;
    let attr = instructions().with(flag::EXCLUDE_IDLE);
    let found = quiet_count(attr, || spin(INSTRUCTIONS))?;
    within("instructions:I", found, INSTRUCTIONS.into(), 1.0)?;
    let of_cpu = attr.open(Target::Cpu(0));
    refused("exclude_idle for a CPU", of_cpu, &[EINVAL, EOPNOTSUPP])
}

/// A 32-bit kernel runs no guests.
fn guest_only() -> Result {
    each(both_kinds(), |(name, attr)| {
        let attr = attr.with(flag::EXCLUDE_HOST).period(100_000);
        let profile = Profile::of(attr, || spin(INSTRUCTIONS))?;
        at_most(format!("{name}:G"), profile.reading.count as f64, 0.0)?;
        check(profile.samples.is_empty(), "it took samples")
    })
}

/// A group counts while its enabled members fit, however many others it has.
fn disabled_members() -> Result {
    let counters = board::need_event_counters()?;
    let mut log = fresh_log()?;
    let leader = open(instructions())?;
    let join = |_| instructions().with(flag::DISABLED).open_in(&leader);
    let members: Vec<_> = (0..counters).map(join).collect::<io::Result<_>>()?;
    let last = &members[counters - 1];
    last.enable()?;
    during(&leader, || spin(INSTRUCTIONS))?;
    let found = last.count()? as f64;
    within("the last member", found, INSTRUCTIONS.into(), 1.0)?;

    // It makes no difference that a member was opened enabled.
    let other = open(instructions())?;
    let join = |_| {
        instructions()
            .open_in(&other)
            .and_then(|member| member.disable().map(|()| member))
    };
    let _members: Vec<_> = (0..counters).map(join).collect::<io::Result<_>>()?;
    logged(&log.new_lines()?, &["too many events"])
}
