// SPDX-License-Identifier: GPL-2.0

//! The life of an event of a device's counters, from open to close.

use super::owner::{MoveId, Owner};
use crate::{
    api::{
        irq::InterruptHandler, log, syscall, Cpu, CpusLocked, Event, Instance, NewEvent, Pmu,
        Sampling, Source,
    },
    engine::{
        common::Engine,
        groups,
        hardware::{Hardware, Request},
        timer::{self, OpenEvents, Timer},
    },
    logic::units::{Nanos, Value},
    slot::{Slot, Slots},
};
use kernel::prelude::*;

/// Counters that belong to a device, and can only count. The engine never writes them.
pub trait UncoreHardware: Hardware {
    /// The milliseconds (1 to 1,000) between a timer's reads of counters that are narrower than 64
    /// bits. No counter may go all the way round in that time, even if the timer is late.
    const POLL_MILLIS: u32 = 100;

    /// Logs that [`Hardware::program`] found `config` to be unsupported. Interrupts may be off.
    ///
    /// Such an event is refused. Only if no slot was free to try it on does it open, and read 0.
    fn report_unsupported(&self, _config: Self::SlotConfig) {}
}

pub(super) struct UncoreEngine<H> {
    hardware: H,
    owner: Owner,
    open_events: OpenEvents,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Support {
    Assumed,
    /// The hardware lacks the event, and the log is yet to say so.
    Missing,
    Reported,
}

pub(super) struct State {
    running: bool,
    /// The counter's value when the count was last brought up to date.
    prev_count: Value,
    /// The move during which the event stopped, if it did and is yet to start again.
    stopped_in: Option<MoveId>,
    support: Support,
}

impl AsRef<Timer> for Timer {
    fn as_ref(&self) -> &Timer {
        self
    }
}

impl<H: UncoreHardware> UncoreEngine<H> {
    /// The wait between two polls, for counters that could lap.
    const POLL: Option<Nanos> = match H::COUNTER_BITS {
        64 => None,
        _ => Some(Nanos::from_millis(H::POLL_MILLIS)),
    };

    pub(super) fn new(hardware: H, owner: Owner) -> Self {
        const { assert!(matches!(H::POLL_MILLIS, 1..=1000)) };
        Self {
            hardware,
            owner,
            open_events: OpenEvents::new(),
        }
    }

    pub(super) fn owner(&self) -> &Owner {
        &self.owner
    }

    pub(super) fn open_events(&self) -> usize {
        self.open_events.count()
    }

    /// Programs a free slot, to see whether the hardware has an event. With none free, it may have.
    fn may_support(cpu: Cpu<'_, Self>, request: &Request<H::SlotConfig>) -> bool {
        let this = cpu.pmu();
        let free = this.owner.available(cpu.id()).without(cpu.occupied());
        // During a move, another CPU may be handing out slots.
        let free = request.slots.among(free).iter().next();
        let Some(slot) = free.filter(|_| this.owner.current_move().is_none()) else {
            return true;
        };
        Self::disable(cpu);
        let supported = this.hardware.program(cpu.irqs(), slot, request.config);
        this.hardware.release(cpu.irqs(), slot);
        Self::enable(cpu);
        supported
    }

    /// Gives an event to the owner, unless the hardware lacks it.
    fn give_to_owner(
        this: &Instance<Self>,
        event: &mut NewEvent<'_, Self>,
        request: &Request<H::SlotConfig>,
    ) -> Result {
        if this.owner.is_leaving() {
            return Err(syscall::restart());
        }
        let owner = this.owner.cpu().ok_or(ENODEV)?;
        if this.run_on(owner, |cpu| Self::may_support(cpu, request)) == Ok(false) {
            this.hardware.report_unsupported(request.config);
            return Err(EOPNOTSUPP);
        }
        event.move_to(owner);
        Ok(())
    }

    /// Returns whether the event's slot has counted for it since it stopped.
    fn is_moving(&self, state: &State) -> bool {
        state.stopped_in.is_some() && state.stopped_in == self.owner.current_move()
    }
}

impl<H: UncoreHardware> Engine for UncoreEngine<H> {
    type Hardware = H;

    const SHARES_SLOTS: bool = true;

    fn hardware(&self) -> &H {
        &self.hardware
    }

    fn request(config: &Self::Config) -> &Request<H::SlotConfig> {
        config
    }
}

impl<H: UncoreHardware> Pmu for UncoreEngine<H> {
    type Config = Request<H::SlotConfig>;
    type State = State;
    type PerCpu = Timer;

