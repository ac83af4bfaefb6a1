// SPDX-License-Identifier: GPL-2.0

//! The counter engine: all of a PMU driver that is not about registers.
//!
//! A driver implements [`Hardware`], and registers it as an [`UncorePmu`], or, with
//! [`CpuHardware`] too, as a [`CpuPmu`]. It never sees an event.

mod common;
mod cpu;
mod groups;
mod hardware;
mod timer;
mod uncore;

pub use crate::slot::{Slot, Slots};
pub use cpu::{CpuDescription, CpuHardware, CpuPmu, UserCounters};
pub use hardware::{Hardware, Identity, Request};
pub use uncore::{UncoreHardware, UncorePmu};
