// SPDX-License-Identifier: GPL-2.0

//! Events that the hardware cannot count must not open.

use crate::board;
use crate::measure::*;
use perf_event::errno::{EINVAL, ENOENT, EOPNOTSUPP};
use perf_event::{flag, hardware, kind, sample, Attr};
use tap::{Result, Test};

pub const TESTS: &[Test] = &[
    ("refusals/raw-code-out-of-range", raw_code_out_of_range),
    ("refusals/unknown-events", unknown_events),
    ("refusals/missing-features", missing_features),
];

fn raw_code_out_of_range() -> Result {
    let pmu = board::pmu()?;
    each([0x100, 0x1211, 0x8000_0011, 0x1_0000_0011], |code| {
        each([Attr::raw(code), pmu.attr(code)], |attr| {
            refused(
                format_args!("code {code:#x}"),
                open(attr),
                &[EINVAL, ENOENT],
            )
        })
    })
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
    const ANY_BRANCH: u64 = 1 << 3;
    let branch_stack = Attr {
        branch_sample_type: ANY_BRANCH,
        ..cycles().period(1_000_000).sampling(sample::BRANCH_STACK)
    };
    refused("a branch stack", open(branch_stack), &[EOPNOTSUPP])?;
    let not_idle = open(cycles().with(flag::EXCLUDE_IDLE));
    refused("exclude_idle", not_idle, &[EINVAL, EOPNOTSUPP])
}
