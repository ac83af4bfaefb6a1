// SPDX-License-Identifier: GPL-2.0

//! A PMU as one CPU sees it: its scheduled events, its timer and the driver's per-CPU data.

use super::{event::EventData, Event, Instance, Pmu};
use crate::{
    bindings,
    logic::slots::{Slot, Slots, MAX_SLOTS},
};
use core::{
    cell::Cell,
    marker::PhantomData,
    ptr::{self, NonNull},
    sync::atomic::{
        compiler_fence, AtomicPtr, AtomicU32,
        Ordering::{Relaxed, SeqCst},
    },
};
use kernel::{cpu::CpuId, interrupt::LocalInterruptDisabled, types::Opaque};

/// Proof that interrupts are off on this CPU for `'a`, and so that the code stays on it.
///
/// Unlike a reference to a [`LocalInterruptDisabled`], it costs nothing to make or pass. There is
/// no safe way to make one from nothing:
///
/// ```compile_fail,E0133
/// use rust_pmu::{engine::Hardware, IrqsOff};
///
/// fn freeze_with_interrupts_on(hardware: &impl Hardware) {
///     hardware.freeze(IrqsOff::assume());
/// }
/// ```
///
/// Nor can the argument be left out:
///
/// ```compile_fail,E0061
/// fn freeze_without_a_token(hardware: &impl rust_pmu::engine::Hardware) {
///     hardware.freeze();
/// }
/// ```
#[derive(Clone, Copy)]
pub struct IrqsOff<'a>(PhantomData<(&'a (), *mut ())>);

impl IrqsOff<'_> {
    /// Asserts that interrupts are off.
    ///
    /// # Safety
    ///
    /// Interrupts must stay off on this CPU for as long as the token, or anything made from it,
    /// is in use.
    #[inline]
    pub unsafe fn assume() -> Self {
        // SAFETY: By the caller's promise, which this has lockdep check.
        #[cfg(CONFIG_PROVE_LOCKING)]
        let _ = unsafe { LocalInterruptDisabled::assume_disabled() };
        Self(PhantomData)
    }

    /// Returns this CPU's monotonic clock, in nanoseconds.
    #[inline]
    pub fn clock(self) -> u64 {
        // SAFETY: It needs only that the caller stays on its CPU.
        unsafe { bindings::rust_pmu_clock() }
    }
}

impl<'a> From<&'a LocalInterruptDisabled> for IrqsOff<'a> {
    #[inline]
    fn from(_: &'a LocalInterruptDisabled) -> Self {
        Self(PhantomData)
    }
}

/// A word that one CPU writes and any may read, with no ordering.
///
/// The kernel's own atomics are calls into C on 32-bit ARM. C never touches a `Word`.
#[derive(Default)]
pub struct Word(AtomicU32);

impl Word {
    /// Returns the value.
    #[inline]
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&self, value: u32) {
        self.0.store(value, Relaxed);
    }
}

/// The link to the next event of a slot.
///
/// An NMI may follow it at any moment. It is never another CPU that does.
pub(super) struct Link<P: Pmu>(AtomicPtr<EventData<P>>);

