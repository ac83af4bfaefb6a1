// SPDX-License-Identifier: GPL-2.0

//! The events that the architecture numbers (ARM DDI 0406, section C12.8), and what perf's generic
//! events mean unless a core says otherwise.

use super::{Cache::*, CacheEvent, Generic, Generic::*, Outcome::*, CYCLE_COUNTER, READ, WRITE};

/// Defines a constant for each event, and `$list` with its name in sysfs.
macro_rules! events {
    ($list:ident: $($code:literal $constant:ident $name:literal,)*) => {
        $(pub(crate) const $constant: u8 = $code;)*
        pub(super) const $list: &[(&str, u8)] = &[$(($name, $constant)),*];
    };
}

events! { PMU_V1:
    0x00 SW_INCR "sw_incr",
    0x01 L1I_CACHE_REFILL "l1i_cache_refill",
    0x02 L1I_TLB_REFILL "l1i_tlb_refill",
    0x03 L1D_CACHE_REFILL "l1d_cache_refill",
    0x04 L1D_CACHE "l1d_cache",
    0x05 L1D_TLB_REFILL "l1d_tlb_refill",
    0x06 LD_RETIRED "ld_retired",
    0x07 ST_RETIRED "st_retired",
    0x08 INST_RETIRED "inst_retired",
    0x09 EXC_TAKEN "exc_taken",
    0x0a EXC_RETURN "exc_return",
    0x0b CID_WRITE_RETIRED "cid_write_retired",
    0x0c PC_WRITE_RETIRED "pc_write_retired",
    0x0d BR_IMMED_RETIRED "br_immed_retired",
    0x0e BR_RETURN_RETIRED "br_return_retired",
    0x0f UNALIGNED_LDST_RETIRED "unaligned_ldst_retired",
    0x10 BR_MIS_PRED "br_mis_pred",
    0x11 CPU_CYCLES "cpu_cycles",
    0x12 BR_PRED "br_pred",
}

events! { PMU_V2:
    0x13 MEM_ACCESS "mem_access",
    0x14 L1I_CACHE "l1i_cache",
    0x15 L1D_CACHE_WB "l1d_cache_wb",
    0x16 L2D_CACHE "l2d_cache",
    0x17 L2D_CACHE_REFILL "l2d_cache_refill",
    0x18 L2D_CACHE_WB "l2d_cache_wb",
    0x19 BUS_ACCESS "bus_access",
    0x1a MEMORY_ERROR "memory_error",
    0x1b INST_SPEC "inst_spec",
    0x1c TTBR_WRITE_RETIRED "ttbr_write_retired",
    0x1d BUS_CYCLES "bus_cycles",
}

pub(super) const GENERIC: &[(Generic, u8)] = &[
    (Cycles, CYCLE_COUNTER),
    (Instructions, INST_RETIRED),
    (CacheReferences, L1D_CACHE),
    (CacheMisses, L1D_CACHE_REFILL),
    (Branches, PC_WRITE_RETIRED),
    (BranchMisses, BR_MIS_PRED),
];

pub(super) const CACHE: &[CacheEvent] = &[
    (L1Data, READ | WRITE, Access, L1D_CACHE),
    (L1Data, READ | WRITE, Miss, L1D_CACHE_REFILL),
    (L1Instruction, READ, Miss, L1I_CACHE_REFILL),
    (DataTlb, READ | WRITE, Miss, L1D_TLB_REFILL),
    (InstructionTlb, READ | WRITE, Miss, L1I_TLB_REFILL),
    (BranchPredictor, READ | WRITE, Access, BR_PRED),
    (BranchPredictor, READ | WRITE, Miss, BR_MIS_PRED),
];
