// SPDX-License-Identifier: GPL-2.0

//! The overflow interrupt.

use super::{filter, governor, polling, scope::CpuState, CpuEngine, CpuHardware};
use crate::{
    api::{
        irq::InterruptHandler,
        sample::{self, Regs},
        Cpu, Event,
    },
    engine::{
        counting::{Engine, Phase, State},
        Slots,
    },
};

impl<H: CpuHardware> InterruptHandler for CpuEngine<H> {
    #[inline]
    fn interrupt(cpu: Cpu<'_, Self>) -> bool {
        let overflowed = cpu.pmu().hardware.take_overflows(cpu.irqs());
        if overflowed.is_empty() {
            return false;
        }
        let timed_from = governor::enter(cpu);
        let delivered = service(cpu, overflowed);
        governor::leave(cpu, timed_from, delivered);
        true
    }
}

/// Returns whether the core got any sample.
#[inline(always)]
fn service<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, overflowed: Slots) -> bool {
    let mut delivered = false;
    for slot in overflowed.iter() {
        let Some(event) = cpu.events(slot).next() else {
            continue;
        };
        // Delivering re-enters `stop` and `start`, so the state is given back first.
        if let Some(weight @ 1..) = event.with_state(|state| renew(event, state)) {
            delivered |= emit(event, weight);
        }
    }
    delivered
}

/// Begins the next period of an event whose counter has passed zero. Returns the weight of the
/// sample that is due, or zero.
///
/// The period is chosen before the counter is read, so that one quick read and write is enough.
#[inline(always)]
fn renew<H: CpuHardware>(event: Event<'_, CpuEngine<H>>, state: &mut State<CpuState>) -> u64 {
    if state.phase == Phase::Stopped {
        return 0;
    }
    let own = &mut state.scope;
    let to_zero = own.mark.wrapping_neg();
    if own.polled {
        polling::interrupted(event.irqs(), own, to_zero);
    }
    own.period.advance(to_zero.into());
    let weight = own.period.renew(|| event.irqs().clock());

    let span = own.period.span();
    let overshoot = event
        .pmu()
        .hardware
        .rewind(event.irqs(), event.slot(), span);
    own.period.advance((overshoot as i32).into());
    own.mark = overshoot.wrapping_sub(span);
    Engine::account(event, state, overshoot as usize);
    state.previous = state.scope.mark as usize;

    if state.scope.mark as i32 >= 0 || state.scope.period.has_expired() {
        return weight + catch_up(event, state);
    }
    weight
}

/// Skips the periods that have been missed, and sets the counter for the next. Returns the weight
/// that this adds to the sample. The period and the count must be up to date at `mark`.
#[cold]
pub(super) fn catch_up<H: CpuHardware>(
    event: Event<'_, CpuEngine<H>>,
    state: &mut State<CpuState>,
) -> u64 {
    let (hardware, irqs, slot) = (&event.pmu().hardware, event.irqs(), event.slot());
    let mut weight = 0;
    // Counting on while it is being set, the counter can pass zero again. It then has to be set
    // outright, and those few events are the price of a period that short.
    for outright in [false, true] {
        let own = &mut state.scope;
        weight += own.period.catch_up();
        let target = own.period.span().wrapping_neg();
        if outright {
            hardware.preset(irqs, slot, target);
            own.mark = target;
        } else {
            let shift = own.mark.wrapping_sub(target);
            hardware.clear_overflow(irqs, slot);
            let value = hardware.rewind(irqs, slot, shift);
            own.period.advance(value.wrapping_sub(own.mark).into());
            own.mark = value.wrapping_sub(shift);
            Engine::account(event, state, value as usize);
        }
        state.previous = state.scope.mark as usize;
        if (state.scope.mark as i32) < 0 {
            break;
        }
    }
    // The periods missed were the kernel's, which a filter by sample must not bill to the user.
    if state.phase == Phase::Concealed {
        0
    } else {
        weight
    }
}

/// Takes a sample, and returns whether the core got it.
#[inline(always)]
pub(super) fn emit<H: CpuHardware>(event: Event<'_, CpuEngine<H>>, weight: u64) -> bool {
    let regs = Regs::interrupted(event.irqs()).and_then(|regs| filter::apply(event, regs, weight));
    regs.map(|regs| sample::deliver(event, regs, weight))
        .is_some()
}
