// SPDX-License-Identifier: GPL-2.0

//! Perf's own interface: `struct pmu`, its events, and the ways in which the kernel calls a PMU.

use super::services::{cpus, device, irqs_off, local_cell, per_cpu_box, shared, sysfs, timer};

pub(super) mod attr;
pub mod branch;
mod branch_stack;
mod callbacks;
#[cfg_attr(not(CONFIG_ARM_PMU_ENTRY_HOOK), path = "no_entry_hook.rs")]
pub(crate) mod entry_hook;
pub(super) mod event;
mod event_data;
pub(crate) mod hotplug;
pub(super) mod instance;
pub(crate) mod irq;
pub(super) mod new_event;
mod notifier;
#[cfg_attr(unpatched, path = "../../unpatched/mod.rs")]
pub(super) mod perf_core;
pub mod platform;
pub(super) mod pmu;
pub(crate) mod power;
pub(super) mod registration;
pub(crate) mod relay;
pub(crate) mod sample;
pub(super) mod this_cpu;
pub mod trace;
pub(crate) mod user_access;
mod user_sysctl;
