// SPDX-License-Identifier: GPL-2.0

//! Events that exclude user or kernel mode.
//!
//! Without a filter in the hardware there are two ways. The kernel's entry hook can switch the
//! counter at each change of mode. Failing that, a sampling event can drop the samples of the
//! wrong mode; its count is then the weight of those that it keeps.

use super::{CpuEngine, CpuHardware};
use crate::api::{sample::Regs, Event, Instance, NewEvent};
use kernel::prelude::*;

#[cfg(CONFIG_ARM_PMU_ENTRY_HOOK)]
#[path = "filter_by_hook.rs"]
mod software;
#[cfg(not(CONFIG_ARM_PMU_ENTRY_HOOK))]
#[path = "filter_by_sample.rs"]
mod software;

pub(super) use software::finish;

/// The modes that an event is for, and what sees to that.
pub(super) struct Filter {
    user: bool,
    kernel: bool,
    software: Option<software::Software>,
}

impl Filter {
    pub(super) fn new<H: CpuHardware>(
        instance: &Instance<CpuEngine<H>>,
        event: &NewEvent<'_, CpuEngine<H>>,
        in_hardware: bool,
    ) -> Result<Self> {
        let modes = event.attr().modes;
        let is_done = in_hardware || (modes.user && modes.kernel);
        Ok(Self {
            user: modes.user,
            kernel: modes.kernel,
            software: match is_done {
                true => None,
                false => Some(software::new(instance, event)?),
            },
        })
    }

    #[inline]
    pub(super) fn is_by_sample(&self) -> bool {
        software::BY_SAMPLE && self.software.is_some()
    }
}

/// Returns the text of `caps/mode_filter`.
pub(super) fn name(in_hardware: bool) -> &'static str {
    if in_hardware {
        "hardware"
    } else {
        software::NAME
    }
}

/// Follows the programming of the event's slot.
#[inline(always)]
pub(super) fn attach<H: CpuHardware>(event: Event<'_, CpuEngine<H>>) {
    let filter = &event.config().scope;
    if filter.software.is_some() {
        software::confine::<H>(event.irqs(), event.slot(), filter.user, filter.kernel);
    }
}

/// Follows the release of the event's slot.
#[inline(always)]
pub(super) fn detach<H: CpuHardware>(event: Event<'_, CpuEngine<H>>) {
    if event.config().scope.software.is_some() {
        software::confine::<H>(event.irqs(), event.slot(), false, false);
    }
}

/// Returns the registers to report for a sample that interrupted `regs`, or `None` to drop it.
#[inline(always)]
pub(super) fn apply<'a, H: CpuHardware>(
    event: Event<'a, CpuEngine<H>>,
    regs: Regs<'a>,
    weight: u64,
) -> Option<Regs<'a>> {
    let filter = &event.config().scope;
    if filter.is_by_sample() {
        let wanted = if regs.are_user() {
            filter.user
        } else {
            filter.kernel
        };
        return wanted.then(|| {
            event.add_to_count(weight);
            regs
        });
    }
    if filter.kernel || regs.are_user() {
        Some(regs)
    } else {
        // The counter overflowed in user mode, and the task entered the kernel before the
        // interrupt came. The kernel's registers are not this user's to see.
        Regs::of_user(event.irqs())
    }
}
