// SPDX-License-Identifier: GPL-2.0

//! The perf core's callbacks: the life of an event, from open to close.

use super::{
    admission::{self, Config},
    engine::{CpuEngine, PerCpu},
    hardware::CpuHardware,
    interrupt, poll,
    state::State,
};
use crate::{
    api::{log, user_access::Setting, Cpu, Event, Instance, NewEvent, Pmu, Sampling},
    engine::{common::Engine, groups, hardware::Request},
    slot::{Slot, Slots},
};
use kernel::{cpu::CpuId, prelude::*};

impl<H: CpuHardware> Engine for CpuEngine<H> {
    type Hardware = H;

    const SHARES_SLOTS: bool = false;

    #[inline]
    fn hardware(&self) -> &H {
        &self.hardware
    }

    #[inline]
    fn request(config: &Self::Config) -> &Request<H::SlotConfig> {
        &config.request
    }
}

impl<H: CpuHardware> Pmu for CpuEngine<H> {
    type Config = Config<H::SlotConfig>;
    type State = State;
    type PerCpu = PerCpu;

    fn open(
        this: &Instance<Self>,
        event: &mut NewEvent<'_, Self>,
    ) -> Result<(Self::Config, State)> {
        let config = admission::admit(this, event)?;
        let state = State::new(event, &config);
        this.open_events.opened();
        Ok((config, state))
    }

    fn close(this: &Instance<Self>, _: &Self::Config) {
        this.open_events.closed(this);
    }

    fn check_sampling(this: &Instance<Self>, config: &Self::Config, sampling: Sampling) -> Result {
        if config.filter.is_by_sample() && admission::is_too_long(sampling) {
            return Err(log::refuse(
                this.device(),
                EINVAL,
                fmt!("{}", admission::TOO_LONG),
            ));
        }
        Ok(())
    }

    #[inline]
    fn place(cpu: Cpu<'_, Self>, event: Event<'_, Self>) -> Option<Slot> {
        let slot = groups::place(cpu, event, Slots::ALL)?;
        match event.config().waits_for {
            Some(own) if own != slot => {
                let holder = cpu.events(own).next()?;
                (holder.group() == event.group()).then_some(slot)
            }
            _ => Some(slot),
        }
    }

    #[inline]
    fn add(cpu: Cpu<'_, Self>, event: Event<'_, Self>, _first: bool) {
        Self::program(event);
        event.config().filter.attach::<H>(cpu.irqs(), event.slot());
    }

    #[inline]
    fn del(cpu: Cpu<'_, Self>, event: Event<'_, Self>, _last: bool) {
        cpu.pmu().hardware.release(cpu.irqs(), event.slot());
        if let Some(branches) = &event.config().branches {
            branches.expect_sample(cpu.irqs(), false);
        }
        event.config().filter.detach::<H>(cpu.irqs(), event.slot());
    }

    #[inline(always)]
    fn start(cpu: Cpu<'_, Self>, event: Event<'_, Self>) {
        event.with_state(
            #[inline(always)]
            |state| {
                state.start(event);
                if let Some(wait) = poll::wait(cpu, event, state) {
                    cpu.data().timer.expire_within(cpu, wait);
                }
            },
        );
    }

    #[inline(always)]
    fn stop(event: Event<'_, Self>) {
        event.with_state(|state| state.stop(event));
    }

    #[inline]
    fn read(event: Event<'_, Self>) {
        event.with_state(|state| state.read(event));
    }

    /// A PMU with no event is frozen already. Freezing would also stop a free cycle counter.
    #[inline]
    fn disable(cpu: Cpu<'_, Self>) {
        if !cpu.occupied().is_empty() && cpu.data().user_access.setting() != Setting::CycleCounter {
            cpu.pmu().hardware.freeze(cpu.irqs());
        }
    }

    #[inline]
    fn enable(cpu: Cpu<'_, Self>) {
        match cpu.data().user_access.setting() {
            Setting::Off => run(cpu),
            _ => run_with_user_access(cpu),
        }
    }

    fn timer(cpu: Cpu<'_, Self>) {
        poll::timer_expired(cpu);
    }

    fn covers(&self, cpu: CpuId) -> bool {
        self.cpus.contains(&cpu)
    }
}

#[inline(always)]
fn run<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) {
    interrupt::update_enables(cpu);
    if !cpu.occupied().is_empty() {
        cpu.pmu().hardware.run(cpu.irqs());
    }
}

/// Events come and go only within a batch, so its end is the one place for user access to follow
/// them.
#[cold]
fn run_with_user_access<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) {
    let wanted = cpu.all_events().any(|event| event.config().user_reads);
    let access = &cpu.data().user_access;
    access.update(&cpu.pmu().hardware, cpu.irqs(), cpu.occupied(), wanted);
    for event in cpu.all_events() {
        event.with_state(|state| state.publish(event));
    }
    run(cpu);
}
