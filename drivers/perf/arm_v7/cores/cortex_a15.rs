// SPDX-License-Identifier: GPL-2.0

//! The Cortex-A15 (ARM DDI 0438, section 11.6). All of its events have the architecture's numbers.

use super::{
    architected::*,
    generic::{Cache::*, Generic::*, Outcome::*, READ, WRITE},
    kind::Core,
};
use rust_pmu::engine::Slots;

pub(crate) static CORTEX_A15: Core = Core {
    name: c"armv7_cortex_a15",
    parts: &[0xc0f],
    is_pmu_v2: true,
    loses_overflows: Slots::NONE,
    architected: &[0x00..=0x05, 0x08..=0x0b, 0x10..=0x6e, 0x70..=0x7e],
    own: &[],
    added: &[],
    generic: &[(Branches, PC_WRITE_SPEC), (BusCycles, BUS_CYCLES)],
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
};
