// SPDX-License-Identifier: GPL-2.0

//! Each CPU's timer, which stands in for overflow interrupts that do not come.
//!
//! It looks at unreliable slots often enough that no counter laps. A sampling event that is found
//! past its overflow is *polled* from then on: the timer is set for when its next overflow is
//! forecast. A run of real interrupts ends that.
//!
//! Setting a timer at each context switch would be dear. So it is left running when events leave
//! the CPU, and lapses when it finds none.

use super::{overflow, scope::CpuState, CpuEngine, CpuHardware};
use crate::{
    api::{irq::InterruptHandler, sample, Cpu, Event, Instance, IrqsOff, Word},
    engine::{
        counting::{Engine, Phase, State},
        Slots,
    },
    logic::{budget, forecast::Forecast},
};

/// Why the timer runs. A later reason takes the timer over from an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    None,
    Counting,
    Sampling,
    Polled,
    Held,
}

/// Half of a counter's range lasts twice this at 2 GHz and two events a cycle.
const COUNTING_WAIT_NS: u32 = 250_000_000;

/// The most of a profile that one lost overflow blurs.
const SAMPLING_WAIT_NS: u32 = 10_000_000;

/// How many overflows in a row must interrupt before an event is no longer polled.
const TRUSTED_AFTER: u8 = 32;

/// The state of one CPU's timer.
#[derive(Default)]
pub(super) struct Watch {
    reason: Word,
    /// For `Reason::Polled`, the low bits of the clock when it fires.
    deadline: Word,
}

impl Watch {
    #[inline]
    fn is_below(&self, reason: Reason) -> bool {
        self.reason.get() < reason as u32
    }

    pub(super) fn holds_interrupts(&self) -> bool {
        !self.is_below(Reason::Held)
    }

    /// For a CPU that has been offline, whose timer has fired elsewhere.
    pub(super) fn forget(&self) {
        self.reason.set(Reason::None as u32);
    }
}

/// What a polled event needs for its forecast.
#[derive(Default)]
pub(super) struct Poll {
    forecast: Forecast,
    stamp: u32,
    /// Overflows that have interrupted since the last that did not.
    interrupts: u8,
}

impl Poll {
    pub(super) fn observe(&mut self, events: u32, now: u32) {
        self.forecast.observe(events, now.wrapping_sub(self.stamp));
        self.stamp = now;
    }
}

/// Takes note of a real interrupt of a polled event, `events` after the last look at it.
#[cold]
pub(super) fn interrupted(irqs: IrqsOff<'_>, own: &mut CpuState, events: u32) {
    own.poll.observe(events, irqs.clock() as u32);
    own.poll.interrupts += 1;
    own.polled = own.poll.interrupts < TRUSTED_AFTER;
}

#[inline]
fn need(own: &CpuState) -> Reason {
    match (own.period.samples(), own.polled) {
        (false, _) => Reason::Counting,
        (true, false) => Reason::Sampling,
        (true, true) => Reason::Polled,
    }
}

fn wait_ns(own: &CpuState) -> u32 {
    match need(own) {
        Reason::Counting => COUNTING_WAIT_NS,
        Reason::Sampling => SAMPLING_WAIT_NS,
        _ => own.poll.forecast.wait_ns(own.period.span()),
    }
}

fn set<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, reason: Reason, now: u32, wait: u32) {
    let watch = &cpu.data().watch;
    watch.reason.set(reason as u32);
    watch.deadline.set(now.wrapping_add(wait));
    cpu.start_timer(wait);
}

/// Makes sure that the timer looks after an event that starts in an unreliable slot.
#[inline(always)]
pub(super) fn watch<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, own: &mut CpuState) {
    if own.polled || cpu.data().watch.is_below(need(own)) {
        hasten(cpu, own);
    }
}

#[cold]
fn hasten<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, own: &mut CpuState) {
    let watch = &cpu.data().watch;
    let (now, wait) = (cpu.irqs().clock() as u32, wait_ns(own));
    own.poll.stamp = now;
    // When a system resumes, its CPU comes back before timers can be set. The old one will do.
    let is_late = !own.asleep && watch.deadline.get().wrapping_sub(now) as i32 > wait as i32;
    if watch.is_below(need(own)) || (is_late && !watch.holds_interrupts()) {
        set(cpu, need(own), now, wait);
    }
}

/// Holds this CPU's overflow interrupts back for `ns`.
pub(super) fn hold_interrupts<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, ns: u32) {
    cpu.pmu().hardware.allow_interrupts(cpu.irqs(), false);
    set(cpu, Reason::Held, 0, ns);
}

fn lapse<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) {
    if cpu.data().watch.holds_interrupts() {
        cpu.pmu().hardware.allow_interrupts(cpu.irqs(), true);
    }
    cpu.data().watch.forget();
}

/// Stops the timers of the CPUs that have no event.
pub(super) fn stop_timers<H: CpuHardware>(instance: &Instance<CpuEngine<H>>) {
    for (id, bank) in instance.per_cpu() {
        if !bank.watch.is_below(Reason::Counting) {
            // If the CPU is offline, its timer fires once elsewhere and does nothing.
            let _ = instance.run_on(id, |cpu| {
                if cpu.occupied().is_empty() {
                    cpu.cancel_timer();
                    lapse(cpu);
                }
            });
        }
    }
}

pub(super) fn timer<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) {
    let scope = &cpu.pmu().scope;
    lapse(cpu);
    if scope.timer_only.get() == 0 {
        // An overflow that is flagged has not been lost.
        Engine::interrupt(cpu);
        if cpu.data().watch.holds_interrupts() {
            return;
        }
    }

    let start = cpu.irqs().clock() as u32;
    let watched = cpu.occupied().among(Slots(scope.unreliable.get()));
    let events = || watched.iter().filter_map(|slot| cpu.events(slot).next());
    let mut delivered = false;
    for event in events() {
        if let Some(weight @ 1..) = event.with_state(|state| poll(event, state)) {
            delivered |= overflow::emit(event, weight);
        }
    }

    let (mut reason, mut wait) = (Reason::None, u32::MAX);
    let now = cpu.irqs().clock() as u32;
    for event in events() {
        event.with_state(|state| {
            if state.phase != Phase::Stopped {
                let own = &state.scope;
                let since_poll = now.wrapping_sub(own.poll.stamp);
                reason = reason.max(need(own));
                wait = wait.min(wait_ns(own).saturating_sub(since_poll));
            }
        });
    }
    let cost = now.wrapping_sub(start);
    if delivered {
        sample::report_cost(cpu.irqs(), cost);
    }
    if reason != Reason::None {
        set(cpu, reason, now, wait.max(budget::rest_ns(cost)));
    }
}

/// Does what the overflow interrupt would have done by now. Returns the weight of the sample that
/// is due, or zero.
fn poll<H: CpuHardware>(event: Event<'_, CpuEngine<H>>, state: &mut State<CpuState>) -> u64 {
    if state.phase == Phase::Stopped {
        return 0;
    }
    let now = event.irqs().clock();
    let value = Engine::counter(event);
    Engine::account(event, state, value);

    let own = &mut state.scope;
    let events = (value as u32).wrapping_sub(own.mark);
    own.mark = value as u32;
    own.period.advance(events.into());
    if own.polled {
        own.poll.observe(events, now as u32);
    }
    own.poll.stamp = now as u32;
    if (own.mark as i32) < 0 && !own.period.has_expired() {
        return 0;
    }
    own.polled = own.period.samples();
    own.poll.interrupts = 0;
    own.period.renew(|| now) + overflow::catch_up(event, state)
}
