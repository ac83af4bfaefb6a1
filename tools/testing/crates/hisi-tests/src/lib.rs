// SPDX-License-Identifier: GPL-2.0

//! The PCIe PMUs of `BOARD=hisi`, as the tests and the benchmark see them.

pub mod cost;
mod device;
pub mod model;

pub use device::{counts, Device, C_MODULE};
