// SPDX-License-Identifier: GPL-2.0

//! Events that exclude user or kernel mode.

use super::hardware::CpuHardware;
use crate::{
    api::{
        entry_hook::{self, EntryHook},
        sample::Regs,
        Event, IrqsOff, Modes, Pmu,
    },
    slot::{Slot, Slots},
};
use kernel::prelude::*;

pub(super) const NEEDS_HOOK: &str =
    "counting with :u or :k on this CPU needs CONFIG_ARM_PMU_ENTRY_HOOK";

/// What keeps an event to its modes.
enum Method {
    /// The hardware does, or the event is for all modes.
    Unneeded,
    /// The event is for no mode, so its counter stays off.
    Off,
    /// The kernel's entry hook switches the counter at each change of mode.
    Hook(EntryHook),
    /// The counter runs in both modes, and samples of the wrong one are dropped. The event's count
    /// is the weight of those that are kept.
    Samples,
}

/// The modes that an event is for, and what sees to that.
pub(super) struct Filter {
    method: Method,
    user: bool,
    kernel: bool,
}

/// Returns the text of `caps/mode_filter`.
pub(super) fn name(in_hardware: bool) -> &'static str {
    match (in_hardware, entry_hook::AVAILABLE) {
        (true, _) => "hardware",
        (false, true) => "entry-hook",
        (false, false) => "samples-only",
    }
}

impl Filter {
    /// Chooses a method. `hook` is called only if the entry hook is there and is needed.
    pub(super) fn new(
        modes: Modes,
        in_hardware: bool,
        hook: impl FnOnce() -> Result<EntryHook>,
    ) -> Result<Self> {
        // These kernels run no guests, so an event that excludes the host has nothing to count.
        let (user, kernel) = (modes.user && modes.host, modes.kernel && modes.host);
        let method = if !modes.host || !(user || kernel || in_hardware) {
            Method::Off
        } else if in_hardware || (user && kernel) {
            Method::Unneeded
        } else if entry_hook::AVAILABLE {
            Method::Hook(hook()?)
        } else {
            Method::Samples
        };
        Ok(Self {
            method,
            user,
            kernel,
        })
    }

    /// Returns whether the counter also counts in a mode that the user must not learn of.
    #[inline]
    pub(super) fn is_by_sample(&self) -> bool {
        !entry_hook::AVAILABLE && matches!(self.method, Method::Samples)
    }

    /// Follows the programming of the event's slot, which has switched it on.
    #[inline(always)]
    pub(super) fn attach<H: CpuHardware>(&self, irqs: IrqsOff<'_>, slot: Slot) {
        if let Method::Off | Method::Hook(_) = self.method {
            self.confine::<H>(irqs, slot, self.user, self.kernel);
        }
    }

    /// Follows the release of the event's slot.
    #[inline(always)]
    pub(super) fn detach<H: CpuHardware>(&self, irqs: IrqsOff<'_>, slot: Slot) {
        if let Method::Hook(_) = self.method {
            // A fault in the kernel runs the hook too, and may have switched the slot on again.
            self.confine::<H>(irqs, slot, false, false);
        }
    }

    /// Has `slot` count in one of the modes. With neither, it goes off and the hook forgets it.
    #[inline(never)]
    fn confine<H: CpuHardware>(&self, irqs: IrqsOff<'_>, slot: Slot, user: bool, kernel: bool) {
        if let Method::Hook(hook) = &self.method {
            hook.set_modes(irqs, slot, user, kernel);
        }
        if !kernel {
            H::switch(irqs, Slots::NONE, Slots::only(slot));
        }
    }

    /// Returns the registers to report for a sample that interrupted `regs`, or `None` to drop it.
    #[inline(always)]
    pub(super) fn sample_regs<'a, P: Pmu>(
        &self,
        event: Event<'a, P>,
        regs: Regs<'a>,
    ) -> Option<Regs<'a>> {
        if self.is_by_sample() {
            (regs.are_user() == self.user).then_some(regs)
        } else if self.kernel || regs.are_user() {
            Some(regs)
        } else {
            // The counter overflowed in user mode, and the task entered the kernel before the
            // interrupt came. The kernel's registers are not this user's to see.
            Regs::of_user(event)
        }
    }
}
