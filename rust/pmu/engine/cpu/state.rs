// SPDX-License-Identifier: GPL-2.0

//! What changes as an event runs: starts, stops and reads its [`Counter`], and tells the perf core.

use super::{admission::Config, engine::CpuEngine, hardware::CpuHardware, poll};
use crate::{
    api::{sample, Cpu, Event, NewEvent, Sampling},
    engine::common::Engine,
    logic::{
        budget::Account,
        counter::{Counter, Register},
        forecast::Forecast,
        frequency::Frequency,
        period::{Origin, Period, Rule},
        units::{Clocks, Value},
    },
};
use core::mem::{replace, take};

pub(super) type CpuEvent<'a, H> = Event<'a, CpuEngine<H>>;

impl<H: CpuHardware> Register for CpuEvent<'_, H> {
    #[inline(always)]
    fn read(&self) -> Value {
        CpuEngine::value(*self)
    }

    #[inline(always)]
    fn set(&self, value: Value) {
        self.pmu()
            .hardware
            .preset(self.irqs(), self.slot(), value.0 as u32);
    }

    #[inline(always)]
    fn replace(&self, value: Value) -> Value {
        Value(
            self.pmu()
                .hardware
                .replace(self.irqs(), self.slot(), value.0 as u32)
                .into(),
        )
    }

    #[inline(always)]
    fn rewind(&self, events: u32) -> Value {
        Value(
            self.pmu()
                .hardware
                .rewind(self.irqs(), self.slot(), events)
                .into(),
        )
    }

    #[inline]
    fn clocks(&self) -> Clocks {
        let ns = self.irqs().monotonic_clock();
        let wake_ups = match self.config().per_task {
            true => 0,
            false => self.irqs().wake_ups(),
        };
        Clocks { ns, wake_ups }
    }
}

#[repr(C)]
pub(super) struct State {
    /// Whether an update need only add to the count, and an overflow need only deliver a sample.
    /// Clearing it is always safe, since `publish` works it out again.
    pub(super) fast_path: bool,
    /// Whether the event is stopped only because its CPU has no power.
    suspended: bool,
    /// Whether the event is yet to start for the first time, at a random place in its period.
    staggers: bool,
    pub(super) overload_logged: bool,
    pub(super) account: Account,
    pub(super) counter: Counter,
    /// The frequency that the period has been made for, if any.
    hertz: u64,
    /// The weight of samples that the timer found due where it had no code to report.
    pub(super) unreported: u64,
    pub(super) forecast: Forecast,
}

impl State {
    pub(super) fn new<H: CpuHardware>(
        event: &NewEvent<'_, CpuEngine<H>>,
        config: &Config<H::SlotConfig>,
    ) -> Self {
        let attr = event.attr();
        // The first start puts the rule right.
        let period = Period::new(Rule::Fixed(1), config.filter.is_by_sample(), sample::seed());
        let mut counter = Counter::new((attr.sampling != Sampling::Never).then_some(period));
        counter.gives_notice = config.branches.is_some();
        Self {
            fast_path: false,
            suspended: false,
            // Or a task that is shorter than a period would never be sampled. A program that traps
            // on each period expects the first to be whole.
            staggers: event.is_inherited() && !attr.side_effects,
            overload_logged: false,
            account: Account::default(),
            counter,
            hertz: 0,
            unreported: 0,
            forecast: Forecast::default(),
        }
    }

    #[inline]
    pub(super) fn has_frequency(&self) -> bool {
        self.hertz != 0
    }

    #[inline]
    pub(super) fn is_overloaded(&self) -> bool {
        matches!(&self.counter.period, Some(period) if period.floor.binds)
    }

    /// Returns whether the event has asked for a fixed period, and has been given a longer one.
    #[inline]
    pub(super) fn is_slowed(&self) -> bool {
        self.is_overloaded() && !self.has_frequency()
    }

