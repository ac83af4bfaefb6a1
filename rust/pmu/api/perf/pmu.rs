// SPDX-License-Identifier: GPL-2.0

//! The trait that a PMU implements: the callbacks of `struct pmu`.

use super::{attr::Sampling, event::Event, instance::Instance, new_event::NewEvent, this_cpu::Cpu};
use crate::slot::Slot;
use kernel::{cpu::CpuId, prelude::*};

/// A performance monitoring unit.
///
/// [`open`](Self::open) and [`close`](Self::close) may sleep. Every function that takes a [`Cpu`]
/// or an [`Event`] runs with interrupts off, and must not allocate, sleep or panic.
pub trait Pmu: Send + Sync + Sized {
    /// What is fixed about an event once it is open.
    type Config: Send + Sync;
    /// What changes as an event runs.
    type State: Send;
    /// What the driver keeps for each CPU.
    type PerCpu: Default + Send + Sync;

    /// Checks an event, and makes its data. `ENOENT` has the core try other PMUs.
    fn open(
        this: &Instance<Self>,
        event: &mut NewEvent<'_, Self>,
    ) -> Result<(Self::Config, Self::State)>;

    /// Undoes [`open`](Self::open).
    fn close(_this: &Instance<Self>, _config: &Self::Config) {}

    /// Refuses a period or frequency that the user wants to give an open event. May sleep.
    fn check_sampling(_this: &Instance<Self>, _config: &Self::Config, _new: Sampling) -> Result {
        Ok(())
    }

    /// Chooses a slot for an event that is about to be scheduled, or `None` if there is no room.
    fn place(cpu: Cpu<'_, Self>, event: Event<'_, Self>) -> Option<Slot>;

    /// Tells of an event that has entered its slot, and whether it is the `first` there.
    fn add(cpu: Cpu<'_, Self>, event: Event<'_, Self>, first: bool);

    /// Tells of a stopped event that has left its slot, and whether it was the `last` there.
    fn del(cpu: Cpu<'_, Self>, event: Event<'_, Self>, last: bool);

    /// Starts an event, which may be running already.
    fn start(cpu: Cpu<'_, Self>, event: Event<'_, Self>);

    /// Stops an event, which may be stopped already, and brings its count up to date.
    fn stop(event: Event<'_, Self>);

    /// Brings an event's count up to date.
    fn read(_event: Event<'_, Self>) {}

    /// Begins a batch of changes to this CPU's events.
    fn disable(_cpu: Cpu<'_, Self>) {}

    /// Ends the batch.
    fn enable(_cpu: Cpu<'_, Self>) {}

    /// Runs when the time given to [`Cpu::start_timer`] has passed.
    fn timer(_cpu: Cpu<'_, Self>) {}

    /// Returns whether events can run on `cpu`. The answer must not change.
    fn covers(&self, _cpu: CpuId) -> bool {
        true
    }
}
