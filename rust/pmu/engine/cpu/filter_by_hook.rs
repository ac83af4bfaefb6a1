// SPDX-License-Identifier: GPL-2.0

//! The mode filter of a kernel with the entry hook: counters run only in their own mode.

use crate::{
    api::{
        entry_hook::{self, EntryHook, Switch},
        Instance, IrqsOff, NewEvent,
    },
    engine::{
        cpu::{CpuEngine, CpuHardware},
        Slot, Slots,
    },
};
use kernel::prelude::*;

pub(crate) use entry_hook::flush as finish;

pub(super) const NAME: &str = "entry-hook";
pub(super) const BY_SAMPLE: bool = false;

pub(super) type Software = EntryHook;

impl<H: CpuHardware> Switch for CpuEngine<H> {
    #[inline(always)]
    fn switch(irqs: IrqsOff<'_>, on: Slots, off: Slots) {
        H::switch(irqs, on, off);
    }
}

pub(super) fn new<H: CpuHardware>(
    _: &Instance<CpuEngine<H>>,
    event: &NewEvent<'_, CpuEngine<H>>,
) -> Result<Software> {
    EntryHook::new::<CpuEngine<H>>(!event.has_leader())
}

/// Has `slot` count in one of the modes, or in neither.
#[inline(never)]
pub(super) fn confine<H: CpuHardware>(irqs: IrqsOff<'_>, slot: Slot, user: bool, kernel: bool) {
    let own = Slots::only(slot);
    let set = |slots: Slots, member| match member {
        true => slots.with(own),
        false => slots.without(own),
    };
    entry_hook::update(irqs, |[in_user, in_kernel]| {
        [set(in_user, user), set(in_kernel, kernel)]
    });
    if !kernel {
        H::switch(irqs, Slots::NONE, own);
    }
}
