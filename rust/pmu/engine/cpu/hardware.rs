// SPDX-License-Identifier: GPL-2.0

//! What a driver tells the engine of a CPU's counters.

use crate::{
    api::{platform::Wiring, IrqsOff},
    engine::hardware::{Hardware, Request},
    slot::{Slot, Slots},
};

/// 32-bit counters that each CPU has for itself. Every function acts on the current CPU's.
pub trait CpuHardware: Hardware {
    /// Brings the PMU from any state to frozen, with every slot off and no overflow flagged.
    fn reset(&self, irqs: IrqsOff<'_>);

    /// Lets the overflows of `slots` interrupt, and no others. They are flagged either way.
    fn allow_interrupts(&self, irqs: IrqsOff<'_>, slots: Slots);

    /// Returns those of `slots` that have overflowed, and clears their flags. The flags of the
    /// other slots may be a program's.
    fn take_flags(&self, irqs: IrqsOff<'_>, slots: Slots) -> Slots;

    /// Clears a slot's overflow flag, then sets its counter.
    fn preset(&self, irqs: IrqsOff<'_>, slot: Slot, value: u32);

    /// Sets a running counter, and returns its value before. What it counts between the read and
    /// the write is lost, so those must be as close together as they can be.
    fn replace(&self, irqs: IrqsOff<'_>, slot: Slot, value: u32) -> u32;

    /// The same, but takes `events` off the counter.
    fn rewind(&self, irqs: IrqsOff<'_>, slot: Slot, events: u32) -> u32;

    /// Switches some programmed slots on and others off. For a PMU without a mode filter, ARM's
    /// entry code does the same, and takes a slot's number for its bit in `PMCNTENSET`.
    fn switch(irqs: IrqsOff<'_>, on: Slots, off: Slots);

    /// Makes an overflow happen on a PMU that has just been reset, and leaves the PMU running.
    fn provoke_overflow(&self, irqs: IrqsOff<'_>);

    /// Returns whether `request` counts only in the modes that its event asks for, although the
    /// PMU has no [mode filter](CpuDescription::mode_filter).
    fn is_filtered(&self, _request: &Request<Self::SlotConfig>) -> bool {
        false
    }

    /// Returns whether `config` counts the branches that are taken, as a branch stack lists them.
    fn counts_taken_branches(&self, _config: Self::SlotConfig) -> bool {
        false
    }

    /// Returns the counters, if the hardware can let user mode read them.
    fn user_counters(&self) -> Option<UserCounters<Self::SlotConfig>> {
        None
    }

    /// Lets user mode reach the [counters](Self::user_counters), or stops it.
    fn allow_user_access(&self, _irqs: IrqsOff<'_>, _allow: bool) {}
}

/// The counters that user mode can be given. It knows each by its slot's number plus one.
#[derive(Clone, Copy)]
pub struct UserCounters<C> {
    /// All of them.
    pub slots: Slots,
    /// The one that counts only cycles.
    pub cycle_counter: Slot,
    /// What makes a slot count all cycles.
    pub cycles: C,
}

/// What the engine must know of a CPU PMU.
pub struct CpuDescription {
    /// Its CPUs and interrupts.
    pub wiring: Wiring,
    /// Whether [`Hardware::decode`] has the hardware exclude user or kernel mode as asked. If not,
    /// the engine does what software can.
    pub mode_filter: bool,
    /// The slots that may overflow without saying so. The engine watches them with a timer.
    pub unreliable: Slots,
}
