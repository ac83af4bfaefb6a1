// SPDX-License-Identifier: GPL-2.0

//! A small value that several CPUs can see.

use crate::slot::Slots;
use core::{
    marker::PhantomData,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};
use kernel::cpu::CpuId;

/// A value that fits in 32 bits.
pub trait Packed: Copy {
    /// Returns the value's bits.
    fn pack(self) -> u32;

    /// Returns the value that [`pack`](Self::pack) gave these bits for.
    fn unpack(bits: u32) -> Self;
}

/// A cell that one CPU at a time writes and any may read, with no ordering.
///
/// The kernel's `Atomic` does not fit the hot paths: on 32-bit ARM each access is a call into C.
/// C never touches this cell, so Rust's own atomics are sound here.
pub struct Shared<T>(AtomicU32, PhantomData<T>);

impl<T: Packed> Shared<T> {
    /// Returns a cell that holds `value`.
    pub fn new(value: T) -> Self {
        Self(AtomicU32::new(value.pack()), PhantomData)
    }

    /// Returns the value.
    #[inline]
    pub fn get(&self) -> T {
        T::unpack(self.0.load(Relaxed))
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&self, value: T) {
        self.0.store(value.pack(), Relaxed);
    }
}

impl<T: Packed + Default> Default for Shared<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

/// Implements [`Packed`] for a type, from an expression for each direction.
macro_rules! packed {
    ($type:ty, |$value:ident| $pack:expr, |$bits:ident| $unpack:expr) => {
        impl Packed for $type {
            #[inline]
            fn pack(self) -> u32 {
                let $value = self;
                $pack
            }

            #[inline]
            fn unpack($bits: u32) -> Self {
                $unpack
            }
        }
    };
}
pub(crate) use packed;

packed!(u32, |number| number, |bits| bits);
packed!(bool, |flag| flag.into(), |bits| bits != 0);
packed!(Slots, |slots| slots.0, |bits| Slots(bits));
packed!(
    Option<CpuId>,
    |cpu| cpu.map_or(u32::MAX, |cpu| cpu.as_u32()),
    |bits| CpuId::from_u32(bits)
);
