// SPDX-License-Identifier: GPL-2.0

//! What drivers for PCI PMUs need to know of the bus.

use super::device::{self, raw_device};
use crate::bindings;
use kernel::{pci, prelude::*};

/// Returns the bus, device and function of the root port above the device `bdf`, which is in the
/// PCI domain of `neighbour`. May sleep.
pub fn root_port(neighbour: &pci::Device, bdf: u16) -> Option<u16> {
    // SAFETY: The device is a PCI device.
    let port = unsafe { bindings::rust_pmu_pci_root_port(raw_device(neighbour.as_ref()), bdf) };
    port.try_into().ok()
}

/// Returns the number of the PCI domain that `device` is in.
pub fn domain(device: &pci::Device) -> u32 {
    // SAFETY: The device is a PCI device.
    unsafe { bindings::rust_pmu_pci_domain(raw_device(device.as_ref())) }
}

/// Returns whether the PCI driver called `name` holds any device.
pub fn driver_is_bound(name: &CStr) -> bool {
    // SAFETY: The bus is registered before any driver is.
    unsafe { device::driver_is_bound(&raw const bindings::pci_bus_type, name) }
}
