// SPDX-License-Identifier: GPL-2.0

//! The Cortex-A17 (ARM DDI 0535), whose first revision was sold as the Cortex-A12.

use super::{
    architected::*,
    generic::{Cache::*, Generic::*, Outcome::*, PREFETCH, READ, WRITE},
    kind::Core,
};
use rust_pmu::engine::Slots;

const PLD_TLB_REFILL: u8 = 0xe7;

const OWN: &[(&str, u8)] = &[
    ("stall_icache", 0xc0),
    ("stall_itlb", 0xc1),
    ("l1i_tag_read", 0xc2),
    ("l1i_data_read", 0xc3),
    ("btac_read", 0xc4),
    ("data_snooped", 0xca),
    ("load_store_unit_full", 0xd3),
    ("load_store_queue_full", 0xd8),
    ("dp_queue_full", 0xd9),
    ("data_engine_queue_full", 0xda),
    ("neon_condition_flush", 0xdb),
    ("hyp_trap", 0xdc),
    ("ptm_extout0", 0xde),
    ("ptm_extout1", 0xdf),
    ("walk_cycles", 0xe0),
    ("walk_cycles_stage1", 0xe1),
    ("walk_cycles_stage2", 0xe2),
    ("walk_cycles_data", 0xe3),
    ("walk_cycles_inst", 0xe4),
    ("walk_cycles_prefetch", 0xe5),
    ("walk_cycles_cp15", 0xe6),
    ("l1_tlb_refill_pld", PLD_TLB_REFILL),
    ("l1_tlb_refill_cp15", 0xe8),
    ("l1_tlb_flush", 0xe9),
    ("l2_tlb", 0xea),
    ("l2_tlb_miss", 0xeb),
];

const A17: Core = Core {
    name: c"armv7_cortex_a17",
    parts: &[0xc0d, 0xc0e],
    is_pmu_v2: true,
    loses_overflows: Slots::NONE,
    architected: &[
        0x01..=0x05,
        0x08..=0x0b,
        0x10..=0x19,
        0x1b..=0x41,
        0x50..=0x51,
        0x56..=0x58,
        0x62..=0x6c,
        0x6e..=0x81,
        0x8a..=0x8a,
    ],
    own: &[OWN],
    added: &[],
    generic: &[(Branches, PC_WRITE_SPEC), (BusCycles, BUS_CYCLES)],
    cache: &[
        (L1Data, READ, Access, L1D_CACHE_LD),
        (L1Data, WRITE, Access, L1D_CACHE_ST),
        (L1Instruction, READ, Access, L1I_CACHE),
        (LastLevel, READ, Access, L2D_CACHE_LD),
        (LastLevel, WRITE, Access, L2D_CACHE_ST),
        (LastLevel, READ | WRITE, Miss, L2D_CACHE_REFILL),
        (DataTlb, PREFETCH, Miss, PLD_TLB_REFILL),
    ],
};

pub(crate) static CORTEX_A17: Core = A17;

pub(crate) static CORTEX_A12: Core = Core {
    name: c"armv7_cortex_a12",
    ..A17
};
