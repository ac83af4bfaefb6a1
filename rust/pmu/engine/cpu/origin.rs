// SPDX-License-Identifier: GPL-2.0

//! Tells whether an overflow has happened in the program, or in an interrupt that came before.
//!
//! Interrupts do not nest, so an overflow in one is seen only when it returns, at the code that it
//! had interrupted. That code has not run in between, and so its registers have not changed.

use crate::{
    api::{branch::DEPTH, packed, sample::Regs, IrqsOff, Packed, Shared},
    engine::common::now,
    logic::{
        floor::SKID,
        latency::Latency,
        period::Origin,
        units::{Nanos, Timestamp},
    },
};

packed!(Origin, |origin| origin as u32, |bits| match bits {
    0 => Origin::Program,
    1 => Origin::Interrupt,
    _ => Origin::Overload,
});

packed!(Latency, |latency| latency.0, |bits| Latency(bits));

/// The [`Latency`] of an event and of all its copies. A short task could not learn its own.
pub(super) struct SharedLatency {
    usual: Shared<Latency>,
    /// The fewest taken branches that a precise event has been past its overflow, in 64ths. This
    /// creeps up, since an overflow in another interrupt can be seen sooner than any in a program.
    least: Shared<u32>,
}

impl SharedLatency {
    pub(super) fn new() -> Self {
        Self {
            usual: Shared::new(Latency::UNKNOWN),
            least: Shared::new(u32::MAX),
        }
    }

    /// See [`Latency::was_held_up`]. If two CPUs call at once, only one's lesson is kept.
    pub(super) fn was_held_up(&self, late: u32, after_system_call: bool) -> bool {
        let mut latency = self.usual.get();
        let was_held_up = latency.was_held_up(late, after_system_call);
        self.usual.set(latency);
        was_held_up
    }

    /// Returns the events on the way into and out of an interrupt that is seen `late` events after
    /// its overflow. The way out cannot be seen, and is taken to be like the way in.
    pub(super) fn way_in_and_out(&self, late: u32) -> u32 {
        match self.usual.get() {
            Latency::UNKNOWN => 0,
            Latency(usual) => (2 * late.min(usual)).saturating_sub(SKID as u32),
        }
    }

    /// Returns how many of the `late` branches since an overflow the program has taken. The others
    /// have led into the handler. More than a stack has means that interrupts were off.
    pub(super) fn skid(&self, late: u32) -> u32 {
        let least = self.least.get().saturating_add(1);
        let least = least.min(late.saturating_mul(64));
        self.least.set(least);
        let skid = late - least / 64;
        if skid <= DEPTH as u32 {
            skid
        } else {
            0
        }
    }
}

/// The last of a CPU's interrupts that the engine knows of. Only that CPU changes it.
#[derive(Default)]
pub(super) struct LastInterrupt {
    origin: Shared<Origin>,
    /// The address that it has interrupted, which is quick to compare, and a digest of the rest.
    address: Shared<u32>,
    registers: Shared<u32>,
    /// When it has certainly returned. Some loops run without changing a register.
    returned_by: Shared<Timestamp>,
}

impl LastInterrupt {
    /// Takes note of the current interrupt, if there is one. What is left of that takes no longer
    /// than a few samples, each of which has the given `cost`.
    #[cold]
    pub(super) fn set(&self, irqs: IrqsOff<'_>, origin: Origin, cost: Nanos) {
        if let Some(regs) = Regs::interrupted(irqs) {
            self.origin.set(origin.max(self.origin.get()));
            self.address.set(regs.address() as u32);
            self.registers.set(regs.digest());
            self.returned_by.set(now(irqs).plus(Nanos(4 * cost.0)));
        }
    }

    /// Returns the origin of the overflows that have now interrupted `regs`.
    #[inline]
    pub(super) fn take(&self, irqs: IrqsOff<'_>, regs: Regs<'_>) -> Origin {
        match self.origin.get() {
            Origin::Program => Origin::Program,
            origin => self.confirm(irqs, regs, origin),
        }
    }

    #[cold]
    fn confirm(&self, irqs: IrqsOff<'_>, regs: Regs<'_>, origin: Origin) -> Origin {
        self.origin.set(Origin::Program);
        let has_not_run = self.address.get() == regs.address() as u32
            && self.registers.get() == regs.digest()
            && now(irqs).is_before(self.returned_by.get());
        match has_not_run {
            true => origin,
            false => Origin::Program,
        }
    }
}
