// SPDX-License-Identifier: GPL-2.0

//! Slots, which every layer speaks of. A slot is what hardware programs as one: a counter, or
//! several that count aspects of one event.

/// The most slots that a PMU can have.
pub const MAX_SLOTS: usize = 32;

/// The number of a slot, below [`MAX_SLOTS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot(u32);

impl Slot {
    /// Returns the slot `number`, modulo [`MAX_SLOTS`].
    #[inline]
    pub const fn new(number: u32) -> Self {
        Self(number % MAX_SLOTS as u32)
    }

    /// Returns the slot's number.
    #[inline]
    pub const fn number(self) -> u32 {
        self.0
    }

    /// Returns the number as an index, which the compiler can see to be in range.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % MAX_SLOTS
    }
}

/// A set of slots, one to a bit. It iterates from the highest down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Slots(pub u32);

impl Slots {
    /// No slot.
    pub const NONE: Self = Self(0);
    /// Every slot.
    pub const ALL: Self = Self(u32::MAX);

    /// Returns the set of the slots below `count`.
    #[inline]
    pub const fn below(count: u32) -> Self {
        match 1u32.checked_shl(count) {
            Some(end) => Self(end - 1),
            None => Self::ALL,
        }
    }

    /// Returns the set of `slot` alone.
    #[inline]
    pub const fn only(slot: Slot) -> Self {
        Self(1 << slot.index())
    }

    /// Returns whether the set has no slot.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Returns whether the set has more than one slot.
    #[inline]
    pub const fn has_several(self) -> bool {
        self.0 & self.0.wrapping_sub(1) != 0
    }

    /// Returns whether the set has `slot`.
    #[inline]
    pub const fn contains(self, slot: Slot) -> bool {
        self.0 & Self::only(slot).0 != 0
    }

    /// Returns the slots that are in either set.
    #[inline]
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Returns the slots that are not in `other`.
    #[inline]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Returns the slots that are in both sets.
    #[inline]
    pub const fn among(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// Returns the slots, from the highest down.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Slot> {
        core::iter::from_fn(move || {
            let slot = Slot(self.0.checked_ilog2()?);
            self = self.without(Self::only(slot));
            Some(slot)
        })
    }
}
