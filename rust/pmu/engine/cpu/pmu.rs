// SPDX-License-Identifier: GPL-2.0

//! Registers the counters of some CPUs.

use super::{
    engine::{CpuEngine, PerCpu},
    filter,
    hardware::{CpuDescription, CpuHardware},
    routing::Routing,
};
use crate::{
    api::{
        cpus, entry_hook,
        power::PowerNotifier,
        sample,
        user_access::{self, Listener, UserAccessHandler},
        Features, Hotplug, Instance, Registration,
    },
    engine::hardware::Identity,
};
use kernel::{
    device::{Bound, Device},
    prelude::*,
};

/// A registered PMU for the counters of some CPUs.
pub struct CpuPmu<H: CpuHardware> {
    _user_access: Option<Listener<CpuEngine<H>>>,
    // Revoking the events needs the hardware and its interrupts, so this is dropped before those.
    _registration: Registration<CpuEngine<H>>,
    _power: PowerNotifier<CpuEngine<H>>,
    _routing: Hotplug<Routing<H>>,
}

/// Tells sysfs and the log what the PMU can do, once its interrupts have been tested.
fn describe<H: CpuHardware>(engine: &Instance<CpuEngine<H>>, identity: &mut Identity) -> Result {
    let lacks_interrupt = |data: &PerCpu| data.online.get() && !data.has_interrupt.get();
    let overflow = match engine.per_cpu().any(|(_, data)| lacks_interrupt(data)) {
        true => "timer",
        false if engine.shares_line => "shared-interrupt",
        false => "interrupt",
    };
    let (device, cpus, sysfs) = (
        engine.device(),
        cpus::List(&engine.cpus),
        &mut identity.sysfs,
    );
    dev_info!(
        device,
        "{:?} on CPUs {cpus}, overflow by {overflow}\n",
        identity.name
    );
    if !engine.mode_filter && !entry_hook::AVAILABLE {
        dev_info!(device, "{}\n", filter::NEEDS_HOOK);
    }

    let mode_filter = filter::name(engine.mode_filter);
    let user_access = match engine.hardware.user_counters() {
        None => "0",
        Some(_) if user_access::PER_EVENT => "0 1 2",
        Some(_) => "0 2",
    };
    sysfs.file("cpus", fmt!("{cpus}"))?;
    if engine.hardware.user_counters().is_some() {
        sysfs.format(&[("rdpmc", "config1:1")])?;
    }
    for (name, text) in [
        ("overflow", overflow),
        ("mode_filter", mode_filter),
        ("sample_delivery", sample::DELIVERY),
        ("sample_actions", sample::ACTIONS),
        ("user_access", user_access),
    ] {
        sysfs.capability(name, fmt!("{text}"))?;
    }
    Ok(())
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
        let engine = CpuEngine::new(hardware, &description)?;
        // SAFETY: All clones end up in the result, which the caller drops.
        let instance = unsafe { Instance::new(device, engine) }?;
        let power = PowerNotifier::new(instance.clone())?;
        let user_counters = instance.hardware.user_counters();
        let user_access = user_counters
            .map(|_| Listener::new(instance.clone()))
            .transpose()?;
        // This readies each CPU. It follows the notifiers, so no power-down or setting is missed.
        let routing = Routing::new(&instance, description.wiring.interrupts())?;
        // SAFETY: It ends up in the result, which the caller drops.
        let routing = unsafe { Hotplug::new(routing) }?;
        // The sysctl may have been set for another PMU already.
        CpuEngine::setting_changed(&instance);
        describe(&instance, &mut identity)?;
        Ok(Self {
            _registration: identity.register(instance, Features::CPU)?,
            _user_access: user_access,
            _power: power,
            _routing: routing,
        })
    }
}