    fn open(
        this: &Instance<Self>,
        event: &mut NewEvent<'_, Self>,
    ) -> Result<(Self::Config, State)> {
        let refuse = |reason: &str| Err(log::refuse(this.device(), EOPNOTSUPP, fmt!("{reason}")));
        if event.attr().source != Source::Native {
            return Err(ENOENT);
        } else if event.attr().sampling != Sampling::Never {
            return refuse("sample_period or sample_freq is set, but sampling is not possible");
        } else if event.is_per_task() {
            return refuse("pid is set, but per-task counting is not possible");
        }
        let request = this.hardware.decode(event.attr())?;
        groups::validate(this, event, &request, false)?;
        // A move waits for the events that are counted as open, and a later one waits for the move.
        // A sibling cannot sleep for that, since the core holds a mutex for it that the move needs.
        let is_sibling = event.has_leader();
        let mut give = || {
            this.open_events.opened();
            Self::give_to_owner(this, event, &request)
                .inspect_err(|_| this.open_events.closed(this))
        };
        match is_sibling {
            true => give(),
            false => CpusLocked::with(give),
        }?;
        let state = State {
            running: false,
            prev_count: Value(0),
            stopped_in: None,
            support: Support::Assumed,
        };
        Ok((request, state))
    }

    fn close(this: &Instance<Self>, _: &Self::Config) {
        this.open_events.closed(this);
    }

    fn place(cpu: Cpu<'_, Self>, event: Event<'_, Self>) -> Option<Slot> {
        let this = cpu.pmu();
        let available = match event.with_state(|state| this.is_moving(state)) {
            Some(true) => Slots::only(event.slot()),
            _ => this.owner.available(cpu.id()),
        };
        groups::place(cpu, event, available)
    }

    fn add(cpu: Cpu<'_, Self>, event: Event<'_, Self>, first: bool) {
        if first && !cpu.pmu().owner.reserved().contains(event.slot()) && !Self::program(event) {
            event.with_state(|state| {
                if state.support == Support::Assumed {
                    // Logging is not safe under the scheduler's locks, so the timer does it.
                    state.support = Support::Missing;
                    cpu.data().expire_within(cpu, Nanos(0));
                }
            });
        }
        cpu.pmu().owner.taken(cpu.id(), event.slot());
        if let Some(wait) = Self::POLL {
            cpu.data().expire_within(cpu, wait);
        }
    }

    fn del(cpu: Cpu<'_, Self>, event: Event<'_, Self>, last: bool) {
        if last && !cpu.pmu().owner.reserved().contains(event.slot()) {
            cpu.pmu().hardware.release(cpu.irqs(), event.slot());
        }
    }

    fn start(cpu: Cpu<'_, Self>, event: Event<'_, Self>) {
        event.with_state(|state| {
            if !state.running && !cpu.pmu().is_moving(state) {
                state.prev_count = Self::value(event);
            }
            (state.running, state.stopped_in) = (true, None);
        });
    }

    /// The counter runs on, for the sake of any sharers. What it counts goes to no one.
    fn stop(event: Event<'_, Self>) {
        let owner = &event.pmu().owner;
        Self::read(event);
        event.with_state(|state| {
            if core::mem::take(&mut state.running) {
                state.stopped_in = owner
                    .current_move()
                    .filter(|_| owner.reserved().contains(event.slot()));
            }
        });
    }

    fn read(event: Event<'_, Self>) {
        event.with_state(|state| {
            if state.running {
                let value = Self::value(event);
                event.add_to_count(value.since(state.prev_count, H::COUNTER_BITS));
                state.prev_count = value;
            }
        });
    }

    /// A PMU with no event here is frozen already, or is another CPU's to touch.
    fn disable(cpu: Cpu<'_, Self>) {
        if !cpu.occupied().is_empty() && cpu.pmu().owner.reserved().is_empty() {
            cpu.pmu().hardware.freeze(cpu.irqs());
        }
    }

    fn enable(cpu: Cpu<'_, Self>) {
        if !cpu.occupied().is_empty() {
            cpu.pmu().hardware.run(cpu.irqs());
        }
    }

    fn timer(cpu: Cpu<'_, Self>) {
        cpu.data().expired();
        timer::poll(cpu, cpu.occupied(), |event| {
            event.with_state(|state| {
                if state.support == Support::Missing {
                    state.support = Support::Reported;
                    cpu.pmu().hardware.report_unsupported(event.config().config);
                }
            });
            Self::POLL.inspect(|_| Self::read(event))
        });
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
