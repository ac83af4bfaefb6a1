// SPDX-License-Identifier: GPL-2.0

//! What a CPU's timer does: it stands in for interrupts that do not come, and for the tick.
//!
//! A counter whose overflow may not interrupt is looked at often enough that it cannot lap. Once
//! the PMU has lost a sampling event's overflow, all such events are *polled*: the timer is set for
//! when the next overflow is forecast. A run of real interrupts ends that.

use super::{
    engine::CpuEngine,
    hardware::CpuHardware,
    interrupt,
    overflow::{self, Cause},
    state::{restart_user_reads, CpuEvent, State},
};
use crate::{
    api::{sample::Regs, Cpu},
    engine::{
        common::{now, Engine},
        timer,
    },
    logic::{period::Origin, units::Nanos},
    slot::Slots,
};

/// Half of a 32-bit counter's range lasts twice this at 2 GHz and two events a cycle.
const LAP_WAIT: Nanos = Nanos::from_millis(250);

/// The wait for a sampling event that the tick does not look at.
const SAMPLING_WAIT: Nanos = Nanos::from_millis(10);

/// How many overflows in a row must interrupt before events are no longer polled.
const TRUSTED_AFTER: u32 = 32;

/// Returns whether the event's overflows may fail to interrupt.
#[inline(always)]
fn is_unreliable<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, event: CpuEvent<'_, H>) -> bool {
    cpu.pmu().unreliable.contains(event.slot()) || !cpu.data().has_interrupt.get()
}

/// Returns whether the timer looks for a sampling event's overflows.
#[inline(always)]
pub(super) fn is_polled<H: CpuHardware>(
    cpu: Cpu<'_, CpuEngine<H>>,
    event: CpuEvent<'_, H>,
) -> bool {
    is_unreliable(cpu, event) && (cpu.pmu().distrust.get() != 0 || !cpu.data().has_interrupt.get())
}

/// Returns how soon the timer must look at a running event, if at all.
#[inline(always)]
pub(super) fn wait<H: CpuHardware>(
    cpu: Cpu<'_, CpuEngine<H>>,
    event: CpuEvent<'_, H>,
    state: &mut State,
) -> Option<Nanos> {
    let unreliable = is_unreliable(cpu, event);
    if state.counter.period.is_none() {
        return unreliable.then_some(LAP_WAIT);
    }
    if is_polled(cpu, event) {
        return Some(forecast(event, state));
    }
    // At each tick, the core stops and starts a group's leader if that has a frequency.
    match (state.has_frequency(), event.is_leader()) {
        (true, true) => unreliable.then_some(LAP_WAIT),
        (true, false) => Some(SAMPLING_WAIT),
        (false, _) => unreliable.then_some(SAMPLING_WAIT),
    }
}

#[cold]
fn forecast<H: CpuHardware>(event: CpuEvent<'_, H>, state: &mut State) -> Nanos {
    state
        .forecast
        .wait(CpuEngine::value(event), now(event.irqs()))
}

/// Takes note of an overflow that has not interrupted.
#[cold]
pub(super) fn interrupt_lost<H: CpuHardware>(event: CpuEvent<'_, H>) {
    if event.pmu().unreliable.contains(event.slot()) {
        event.pmu().distrust.set(TRUSTED_AFTER);
    }
}

/// Takes note of an overflow that has interrupted while events are polled.
#[cold]
pub(super) fn interrupt_came<H: CpuHardware>(
    cpu: Cpu<'_, CpuEngine<H>>,
    event: CpuEvent<'_, H>,
    state: &mut State,
) {
    if is_unreliable(cpu, event) && state.counter.is_running() {
        let distrust = &cpu.pmu().distrust;
        distrust.set(distrust.get().saturating_sub(1));
        if let Some(wait) = wait(cpu, event, state) {
            cpu.data().timer.expire_within(cpu, wait);
        }
    }
}

/// Handles the event's overflow, if it has had one.
fn look<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, event: CpuEvent<'_, H>) -> Option<()> {
    let irqs = cpu.irqs();
    let value = CpuEngine::value(event);
    let samples = event.with_state(|state| {
        state.forecast.observe(value, now(irqs));
        state
            .counter
            .is_running()
            .then_some(state.counter.period.is_some())
    })??;
    let regs = Regs::interrupted(irqs).filter(|_| value.past_overflow() >= 0)?;
    // The counter has been read first, or an overflow that came in between would seem lost.
    let flags = cpu
        .pmu()
        .hardware
        .take_flags(irqs, Slots::only(event.slot()));
    if flags.is_empty() && samples {
        interrupt_lost(event);
    }
    // An overflow that could interrupt, and has not, has happened in the timer's own interrupt.
    let origin = match !flags.is_empty() && cpu.data().has_interrupt.get() {
        true => Origin::Interrupt,
        false => Origin::Program,
    };
    overflow::handle(cpu, event, regs, Cause::Timer, origin);
    Some(())
}

pub(super) fn timer_expired<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) {
    cpu.data().timer.expired();
    cpu.data().load.muted.set(Slots::NONE);
    interrupt::update_enables(cpu);
    timer::poll(cpu, cpu.occupied(), |event| {
        if is_unreliable(cpu, event) {
            look(cpu, event);
        }
        event.with_state(|state| {
            if !state.counter.is_running() {
                return None;
            }
            if state.has_frequency() && !event.is_leader() {
                state.restart(event);
            }
            wait(cpu, event, state)
        })?
    });
    restart_user_reads(cpu);
}
