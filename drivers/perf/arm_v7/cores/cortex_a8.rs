// SPDX-License-Identifier: GPL-2.0

//! The Cortex-A8 (ARM DDI 0344).

use super::{
    generic::{Cache::*, Generic::*, Outcome::*, READ, WRITE},
    kind::Core,
};
use rust_pmu::engine::Slots;

const L2_ACCESS: u8 = 0x43;
const L2_MISS: u8 = 0x44;
const L1I_ACCESS: u8 = 0x50;
const NOTHING_TO_ISSUE: u8 = 0x56;

const OWN: &[(&str, u8)] = &[
    ("write_buffer_full", 0x40),
    ("l2_store_merged", 0x41),
    ("l2_store_bufferable", 0x42),
    ("l2_access", L2_ACCESS),
    ("l2_miss", L2_MISS),
    ("axi_read", 0x45),
    ("axi_write", 0x46),
    ("mem_replay", 0x47),
    ("mem_replay_unaligned", 0x48),
    ("l1d_hash_miss", 0x49),
    ("l1i_hash_miss", 0x4a),
    ("l1d_page_color_alias", 0x4b),
    ("neon_l1d_hit", 0x4c),
    ("neon_l1d_access", 0x4d),
    ("neon_l2_access", 0x4e),
    ("neon_l2_hit", 0x4f),
    ("l1i_access", L1I_ACCESS),
    ("br_return_mis_pred", 0x51),
    ("br_direction_mis_pred", 0x52),
    ("br_pred_taken", 0x53),
    ("br_pred_executed_taken", 0x54),
    ("op_issued", 0x55),
    ("issue_empty", NOTHING_TO_ISSUE),
    ("inst_issued", 0x57),
    ("stall_neon_mrc", 0x58),
    ("stall_neon_queue", 0x59),
    ("neon_and_integer_busy", 0x5a),
    ("pmu_extin0", 0x70),
    ("pmu_extin1", 0x71),
    ("pmu_extin_both", 0x72),
];

pub(crate) static CORTEX_A8: Core = Core {
    name: c"armv7_cortex_a8",
    parts: &[0xc08],
    is_pmu_v2: false,
    // ARM erratum 628216: any counter's flag can be lost during a write to CP14 or CP15.
    loses_overflows: Slots::ALL,
    architected: &[0x00..=0x12],
    own: &[OWN],
    added: &[],
    generic: &[(StalledFrontend, NOTHING_TO_ISSUE)],
    cache: &[
        (L1Instruction, READ, Access, L1I_ACCESS),
        (LastLevel, READ | WRITE, Access, L2_ACCESS),
        (LastLevel, READ | WRITE, Miss, L2_MISS),
    ],
};
