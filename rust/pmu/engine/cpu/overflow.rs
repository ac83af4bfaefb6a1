// SPDX-License-Identifier: GPL-2.0

//! One event's overflow, from the reading of its counter to the sample and the reload.

use super::{
    engine::CpuEngine,
    hardware::CpuHardware,
    overload,
    state::{CpuEvent, State},
};
use crate::{
    api::{
        log,
        sample::{self, Regs},
        Cpu,
    },
    engine::common::Engine,
    logic::{period::Origin, units::Value},
};
use core::mem::{replace, take};
use kernel::prelude::*;

/// How the engine has learnt of an overflow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Interrupt,
    /// Another CPU has taken the interrupt of a shared line, and has called on this one.
    Call,
    Timer,
}

/// Takes the sample that is due, reloads the counter, and charges the event for that.
#[inline(always)]
pub(super) fn handle<H: CpuHardware>(
    cpu: Cpu<'_, CpuEngine<H>>,
    event: CpuEvent<'_, H>,
    regs: Regs<'_>,
    cause: Cause,
    origin: Origin,
) {
    let sample = event.with_state(
        #[inline(always)]
        |state| {
            if !state.counter.is_running() {
                return None;
            }
            if cause != Cause::Interrupt || origin != Origin::Program || !state.fast_path {
                return begin(event, state, regs, cause, origin);
            }
            let (events, weight) = state.counter.overflow(&event, None);
            event.add_to_count(events);
            let regs = event.config().filter.sample_regs(event, regs)?;
            (weight != 0).then_some((regs, weight))
        },
    );

    // Timing begins only now, or it would make the overflow seem to have been held up.
    overload::charge(
        cpu,
        event,
        cause,
        #[inline(always)]
        move || finish(cpu, event, sample.flatten(), cause, origin),
    );
}

/// Delivers the sample, if any, and reloads the counter.
#[inline(always)]
fn finish<H: CpuHardware>(
    cpu: Cpu<'_, CpuEngine<H>>,
    event: CpuEvent<'_, H>,
    sample: Option<(Regs<'_>, u64)>,
    cause: Cause,
    origin: Origin,
) {
    // Delivering can stop, start and read the event, so its state has been given back.
    if let Some((regs, weight)) = sample {
        match &event.config().branches {
            None => sample::deliver(event, regs, weight),
            Some(branches) => sample::deliver_with(event, regs, weight, branches),
        }
    }

    event.with_state(
        #[inline(always)]
        |state| {
            state.before_reload(event);
            let events = state.counter.reload(&event, sample.is_some());
            state.add_to_count(event, events);
            state.reloaded(event);
            if sample.is_some() {
                sample::report_cost(cpu.irqs(), state.account.cost.handler.0);
            }
            if state.counter.is_near_overflow()
                || state.is_overloaded()
                || cpu.occupied().has_several()
            {
                note_interrupt(cpu, state, origin);
            }
            if cause != Cause::Timer && cpu.pmu().distrust.get() != 0 {
                super::poll::interrupt_came(cpu, event, state);
            }
        },
    );
}

/// Begins an overflow of any kind, and returns the registers and the weight of its sample.
#[cold]
fn begin<'a, H: CpuHardware>(
    event: CpuEvent<'a, H>,
    state: &mut State,
    regs: Regs<'a>,
    cause: Cause,
    origin: Origin,
) -> Option<(Regs<'a>, u64)> {
    let config = event.config();
    let by_sample = config.filter.is_by_sample();
    // The program runs on until a call or a timer comes, and those events are its own. The notice
    // for a branch stack can be so late that the sample is due too.
    let reads = cause != Cause::Interrupt || by_sample || config.branches.is_some();
    let value = reads.then(|| CpuEngine::value(event));
    let late = value.map_or(0, Value::past_overflow).max(0) as u32;
    let (events, mut weight) = state.counter.overflow(&event, value);
    state.add_to_count(event, events);
    // A counter that stops in the kernel has overflowed in the program, whatever came with it.
    let is_unfiltered = config.counts_kernel && !by_sample;
    if weight == 0 || (is_unfiltered && !state.counter.period.as_mut()?.takes(origin)) {
        return None;
    }

    if let (Some(branches), true) = (&config.branches, config.is_precise) {
        branches.skid.set(config.latency.skid(late));
    }

    // The tick does not restart an event with a fixed period, and so leaves no note of itself.
    if is_unfiltered && state.is_slowed() && cause == Cause::Interrupt && regs.are_user() {
        let late = CpuEngine::value(event).past_overflow().max(0) as u32;
        if config.latency.was_held_up(late, false) {
            return None;
        }
    }

    if by_sample {
        let (period, latency) = (state.counter.period.as_mut()?, &config.latency);
        period.signals = event.signals();
        // Only an interrupt that comes directly is punctual enough to tell by.
        if cause == Cause::Interrupt {
            period.leave_out(latency.way_in_and_out(late));
        }
        let held_up = regs.are_user()
            && cause == Cause::Interrupt
            && (origin != Origin::Program
                || latency.was_held_up(late, regs.are_after_system_call()));
        if (held_up || !regs.are_user()) == config.counts_kernel {
            event.add_to_count(weight);
        }
        return config
            .filter
            .sample_regs(event, regs)
            .filter(|_| !held_up)
            .zip(Some(weight));
    }

    let regs = config.filter.sample_regs(event, regs);
    if cause == Cause::Timer {
        // A timer can land in the idle task long after a `:u` event has overflowed. It lands in
        // the programs by the time that they run, so the next sample is the best guess.
        let missed = if weight <= late.into() {
            late.into()
        } else {
            0
        };
        weight = weight.saturating_add(take(&mut state.unreported));
        if regs.is_none() {
            state.unreported = weight.saturating_add(missed);
        }
    }
    regs.zip(Some(weight))
}

/// Takes note of an interrupt on whose way out a counter may well overflow. One that an overload
/// has brought about, as `origin` says, is part of that overload.
#[cold]
fn note_interrupt<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, state: &mut State, origin: Origin) {
    let overloaded = state.is_overloaded();
    state.fast_path &= !state.is_slowed();
    let origin = match overloaded {
        true => Origin::Overload,
        false => origin.max(Origin::Interrupt),
    };
    cpu.data()
        .last_interrupt
        .set(cpu.irqs(), origin, state.account.cost.whole);
    // At a frequency, a burst of events is enough to bring overload about for a moment.
    if state.is_slowed() && !replace(&mut state.overload_logged, true) {
        log::warn(
            cpu.instance().device(),
            fmt!("an event's samples take too much of a CPU, so its period is longer"),
        );
    }
}
