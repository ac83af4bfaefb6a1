// SPDX-License-Identifier: GPL-2.0

//! Counters in a device. One CPU, the owner, has all of their events and their interrupt.

use super::{
    counting::{Engine, Phase, Scope, State},
    Hardware, Identity, Slots,
};
use crate::api::{
    cpus,
    irq::{InterruptHandler, Line},
    log, Cpu, CpusLocked, Event, Features, Hotplug, HotplugHandler, Instance, NewEvent, Pmu,
    Registration, Sampling, Source, Word,
};
use core::marker::PhantomData;
use kernel::{
    cpu::CpuId,
    device::{Bound, Device},
    prelude::*,
    sync::{barrier, Arc},
};

/// Counters that belong to a device, and can only count.
///
/// The engine never writes them, so they must be too wide to go all the way round between two
/// readings, as 64 bits are.
pub trait UncoreHardware: Hardware {
    /// Logs that [`Hardware::program`] found `config` to be unsupported. Interrupts are off.
    fn report_unsupported(&self, _config: Self::SlotConfig) {}
}

const NO_OWNER: u32 = u32::MAX;

struct Uncore<H> {
    /// Changes under the CPU hotplug lock, and is shown in `cpumask`.
    owner: Arc<Word>,
    /// While events move to a new owner, the slots that they had. The core takes each event off
    /// and waits a grace period, and the slots count on through that.
    moving: Word,
    /// The number of moves so far.
    moves: Word,
    _hardware: PhantomData<H>,
}

#[derive(Default)]
struct UncoreState {
    /// The move during which the event stopped, if it did and is yet to start again.
    stopped_in_move: Option<u32>,
    unsupported: bool,
    reported: bool,
}

type UncoreEngine<H> = Engine<Uncore<H>>;

impl<H> Uncore<H> {
    fn current_move(&self) -> Option<u32> {
        (self.moving.get() != 0).then(|| self.moves.get())
    }

    /// Returns whether the event's slot has counted for it since it stopped.
    fn is_in_transit(&self, state: &UncoreState) -> bool {
        state.stopped_in_move.is_some() && state.stopped_in_move == self.current_move()
    }
}

impl<H: UncoreHardware> Scope for Uncore<H> {
    type Hardware = H;
    type Config = ();
    type State = UncoreState;
    type PerCpu = ();

    const SHARES_SLOTS: bool = true;

    fn admit(this: &Instance<Engine<Self>>, event: &NewEvent<'_, Engine<Self>>) -> Result {
        let refuse = |reason: &str| Err(log::refuse(this.device(), EOPNOTSUPP, fmt!("{reason}")));
        if event.attr().source != Source::Native {
            Err(ENOENT)
        } else if event.attr().sampling != Sampling::Never {
            refuse("sample_period or sample_freq is set, but sampling is not possible")
        } else if event.is_per_task() {
            refuse("pid is set, but per-task counting is not possible")
        } else {
            Ok(())
        }
    }

    fn open(
        this: &Instance<Engine<Self>>,
        event: &mut NewEvent<'_, Engine<Self>>,
    ) -> Result<((), State<UncoreState>)> {
        event.move_to(CpuId::from_u32(this.scope.owner.get()).ok_or(ENODEV)?);
        Ok(((), State::new(Phase::Counting, UncoreState::default())))
    }

    fn available(cpu: Cpu<'_, Engine<Self>>, event: Event<'_, Engine<Self>>) -> Slots {
        let this = &cpu.pmu().scope;
        if event.with_state(|state| this.is_in_transit(&state.scope)) == Some(true) {
            Slots::only(event.slot())
        } else if this.owner.get() == cpu.id().as_u32() {
            // Pairs with the barrier in `hand_over`.
            barrier::smp_mb(barrier::Full);
            Slots::ALL.without(this.held())
        } else {
            // It was opened as the owner changed. Two CPUs must not both hand out slots.
            Slots::NONE
        }
    }

    fn held(&self) -> Slots {
        Slots(self.moving.get())
    }

    fn programmed(cpu: Cpu<'_, Engine<Self>>, event: Event<'_, Engine<Self>>, supported: bool) {
        event.with_state(|state| {
            state.scope.unsupported = !supported;
            if !supported && !state.scope.reported {
                // Logging is not safe under the scheduler's locks.
                cpu.start_timer(0);
            }
        });
    }

    fn start(
        cpu: Cpu<'_, Engine<Self>>,
        event: Event<'_, Engine<Self>>,
        state: &mut State<UncoreState>,
    ) {
        if !cpu.pmu().scope.is_in_transit(&state.scope) {
            state.previous = Engine::counter(event);
        }
        state.scope.stopped_in_move = None;
    }

    fn stop(event: Event<'_, Engine<Self>>, state: &mut State<UncoreState>) {
        let this = &event.pmu().scope;
        if this.held().contains(event.slot()) {
            state.scope.stopped_in_move = this.current_move();
        }
    }

