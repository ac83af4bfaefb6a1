// SPDX-License-Identifier: GPL-2.0

//! The events that the architecture numbers or recommends a number for (ARM DDI 0406), and what
//! perf's generic events mean unless a core says otherwise. No core has all of these events.

use super::generic::{Cache::*, CacheEvent, Generic, Generic::*, Outcome::*, READ, WRITE};

/// Not an event of the hardware: the number by which user space asks for the cycle counter.
pub(crate) const CYCLE_COUNTER: u8 = 0xff;

/// Defines a constant for each event, and `$list` with its name in sysfs.
macro_rules! events {
    ($list:ident: $($code:literal $constant:ident $name:literal,)*) => {
        $(pub(crate) const $constant: u8 = $code;)*
        pub(super) const $list: &[(&str, u8)] = &[$(($name, $constant)),*];
    };
}

events! { NAMED:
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
    0x40 L1D_CACHE_LD "l1d_cache_ld",
    0x41 L1D_CACHE_ST "l1d_cache_st",
    0x42 L1D_CACHE_REFILL_LD "l1d_cache_refill_ld",
    0x43 L1D_CACHE_REFILL_ST "l1d_cache_refill_st",
    0x46 L1D_CACHE_WB_VICTIM "l1d_cache_wb_victim",
    0x47 L1D_CACHE_WB_CLEAN "l1d_cache_wb_clean",
    0x48 L1D_CACHE_INVAL "l1d_cache_inval",
    0x4c L1D_TLB_REFILL_LD "l1d_tlb_refill_ld",
    0x4d L1D_TLB_REFILL_ST "l1d_tlb_refill_st",
    0x50 L2D_CACHE_LD "l2d_cache_ld",
    0x51 L2D_CACHE_ST "l2d_cache_st",
    0x52 L2D_CACHE_REFILL_LD "l2d_cache_refill_ld",
    0x53 L2D_CACHE_REFILL_ST "l2d_cache_refill_st",
    0x56 L2D_CACHE_WB_VICTIM "l2d_cache_wb_victim",
    0x57 L2D_CACHE_WB_CLEAN "l2d_cache_wb_clean",
    0x58 L2D_CACHE_INVAL "l2d_cache_inval",
    0x60 BUS_ACCESS_LD "bus_access_ld",
    0x61 BUS_ACCESS_ST "bus_access_st",
    0x62 BUS_ACCESS_SHARED "bus_access_shared",
    0x63 BUS_ACCESS_NOT_SHARED "bus_access_not_shared",
    0x64 BUS_ACCESS_NORMAL "bus_access_normal",
    0x65 BUS_ACCESS_PERIPH "bus_access_periph",
    0x66 MEM_ACCESS_LD "mem_access_ld",
    0x67 MEM_ACCESS_ST "mem_access_st",
    0x68 UNALIGNED_LD_SPEC "unaligned_ld_spec",
    0x69 UNALIGNED_ST_SPEC "unaligned_st_spec",
    0x6a UNALIGNED_LDST_SPEC "unaligned_ldst_spec",
    0x6c LDREX_SPEC "ldrex_spec",
    0x6d STREX_PASS_SPEC "strex_pass_spec",
    0x6e STREX_FAIL_SPEC "strex_fail_spec",
    0x6f STREX_SPEC "strex_spec",
    0x70 LD_SPEC "ld_spec",
    0x71 ST_SPEC "st_spec",
    0x72 LDST_SPEC "ldst_spec",
    0x73 DP_SPEC "dp_spec",
    0x74 ASE_SPEC "ase_spec",
    0x75 VFP_SPEC "vfp_spec",
    0x76 PC_WRITE_SPEC "pc_write_spec",
    0x78 BR_IMMED_SPEC "br_immed_spec",
    0x79 BR_RETURN_SPEC "br_return_spec",
    0x7a BR_INDIRECT_SPEC "br_indirect_spec",
    0x7c ISB_SPEC "isb_spec",
    0x7d DSB_SPEC "dsb_spec",
    0x7e DMB_SPEC "dmb_spec",
    0x81 EXC_UNDEF "exc_undef",
    0x86 EXC_IRQ "exc_irq",
    0x87 EXC_FIQ "exc_fiq",
    0x8a EXC_HVC "exc_hvc",
}

pub(super) const GENERIC: &[(Generic, u8)] = &[
    (Cycles, CYCLE_COUNTER),
    (Instructions, INST_RETIRED),
    (CacheReferences, L1D_CACHE),
    (CacheMisses, L1D_CACHE_REFILL),
    // `PC_WRITE_RETIRED` lacks the untaken branches, and `BR_IMMED_RETIRED` the indirect ones.
    (Branches, BR_PRED),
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
