// SPDX-License-Identifier: GPL-2.0

//! What all counter PMUs have in common: groups, slots, and an event's life from open to close.

use super::{Hardware, Request, Slot, Slots};
use crate::{
    api::{log, Cpu, Event, Instance, IrqsOff, NewEvent, Pmu},
    logic::{
        events_between,
        slots::{self, DryRun, SharingKey},
    },
};
use kernel::{cpu::CpuId, prelude::*};

pub(super) type SlotConfig<S> = <<S as Scope>::Hardware as Hardware>::SlotConfig;

/// What differs between counters in each CPU and counters in a device.
pub(super) trait Scope: Send + Sync + Sized {
    type Hardware: Hardware;
    type Config: Send + Sync;
    type State: Send;
    type PerCpu: Default + Send + Sync;

    /// Whether events may share a slot. Those that set their counter to sample cannot.
    const SHARES_SLOTS: bool;

    /// Refuses an event that is not for this kind of PMU, before the driver sees it.
    fn admit(this: &Instance<Engine<Self>>, event: &NewEvent<'_, Engine<Self>>) -> Result;

    /// Makes the data of an event that has passed every other check.
    fn open(
        this: &Instance<Engine<Self>>,
        event: &mut NewEvent<'_, Engine<Self>>,
    ) -> Result<(Self::Config, State<Self::State>)>;

    fn close(_this: &Instance<Engine<Self>>) {}

    /// Returns the slots that the event may have here and now.
    fn available(cpu: Cpu<'_, Engine<Self>>, event: Event<'_, Engine<Self>>) -> Slots;

    /// Returns the slots that must go on counting whatever happens to their events.
    fn held(&self) -> Slots;

    /// Follows the programming of a slot.
    fn programmed(cpu: Cpu<'_, Engine<Self>>, event: Event<'_, Engine<Self>>, supported: bool);

    /// Follows the release of a slot.
    fn released(_event: Event<'_, Engine<Self>>) {}

    /// Sets `previous` for an event that starts.
    fn start(
        cpu: Cpu<'_, Engine<Self>>,
        event: Event<'_, Engine<Self>>,
        state: &mut State<Self::State>,
    );

    /// Follows the last reading, now in `previous`, of an event that stops.
    fn stop(event: Event<'_, Engine<Self>>, state: &mut State<Self::State>);

    fn timer(cpu: Cpu<'_, Engine<Self>>);

    fn covers(&self, _cpu: CpuId) -> bool {
        true
    }
}

pub(super) struct Engine<S: Scope> {
    pub(super) hardware: S::Hardware,
    pub(super) scope: S,
}

pub(super) struct Config<S: Scope> {
    pub(super) request: Request<SlotConfig<S>>,
    pub(super) scope: S::Config,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Stopped,
    /// Running, and what the counter counts is the event's.
    Counting,
    /// Running, but the counter also counts in modes that the user must not learn of.
    Concealed,
}

#[repr(C)]
pub(super) struct State<T> {
    pub(super) phase: Phase,
    /// The phase in which the event runs.
    running: Phase,
    /// The counter's value when the count was last brought up to date. Each sharer has its own.
    pub(super) previous: usize,
    pub(super) scope: T,
}

impl<T> State<T> {
    pub(super) fn new(running: Phase, scope: T) -> Self {
        Self {
            phase: Phase::Stopped,
            running,
            previous: 0,
            scope,
        }
    }
}

impl<S: Scope> Engine<S> {
    #[inline]
    fn key(group: usize, request: &Request<SlotConfig<S>>) -> Option<SharingKey<SlotConfig<S>>> {
        S::SHARES_SLOTS.then_some(SharingKey {
            group,
            config: request.config,
        })
    }

    /// Refuses a group that could not be scheduled even on an idle PMU.
    fn check_group(
        this: &Instance<Self>,
        event: &NewEvent<'_, Self>,
        request: &Request<SlotConfig<S>>,
    ) -> Result {
        let mut dry_run = DryRun::default();
        let mut place = |request: &Request<SlotConfig<S>>| {
            let slot = dry_run.place(request.slots, Self::key(0, request));
            slot.map(drop).ok_or_else(|| {
                let reason = fmt!("its group needs more counters than there are");
                log::refuse(this.device(), EINVAL, reason)
            })
        };
        event.for_each_member(|member| place(&member.request))?;
        place(request)
    }

    /// Returns the value of the event's counter.
    #[inline]
    pub(super) fn counter(event: Event<'_, Self>) -> usize {
        const { assert!(S::Hardware::COUNTER_BITS <= usize::BITS) };
        let hardware = &event.pmu().hardware;
        hardware.read(event.irqs(), event.slot(), event.config().request.counter) as usize
    }

    /// Brings the count up to where the counter read `value`.
    #[inline]
    pub(super) fn account(event: Event<'_, Self>, state: &mut State<S::State>, value: usize) {
        let events = events_between(state.previous, value, S::Hardware::COUNTER_BITS);
        state.previous = value;
        if state.phase == Phase::Counting {
            event.add_to_count(events as u64);
        }
    }

    #[inline]
    pub(super) fn program(cpu: Cpu<'_, Self>, event: Event<'_, Self>) {
        let config = event.config().request.config;
        let supported = cpu.pmu().hardware.program(cpu.irqs(), event.slot(), config);
        S::programmed(cpu, event, supported);
    }

    #[inline]
    pub(super) fn release(&self, irqs: IrqsOff<'_>, slot: Slot) {
        if !self.scope.held().contains(slot) {
            self.hardware.release(irqs, slot);
        }
    }
}

impl<S: Scope> Pmu for Engine<S> {
    type Config = Config<S>;
    type State = State<S::State>;
    type PerCpu = S::PerCpu;

    fn open(
        this: &Instance<Self>,
        event: &mut NewEvent<'_, Self>,
    ) -> Result<(Self::Config, Self::State)> {
        S::admit(this, event)?;
        let request = this.hardware.decode(event.attr())?;
        Self::check_group(this, event, &request)?;
        let (scope, state) = S::open(this, event)?;
        Ok((Config { request, scope }, state))
    }

    fn close(this: &Instance<Self>, _: &Self::Config) {
        S::close(this);
    }

    #[inline]
    fn place(cpu: Cpu<'_, Self>, event: Event<'_, Self>) -> Option<Slot> {
        let key_of = |event: Event<'_, Self>| Self::key(event.group(), &event.config().request);
        let allowed = event.config().request.slots.among(S::available(cpu, event));
        slots::choose(allowed, cpu.occupied(), key_of(event), |slot| {
            cpu.events(slot).next().and_then(key_of)
        })
    }

    #[inline]
    fn add(cpu: Cpu<'_, Self>, event: Event<'_, Self>, first: bool) {
        if first && !cpu.pmu().scope.held().contains(event.slot()) {
            Self::program(cpu, event);
        }
    }

    #[inline]
    fn del(cpu: Cpu<'_, Self>, event: Event<'_, Self>, last: bool) {
        if last {
            cpu.pmu().release(cpu.irqs(), event.slot());
            S::released(event);
        }
    }

    #[inline(always)]
    fn start(cpu: Cpu<'_, Self>, event: Event<'_, Self>) {
        event.with_state(|state| {
            if state.phase == Phase::Stopped {
                S::start(cpu, event, state);
                state.phase = state.running;
            }
        });
    }

    /// The counter runs on, for the sake of any sharers. What it counts goes to no one.
    #[inline(always)]
    fn stop(event: Event<'_, Self>) {
        event.with_state(|state| {
            if state.phase != Phase::Stopped {
                Self::account(event, state, Self::counter(event));
                S::stop(event, state);
                state.phase = Phase::Stopped;
            }
        });
    }

    #[inline]
    fn read(event: Event<'_, Self>) {
        event.with_state(|state| {
            if state.phase == Phase::Counting {
                Self::account(event, state, Self::counter(event));
            }
        });
    }

    /// A PMU with no event is frozen already, and may not even be this CPU's to touch.
    #[inline]
    fn disable(cpu: Cpu<'_, Self>) {
        if !cpu.occupied().is_empty() && cpu.pmu().scope.held().is_empty() {
            cpu.pmu().hardware.freeze(cpu.irqs());
        }
    }

    #[inline]
    fn enable(cpu: Cpu<'_, Self>) {
        if !cpu.occupied().is_empty() {
            cpu.pmu().hardware.run(cpu.irqs());
        }
    }

    fn timer(cpu: Cpu<'_, Self>) {
        S::timer(cpu);
    }

    fn covers(&self, cpu: CpuId) -> bool {
        self.scope.covers(cpu)
    }
}
