// SPDX-License-Identifier: GPL-2.0

//! What differs between the cores: their events, and their faults.

mod architected;
mod cortex_a15;
mod cortex_a17;
mod cortex_a5_a7;
mod cortex_a8;
mod cortex_a9;
mod generic;
mod kind;
mod processor;

pub(crate) use architected::{
    BR_IMMED_RETIRED, BR_PRED, CPU_CYCLES, CYCLE_COUNTER, INST_RETIRED, PC_WRITE_RETIRED,
};
pub(crate) use cortex_a15::CORTEX_A15;
pub(crate) use cortex_a17::{CORTEX_A12, CORTEX_A17};
pub(crate) use cortex_a5_a7::{CORTEX_A5, CORTEX_A7};
pub(crate) use cortex_a8::CORTEX_A8;
pub(crate) use cortex_a9::CORTEX_A9;
pub(crate) use kind::Core;
pub(crate) use processor::{MainId, Processor};

use rust_pmu::engine::Slot;

/// The cores that `MIDR` can identify.
static KNOWN: [&Core; 6] = [
    &CORTEX_A5,
    &CORTEX_A7,
    &CORTEX_A8,
    &CORTEX_A9,
    &CORTEX_A15,
    &CORTEX_A17,
];

/// The cycle counter's bit in the enable and overflow registers.
pub(crate) const CYCLE_SLOT: Slot = Slot::new(31);
