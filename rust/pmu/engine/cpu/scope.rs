// SPDX-License-Identifier: GPL-2.0

//! Opening, starting and stopping the events of a CPU PMU.

use super::{
    filter::{self, Filter},
    governor::Governor,
    polling::{self, Poll, Watch},
    CpuDescription, CpuEngine, CpuHardware,
};
use crate::{
    api::{log, sample, Cpu, Event, Instance, NewEvent, Sampling, Word},
    engine::{
        counting::{Engine, Phase, Scope, State},
        Slots,
    },
    logic::period::Period,
};
use core::marker::PhantomData;
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

pub(super) struct InEachCpu<H> {
    cpus: KVec<CpuId>,
    mode_filter: bool,
    /// The slots whose overflows may not interrupt. Fixed before the PMU is registered.
    pub(super) unreliable: Word,
    /// Whether none ever does. Fixed before the PMU is registered.
    pub(super) timer_only: Word,
    open_events: Atomic<i32>,
    _hardware: PhantomData<H>,
}

/// What the engine keeps for each CPU.
#[derive(Default)]
pub(super) struct Bank {
    pub(super) governor: Governor,
    pub(super) watch: Watch,
    /// Whether an overflow has been provoked here, and its interrupt is yet to come.
    pub(super) on_trial: Word,
}

#[repr(C)]
pub(super) struct CpuState {
    /// The counter's value when `period` was last brought up to date.
    pub(super) mark: u32,
    /// Whether a timer stands in for the event's overflow interrupt.
    pub(super) polled: bool,
    /// Whether the event was stopped only because its CPU lost power.
    pub(super) asleep: bool,
    pub(super) period: Period,
    pub(super) poll: Poll,
}

impl<H> InEachCpu<H> {
    pub(super) fn new(description: &CpuDescription) -> Result<Self> {
        let mut cpus = KVec::new();
        cpus.extend_from_slice(description.wiring.cpus(), GFP_KERNEL)?;
        let this = Self {
            cpus,
            mode_filter: description.mode_filter,
            unreliable: Word::default(),
            timer_only: Word::default(),
            open_events: Atomic::new(0),
            _hardware: PhantomData,
        };
        this.unreliable.set(description.unreliable.0);
        Ok(this)
    }
}

impl<H> Drop for InEachCpu<H> {
    fn drop(&mut self) {
        filter::finish();
    }
}

#[cold]
fn new_period(sampling: Sampling) -> Period {
    match sampling {
        Sampling::Never => Period::NEVER,
        Sampling::Period(events) => Period::fixed(events),
        Sampling::Frequency(hertz) => Period::paced(hertz, sample::noise()),
    }
}

impl<H: CpuHardware> Scope for InEachCpu<H> {
    type Hardware = H;
    type Config = Filter;
    type State = CpuState;
    type PerCpu = Bank;

    const SHARES_SLOTS: bool = false;

    fn admit(this: &Instance<CpuEngine<H>>, event: &NewEvent<'_, CpuEngine<H>>) -> Result {
        match event.cpu() {
            Some(cpu) if !this.scope.covers(cpu) => Err(ENOENT),
            _ => Ok(()),
        }
    }

    fn open(
        this: &Instance<CpuEngine<H>>,
        event: &mut NewEvent<'_, CpuEngine<H>>,
    ) -> Result<(Filter, State<CpuState>)> {
        let attr = event.attr();
        let refuse = |reason: &str| Err(log::refuse(this.device(), EOPNOTSUPP, fmt!("{reason}")));
        if attr.branch_stack {
            return refuse("this PMU records no branch stack");
        }
        if !attr.modes.idle || !attr.modes.host {
            return refuse("exclude_idle and exclude_host are not possible");
        }
        if attr.side_effects && !sample::THROUGH_CORE {
            return refuse("sigtrap and AUX pause need a kernel that exports perf_event_overflow");
        }

        let filter = Filter::new(this, event, this.scope.mode_filter)?;
        let period = new_period(attr.sampling);
        let state = CpuState {
            mark: 0,
            polled: period.samples() && this.scope.timer_only.get() != 0,
            asleep: false,
            period,
            poll: Poll::default(),
        };
        let running = if filter.is_by_sample() {
            Phase::Concealed
        } else {
            Phase::Counting
        };
        this.scope.open_events.add(1, Relaxed);
        Ok((filter, State::new(running, state)))
    }

    fn close(this: &Instance<CpuEngine<H>>) {
        if this.scope.open_events.fetch_add(-1, Relaxed) == 1 {
            polling::stop_timers(this);
        }
    }

    /// The core asks `covers` before it schedules an event.
    #[inline]
    fn available(_: Cpu<'_, CpuEngine<H>>, _: Event<'_, CpuEngine<H>>) -> Slots {
        Slots::ALL
    }

    #[inline]
    fn held(&self) -> Slots {
        Slots::NONE
    }

    #[inline]
    fn programmed(_: Cpu<'_, CpuEngine<H>>, event: Event<'_, CpuEngine<H>>, _: bool) {
        filter::attach(event);
    }

    #[inline]
    fn released(event: Event<'_, CpuEngine<H>>) {
        filter::detach(event);
    }

    #[inline(always)]
    fn start(
        cpu: Cpu<'_, CpuEngine<H>>,
        event: Event<'_, CpuEngine<H>>,
        state: &mut State<CpuState>,
    ) {
        let own = &mut state.scope;
        if own.period.samples() {
            resume_period(event, own);
        }
        own.mark = own.period.span().wrapping_neg();
        state.previous = own.mark as usize;
        cpu.pmu()
            .hardware
            .preset(cpu.irqs(), event.slot(), own.mark);
        if Slots(cpu.pmu().scope.unreliable.get()).contains(event.slot()) {
            polling::watch(cpu, own);
        }
    }

    #[inline(always)]
    fn stop(event: Event<'_, CpuEngine<H>>, state: &mut State<CpuState>) {
        // An event that only counts starts afresh, as far from overflow as can be.
        if state.scope.period.samples() {
            pause_period(event, state);
        }
    }

    fn timer(cpu: Cpu<'_, Engine<Self>>) {
        polling::timer(cpu);
    }

    fn covers(&self, cpu: CpuId) -> bool {
        self.cpus.contains(&cpu)
    }
}

#[inline(never)]
fn resume_period<H: CpuHardware>(event: Event<'_, CpuEngine<H>>, own: &mut CpuState) {
    if let Some(sampling) = event.take_new_sampling() {
        own.period = new_period(sampling);
    }
    own.period.resume(|| event.irqs().clock());
}

/// A period that has run out stays so, and its sample is taken after the restart.
#[inline(never)]
fn pause_period<H: CpuHardware>(event: Event<'_, CpuEngine<H>>, state: &mut State<CpuState>) {
    let own = &mut state.scope;
    let events = (state.previous as u32).wrapping_sub(own.mark);
    own.period.advance(events.into());
    own.period.pause(|| event.irqs().clock());
    if own.polled {
        own.poll.observe(events, event.irqs().clock() as u32);
    }
}
