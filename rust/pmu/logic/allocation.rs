// SPDX-License-Identifier: GPL-2.0

//! Chooses the slot for an event.

use crate::slot::{Slot, Slots, MAX_SLOTS};

/// What two events must have in common to share a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SharingKey<C> {
    /// Identifies the events' group. Only a group is scheduled as one.
    pub(crate) group: usize,
    /// The whole value that the slot is programmed with: the event code and every filter.
    pub(crate) config: C,
}

/// Chooses among the `allowed` slots for an event: one whose users have the same `key`, or else
/// the highest that is free. An event without a key shares nothing.
#[inline]
pub(crate) fn choose<C: Eq>(
    allowed: Slots,
    occupied: Slots,
    key: Option<SharingKey<C>>,
    key_of: impl Fn(Slot) -> Option<SharingKey<C>>,
) -> Option<Slot> {
    if key.is_some() {
        let shared = allowed.among(occupied).iter().find(|s| key_of(*s) == key);
        if shared.is_some() {
            return shared;
        }
    }
    allowed.without(occupied).iter().next()
}

/// An idle PMU on paper, to try whether a group fits.
pub(crate) struct DryRun<C> {
    occupied: Slots,
    keys: [Option<SharingKey<C>>; MAX_SLOTS],
}

impl<C: Copy> Default for DryRun<C> {
    fn default() -> Self {
        Self {
            occupied: Slots::NONE,
            keys: [None; MAX_SLOTS],
        }
    }
}

impl<C: Copy + Eq> DryRun<C> {
    /// Gives an event the slot that [`choose`] would.
    pub(crate) fn place(&mut self, allowed: Slots, key: Option<SharingKey<C>>) -> Option<Slot> {
        let slot = choose(allowed, self.occupied, key, |slot| self.keys[slot.index()])?;
        self.occupied = self.occupied.with(Slots::only(slot));
        self.keys[slot.index()] = key;
        Some(slot)
    }
}
