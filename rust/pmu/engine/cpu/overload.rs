// SPDX-License-Identifier: GPL-2.0

//! Charges each overflow to its event, and slows the event that takes too much of a CPU.

use super::{
    engine::CpuEngine,
    hardware::CpuHardware,
    interrupt,
    overflow::Cause,
    state::{CpuEvent, State},
};
use crate::{
    api::{Cpu, Shared},
    engine::common::now,
    logic::{
        budget::{whole_cost, Window},
        period::Period,
        units::{Nanos, Timestamp},
    },
    slot::Slots,
};

/// How long a slot's interrupt stays off if its event cannot be slowed. Only a program that writes
/// the counters brings that about.
pub(super) const MUTE_TIME: Nanos = Nanos::from_millis(100);

/// A CPU counts as using a shared line if it has timed an overflow this recently.
const RECENT: Nanos = Nanos::from_millis(10);

/// One CPU's state. Only that CPU changes it.
#[derive(Default)]
pub(super) struct Load {
    /// The slots whose interrupts are off until the timer expires.
    pub(super) muted: Shared<Slots>,
    last_timed: Shared<Timestamp>,
}

/// Runs `handler`, and charges `event` for it. The handler is told whether it is being timed, and
/// then returns how long it took to deliver its sample.
#[inline(always)]
pub(super) fn charge<H: CpuHardware>(
    cpu: Cpu<'_, CpuEngine<H>>,
    event: CpuEvent<'_, H>,
    cause: Cause,
    handler: impl FnOnce(bool) -> Nanos,
) {
    cpu.pmu().windows.with(
        cpu.irqs(),
        #[inline(always)]
        |window| {
            if window.is_ending() {
                return end_window(cpu, event, cause, window, move || handler(true));
            }
            handler(false);
            event.with_state(|state| window.charge(&state.account));
        },
    );
}

/// Times `handler`, and settles the window's account.
#[cold]
#[inline(never)]
fn end_window<H: CpuHardware>(
    cpu: Cpu<'_, CpuEngine<H>>,
    event: CpuEvent<'_, H>,
    cause: Cause,
    window: &mut Window,
    handler: impl FnOnce() -> Nanos,
) {
    let start = now(cpu.irqs());
    let delivery = handler();
    event.with_state(|state| {
        let now = now(cpu.irqs());
        // Lockdep makes the way into an interrupt far longer.
        let time = now.since(start).0 << u32::from(cfg!(CONFIG_PROVE_LOCKING));
        let is_exact = state.counter.period.as_ref().is_none_or(Period::is_exact);
        let cost = whole_cost(Nanos(time), delivery, cause == Cause::Timer, is_exact);
        let (sharers, overloaded) = (sharers(cpu, cause, now), state.is_overloaded());
        if window.end(&mut state.account, (cost, now), sharers, overloaded) {
            slow_down(cpu, event, state);
        }
    });
}

/// Returns how many CPUs have one quarter between them. A CPU with a shared line spends about as
/// long on passing an overflow on as another does on handling it, and disturbs all that sample.
#[inline]
fn sharers<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, cause: Cause, now: Timestamp) -> u32 {
    if !cpu.pmu().shares_line {
        return 1;
    }
    cpu.data().load.last_timed.set(now);
    if cause == Cause::Call {
        let slots = cpu.instance().occupied_slots();
        return slots.filter(|slots| !slots.is_empty()).count().max(2) as u32;
    }
    let times = cpu
        .instance()
        .per_cpu()
        .map(|(_, data)| data.load.last_timed.get());
    times.filter(|&time| now.since(time) < RECENT).count() as u32
}

#[cold]
fn slow_down<H: CpuHardware>(
    cpu: Cpu<'_, CpuEngine<H>>,
    event: CpuEvent<'_, H>,
    state: &mut State,
) {
    if !state
        .counter
        .period
        .as_mut()
        .is_some_and(|period| period.slow_down())
    {
        let muted = &cpu.data().load.muted;
        muted.set(muted.get().with(Slots::only(event.slot())));
        interrupt::update_enables(cpu);
        cpu.data().timer.expire_within(cpu, MUTE_TIME);
    }
}