    /// Sets the counter of an event that is stopped.
    #[inline(always)]
    pub(super) fn start<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>) {
        if self.counter.is_running() {
            return;
        }
        match self.counter.period {
            Some(_) => self.start_sampling(event),
            None => self.counter.start(&event),
        }
        if !self.fast_path {
            self.publish(event);
        }
    }

    /// Takes up what the core, or a client in the kernel, has changed while the event was stopped.
    // Out of line, so that an event that only counts does not pay for its stack frame.
    #[inline(never)]
    fn start_sampling<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>) {
        let Some(period) = &mut self.counter.period else {
            return;
        };
        match event.frequency() {
            Some(hertz) if hertz == self.hertz => {}
            Some(hertz) => {
                // A new task's event has the mean of the event that it was copied from.
                let is_new = replace(&mut self.hertz, hertz) == 0;
                let guess = if is_new { event.sample_period() } else { 1 };
                period.rule = Rule::Frequency(Frequency::new(hertz, guess));
                period.set_left(0);
            }
            None => {
                period.rule = Rule::Fixed(event.sample_period());
                if event.period_left() != period.left() {
                    period.set_left(event.period_left());
                }
                if take(&mut self.staggers) {
                    period.stagger();
                }
            }
        }
        self.counter.start(&event);
        self.reloaded(event);
        if self.has_frequency() {
            let last = &event.cpu().data().last_interrupt;
            last.set(event.irqs(), Origin::Interrupt, self.account.cost.whole);
        }
    }

    /// Shares the period with the core and the source of branches, after the counter has been set.
    #[inline(always)]
    pub(super) fn reloaded<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>) {
        if let (Some(period), true) = (&self.counter.period, self.has_frequency()) {
            event.set_sample_period(period.mean());
        }
        if let Some(branches) = &event.config().branches {
            // A timer is not punctual enough to give notice.
            let is_polled = self.counter.is_running() && poll::is_polled(event.cpu(), event);
            branches.expect_sample(event.irqs(), is_polled || self.counter.is_in_last_span());
        }
    }

    /// Takes up a period that the sample's handler may have changed.
    #[inline(always)]
    pub(super) fn before_reload<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>) {
        if let Some(Period {
            rule: Rule::Fixed(events),
            ..
        }) = &mut self.counter.period
        {
            *events = event.sample_period();
        }
    }

    #[inline(always)]
    pub(super) fn stop<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>) {
        if !self.counter.is_running() {
            return;
        }
        let events = match self.counter.period {
            Some(_) => self.stop_sampling(event),
            None => self.counter.stop(&event),
        };
        self.add_to_count(event, events);
    }

    #[inline(never)]
    fn stop_sampling<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>) -> u64 {
        let events = self.counter.stop(&event);
        if let Some(period) = &self.counter.period {
            if period.is_long_overdue() {
                poll::interrupt_lost(event);
            }
            if !self.has_frequency() {
                event.set_period_left(period.left());
            }
        }
        events
    }

    /// Does for a sibling what the tick does for a leader.
    pub(super) fn restart<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>) {
        self.stop(event);
        self.start(event);
    }

    #[inline(always)]
    pub(super) fn read<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>) {
        if self.counter.is_running() {
            let events = self.counter.read(CpuEngine::value(event));
            self.add_to_count(event, events);
        }
    }

    /// Stops the event until it is [resumed](Self::resume). That may come after several of these.
    pub(super) fn suspend<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>) {
        // An event that the core has throttled must stay stopped.
        self.suspended |= self.counter.is_running();
        self.stop(event);
    }

    pub(super) fn resume<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>) {
        if take(&mut self.suspended) {
            self.start(event);
        }
    }

    /// Adds what the counter has counted, unless the event's count is that of its samples.
    #[inline(always)]
    pub(super) fn add_to_count<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>, events: u64) {
        match self.fast_path {
            true => event.add_to_count(events),
            false => self.add_and_publish(event, events),
        }
    }

    #[cold]
    fn add_and_publish<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>, events: u64) {
        if !event.config().filter.is_by_sample() {
            event.add_to_count(events);
        }
        self.publish(event);
    }

    /// Tells the programs that read counters themselves of a change, and renews `fast_path`.
    #[cold]
    pub(super) fn publish<H: CpuHardware>(&mut self, event: CpuEvent<'_, H>) {
        let (config, cpu) = (event.config(), event.cpu());
        let open = cpu.data().user_access.is_open_for_events();
        if config.user_reads {
            let readable = open && self.counter.is_running();
            event.set_user_counter(readable.then(|| self.counter.prev_count().past_overflow()));
        }
        restart_user_reads(cpu);
        let is_special = config.filter.is_by_sample() || config.branches.is_some();
        self.fast_path = !(open || config.user_reads || is_special || self.is_slowed());
    }
}

/// To reach one counter, the hardware may deselect another that a program is about to read. So this
/// must follow each access. Updating that program's page makes it start again.
pub(super) fn restart_user_reads<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) {
    if cpu.data().user_access.is_open_for_events() {
        cpu.all_events().for_each(Event::update_user_page);
    }
}
