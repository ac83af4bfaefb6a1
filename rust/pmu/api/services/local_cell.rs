// SPDX-License-Identifier: GPL-2.0

//! Data that one CPU changes with interrupts off, and so needs no lock.

use super::{irqs_off::IrqsOff, per_cpu_box::PerCpuBox};
use core::{
    cell::UnsafeCell,
    sync::atomic::{compiler_fence, AtomicBool, Ordering},
};
use kernel::prelude::*;

/// A `RefCell` that stays sound when an NMI or a probe re-enters the code that has borrowed it.
///
/// # Invariants
///
/// `value` is borrowed only while `busy` is set.
#[repr(C)]
pub(crate) struct LocalCell<T> {
    busy: AtomicBool,
    value: UnsafeCell<T>,
}

impl<T> LocalCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            busy: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    /// Lends the value to `work`. Returns `None` if it is on loan already.
    ///
    /// # Safety
    ///
    /// No other CPU may use the cell during the call.
    #[inline(always)]
    pub(crate) unsafe fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        if self.busy.load(Ordering::Relaxed) {
            return None;
        }
        self.busy.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        // SAFETY: Only this CPU has the cell. Whatever interrupts us either finishes before the
        // store above, or sees `busy`.
        let result = work(unsafe { &mut *self.value.get() });
        compiler_fence(Ordering::SeqCst);
        self.busy.store(false, Ordering::Relaxed);
        Some(result)
    }
}

/// A `T` for each CPU, which no other CPU can reach.
pub struct CpuLocal<T>(PerCpuBox<LocalCell<T>>);

// SAFETY: Each value is used by its own CPU alone, and dropped by any.
unsafe impl<T: Send> Sync for CpuLocal<T> {}

impl<T: Default> CpuLocal<T> {
    /// Gives each CPU the default value.
    pub fn new() -> Result<Self> {
        PerCpuBox::new(|_| LocalCell::new(T::default())).map(Self)
    }
}

impl<T: Copy> CpuLocal<T> {
    /// Gives each CPU a copy of `value`, which may be too large for the stack.
    pub fn copies_of(value: &T) -> Result<Self> {
        // SAFETY: Both fields of each cell are written.
        let cells = unsafe {
            PerCpuBox::in_place(|_, cell: *mut LocalCell<T>| {
                (&raw mut (*cell).busy).write(AtomicBool::new(false));
                UnsafeCell::raw_get(&raw const (*cell).value).copy_from(value, 1);
            })
        };
        cells.map(Self)
    }
}

impl<T> CpuLocal<T> {
    /// Lends this CPU's value to `work`. Returns `None` if it is on loan already.
    #[inline(always)]
    pub fn with<R>(&self, irqs: IrqsOff<'_>, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        // SAFETY: This is the only way to a cell, and it leads to the current CPU's.
        unsafe { self.0.local(irqs).with(work) }
    }
}
