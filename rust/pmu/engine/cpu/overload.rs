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
        budget::{self, Window, READINGS},
        units::{Nanos, Timestamp},
    },
    slot::Slots,
};

/// How long a slot's interrupt stays off if its event cannot be slowed. Only a program that writes
/// the counters brings that about.
pub(super) const MUTE_TIME: Nanos = Nanos::from_millis(100);

/// A CPU counts as using a shared line if it has timed an overflow this recently.
const RECENT: Nanos = Nanos::from_millis(10);

/// What a timer's sample costs, in plain interrupts. The timer is set anew, and may come too early.
const TIMER_INTERRUPTS: u32 = 6;

/// One CPU's state. Only that CPU changes it.
#[derive(Default)]
pub(super) struct Load {
    /// The slots whose interrupts are off until the timer expires.
    pub(super) muted: Shared<Slots>,
    last_timed: Shared<Timestamp>,
}

/// Runs `handler`, and charges `event` for it.
#[inline(always)]
pub(super) fn charge<H: CpuHardware>(
    cpu: Cpu<'_, CpuEngine<H>>,
    event: CpuEvent<'_, H>,
    cause: Cause,
    handler: impl FnOnce(),
) {
    cpu.pmu().windows.with(
        cpu.irqs(),
        #[inline(always)]
        |window| {
            if window.is_ending() {
                return end_window(cpu, event, cause, window, handler);
            }
            handler();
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
    handler: impl FnOnce(),
) {
    let start = now(cpu.irqs());
    handler();
    let end = now(cpu.irqs());
    let now = (0..READINGS).fold(end, |_, _| now(cpu.irqs()));
    event.with_state(|state| {
        let sharers = sharers(cpu, cause, now);
        let interrupts = match cause {
            Cause::Interrupt => 1,
            // Each CPU with events is interrupted, and passing the overflow on is as much again.
            Cause::Call => sharers + 1,
            Cause::Timer => TIMER_INTERRUPTS,
        };
        let cost = budget::cost(end.since(start), now.since(end), interrupts);
        // Lockdep makes the way into an interrupt far longer, so overflows get half of their share.
        let sharers = sharers << u32::from(cfg!(CONFIG_PROVE_LOCKING));
        let overloaded = state.is_overloaded();
        if window.end(&mut state.account, (cost, now), sharers, overloaded) {
            slow_down(cpu, event, state);
        }
    });
}

/// Returns how many CPUs have one quarter between them. An overflow that is passed on over a shared
/// line disturbs all that have events.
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
