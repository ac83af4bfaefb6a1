// SPDX-License-Identifier: GPL-2.0

//! The Cortex-A5 (ARM DDI 0433), and the Cortex-A7 (ARM DDI 0464), which has all of its events.

use super::{
    architected::*,
    generic::{Cache::*, Generic::*, Outcome::*, PREFETCH, READ, WRITE},
    kind::Core,
};
use rust_pmu::engine::Slots;

const PREFETCH_LINEFILL: u8 = 0xc2;
const PREFETCH_DROPPED: u8 = 0xc3;

const OWN: &[(&str, u8)] = &[
    ("ext_mem_request", 0xc0),
    ("ext_mem_request_uncached", 0xc1),
    ("prefetch_linefill", PREFETCH_LINEFILL),
    ("prefetch_linefill_dropped", PREFETCH_DROPPED),
    ("read_alloc_enter", 0xc4),
    ("read_alloc", 0xc5),
    ("etm_extout0", 0xc7),
    ("etm_extout1", 0xc8),
    ("stall_store_buffer", 0xc9),
];

pub(crate) static CORTEX_A5: Core = Core {
    name: c"armv7_cortex_a5",
    parts: &[0xc05],
    is_pmu_v2: false,
    loses_overflows: Slots::NONE,
    architected: &[0x00..=0x15, 0x86..=0x87],
    own: &[OWN],
    added: &[],
    generic: &[],
    cache: &[
        (L1Data, PREFETCH, Access, PREFETCH_LINEFILL),
        (L1Data, PREFETCH, Miss, PREFETCH_DROPPED),
        (L1Instruction, READ, Access, L1I_CACHE),
        (L1Instruction, PREFETCH, Access, PREFETCH_LINEFILL),
        (L1Instruction, PREFETCH, Miss, PREFETCH_DROPPED),
    ],
};

pub(crate) static CORTEX_A7: Core = Core {
    name: c"armv7_cortex_a7",
    parts: &[0xc07],
    is_pmu_v2: true,
    loses_overflows: Slots::NONE,
    architected: &[0x00..=0x19, 0x1d..=0x1d, 0x60..=0x61, 0x86..=0x87],
    own: &[OWN, &[("data_snooped", 0xca)]],
    added: &[],
    generic: &[(BusCycles, BUS_CYCLES)],
    cache: &[
        (L1Instruction, READ, Access, L1I_CACHE),
        (LastLevel, READ | WRITE, Access, L2D_CACHE),
        (LastLevel, READ | WRITE, Miss, L2D_CACHE_REFILL),
    ],
};
