// SPDX-License-Identifier: GPL-2.0

//! Switches counters at each change between user and kernel mode.

use super::irqs_off::IrqsOff;
use crate::{
    bindings,
    slot::{Slot, Slots},
};
use kernel::{error::to_result, prelude::*};

/// Whether the kernel has the hook. If not, nothing here calls the shims, which are not built.
pub(crate) const AVAILABLE: bool = cfg!(CONFIG_ARM_PMU_ENTRY_HOOK);

/// Switches some of this CPU's counters on and others off.
pub(crate) trait Switch {
    fn switch(irqs: IrqsOff<'_>, on: Slots, off: Slots);
}

/// Keeps the hook installed. The kernel has room for one `Switch` at a time.
pub(crate) struct EntryHook(());

impl EntryHook {
    /// Fails with `EBUSY` during CPU hotplug, unless the caller `may_wait` for that.
    ///
    /// # Safety
    ///
    /// The result must be dropped, and [`flush`] called, before the code of `S` is unloaded.
    pub(crate) unsafe fn new<S: Switch>(may_wait: bool) -> Result<Self> {
        if !AVAILABLE {
            return Err(ENODEV);
        }
        // SAFETY: The hook needs no data, and the caller keeps its code.
        to_result(unsafe { bindings::rust_pmu_entry_hook_get(Some(hook::<S>), may_wait) })?;
        Ok(Self(()))
    }
}

impl Drop for EntryHook {
    fn drop(&mut self) {
        if AVAILABLE {
            // SAFETY: `new` took a reference.
            unsafe { bindings::rust_pmu_entry_hook_put() };
        }
    }
}

/// Removes a hook that nothing keeps installed, and waits until it is gone.
pub(crate) fn flush() {
    if AVAILABLE {
        // SAFETY: It has no requirements.
        unsafe { bindings::rust_pmu_entry_hook_flush() };
    }
}

/// Has the hook let this CPU's `slot` count in user mode alone, or in the kernel alone. With
/// neither, it leaves the slot as it is.
#[inline]
pub(crate) fn set_modes(_: IrqsOff<'_>, slot: Slot, user: bool, kernel: bool) {
    if AVAILABLE {
        // SAFETY: Only this CPU uses its variable, and only with interrupts off. `Slots` is a
        // transparent `u32`.
        let sets = unsafe { &mut *bindings::rust_pmu_entry_hook_slots().cast::<[Slots; 2]>() };
        for (set, member) in sets.iter_mut().zip([user, kernel]) {
            *set = match member {
                true => set.with(Slots::only(slot)),
                false => set.without(Slots::only(slot)),
            };
        }
    }
}

/// # Safety
///
/// Interrupts must be off.
unsafe extern "C" fn hook<S: Switch>(to_user: bool) {
    // SAFETY: The hook runs with interrupts off, and only this CPU uses its variable.
    let (irqs, [user, kernel]) = unsafe {
        let sets = bindings::rust_pmu_entry_hook_slots().cast::<[Slots; 2]>();
        (IrqsOff::assume(), sets.read())
    };
    if to_user {
        S::switch(irqs, user, kernel);
    } else {
        S::switch(irqs, kernel, user);
    }
}
