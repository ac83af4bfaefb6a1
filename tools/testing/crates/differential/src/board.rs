// SPDX-License-Identifier: GPL-2.0

//! The PMU under test as its manual describes it, and the known work that it counts.

use hisi_tests::model::{Kind, Packet};
use hisi_tests::Device;
use perf_event::{flag, hardware, kind, Attr, Pmu};
use std::{env, io};
use workloads::{Counts, Loop, BRANCHES, MEMORY, SPIN};

/// The bits of a raw code in which `PMXEVTYPER` has its mode filter.
pub const MODE_BITS: u64 = 0xc800_0000;

/// The PCIe events that have a name. The first three are latencies.
pub const PCIE_CODES: [u64; 9] = [
    0x10, 0x210, 0x11, 0x104, 0x804, 0x2004, 0x105, 0x405, 0x1005,
];

const LOOPS: [(Loop, u32); 3] = [(SPIN, 1500), (BRANCHES, 6000), (MEMORY, 4000)];

pub enum Board {
    Cpu(Core),
    /// The types of the PMU that sees the traffic, and of its neighbour.
    Pcie([u32; 2]),
}

pub struct Core {
    /// The PMU's type.
    pub kind: u32,
    pub is_a9: bool,
    pub has_mode_filter: bool,
    event_counters: usize,
    cycles_per_instruction: u64,
}

impl Board {
    pub fn find() -> io::Result<Self> {
        if let [first, second] = &Pmu::all("hisi_pcie")?[..] {
            return Ok(Self::Pcie([first.kind, second.kind]));
        }
        let pmus = Pmu::all("armv7_cortex_")?;
        let shift = env::var("ICOUNT").ok().and_then(|text| text.parse().ok());
        let ([pmu], Some::<u32>(shift)) = (&pmus[..], shift) else {
            return Err(io::Error::other("this needs a lab board with one CPU PMU"));
        };
        let core = pmu.name.trim_start_matches("armv7_cortex_");
        Ok(Self::Cpu(Core {
            kind: pmu.kind,
            is_a9: core == "a9",
            has_mode_filter: !matches!(core, "a8" | "a9"),
            event_counters: if matches!(core, "a7" | "a8") { 4 } else { 6 },
            cycles_per_instruction: 1 << shift,
        }))
    }

    /// Returns a function that does the same work at each call.
    pub fn work(&self) -> io::Result<Box<dyn Fn()>> {
        use Kind::*;
        if let Self::Cpu(_) = self {
            let run = || LOOPS.iter().for_each(|(code, turns)| code.run(*turns));
            return Ok(Box::new(run));
        }
        let mut packets = Vec::new();
        for kind in [RxWrite, RxRead, RxCompletion, TxWrite, TxRead, TxCompletion] {
            for (port, length) in [(0, 16), (2, 1), (0, 300), (1, 64), (4, 5), (0, 2)] {
                let write = Packet::write(length + kind as u16);
                packets.push(Packet {
                    kind,
                    port,
                    ..write
                });
            }
        }
        let device = Device::core(0)?;
        Ok(Box::new(move || device.model.inject(&packets)))
    }
}

pub fn is_software(attr: &Attr) -> bool {
    attr.kind == kind::SOFTWARE
}

/// Whether `attr` is this one of the generic events, with or without a PMU's type.
pub fn is_generic(attr: &Attr, event: u64) -> bool {
    attr.kind == kind::HARDWARE && attr.config as u32 == event as u32
}

impl Core {
    /// The event's code less the mode filter, if it is given by code.
    pub fn raw_code(&self, attr: &Attr) -> Option<u64> {
        (attr.kind == kind::RAW || attr.kind == self.kind).then_some(attr.config & !MODE_BITS)
    }

    /// Whether the event asks for the cycle counter.
    pub fn is_cycles(&self, attr: &Attr) -> bool {
        is_generic(attr, hardware::CYCLES) || self.raw_code(attr) == Some(0xff)
    }

    /// Whether there are counters for all of these events at once.
    pub fn fits(&self, events: &[Attr]) -> bool {
        let needed = events.iter().filter(|attr| !is_software(attr)).count();
        let has_cycles = events.iter().any(|attr| self.is_cycles(attr));
        needed <= self.event_counters + usize::from(has_cycles)
    }

    /// How much the system calls around the work may add to a count.
    pub fn margin(&self) -> u64 {
        2500 * self.cycles_per_instruction
    }

    /// What an event should count of the work, where that is known.
    pub fn truth(&self, attr: &Attr) -> Option<u64> {
        let total = |of: fn(Counts) -> u32| -> u64 {
            let each = LOOPS.map(|(code, turns)| u64::from(of(code.per_turn) * turns));
            each.iter().sum()
        };
        let instructions = total(|turn| turn.instructions);
        let by_mode = attr.flags & (flag::EXCLUDE_USER | flag::EXCLUDE_KERNEL) != 0;
        if attr.flags & flag::EXCLUDE_HOST != 0 {
            Some(0)
        } else if by_mode && !self.has_mode_filter {
            // The count may be an estimate from samples, and the work is too short for one.
            None
        } else if attr.flags & flag::EXCLUDE_USER != 0 {
            Some(0)
        } else if self.is_cycles(attr) || self.raw_code(attr) == Some(0x11) {
            Some(instructions * self.cycles_per_instruction)
        } else if is_generic(attr, hardware::INSTRUCTIONS) {
            Some(instructions)
        } else if is_generic(attr, hardware::BRANCHES) && self.is_a9 {
            Some(total(|turn| turn.branches))
        } else {
            match (self.raw_code(attr)?, self.is_a9) {
                (0x68, true) | (0x08, false) => Some(instructions),
                (0x06, true) => Some(total(|turn| turn.loads)),
                (0x07, true) => Some(total(|turn| turn.stores)),
                (0x0c, true) => Some(total(|turn| turn.taken_branches)),
                _ => None,
            }
        }
    }
}
