// SPDX-License-Identifier: GPL-2.0

//! An owned allocation from `alloc_percpu`.

use super::{cpus, irqs_off::IrqsOff};
use crate::bindings;
use core::ptr::NonNull;
use kernel::{cpu::CpuId, prelude::*};

#[cfg(not(all(CONFIG_ARM, CONFIG_SMP, not(CONFIG_CPU_V6))))]
use bindings::rust_pmu_this_cpu_ptr as this_cpu_ptr;

/// Saves a call into C in nearly every callback.
///
/// # Safety
///
/// `base` must be a `__percpu` pointer.
#[cfg(all(CONFIG_ARM, CONFIG_SMP, not(CONFIG_CPU_V6)))]
#[inline(always)]
unsafe fn this_cpu_ptr(base: *mut c_void) -> *mut c_void {
    let offset: usize;
    // SAFETY: It reads `TPIDRPRW`, where such a kernel keeps the CPU's offset.
    unsafe {
        core::arch::asm!("mrc p15, 0, {}, c13, c0, 4", out(reg) offset,
                         options(nomem, nostack, preserves_flags));
    }
    core::ptr::with_exposed_provenance_mut(base.expose_provenance().wrapping_add(offset))
}

/// One `T` for each possible CPU. The values never move.
///
/// # Invariants
///
/// `base` is a per-CPU allocation that we own, with an initialised `T` for each possible CPU.
pub(crate) struct PerCpuBox<T> {
    base: NonNull<T>,
}

impl<T> PerCpuBox<T> {
    pub(crate) fn new(mut value: impl FnMut(CpuId) -> T) -> Result<Self> {
        // SAFETY: Each place gets a value.
        unsafe { Self::in_place(|cpu, place| place.write(value(cpu))) }
    }

    /// # Safety
    ///
    /// `init` must leave a valid `T` in the place that it is given.
    pub(super) unsafe fn in_place(mut init: impl FnMut(CpuId, *mut T)) -> Result<Self> {
        // SAFETY: Any size and alignment may be asked for.
        let base = unsafe { bindings::rust_pmu_alloc_percpu(size_of::<T>(), align_of::<T>()) };
        let base = NonNull::new(base).ok_or(ENOMEM)?;
        for cpu in cpus::possible() {
            // SAFETY: The allocation has room for a `T` on each possible CPU.
            let place = unsafe { bindings::rust_pmu_per_cpu_ptr(base.as_ptr(), cpu.as_u32()) };
            init(cpu, place.cast());
        }
        // INVARIANT: Every value was written above.
        Ok(Self { base: base.cast() })
    }

    /// Returns the `__percpu` pointer.
    pub(crate) fn as_raw(&self) -> *mut c_void {
        self.base.as_ptr().cast()
    }

    #[inline]
    pub(crate) fn local(&self, _: IrqsOff<'_>) -> &T {
        // SAFETY: By the invariant, since the CPU that runs this is a possible one.
        unsafe { &*this_cpu_ptr(self.as_raw()).cast() }
    }

    fn pointers(&self) -> impl Iterator<Item = *mut T> + '_ {
        cpus::possible().map(|cpu| {
            // SAFETY: By the invariant, for a possible CPU.
            unsafe { bindings::rust_pmu_per_cpu_ptr(self.as_raw(), cpu.as_u32()).cast() }
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        // SAFETY: By the invariant, each value is initialised and lives as long as `self`.
        self.pointers().map(|value| unsafe { &*value })
    }
}

impl<T> Drop for PerCpuBox<T> {
    fn drop(&mut self) {
        // SAFETY: By the invariant we own each value, and nothing borrows it any more.
        self.pointers().for_each(|v| unsafe { v.drop_in_place() });
        // SAFETY: By the invariant we own the allocation.
        unsafe { bindings::free_percpu(self.as_raw()) };
    }
}

// SAFETY: It owns its values, as a `Vec` does.
unsafe impl<T: Send> Send for PerCpuBox<T> {}
// SAFETY: It hands out only shared references.
unsafe impl<T: Sync> Sync for PerCpuBox<T> {}