impl<P: Pmu> Link<P> {
    pub(super) const fn none() -> Self {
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

/// What an [`Instance`] keeps for each CPU.
///
/// # Invariants
///
/// - `events` and the links from it hold the events between their `add` and their `del` on this
///   CPU. Only this CPU touches them, with interrupts off.
/// - `instance` and `timer` are set up before the instance is shared.
#[repr(C)]
pub(super) struct Local<P: Pmu> {
    events: [Link<P>; MAX_SLOTS],
    pub(super) occupied: Word,
    pub(super) data: P::PerCpu,
    pub(super) id: CpuId,
    instance: Cell<*const Instance<P>>,
    timer: Opaque<bindings::hrtimer>,
}

// SAFETY: By the invariants, the cells are either confined to one CPU or no longer written.
unsafe impl<P: Pmu> Sync for Local<P> {}
// SAFETY: `data` is `Send`, and no other field cares which thread drops it.
unsafe impl<P: Pmu> Send for Local<P> {}

impl<P: Pmu> Local<P> {
    pub(super) fn new(id: CpuId) -> Self {
        Self {
            events: [const { Link::none() }; MAX_SLOTS],
            occupied: Word::default(),
            data: P::PerCpu::default(),
            id,
            instance: Cell::new(ptr::null()),
            timer: Opaque::zeroed(),
        }
    }

    /// # Safety
    ///
    /// Call this once, before `instance` is shared. It must own `self` and never move, and call
    /// [`Self::detach`] before any of it is dropped.
    pub(super) unsafe fn attach(&self, instance: *const Instance<P>) {
        self.instance.set(instance);
        // SAFETY: The timer is ours, and per-CPU data does not move.
        unsafe {
            bindings::hrtimer_setup(
                self.timer.get(),
                Some(Self::timer_expired),
                bindings::CLOCK_MONOTONIC as i32,
                bindings::hrtimer_mode_HRTIMER_MODE_REL_PINNED_HARD,
            );
        }
    }

    pub(super) fn detach(&self) {
        // SAFETY: By the invariant, the timer is set up.
        unsafe { bindings::hrtimer_cancel(self.timer.get()) };
    }

    /// # Safety
    ///
    /// Only the timer of a `Local<P>` may call this.
    unsafe extern "C" fn timer_expired(timer: *mut bindings::hrtimer) -> bindings::hrtimer_restart {
        // SAFETY: The timer is that of a `Local`, whose instance waits for us in `detach`. A hard
        // timer runs with interrupts off.
        let (local, cpu) = unsafe {
            let local = &*kernel::container_of!(Opaque::cast_from(timer), Self, timer);
            (local, (*local.instance.get()).cpu(IrqsOff::assume()))
        };
        // The timers of a CPU that has gone offline fire on another.
        if ptr::eq(local, cpu.local) {
            P::timer(cpu);
        }
        bindings::hrtimer_restart::HRTIMER_NORESTART
    }
}

/// A PMU on the current CPU, while interrupts are off.
pub struct Cpu<'a, P: Pmu> {
    pub(super) instance: &'a Instance<P>,
    pub(super) local: &'a Local<P>,
    pub(super) irqs: IrqsOff<'a>,
}

impl<P: Pmu> Copy for Cpu<'_, P> {}
impl<P: Pmu> Clone for Cpu<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, P: Pmu> Cpu<'a, P> {
    /// Returns the driver's data.
    #[inline]
    pub fn pmu(self) -> &'a P {
        self.instance
    }

    /// Returns the driver's data for this CPU.
    #[inline]
    pub fn data(self) -> &'a P::PerCpu {
        &self.local.data
    }

    /// Returns which CPU this is.
    #[inline]
    pub fn id(self) -> CpuId {
        self.local.id
    }

    /// Returns the proof that interrupts are off.
    #[inline]
    pub fn irqs(self) -> IrqsOff<'a> {
        self.irqs
    }

    /// Returns the slots that have an event.
    #[inline]
    pub fn occupied(self) -> Slots {
        Slots(self.local.occupied.get())
    }

    /// Returns the events that are scheduled in `slot`.
    #[inline]
    pub fn events(self, slot: Slot) -> impl Iterator<Item = Event<'a, P>> {
        let mut link = &self.local.events[slot.index()];
        core::iter::from_fn(move || {
            // SAFETY: By the invariant of `Local`, the event is scheduled on this CPU. It cannot
            // be freed, or be scheduled elsewhere, until this CPU has let interrupts in again.
            let data = unsafe { link.get()?.as_ref() };
            link = &data.next;
            // SAFETY: As above.
            Some(unsafe { Event::from_data(data, self.irqs) })
        })
    }

    /// Returns every event that is scheduled on this CPU.
    #[inline]
    pub fn all_events(self) -> impl Iterator<Item = Event<'a, P>> {
        self.occupied()
            .iter()
            .flat_map(move |slot| self.events(slot))
    }

    /// Has [`Pmu::timer`] run on this CPU in `ns`, instead of at any time set before.
    pub fn start_timer(self, ns: u32) {
        let mode = bindings::hrtimer_mode_HRTIMER_MODE_REL_PINNED_HARD;
        // SAFETY: The timer is set up, and is cancelled before the instance goes.
        unsafe { bindings::hrtimer_start_range_ns(self.local.timer.get(), ns.into(), 0, mode) };
    }

    /// Cancels this CPU's timer.
    pub fn cancel_timer(self) {
        // SAFETY: The timer is set up.
        unsafe { bindings::hrtimer_try_to_cancel(self.local.timer.get()) };
    }

    /// Enters an event in `slot`, and returns whether it is the first there.
    ///
    /// # Safety
    ///
    /// The event must not be entered already, and must be [unlinked](Self::unlink) on this CPU
    /// before it is freed.
    #[inline]
    pub(super) unsafe fn link(self, data: &EventData<P>, slot: Slot) -> bool {
        let head = &self.local.events[slot.index()];
        let others = head.get();
        data.slot.set(slot);
        data.next.set(others);
        head.set(Some(data.into()));
        let occupied = self.occupied().with(Slots::only(slot));
        self.local.occupied.set(occupied.0);
        others.is_none()
    }

    /// Takes an event out of its slot, and returns whether it was the last there.
    #[inline]
    pub(super) fn unlink(self, data: &EventData<P>) -> bool {
        let slot = data.slot.get();
        let head = &self.local.events[slot.index()];
        let mut link = head;
        while let Some(other) = link.get() {
            if other == data.into() {
                link.set(data.next.get());
                break;
            }
            // SAFETY: By the invariant of `Local`, a linked event is alive.
            link = unsafe { &other.as_ref().next };
        }
        let last = head.get().is_none();
        if last {
            let occupied = self.occupied().without(Slots::only(slot));
            self.local.occupied.set(occupied.0);
        }
        last
    }
}
