// SPDX-License-Identifier: GPL-2.0

//! What a driver tells the engine of any counters.

use crate::{
    api::{Attr, Features, IrqsOff, Pmu, Registration, Sysfs, Unregistered},
    slot::{Slot, Slots},
};
use kernel::{prelude::*, str::CString};

/// What an event needs of the hardware.
#[derive(Clone, Copy)]
pub struct Request<C> {
    /// The whole value that its slot is programmed with.
    pub config: C,
    /// The slots that can count it. The engine prefers the highest.
    pub slots: Slots,
    /// Which of the slot's counters it reads, where a slot has several.
    pub counter: u8,
}

/// How a PMU appears to user space.
pub struct Identity {
    /// The driver's module, which stays loaded while an event is open.
    pub module: &'static ThisModule,
    /// The name in `/sys/bus/event_source/devices`.
    pub name: CString,
    /// The files there. The engine adds those that tell of CPUs.
    pub sysfs: Sysfs,
}

impl Identity {
    pub(super) fn register<P: Pmu>(
        self,
        instance: Unregistered<P>,
        features: Features,
    ) -> Result<Registration<P>> {
        instance.register(self.module, self.name, features, self.sysfs)
    }
}

/// A set of programmable counters.
///
/// The functions that take an [`IrqsOff`] must not allocate, sleep, log or panic: the scheduler's
/// locks may be held.
pub trait Hardware: Send + Sync {
    /// All that a slot is programmed with: the event code and every filter.
    ///
    /// [`program`](Self::program) gets nothing else, and events share a slot only if this is equal.
    /// So events that the hardware would count differently cannot share.
    type SlotConfig: Copy + Eq + Send + Sync;

    /// The width of a counter, from 1 to 64.
    const COUNTER_BITS: u32;

    /// Translates an event, or refuses it. May sleep.
    fn decode(&self, attr: &Attr) -> Result<Request<Self::SlotConfig>>;

    /// Sets a free slot up, so that it counts whenever the PMU runs. Returns `false` if the
    /// hardware turns out not to support the event. Only a device's PMU heeds that; a CPU's driver
    /// must refuse the event in [`decode`](Self::decode).
    fn program(&self, irqs: IrqsOff<'_>, slot: Slot, config: Self::SlotConfig) -> bool;

    /// Switches off a slot that has no event any more.
    fn release(&self, irqs: IrqsOff<'_>, slot: Slot);

    /// Returns the value of one of a slot's counters.
    fn read(&self, irqs: IrqsOff<'_>, slot: Slot, counter: u8) -> u64;

    /// Returns the slots that have overflowed, and clears their flags. Only a device's PMU that
    /// has an interrupt needs this.
    fn take_overflows(&self, _irqs: IrqsOff<'_>) -> Slots {
        Slots::NONE
    }

    /// Lets all programmed slots count.
    fn run(&self, irqs: IrqsOff<'_>);

    /// Holds all slots still, so that the events of a group start and stop as one.
    fn freeze(&self, irqs: IrqsOff<'_>);
}
