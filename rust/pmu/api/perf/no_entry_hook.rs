// SPDX-License-Identifier: GPL-2.0

//! Takes the place of `entry_hook.rs` without `CONFIG_ARM_PMU_ENTRY_HOOK`.

use super::irqs_off::IrqsOff;
use crate::slot::Slot;
use kernel::prelude::*;

pub(crate) const AVAILABLE: bool = false;

/// There can be none, so the compiler drops the code that would use one.
pub(crate) enum EntryHook {}

impl EntryHook {
    pub(crate) fn new(_may_wait: bool) -> Result<Self> {
        Err(ENODEV)
    }

    #[inline]
    pub(crate) fn set_modes(&self, _: IrqsOff<'_>, _: Slot, _user: bool, _kernel: bool) {}
}
