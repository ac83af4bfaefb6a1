// SPDX-License-Identifier: GPL-2.0

//! A safe interface to `struct pmu` and to the kernel services that PMU drivers need.
//!
//! A driver for counters does not use this directly, but the [engine](crate::engine) that is built
//! on it. Other kinds of PMU implement [`Pmu`].

#[cfg(CONFIG_ARM_AMBA)]
pub mod amba;
mod attr;
mod callbacks;
mod cpu;
pub mod cpus;
#[cfg(CONFIG_ARM_PMU_ENTRY_HOOK)]
pub(crate) mod entry_hook;
mod event;
#[cfg(CONFIG_ARM_AMBA)]
pub mod graph;
pub(crate) mod hotplug;
pub(crate) mod irq;
pub mod log;
#[cfg(CONFIG_PCI)]
pub mod pci;
mod percpu;
pub mod platform;
mod pmu;
pub(crate) mod power;
pub(crate) mod relay;
pub(crate) mod sample;
mod sysfs;
pub mod trace;

pub use attr::{Attr, Modes, Sampling, Source};
pub use cpu::{Cpu, IrqsOff, Word};
pub use event::{Event, NewEvent};
pub use hotplug::{CpusLocked, Hotplug, HotplugHandler};
pub use pmu::{Features, Instance, Pmu, Registration};
pub use sysfs::Sysfs;

/// Returns the C device. The kernel crate keeps its own accessor private.
#[inline]
pub(crate) fn raw_device(device: &kernel::device::Device) -> *mut crate::bindings::device {
    // `Device` is a transparent wrapper of an `Opaque<device>`.
    core::ptr::from_ref(device).cast_mut().cast()
}
