// SPDX-License-Identifier: GPL-2.0

//! General kernel services that the `kernel` crate lacks, and where they belong one day.
//!
//! Nothing here knows of `struct pmu` or of an event.

#[cfg(CONFIG_ARM_AMBA)]
pub mod amba;
pub mod cpus;
pub(super) mod device;
#[cfg(CONFIG_ARM_AMBA)]
pub mod graph;
pub(super) mod irqs_off;
pub(crate) mod local_cell;
pub mod log;
#[cfg(CONFIG_OF)]
pub mod machine;
#[cfg(CONFIG_PCI)]
pub mod pci;
pub(super) mod per_cpu_box;
pub(super) mod shared;
pub(crate) mod syscall;
pub(super) mod sysfs;
#[cfg(CONFIG_ARM)]
pub mod task;
pub(super) mod timer;
