// SPDX-License-Identifier: GPL-2.0

//! The board that the kernel runs on.

use crate::bindings;
use core::ptr;
use kernel::prelude::*;

/// Returns whether the root of the device tree lists `compatible`.
pub fn is_compatible(compatible: &CStr) -> bool {
    let list = [compatible.as_char_ptr(), ptr::null()];
    // SAFETY: The list has a C string, and ends with a null pointer.
    unsafe { bindings::of_machine_compatible_match(list.as_ptr()) }
}
