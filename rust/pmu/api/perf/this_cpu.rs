// SPDX-License-Identifier: GPL-2.0

//! A PMU as the current CPU sees it: its scheduled events, its timer and the driver's data.

use super::{
    cpus,
    event::Event,
    event_data::{PmuData, Table},
    instance::{Instance, Local},
    irqs_off::IrqsOff,
    timer::Timer,
};
use crate::slot::{Slot, Slots};
use kernel::{cpu::CpuId, prelude::*};

/// A PMU on the current CPU, while interrupts are off.
pub struct Cpu<'a, P: PmuData> {
    instance: &'a Instance<P>,
    local: &'a Local<P>,
    irqs: IrqsOff<'a>,
}

impl<P: PmuData> Copy for Cpu<'_, P> {}
impl<P: PmuData> Clone for Cpu<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, P: PmuData> Cpu<'a, P> {
    /// Returns the driver's data.
    #[inline]
    pub fn pmu(self) -> &'a P {
        self.instance
    }

    /// Returns the driver's data for this CPU.
    #[inline]
    pub fn data(self) -> &'a P::PerCpu {
        self.local.data()
    }

    /// Returns which CPU this is.
    #[inline]
    pub fn id(self) -> CpuId {
        self.local.id()
    }

    /// Returns the proof that interrupts are off.
    #[inline]
    pub fn irqs(self) -> IrqsOff<'a> {
        self.irqs
    }

    /// Returns the slots that have an event.
    #[inline]
    pub fn occupied(self) -> Slots {
        self.table().occupied()
    }

    /// Returns the events that are scheduled in `slot`.
    #[inline]
    pub fn events(self, slot: Slot) -> impl Iterator<Item = Event<'a, P>> {
        // SAFETY: This is the current CPU's table, so its events are scheduled here.
        unsafe {
            let events = self.table().events(self.irqs, slot);
            events.map(move |data| Event::from_data(data, self.irqs))
        }
    }

    /// Returns every event that is scheduled on this CPU.
    #[inline]
    pub fn all_events(self) -> impl Iterator<Item = Event<'a, P>> {
        self.occupied()
            .iter()
            .flat_map(move |slot| self.events(slot))
    }

    /// Has [`Pmu::timer`](super::Pmu::timer) run on this CPU in `ns`, instead of at any time set
    /// before.
    pub fn start_timer(self, ns: u32) {
        self.timer().start(self.irqs, ns);
    }

    /// Cancels this CPU's timer.
    pub fn cancel_timer(self) {
        self.timer().cancel();
    }

    #[inline]
    pub(super) fn timer(self) -> &'a Timer {
        self.local.timer()
    }

    #[inline]
    pub(super) fn table(self) -> &'a Table<P> {
        self.local.table()
    }

    #[inline]
    pub(crate) fn instance(self) -> &'a Instance<P> {
        self.instance
    }
}

impl<P: PmuData> Instance<P> {
    /// Returns the PMU on the current CPU.
    #[inline]
    pub fn cpu<'a>(&'a self, irqs: IrqsOff<'a>) -> Cpu<'a, P> {
        Cpu {
            instance: self,
            local: self.local(irqs),
            irqs,
        }
    }

    /// Runs `work` on `cpu`, and waits for it. See [`cpus::run_on`].
    pub fn run_on<R: Send>(
        &self,
        cpu: CpuId,
        work: impl FnOnce(Cpu<'_, P>) -> R + Send,
    ) -> Result<R> {
        cpus::run_on(cpu, |irqs| work(self.cpu(irqs)))
    }
}

impl<'a, P: PmuData> Event<'a, P> {
    /// Returns the PMU on this CPU.
    #[inline]
    pub fn cpu(self) -> Cpu<'a, P> {
        self.instance().cpu(self.irqs())
    }
}
