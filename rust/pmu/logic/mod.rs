// SPDX-License-Identifier: GPL-2.0

//! The engine's arithmetic. It uses no kernel types, so the host tests these same files.

pub(crate) mod allocation;
pub(crate) mod budget;
pub(crate) mod counter;
pub(crate) mod floor;
pub(crate) mod forecast;
pub(crate) mod frequency;
pub(crate) mod latency;
pub(crate) mod period;
pub(crate) mod units;
