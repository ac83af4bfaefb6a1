// SPDX-License-Identifier: GPL-2.0

//! A safe interface to `struct pmu` and to the kernel services that PMU drivers need.
//!
//! A driver for counters does not use this directly, but the [engine](crate::engine) that is built
//! on it. Other kinds of PMU implement [`Pmu`].

mod perf;
mod services;

pub use crate::slot::{Slot, Slots, MAX_SLOTS};

pub use perf::attr::{Attr, Modes, Sampling, Source};
pub use perf::branch;
pub(crate) use perf::entry_hook;
pub use perf::event::Event;
pub(crate) use perf::hotplug;
pub use perf::hotplug::{CpusLocked, Hotplug, HotplugHandler};
pub use perf::instance::Instance;
pub(crate) use perf::irq;
pub use perf::new_event::NewEvent;
#[cfg(unpatched)]
pub(crate) use perf::perf_core::Reaper;
pub use perf::platform;
pub use perf::pmu::Pmu;
pub(crate) use perf::power;
pub use perf::registration::{Features, Registration, Unregistered};
pub(crate) use perf::relay;
pub(crate) use perf::sample;
pub use perf::this_cpu::Cpu;
pub use perf::trace;
pub(crate) use perf::user_access;

#[cfg(CONFIG_ARM_AMBA)]
pub use services::amba;
pub use services::cpus;
#[cfg(CONFIG_ARM_AMBA)]
pub use services::graph;
pub use services::irqs_off::IrqsOff;
pub(crate) use services::local_cell;
pub use services::local_cell::CpuLocal;
pub use services::log;
#[cfg(CONFIG_OF)]
pub use services::machine;
#[cfg(CONFIG_PCI)]
pub use services::pci;
pub(crate) use services::shared::packed;
pub use services::shared::{Packed, Shared};
pub(crate) use services::syscall;
pub use services::sysfs::Sysfs;
#[cfg(CONFIG_ARM)]
pub use services::task;
