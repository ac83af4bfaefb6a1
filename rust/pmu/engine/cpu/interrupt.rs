// SPDX-License-Identifier: GPL-2.0

//! The overflow interrupt.

use super::{
    engine::{CpuEngine, PerCpu},
    hardware::CpuHardware,
    overflow::{self, Cause},
};
use crate::{
    api::{irq::InterruptHandler, relay::RelayHandler, sample::Regs, Cpu},
    logic::period::Origin,
    slot::Slots,
};

/// Returns the slots whose overflows should interrupt now.
#[inline(always)]
fn enabled<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) -> Slots {
    match cpu.data().has_interrupt.get() {
        true => cpu.occupied().without(cpu.data().load.muted.get()),
        false => Slots::NONE,
    }
}

/// Enables the interrupt of each slot that has an event, and no other.
///
/// This follows each change of events, and writes all the enables. So it also undoes what another
/// module has done to them.
#[inline(always)]
pub(super) fn update_enables<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) {
    cpu.pmu()
        .hardware
        .allow_interrupts(cpu.irqs(), enabled(cpu));
}

/// Handles this CPU's overflows, and returns whether it had any.
#[inline(always)]
fn handle<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, cause: Cause) -> bool {
    let (this, irqs) = (cpu.pmu(), cpu.irqs());
    // Rarely, a call is answered outside an interrupt, with no registers for a sample. The line
    // then stays high, and the call comes again.
    let Some(regs) = Regs::interrupted(irqs) else {
        return false;
    };
    // An overflow during the handler would keep the line high, and no edge would ever come again.
    // Masking lowers the line, and unmasking raises it anew if a flag is set.
    if this.edge_triggered {
        this.hardware.allow_interrupts(irqs, Slots::NONE);
    }
    let overflowed = this.hardware.take_flags(irqs, enabled(cpu));
    if overflowed.is_empty() {
        return handle_stray(cpu);
    }

    let mut origin = cpu.data().last_interrupt.take(irqs, regs);
    if overflowed.has_several() && cause == Cause::Interrupt {
        origin = origin.max(origin_of_several(cpu, overflowed));
    }
    for slot in overflowed.iter() {
        if let Some(event) = cpu.events(slot).next() {
            overflow::handle(cpu, event, regs, cause, origin);
        }
    }
    if this.edge_triggered {
        update_enables(cpu);
    }
    true
}

/// Of overflows that come together, all but one have happened on the way into the interrupt.
#[cold]
fn origin_of_several<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, slots: Slots) -> Origin {
    let mut events = slots.iter().flat_map(|slot| cpu.events(slot));
    match events.any(|event| event.with_state(|state| state.is_overloaded()) == Some(true)) {
        true => Origin::Overload,
        false => Origin::Interrupt,
    }
}

/// Handles an interrupt that is for no event. Returns whether it is the one that a test awaits.
#[cold]
fn handle_stray<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) -> bool {
    update_enables(cpu);
    let awaits = &cpu.data().awaits_interrupt;
    let has_come = awaits.get()
        && !cpu
            .pmu()
            .hardware
            .take_flags(cpu.irqs(), Slots::ALL)
            .is_empty();
    awaits.set(awaits.get() && !has_come);
    has_come
}

impl<H: CpuHardware> InterruptHandler for CpuEngine<H> {
    #[inline(always)]
    fn interrupt(cpu: Cpu<'_, Self>) -> bool {
        handle(cpu, Cause::Interrupt)
    }
}

impl<H: CpuHardware> RelayHandler for CpuEngine<H> {
    fn may_interrupt(data: &PerCpu, occupied: Slots) -> bool {
        data.awaits_interrupt.get() || (data.has_interrupt.get() && !occupied.is_empty())
    }

    fn answer(cpu: Cpu<'_, Self>) -> bool {
        handle(cpu, Cause::Call)
    }
}
