// SPDX-License-Identifier: GPL-2.0

//! Random events: mostly valid, so that the counters stay busy, and some not.

use crate::machine::{Family, Unit};
use crate::random::Random;
use perf_event::{branch, flag, hardware, kind, read_format, sample, software, Attr, Target};
use std::ffi::CString;

/// Flags, each with the number of events among which one has it.
const FLAGS: [(u64, usize); 14] = [
    (flag::DISABLED, 4),
    (flag::INHERIT, 5),
    (flag::INHERIT_STAT, 10),
    (flag::PINNED, 15),
    (flag::EXCLUSIVE, 30),
    (flag::ENABLE_ON_EXEC, 15),
    (flag::REMOVE_ON_EXEC, 15),
    (flag::SIGTRAP | flag::REMOVE_ON_EXEC, 25),
    (flag::EXCLUDE_USER, 15),
    (flag::EXCLUDE_KERNEL, 10),
    (flag::EXCLUDE_HV, 15),
    (flag::EXCLUDE_IDLE, 50),
    (flag::EXCLUDE_GUEST, 20),
    (flag::PRECISE_IP_1, 50),
];

const SAMPLE_FIELDS: u64 = sample::IP
    | sample::TID
    | sample::TIME
    | sample::READ
    | sample::CALLCHAIN
    | sample::CPU
    | sample::PERIOD;

pub fn event(random: &mut Random, unit: &Unit) -> Attr {
    let is_software = random.one_in(8);
    let mut attr = match unit.family {
        _ if is_software => software_event(random),
        Family::Cpu => cpu_event(random, unit),
        Family::Pcie => pcie_event(random, unit),
        Family::Trace => trace_event(random, unit),
    };
    for (flags, odds) in FLAGS {
        if random.one_in(odds) {
            attr.flags |= flags;
        }
    }
    if random.one_in(4) {
        attr.read_format |= read_format::GROUP;
    }
    if !is_software && random.one_in(10) {
        spoil(random, &mut attr);
    }
    attr
}

/// `threads` are the IDs of the workers.
pub fn target(random: &mut Random, family: Family, cpus: usize, threads: &[u32]) -> Target {
    let cpu = random.below(cpus);
    match random.below(10) {
        1.. if family == Family::Pcie => Target::Cpu(cpu),
        0..4 => Target::ThisThread,
        4 => Target::ThisThreadOn(cpu),
        5..7 => Target::Task(*random.pick(threads)),
        _ => Target::Cpu(cpu),
    }
}

/// A period or a frequency, now and then at an edge of what a counter holds.
pub fn pace(random: &mut Random, is_frequency: bool) -> u64 {
    const EDGES: [u64; 8] = [0, 1, 2, 100, (1 << 31) - 1, 1 << 31, 1 << 32, (1 << 63) - 1];
    match random.below(8) {
        0 => *random.pick(&EDGES),
        1 => random.wild(),
        _ if is_frequency => 1 + random.below(crate::SAMPLE_RATE_LIMIT) as u64,
        _ => 20_000 + random.below(2_000_000) as u64,
    }
}

/// Leads or joins groups of hardware events.
fn software_event(random: &mut Random) -> Attr {
    let events = [
        software::DUMMY,
        software::CONTEXT_SWITCHES,
        software::CPU_CLOCK,
    ];
    Attr::software(*random.pick(&events))
}

fn cpu_event(random: &mut Random, unit: &Unit) -> Attr {
    let common = [hardware::CYCLES, hardware::INSTRUCTIONS, hardware::BRANCHES];
    let cache = random.below(7) | (random.below(3) << 8) | (random.below(2) << 16);
    let attr = match random.below(10) {
        0..5 => Attr::hardware(*random.pick(&common)),
        5 => Attr::hardware((u64::from(unit.pmu.kind) << 32) | random.below(10) as u64),
        6 => Attr::new(kind::HW_CACHE, cache as u64),
        7 => Attr::raw(random.below(0x100) as u64),
        _ => unit
            .pmu
            .attr(*random.pick(&[0x06, 0x07, 0x0c, 0x11, 0x68, 0xff])),
    };
    let mut attr = match random.below(4) {
        0 => attr.period(pace(random, false)),
        1 => attr.frequency(pace(random, true)),
        _ => return attr,
    };
    if random.one_in(8) {
        let kind = *random.pick(&[branch::ANY, branch::ANY, branch::ANY_CALL, branch::COND]);
        attr.branch_sample_type = kind | (random.bits() & (branch::USER | branch::KERNEL));
        attr.sample_type |= sample::BRANCH_STACK;
    }
    attr.sampling(random.bits() & SAMPLE_FIELDS)
}

fn pcie_event(random: &mut Random, unit: &Unit) -> Attr {
    const EXTENSION: u64 = 1 << 16;
    // Few values, so that members of a group often share a slot.
    let code = *random.pick(&[0x0104, 0x0104, 0x0804, 0x0010, 0x0210, 0x0fff]);
    let mut attr = unit.pmu.attr(code | (random.bits() & EXTENSION));
    if random.one_in(4) {
        attr.config1 = random.below(1 << 12) as u64;
    }
    attr.config2 = match random.below(8) {
        0 => (random.below(0x500) as u64) << 16,
        _ => *random.pick(&[1, 1, 2, 3]),
    };
    attr
}

fn trace_event(random: &mut Random, unit: &Unit) -> Attr {
    let option = 1 << random.below(32);
    let attr = unit.pmu.attr(if random.one_in(4) { option } else { 0 });
    attr.with(random.bits() & flag::EXCLUDE_KERNEL).period(1)
}

/// Up to one range more than a PTM has, each anywhere in memory or in the running program.
pub fn address_filter(random: &mut Random) -> CString {
    // The core would follow /proc/self/exe under a lock that lockdep objects to.
    let program = std::env::current_exe().expect("/proc is mounted");
    let in_program = format!("@{}", program.display());
    let range = |_| {
        let (start, size) = (random.wild() as u32, random.wild() as u32);
        let file = if random.one_in(2) { "" } else { &in_program };
        format!("filter {start:#x}/{size:#x}{file} ")
    };
    let ranges: Vec<String> = (0..5).map(range).collect();
    CString::new(ranges[..random.below(6)].concat()).expect("it has no NUL")
}

fn spoil(random: &mut Random, attr: &mut Attr) {
    let value = random.wild();
    match random.below(7) {
        0 => attr.config = value,
        1 => attr.config1 = value,
        2 => attr.config2 = value,
        3 => attr.config3 = value,
        4 => attr.sample_period = value,
        5 => attr.aux_action = value as u32 & 7,
        _ => {
            attr.sample_type |= sample::BRANCH_STACK;
            attr.branch_sample_type = value & 0xff;
        }
    }
}
