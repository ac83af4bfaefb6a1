// SPDX-License-Identifier: GPL-2.0

//! Which CPU owns a device's counters, and the state of a move from one CPU to another.

use crate::{
    api::{Shared, Sysfs},
    slot::{Slot, Slots},
};
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::{barrier, Arc},
};

/// Identifies one move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct MoveId(u32);

/// The owning CPU, which changes only under the CPU hotplug lock.
pub(super) struct Owner {
    cpu: Arc<Shared<Option<CpuId>>>,
    /// Whether a move is under way, or is about to begin.
    leaving: Shared<bool>,
    /// During a move, the old owner. It has the events until the core has taken them off.
    previous: Shared<Option<CpuId>>,
    /// During a move, the slots that the events had. The core takes each event off and waits a
    /// grace period, and these slots count on through that.
    reserved: Shared<Slots>,
    moves: Shared<u32>,
}

impl Owner {
    /// Returns an owner that is no CPU yet, and shows it in `cpumask`.
    pub(super) fn new(sysfs: &mut Sysfs) -> Result<Self> {
        let cpu = Arc::new(Shared::new(None), GFP_KERNEL)?;
        sysfs.live_cpu("cpumask", cpu.clone())?;
        Ok(Self {
            cpu,
            leaving: Shared::new(false),
            previous: Shared::new(None),
            reserved: Shared::default(),
            moves: Shared::default(),
        })
    }

    pub(super) fn cpu(&self) -> Option<CpuId> {
        self.cpu.get()
    }

    /// Returns whether the owner is about to change. If not, the next move sees what the caller has
    /// written so far.
    pub(super) fn is_leaving(&self) -> bool {
        // Pairs with the barrier in `announce_move`.
        barrier::smp_mb(barrier::Full);
        self.leaving.get()
    }

    /// Returns the slots that must go on counting whatever happens to their events.
    pub(super) fn reserved(&self) -> Slots {
        self.reserved.get()
    }

    pub(super) fn current_move(&self) -> Option<MoveId> {
        self.previous.get().map(|_| MoveId(self.moves.get()))
    }

    /// Returns the slots that `cpu` may hand out. During a move, the events are all on one of two
    /// CPUs, so both may.
    pub(super) fn available(&self, cpu: CpuId) -> Slots {
        if self.cpu() != Some(cpu) && self.previous.get() != Some(cpu) {
            return Slots::NONE;
        }
        // Pairs with the barrier in `begin_move`.
        barrier::smp_mb(barrier::Full);
        Slots::ALL.without(self.reserved())
    }

    /// Notes that `cpu` has handed out `slot`. If its event is yet to move, the slot is reserved.
    pub(super) fn taken(&self, cpu: CpuId, slot: Slot) {
        if self.previous.get() == Some(cpu) {
            self.reserved.set(self.reserved().with(Slots::only(slot)));
        }
    }

    pub(super) fn announce_move(&self) {
        self.leaving.set(true);
        // An event that is being opened either sees this, or is seen by the caller.
        barrier::smp_mb(barrier::Full);
    }

    /// Makes `to` the owner. The slots in `reserved` stay with their events until the move ends.
    pub(super) fn begin_move(&self, to: CpuId, reserved: Slots) {
        self.moves.set(self.moves.get().wrapping_add(1));
        self.previous.set(self.cpu());
        self.reserved.set(reserved);
        // The new owner must not see that it is one before it sees which slots are reserved.
        barrier::smp_mb(barrier::Full);
        self.cpu.set(Some(to));
    }

    pub(super) fn end_move(&self) {
        self.previous.set(None);
        self.reserved.set(Slots::NONE);
        self.leaving.set(false);
    }
}
