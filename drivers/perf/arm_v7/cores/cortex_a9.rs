// SPDX-License-Identifier: GPL-2.0

//! The Cortex-A9 (ARM DDI 0388, chapter 11).

use super::{generic::Generic::*, kind::Core};
use rust_pmu::engine::Slots;

const ICACHE_STALL: u8 = 0x60;
const NO_DISPATCH: u8 = 0x66;
const INST_RENAMED: u8 = 0x68;

const OWN: &[(&str, u8)] = &[
    ("java_bytecode", 0x40),
    ("java_sw_bytecode", 0x41),
    ("jazelle_backward_branch", 0x42),
    ("coherent_linefill_miss", 0x50),
    ("coherent_linefill_hit", 0x51),
    ("stall_icache", ICACHE_STALL),
    ("stall_dcache", 0x61),
    ("stall_main_tlb", 0x62),
    ("strex_passed", 0x63),
    ("strex_failed", 0x64),
    ("data_eviction", 0x65),
    ("issue_no_dispatch", NO_DISPATCH),
    ("issue_empty", 0x67),
    ("inst_renamed", INST_RENAMED),
    ("data_linefill", 0x69),
    ("prefetch_linefill", 0x6a),
    ("prefetch_hit", 0x6b),
    ("br_return_pred", 0x6e),
    ("inst_main_unit", 0x70),
    ("inst_second_unit", 0x71),
    ("inst_load_store", 0x72),
    ("inst_fp", 0x73),
    ("inst_neon", 0x74),
    ("stall_pld", 0x80),
    ("stall_write", 0x81),
    ("stall_main_itlb", 0x82),
    ("stall_main_dtlb", 0x83),
    ("stall_micro_itlb", 0x84),
    ("stall_micro_dtlb", 0x85),
    ("stall_dmb", 0x86),
    ("integer_clock_enabled", 0x8a),
    ("data_engine_clock_enabled", 0x8b),
    ("neon_clock_enabled", 0x8c),
    ("itlb_allocation", 0x8d),
    ("dtlb_allocation", 0x8e),
    ("isb", 0x90),
    ("dsb", 0x91),
    ("dmb", 0x92),
    ("external_interrupt", 0x93),
    ("ple_line_completed", 0xa0),
    ("ple_line_skipped", 0xa1),
    ("ple_fifo_flush", 0xa2),
    ("ple_request_completed", 0xa3),
    ("ple_fifo_overflow", 0xa4),
    ("ple_request_programmed", 0xa5),
];

pub(crate) static CORTEX_A9: Core = Core {
    name: c"armv7_cortex_a9",
    parts: &[0xc09],
    is_pmu_v2: false,
    // NXP ERR003719, which spares the cycle counter.
    loses_overflows: Slots::below(31),
    architected: &[0x00..=0x07, 0x09..=0x0d, 0x0f..=0x12],
    own: &[OWN],
    // The preload engine came with r2. The others are not in the manuals before r4's.
    added: &[(0xa0..=0xa5, 2), (0x69..=0x6b, 4), (0x8c..=0x8e, 4)],
    generic: &[
        (Instructions, INST_RENAMED),
        (StalledFrontend, ICACHE_STALL),
        (StalledBackend, NO_DISPATCH),
    ],
    cache: &[],
};
