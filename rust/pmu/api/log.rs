// SPDX-License-Identifier: GPL-2.0

//! Log lines that user space can cause, and so must be rate-limited.

use crate::bindings;
use kernel::{device::Device, fmt, prelude::*};

/// Logs `message` as a warning of `device`, unless there have been many of late.
pub fn warn(device: &Device, message: fmt::Arguments<'_>) {
    // SAFETY: It has no requirements.
    if unsafe { bindings::rust_pmu_may_log() } {
        dev_warn!(device, "{message}\n");
    }
}

/// Logs why an event is refused, where `error` alone cannot tell, and returns `error`.
pub fn refuse(device: &Device, error: Error, reason: fmt::Arguments<'_>) -> Error {
    warn(device, fmt!("event refused: {reason}"));
    error
}