    fn timer(cpu: Cpu<'_, Engine<Self>>) {
        for event in cpu.all_events() {
            let is_news = event.with_state(|State { scope, .. }| {
                scope.unsupported && !core::mem::replace(&mut scope.reported, true)
            });
            if is_news == Some(true) {
                let config = event.config().request.config;
                cpu.pmu().hardware.report_unsupported(config);
            }
        }
    }
}

impl<H: UncoreHardware> InterruptHandler for UncoreEngine<H> {
    fn interrupt(cpu: Cpu<'_, Self>) -> bool {
        let overflowed = cpu.pmu().hardware.take_overflows(cpu.irqs());
        for slot in overflowed.iter() {
            cpu.events(slot).for_each(Self::read);
        }
        !overflowed.is_empty()
    }
}

/// Keeps the owner an online CPU, and one near the device if there is any.
struct Ownership<H: UncoreHardware> {
    instance: Arc<Instance<UncoreEngine<H>>>,
    line: Line<UncoreEngine<H>>,
}

impl<H: UncoreHardware> Ownership<H> {
    fn is_near(&self, cpu: CpuId) -> bool {
        cpus::is_near(cpu, self.instance.device())
    }

    fn hand_over(&self, from: CpuId, to: CpuId, locked: CpusLocked<'_>) {
        let this = &self.instance.scope;
        // Both CPUs are online, and stay so under the lock, so these calls cannot fail.
        let _ = self.instance.run_on(from, |cpu| {
            this.moves.set(this.moves.get().wrapping_add(1));
            this.moving.set(cpu.occupied().0);
            // The new owner must not see that it is one before it sees which slots are held.
            barrier::smp_mb(barrier::Full);
            this.owner.set(to.as_u32());
        });
        self.line.route(to);
        locked.migrate_events(&self.instance, from, to);
        let _ = self.instance.run_on(to, |cpu| {
            let abandoned = this.held().without(cpu.occupied());
            this.moving.set(0);
            for slot in abandoned.iter() {
                cpu.pmu().release(cpu.irqs(), slot);
            }
            if cpu.occupied().is_empty() {
                cpu.pmu().hardware.freeze(cpu.irqs());
            }
        });
    }
}

impl<H: UncoreHardware> HotplugHandler for Ownership<H> {
    fn online(&self, cpu: CpuId, locked: CpusLocked<'_>) {
        match CpuId::from_u32(self.instance.scope.owner.get()) {
            None => {
                self.instance.scope.owner.set(cpu.as_u32());
                self.line.route(cpu);
                self.line.enable();
            }
            Some(owner) if self.is_near(cpu) && !self.is_near(owner) => {
                self.hand_over(owner, cpu, locked)
            }
            Some(_) => {}
        }
    }

    fn offline(&self, cpu: CpuId, locked: CpusLocked<'_>, removing: bool) {
        if removing || self.instance.scope.owner.get() != cpu.as_u32() {
            return;
        }
        let others = cpus::online().filter(|other| *other != cpu);
        if let Some(heir) = others.min_by_key(|other| !self.is_near(*other)) {
            self.hand_over(cpu, heir, locked);
        }
    }
}

/// A registered PMU for the counters of a device.
///
/// Events of one group share a slot if their [`Hardware::SlotConfig`] is equal.
pub struct UncorePmu<H: UncoreHardware> {
    // Revoking the events needs the hardware and its owner, so this is dropped first.
    _registration: Registration<UncoreEngine<H>>,
    _ownership: Hotplug<Ownership<H>>,
}

impl<H: UncoreHardware> UncorePmu<H> {
    /// Registers the counters of `device`, whose overflow interrupt is `irq`.
    ///
    /// # Safety
    ///
    /// The result must be dropped, not leaked, before the device is unbound and `irq` given back.
    /// Making it part of the driver's device data does that.
    pub unsafe fn register(
        device: &Device<Bound>,
        mut identity: Identity,
        hardware: H,
        irq: u32,
    ) -> Result<Self> {
        let owner = Arc::new(Word::default(), GFP_KERNEL)?;
        owner.set(NO_OWNER);
        identity.sysfs.live_number("cpumask", owner.clone())?;
        let scope = Uncore {
            owner,
            moving: Word::default(),
            moves: Word::default(),
            _hardware: PhantomData,
        };

        // SAFETY: All clones end up in the result, which the caller drops. It is registered once.
        let instance = unsafe { Instance::new(device, Engine { hardware, scope }) }?;
        let ownership = Ownership {
            line: Line::new(instance.clone(), irq, false)?,
            instance: instance.clone(),
        };
        // SAFETY: It ends up in the result, which the caller drops.
        let ownership = unsafe { Hotplug::new(ownership) }?;
        Ok(Self {
            _registration: identity.register(&instance, Features::UNCORE)?,
            _ownership: ownership,
        })
    }
}
