// SPDX-License-Identifier: GPL-2.0

//! What the library keeps for each event, and each CPU's table of the scheduled ones.

use super::{
    instance::Instance, irqs_off::IrqsOff, local_cell::LocalCell, pmu::Pmu, shared::Shared,
};
use crate::{
    bindings,
    slot::{Slot, Slots, MAX_SLOTS},
};
use core::{
    cell::Cell,
    ptr::{self, NonNull},
    sync::atomic::{
        compiler_fence, AtomicPtr,
        Ordering::{Relaxed, SeqCst},
    },
};

/// What `pmu_private` of each of our events points to.
///
/// # Invariants
///
/// - `raw` is the event, which outlives this. `instance` is its PMU, which outlives this too.
/// - `next`, `slot` and `state` are touched only on the CPU that the event is scheduled on, with
///   interrupts off.
// In this order the hot fields are within reach of one short load on 32-bit ARM.
#[repr(C)]
pub(super) struct EventData<P: Pmu> {
    pub(super) raw: NonNull<bindings::perf_event>,
    instance: NonNull<Instance<P>>,
    next: Link<P>,
    slot: Cell<Slot>,
    pub(super) config: P::Config,
    pub(super) state: LocalCell<P::State>,
}

impl<P: Pmu> EventData<P> {
    /// # Safety
    ///
    /// `raw` must be an event that is being opened on `instance`, and the result its `pmu_private`.
    pub(super) unsafe fn new(
        raw: NonNull<bindings::perf_event>,
        instance: &Instance<P>,
        config: P::Config,
        state: P::State,
    ) -> Self {
        // INVARIANT: The core destroys an event before it frees it, or lets go of its PMU.
        Self {
            raw,
            instance: instance.into(),
            next: Link::none(),
            slot: Cell::default(),
            config,
            state: LocalCell::new(state),
        }
    }

    /// # Safety
    ///
    /// `raw` must be an event that a `P` has accepted, and that is not destroyed during `'a`.
    #[inline]
    pub(super) unsafe fn of<'a>(raw: *mut bindings::perf_event) -> &'a Self {
        // SAFETY: Accepting the event set `pmu_private`.
        unsafe { &*(*raw).pmu_private.cast() }
    }

    #[inline]
    pub(super) fn instance(&self) -> &Instance<P> {
        // SAFETY: By the invariant.
        unsafe { self.instance.as_ref() }
    }

    #[inline]
    pub(super) fn slot(&self) -> Slot {
        let slot = self.slot.get();
        // SAFETY: No slot has a higher number. Saying so saves masking it at each use.
        unsafe { core::hint::assert_unchecked(slot.number() < MAX_SLOTS as u32) };
        slot
    }
}

/// The link to the next event of a slot.
///
/// An NMI may follow it at any moment. It is never another CPU that does.
struct Link<P: Pmu>(AtomicPtr<EventData<P>>);

impl<P: Pmu> Link<P> {
    const fn none() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    fn get(&self) -> Option<NonNull<EventData<P>>> {
        NonNull::new(self.0.load(Relaxed))
    }

    /// Whoever follows the link sees all that was written before.
    #[inline]
    fn set(&self, event: Option<NonNull<EventData<P>>>) {
        compiler_fence(SeqCst);
        self.0
            .store(event.map_or(ptr::null_mut(), NonNull::as_ptr), Relaxed);
    }
}

/// The events that are scheduled on one CPU, as a list for each slot.
///
/// # Invariants
///
/// The lists hold the events between their `add` and their `del` on that CPU. Only that CPU
/// touches them, with interrupts off.
#[repr(C)]
pub(super) struct Table<P: Pmu> {
    heads: [Link<P>; MAX_SLOTS],
    occupied: Shared<Slots>,
}

impl<P: Pmu> Table<P> {
    pub(super) fn new() -> Self {
        Self {
            heads: [const { Link::none() }; MAX_SLOTS],
            occupied: Shared::default(),
        }
    }

    /// Returns the slots that have an event. Any CPU may ask.
    #[inline]
    pub(super) fn occupied(&self) -> Slots {
        self.occupied.get()
    }

    /// # Safety
    ///
    /// This must be the current CPU's table.
    #[inline]
    pub(super) unsafe fn events<'a>(
        &'a self,
        _: IrqsOff<'a>,
        slot: Slot,
    ) -> impl Iterator<Item = &'a EventData<P>> {
        let mut link = &self.heads[slot.index()];
        core::iter::from_fn(move || {
            // SAFETY: By the invariant, the event is scheduled on this CPU. It cannot be freed,
            // or be scheduled elsewhere, until this CPU has let interrupts in again.
            let data = unsafe { link.get()?.as_ref() };
            link = &data.next;
            Some(data)
        })
    }

    /// Enters an event in `slot`, and returns whether it is the first there.
    ///
    /// # Safety
    ///
    /// This must be the current CPU's table, and the caller the event's `add`.
    #[inline]
    pub(super) unsafe fn link(&self, data: &EventData<P>, slot: Slot) -> bool {
        let head = &self.heads[slot.index()];
        let others = head.get();
        data.slot.set(slot);
        data.next.set(others);
        head.set(Some(data.into()));
        self.occupied.set(self.occupied().with(Slots::only(slot)));
        others.is_none()
    }

    /// Takes an event out of its slot, and returns whether it was the last there.
    ///
    /// # Safety
    ///
    /// This must be the current CPU's table, and the caller the event's `del`.
    #[inline]
    pub(super) unsafe fn unlink(&self, data: &EventData<P>) -> bool {
        let slot = data.slot();
        let head = &self.heads[slot.index()];
        let mut link = head;
        while let Some(other) = link.get() {
            if other == data.into() {
                link.set(data.next.get());
                break;
            }
            // SAFETY: By the invariant, a linked event is alive.
            link = unsafe { &other.as_ref().next };
        }
        let last = head.get().is_none();
        if last {
            self.occupied
                .set(self.occupied().without(Slots::only(slot)));
        }
        last
    }
}
