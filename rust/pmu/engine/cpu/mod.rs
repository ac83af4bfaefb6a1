// SPDX-License-Identifier: GPL-2.0

//! Counters in each CPU, which follow tasks and take samples.

mod filter;
mod governor;
mod interrupts;
mod overflow;
mod polling;
mod power;
mod scope;

use super::{counting::Engine, Hardware, Identity, Slot, Slots};
use crate::api::{
    cpus, platform::Wiring, power::PowerNotifier, sample, Features, Hotplug, Instance, IrqsOff,
    Registration,
};
use interrupts::Routing;
use kernel::{
    device::{Bound, Device},
    prelude::*,
};
use scope::InEachCpu;

/// 32-bit counters that each CPU has for itself. Every function acts on the current CPU's.
pub trait CpuHardware: Hardware {
    /// Brings the PMU from any state to frozen, with every slot off and no overflow flagged.
    fn reset(&self, irqs: IrqsOff<'_>);

    /// Lets overflows interrupt, or holds them back. They are flagged either way.
    fn allow_interrupts(&self, irqs: IrqsOff<'_>, allow: bool);

    /// Clears a slot's overflow flag, then sets its counter.
    fn preset(&self, irqs: IrqsOff<'_>, slot: Slot, value: u32);

    /// Clears a slot's overflow flag.
    fn clear_overflow(&self, irqs: IrqsOff<'_>, slot: Slot);

    /// Takes `events` off a running counter, and returns its value before. What it counts between
    /// the read and the write is lost, so those must be as close together as they can be.
    fn rewind(&self, irqs: IrqsOff<'_>, slot: Slot, events: u32) -> u32;

    /// Switches some programmed slots on and others off. This runs at each entry to the kernel
    /// while a PMU without a mode filter has events that need one.
    fn switch(irqs: IrqsOff<'_>, on: Slots, off: Slots);

    /// Makes an overflow happen on a PMU that has just been reset, and leaves the PMU running.
    fn provoke_overflow(&self, irqs: IrqsOff<'_>);
}

/// What the engine must know of a CPU PMU.
pub struct CpuDescription {
    /// Its CPUs and interrupts.
    pub wiring: Wiring,
    /// Whether [`Hardware::decode`] has the hardware exclude user or kernel mode as asked. If not,
    /// the engine does what software can.
    pub mode_filter: bool,
    /// The slots that may overflow without saying so. The engine watches them with a timer.
    pub unreliable: Slots,
}

type CpuEngine<H> = Engine<InEachCpu<H>>;

/// A registered PMU for the counters of some CPUs.
pub struct CpuPmu<H: CpuHardware> {
    // Revoking the events needs the hardware and its interrupts, so this is dropped first.
    _registration: Registration<CpuEngine<H>>,
    _power: PowerNotifier<CpuEngine<H>>,
    _routing: Hotplug<Routing<H>>,
}

impl<H: CpuHardware> CpuPmu<H> {
    /// Registers the counters that `device` describes, after testing their interrupts.
    ///
    /// # Safety
    ///
    /// The result must be dropped, not leaked, before the device is unbound. Making it part of the
    /// driver's device data does that.
    pub unsafe fn register(
        device: &Device<Bound>,
        mut identity: Identity,
        hardware: H,
        description: CpuDescription,
    ) -> Result<Self> {
        const { assert!(H::COUNTER_BITS == u32::BITS) };
        let scope = InEachCpu::new(&description)?;
        // SAFETY: All clones end up in the result, which the caller drops. It is registered once.
        let instance = unsafe { Instance::new(device, Engine { hardware, scope }) }?;

        let power = PowerNotifier::new(instance.clone())?;
        let routing = Routing::new(instance.clone(), &description.wiring.interrupts)?;
        let mut overflow = routing.name();
        // SAFETY: It ends up in the result, which the caller drops.
        let routing = unsafe { Hotplug::new(routing) }?;
        if !interrupts::test(&instance) {
            overflow = "timer";
        }

        let sysfs = &mut identity.sysfs;
        let list = cpus::List(description.wiring.cpus());
        let delivery = if sample::THROUGH_CORE {
            "core"
        } else {
            "direct"
        };
        sysfs.file("cpus", fmt!("{list}"))?;
        sysfs.capability("overflow", fmt!("{overflow}"))?;
        sysfs.capability(
            "mode_filter",
            fmt!("{}", filter::name(description.mode_filter)),
        )?;
        sysfs.capability("sample_delivery", fmt!("{delivery}"))?;
        dev_info!(
            device,
            "{:?} on CPUs {list}, overflow by {overflow}\n",
            identity.name
        );

        Ok(Self {
            _registration: identity.register(&instance, Features::CPU)?,
            _power: power,
            _routing: routing,
        })
    }
}
