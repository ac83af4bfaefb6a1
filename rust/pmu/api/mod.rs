// SPDX-License-Identifier: GPL-2.0

//! A safe interface to `struct pmu` and to the kernel services that PMU drivers need.
//!
//! A driver for counters does not use this directly, but the [engine](crate::engine) that is built
//! on it. Other kinds of PMU implement [`Pmu`].

mod perf;
mod services;

pub use crate::slot::{Slot, Slots, MAX_SLOTS};
pub use perf::{
    attr::{Attr, Modes, Sampling, Source},
    event::Event,
    event_data::PmuData,
    hotplug::{CpusLocked, Hotplug, HotplugHandler},
    instance::Instance,
    new_event::NewEvent,
    platform,
    pmu::Pmu,
    registration::{Features, Registration},
    this_cpu::Cpu,
    trace,
};
pub(crate) use perf::{entry_hook, hotplug, irq, power, relay, removal, sample, user_access};
#[cfg(CONFIG_OF)]
pub use services::machine;
#[cfg(CONFIG_PCI)]
pub use services::pci;
#[cfg(CONFIG_ARM_AMBA)]
pub use services::{amba, graph};
pub use services::{
    cpus,
    irqs_off::IrqsOff,
    log,
    shared::{Packed, Shared, Word},
    sysfs::Sysfs,
};
pub(crate) use services::{local_cell, shared::packed};
