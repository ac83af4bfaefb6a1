// SPDX-License-Identifier: GPL-2.0

//! The C side of devices and their drivers.

use crate::bindings;
use core::ptr;
use kernel::{device::Device, prelude::*};

/// Returns the C device. The kernel crate keeps its own accessor private.
#[inline]
pub(crate) fn raw_device(device: &Device) -> *mut bindings::device {
    // `Device` is a transparent wrapper of an `Opaque<device>`.
    ptr::from_ref(device).cast_mut().cast()
}

/// Returns whether the driver called `name` on `bus` holds any device.
///
/// # Safety
///
/// `bus` must be registered.
pub(crate) unsafe fn driver_is_bound(bus: *const bindings::bus_type, name: &CStr) -> bool {
    extern "C" fn found(_: *mut bindings::device, _: *mut c_void) -> c_int {
        1
    }

    /// # Safety
    ///
    /// `driver` must stay registered during the call, and `name` be a C string.
    unsafe extern "C" fn is_bound(
        driver: *mut bindings::device_driver,
        name: *mut c_void,
    ) -> c_int {
        // SAFETY: By the caller's promise. A driver's name is a C string.
        unsafe {
            if CStr::from_char_ptr((*driver).name) != CStr::from_char_ptr(name.cast()) {
                return 0;
            }
            bindings::driver_for_each_device(driver, ptr::null_mut(), ptr::null_mut(), Some(found))
        }
    }

    let name = name.as_char_ptr().cast_mut().cast();
    // SAFETY: By the caller's promise. Unlike `driver_find`, this walk keeps each driver from being
    // unloaded while it is visited.
    unsafe { bindings::bus_for_each_drv(bus, ptr::null_mut(), name, Some(is_bound)) > 0 }
}
