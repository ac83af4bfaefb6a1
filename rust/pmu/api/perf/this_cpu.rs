// SPDX-License-Identifier: GPL-2.0

//! A PMU as the current CPU sees it: its scheduled events, its timer and the driver's data.

use super::{
    cpus,
    event::Event,
    instance::{Instance, Local},
    irqs_off::IrqsOff,
    pmu::Pmu,
};
use crate::slot::{Slot, Slots};
use kernel::{cpu::CpuId, prelude::*};

/// A PMU on the current CPU, while interrupts are off.
pub struct Cpu<'a, P: Pmu> {
    instance: &'a Instance<P>,
    pub(super) local: &'a Local<P>,
    irqs: IrqsOff<'a>,
}

impl<P: Pmu> Copy for Cpu<'_, P> {}
impl<P: Pmu> Clone for Cpu<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, P: Pmu> Cpu<'a, P> {
    /// Returns the driver's data.
    #[inline]
    pub fn pmu(self) -> &'a P {
        self.instance
    }

    /// Returns the driver's data for this CPU.
    #[inline]
    pub fn data(self) -> &'a P::PerCpu {
        &self.local.data
    }

    /// Returns which CPU this is.
    #[inline]
    pub fn id(self) -> CpuId {
        self.local.id
    }

    /// Returns the proof that interrupts are off.
    #[inline]
    pub fn irqs(self) -> IrqsOff<'a> {
        self.irqs
    }

    /// Returns the slots that have an event.
    #[inline]
    pub fn occupied(self) -> Slots {
        self.local.table.occupied()
    }

    /// Returns the events that are scheduled in `slot`.
    #[inline]
    pub fn events(self, slot: Slot) -> impl Iterator<Item = Event<'a, P>> {
        // SAFETY: This is the current CPU's table, so its events are scheduled here.
        unsafe {
            let events = self.local.table.events(self.irqs, slot);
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

    /// Has [`Pmu::timer`] run on this CPU in `ns`, instead of at any time
    /// set before.
    pub fn start_timer(self, ns: u32) {
        self.local.timer.start(self.irqs, ns);
    }

    /// Has [`Pmu::timer`] run on this CPU before its task goes on, even if
    /// the timer is cancelled meanwhile.
    pub fn expire_timer_now(self) {
        self.local.timer.expire_now(self.irqs);
    }

    /// Cancels this CPU's timer.
    pub fn cancel_timer(self) {
        self.local.timer.cancel();
    }

    #[inline]
    pub(crate) fn instance(self) -> &'a Instance<P> {
        self.instance
    }
}

impl<P: Pmu> Instance<P> {
    /// Returns the PMU on the current CPU.
    #[inline]
    pub fn cpu<'a>(&'a self, irqs: IrqsOff<'a>) -> Cpu<'a, P> {
        Cpu {
            instance: self,
            local: self.local.local(irqs),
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

impl<'a, P: Pmu> Event<'a, P> {
    /// Returns the PMU on this CPU.
    #[inline]
    pub fn cpu(self) -> Cpu<'a, P> {
        self.instance().cpu(self.irqs())
    }
}
