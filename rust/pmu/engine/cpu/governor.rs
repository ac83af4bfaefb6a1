// SPDX-License-Identifier: GPL-2.0

//! Keeps overflow interrupts from taking over a CPU.
//!
//! The core throttles events by the samples that reach `perf_event_overflow`. Any other interrupt
//! is charged to a [budget], and a CPU that is over it has its interrupts
//! held back for a while. The counters run on, so counts and weights lose nothing.

use super::{polling, CpuEngine, CpuHardware};
use crate::{
    api::{sample, Cpu, Word},
    logic::budget,
};

/// One CPU's current window of interrupts. Times are the low bits of its clock.
#[derive(Default)]
pub(super) struct Governor {
    /// Interrupts before the one that is timed, which ends the window.
    untimed: Word,
    length: Word,
    /// Interrupts that gave the core no sample.
    barren: Word,
    start: Word,
    last_cost: Word,
    /// The lesser of the last two, so that one interrupt that was held up counts for nothing.
    cost: Word,
}

impl Governor {
    pub(super) fn time_next_interrupt(&self) {
        self.untimed.set(0);
    }
}

/// Returns the time, if this interrupt is to be timed.
#[inline(always)]
pub(super) fn enter<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) -> Option<u32> {
    let untimed = &cpu.data().governor.untimed;
    match untimed.get().checked_sub(1) {
        Some(fewer) => {
            untimed.set(fewer);
            None
        }
        None => Some(cpu.irqs().clock() as u32),
    }
}

#[inline(always)]
pub(super) fn leave<H: CpuHardware>(
    cpu: Cpu<'_, CpuEngine<H>>,
    timed_from: Option<u32>,
    delivered: bool,
) {
    let this = &cpu.data().governor;
    if delivered {
        sample::report_cost(cpu.irqs(), this.cost.get());
    } else {
        this.barren.set(this.barren.get() + 1);
    }
    if let Some(from) = timed_from {
        end_window(cpu, from);
    }
}

#[cold]
fn end_window<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>, timed_from: u32) {
    let this = &cpu.data().governor;
    let now = cpu.irqs().clock() as u32;
    let cost = now.wrapping_sub(timed_from);
    this.cost.set(cost.min(this.last_cost.get()));
    this.last_cost.set(cost);

    let sampled = if sample::THROUGH_CORE {
        0
    } else {
        this.length.get().saturating_sub(this.barren.get())
    };
    let spent = budget::spent_ns(sampled, this.barren.get(), this.cost.get());
    let window = now.wrapping_sub(this.start.get());
    let pause = budget::pause_ns(spent, window);
    if pause != 0 {
        polling::hold_interrupts(cpu, pause);
    }

    this.start.set(now.wrapping_add(pause));
    this.length.set(budget::window_length(now));
    this.untimed.set(this.length.get() - 1);
    this.barren.set(0);
    cpu.data().on_trial.set(0);
}
