// SPDX-License-Identifier: GPL-2.0

//! Counters in each CPU, which follow tasks and take samples.
//!
//! | Files | Job |
//! |---|---|
//! | `hardware` | what the driver provides |
//! | `pmu`, `engine` | registration, and the data of a PMU and of each of its CPUs |
//! | `routing`, `power` | CPUs that come and go, or lose power |
//! | `admission`, `events`, `state` | an event's life, from open to close |
//! | `interrupt`, `poll` | the two ways to learn of an overflow |
//! | `overflow`, `origin` | taking a sample, if the interrupted code has earned it |
//! | `overload` | limiting what samples cost |
//! | `filter`, `user_access` | `:u` and `:k`, and reads from user mode |

mod admission;
mod engine;
mod events;
mod filter;
mod hardware;
mod interrupt;
mod origin;
mod overflow;
mod overload;
mod pmu;
mod poll;
mod power;
mod routing;
mod state;
mod user_access;

pub use hardware::{CpuDescription, CpuHardware, UserCounters};
pub use pmu::CpuPmu;
