// SPDX-License-Identifier: GPL-2.0

//! Log lines that user space can cause, and so must be rate-limited.

use crate::bindings;
use kernel::{
    device::Device,
    fmt,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

/// The kinds of message that have been seen. Each has the rate limit of its own index.
static KINDS: [Atomic<u32>; 63] = [const { Atomic::new(0) }; 63];

/// A hash of a message up to its first digit, where what the user has chosen can begin.
struct Kind(u32);

impl fmt::Write for Kind {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if byte.is_ascii_digit() {
                return Err(fmt::Error);
            }
            self.0 = self.0.wrapping_mul(33) ^ u32::from(byte);
        }
        Ok(())
    }
}

/// Logs `message` as a warning of `device`, unless there have been many of its kind of late.
///
/// `perf` provokes some refusals on every run, and those must not silence the others.
pub fn warn(device: &Device, message: fmt::Arguments<'_>) {
    let mut kind = Kind(0);
    let _ = fmt::Write::write_fmt(&mut kind, message);
    let claim = |known: &Atomic<u32>| {
        let claimed = known.cmpxchg(0, kind.0, Relaxed);
        claimed.is_ok() || claimed == Err(kind.0)
    };
    let index = KINDS.iter().position(claim).unwrap_or(KINDS.len());
    // SAFETY: It has no requirements.
    if unsafe { bindings::rust_pmu_may_log(index as u32) } {
        dev_warn!(device, "{message}\n");
    }
}

/// Logs why an event is refused, where `error` alone cannot tell, and returns `error`.
pub fn refuse(device: &Device, error: Error, reason: fmt::Arguments<'_>) -> Error {
    warn(device, fmt!("event refused: {reason}"));
    error
}
