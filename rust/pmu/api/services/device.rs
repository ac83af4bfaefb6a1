// SPDX-License-Identifier: GPL-2.0

//! The C side of a device.

/// Returns the C device. The kernel crate keeps its own accessor private.
#[inline]
pub(crate) fn raw_device(device: &kernel::device::Device) -> *mut crate::bindings::device {
    // `Device` is a transparent wrapper of an `Opaque<device>`.
    core::ptr::from_ref(device).cast_mut().cast()
}
