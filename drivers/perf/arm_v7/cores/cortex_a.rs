// SPDX-License-Identifier: GPL-2.0

//! The other Cortex-A cores of ARMv7. Their own events are numbered in each one's manual.

use super::{architected::*, Cache::*, Core, Generic::*, Outcome::*, PREFETCH, READ, WRITE};
use rust_pmu::engine::Slots;

// The numbers that the architecture recommends, which the A12, A15 and A17 follow.
const L1D_CACHE_LD: u8 = 0x40;
const L1D_CACHE_ST: u8 = 0x41;
const L1D_CACHE_REFILL_LD: u8 = 0x42;
const L1D_CACHE_REFILL_ST: u8 = 0x43;
const L1D_TLB_REFILL_LD: u8 = 0x4c;
const L1D_TLB_REFILL_ST: u8 = 0x4d;
const L2D_CACHE_LD: u8 = 0x50;
const L2D_CACHE_ST: u8 = 0x51;
const L2D_CACHE_REFILL_LD: u8 = 0x52;
const L2D_CACHE_REFILL_ST: u8 = 0x53;
const PC_WRITE_SPEC: u8 = 0x76;

const A5_PREFETCH_LINEFILL: u8 = 0xc2;
const A5_PREFETCH_DROPPED: u8 = 0xc3;

const A8_L2_ACCESS: u8 = 0x43;
const A8_L2_MISS: u8 = 0x44;
const A8_L1I_ACCESS: u8 = 0x50;
const A8_NOTHING_TO_ISSUE: u8 = 0x56;

const A12_PREFETCH_TLB_REFILL: u8 = 0xe7;

const V1: Core = Core {
    name: c"",
    is_pmu_v2: false,
    loses_overflows: Slots::NONE,
    named: &[PMU_V1],
    lacks: &[],
    generic: &[],
    cache: &[],
};

const V2: Core = Core {
    is_pmu_v2: true,
    named: &[PMU_V1, PMU_V2],
    generic: &[(Branches, PC_WRITE_SPEC), (BusCycles, BUS_CYCLES)],
    ..V1
};

pub(crate) static CORTEX_A5: Core = Core {
    name: c"armv7_cortex_a5",
    cache: &[
        (L1Data, PREFETCH, Access, A5_PREFETCH_LINEFILL),
        (L1Data, PREFETCH, Miss, A5_PREFETCH_DROPPED),
        (L1Instruction, READ, Access, L1I_CACHE),
        (L1Instruction, PREFETCH, Access, A5_PREFETCH_LINEFILL),
        (L1Instruction, PREFETCH, Miss, A5_PREFETCH_DROPPED),
    ],
    ..V1
};

pub(crate) static CORTEX_A7: Core = Core {
    name: c"armv7_cortex_a7",
    generic: &[(BusCycles, BUS_CYCLES)],
    cache: &[
        (L1Instruction, READ, Access, L1I_CACHE),
        (LastLevel, READ | WRITE, Access, L2D_CACHE),
        (LastLevel, READ | WRITE, Miss, L2D_CACHE_REFILL),
    ],
    ..V2
};

pub(crate) static CORTEX_A8: Core = Core {
    name: c"armv7_cortex_a8",
    // ARM erratum 628216: any counter's flag can be lost during a write to CP14 or CP15.
    loses_overflows: Slots::ALL,
    generic: &[(StalledFrontend, A8_NOTHING_TO_ISSUE)],
    cache: &[
        (L1Instruction, READ, Access, A8_L1I_ACCESS),
        (LastLevel, READ | WRITE, Access, A8_L2_ACCESS),
        (LastLevel, READ | WRITE, Miss, A8_L2_MISS),
    ],
    ..V1
};

const A12: Core = Core {
    name: c"armv7_cortex_a12",
    cache: &[
        (L1Data, READ, Access, L1D_CACHE_LD),
        (L1Data, WRITE, Access, L1D_CACHE_ST),
        (L1Instruction, READ, Access, L1I_CACHE),
        (LastLevel, READ, Access, L2D_CACHE_LD),
        (LastLevel, WRITE, Access, L2D_CACHE_ST),
        (LastLevel, READ | WRITE, Miss, L2D_CACHE_REFILL),
        (DataTlb, PREFETCH, Miss, A12_PREFETCH_TLB_REFILL),
    ],
    ..V2
};

pub(crate) static CORTEX_A12: Core = A12;

pub(crate) static CORTEX_A15: Core = Core {
    name: c"armv7_cortex_a15",
    cache: &[
        (L1Data, READ, Access, L1D_CACHE_LD),
        (L1Data, READ, Miss, L1D_CACHE_REFILL_LD),
        (L1Data, WRITE, Access, L1D_CACHE_ST),
        (L1Data, WRITE, Miss, L1D_CACHE_REFILL_ST),
        (L1Instruction, READ, Access, L1I_CACHE),
        (LastLevel, READ, Access, L2D_CACHE_LD),
        (LastLevel, READ, Miss, L2D_CACHE_REFILL_LD),
        (LastLevel, WRITE, Access, L2D_CACHE_ST),
        (LastLevel, WRITE, Miss, L2D_CACHE_REFILL_ST),
        (DataTlb, READ, Miss, L1D_TLB_REFILL_LD),
        (DataTlb, WRITE, Miss, L1D_TLB_REFILL_ST),
    ],
    ..V2
};

pub(crate) static CORTEX_A17: Core = Core {
    name: c"armv7_cortex_a17",
    ..A12
};
