// SPDX-License-Identifier: GPL-2.0

//! Registers a device's counters, and keeps their owner an online CPU, near the device if any is.

use super::{
    events::{UncoreEngine, UncoreHardware},
    owner::Owner,
};
use crate::{
    api::{cpus, irq::Line, CpusLocked, Features, Hotplug, HotplugHandler, Instance, Registration},
    engine::{common::Engine, hardware::Identity},
    slot::Slots,
};
use kernel::{
    cpu::CpuId,
    device::{Bound, Device},
    prelude::*,
    sync::Arc,
    time::{delay::fsleep, Delta},
};

/// How long a move waits for events that are being opened. One with a cgroup, for example, can
/// itself be waiting for CPU hotplug.
const OPENING_MILLIS: u32 = 1000;

struct Migration<H: UncoreHardware> {
    instance: Arc<Instance<UncoreEngine<H>>>,
    line: Option<Line<UncoreEngine<H>>>,
}

impl<H: UncoreHardware> Migration<H> {
    fn is_near(&self, cpu: CpuId) -> bool {
        cpus::is_near(cpu, self.instance.device())
    }

    /// An event that is being opened has chosen the old owner, and would be left behind there.
    fn await_new_events(&self) {
        for _ in 0..OPENING_MILLIS {
            let open = || self.instance.open_events();
            // SAFETY: The engine counts each event that it opens and closes.
            if unsafe { self.instance.has_installed_all(open) } {
                return;
            }
            fsleep(Delta::from_millis(1));
        }
    }

    fn hand_over(&self, from: CpuId, to: CpuId, locked: CpusLocked<'_>) {
        let (owner, hardware) = (self.instance.owner(), self.instance.hardware());
        owner.announce_move();
        self.await_new_events();
        // Both CPUs are online, and stay so under the lock, so these calls cannot fail.
        let _ = self
            .instance
            .run_on(from, |cpu| owner.begin_move(to, cpu.occupied()));
        self.line.iter().for_each(|line| line.move_to(to));
        locked.migrate_events(&self.instance, from, to);
        let _ = self.instance.run_on(to, |cpu| {
            let abandoned = owner.reserved().without(cpu.occupied());
            owner.end_move();
            for slot in abandoned.iter() {
                hardware.release(cpu.irqs(), slot);
            }
            if cpu.occupied().is_empty() {
                hardware.freeze(cpu.irqs());
            }
        });
    }
}

impl<H: UncoreHardware> HotplugHandler for Migration<H> {
    fn online(&self, id: CpuId, locked: CpusLocked<'_>) {
        // A timer that was set when the CPU went offline has fired elsewhere.
        let _ = self.instance.run_on(id, |cpu| cpu.data().cancel(cpu));
        match self.instance.owner().cpu() {
            None => {
                self.instance.owner().begin_move(id, Slots::NONE);
                self.line.iter().for_each(|line| line.move_to(id));
            }
            Some(owner) if self.is_near(id) && !self.is_near(owner) => {
                self.hand_over(owner, id, locked)
            }
            Some(_) => {}
        }
    }

    fn offline(&self, id: CpuId, locked: CpusLocked<'_>, removing: bool) {
        if removing || self.instance.owner().cpu() != Some(id) {
            return;
        }
        let others = cpus::online().filter(|other| *other != id);
        if let Some(heir) = others.min_by_key(|other| !self.is_near(*other)) {
            self.hand_over(id, heir, locked);
        }
    }
}

/// A registered PMU for the counters of a device.
///
/// Events of one group share a slot if their [`SlotConfig`](crate::engine::Hardware::SlotConfig)
/// is equal.
pub struct UncorePmu<H: UncoreHardware> {
    // Revoking the events needs the hardware and its owner, so this is dropped first.
    _registration: Registration<UncoreEngine<H>>,
    _migration: Hotplug<Migration<H>>,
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
        identity: Identity,
        hardware: H,
        irq: u32,
    ) -> Result<Self> {
        // SAFETY: By the caller's promise.
        unsafe { Self::new(device, identity, hardware, Some(irq)) }
    }

    /// Registers the counters of a `device` that has no overflow interrupt.
    ///
    /// # Safety
    ///
    /// The result must be dropped, not leaked, before the device is unbound.
    pub unsafe fn register_without_interrupt(
        device: &Device<Bound>,
        identity: Identity,
        hardware: H,
    ) -> Result<Self> {
        // SAFETY: By the caller's promise.
        unsafe { Self::new(device, identity, hardware, None) }
    }

    #[cfg(kunit_tests)]
    pub(crate) fn event_type(&self) -> u32 {
        self._migration.handler().instance.event_type()
    }

    /// # Safety
    ///
    /// As for [`register`](Self::register).
    unsafe fn new(
        device: &Device<Bound>,
        mut identity: Identity,
        hardware: H,
        irq: Option<u32>,
    ) -> Result<Self> {
        let engine = UncoreEngine::new(hardware, Owner::new(&mut identity.sysfs)?);
        // SAFETY: All clones end up in the result, which the caller drops.
        let instance = unsafe { Instance::new(device, engine) }?;
        let migration = Migration {
            line: irq
                .map(|irq| Line::new(&instance, irq, false))
                .transpose()?,
            instance: instance.clone(),
        };
        // SAFETY: It ends up in the result, which the caller drops.
        let migration = unsafe { Hotplug::new(migration) }?;
        Ok(Self {
            _registration: identity.register(instance, Features::UNCORE)?,
            _migration: migration,
        })
    }
}
