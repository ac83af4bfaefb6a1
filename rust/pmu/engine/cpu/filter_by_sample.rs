// SPDX-License-Identifier: GPL-2.0

//! The mode filter of a kernel without the entry hook: only samples can be told apart.

use crate::{
    api::{log, Instance, IrqsOff, NewEvent, Sampling},
    engine::{
        cpu::{CpuEngine, CpuHardware},
        Slot,
    },
};
use kernel::prelude::*;

pub(super) const NAME: &str = "samples-only";
pub(super) const BY_SAMPLE: bool = true;

pub(super) struct Software;

pub(super) fn new<H: CpuHardware>(
    instance: &Instance<CpuEngine<H>>,
    event: &NewEvent<'_, CpuEngine<H>>,
) -> Result<Software> {
    if event.attr().sampling == Sampling::Never {
        let reason = fmt!("counting with :u or :k on this CPU needs CONFIG_ARM_PMU_ENTRY_HOOK");
        return Err(log::refuse(instance.device(), EOPNOTSUPP, reason));
    }
    Ok(Software)
}

/// The counter runs in both modes.
#[inline(always)]
pub(super) fn confine<H: CpuHardware>(_: IrqsOff<'_>, _: Slot, _user: bool, _kernel: bool) {}

pub(crate) fn finish() {}
