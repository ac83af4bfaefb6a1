// SPDX-License-Identifier: GPL-2.0

//! The system call that the current task is in.

use crate::bindings;
use kernel::prelude::*;

/// Returns an error that has the system call start again. That is the way to wait for something
/// which needs a lock that the caller holds.
pub(crate) fn restart() -> Error {
    // SAFETY: It only marks the current task.
    Error::from_errno(unsafe { bindings::rust_pmu_restart_syscall() })
}
