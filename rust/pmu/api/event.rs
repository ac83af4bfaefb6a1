// SPDX-License-Identifier: GPL-2.0

//! Views of a `struct perf_event`.
//!
//! The core changes an event from other CPUs, so nothing here holds a reference to one.

use super::{cpu::Link, Attr, Cpu, Instance, IrqsOff, Pmu, Sampling};
use crate::{bindings, logic::slots::Slot};
use core::{
    cell::{Cell, UnsafeCell},
    ptr::{self, NonNull},
    sync::atomic::{compiler_fence, AtomicBool, Ordering},
};
use kernel::{cpu::CpuId, prelude::*};

/// What `pmu_private` of each of our events points to.
///
/// # Invariants
///
/// - `raw` is the event, which outlives this, and `instance` its PMU, which outlives both.
/// - The cells are touched only on the CPU that the event is scheduled on, with interrupts off.
/// - `state` is borrowed only while `busy` is set.
pub(super) struct EventData<P: Pmu> {
    raw: NonNull<bindings::perf_event>,
    instance: NonNull<Instance<P>>,
    pub(super) next: Link<P>,
    pub(super) slot: Cell<Slot>,
    busy: AtomicBool,
    pub(super) config: P::Config,
    state: UnsafeCell<P::State>,
}

impl<P: Pmu> EventData<P> {
    /// # Safety
    ///
    /// `raw` must be an event that a `P` has accepted, and that is not destroyed during `'a`.
    #[inline]
    pub(super) unsafe fn of<'a>(raw: *mut bindings::perf_event) -> &'a Self {
        // SAFETY: `NewEvent::accept` set `pmu_private`.
        unsafe { &*(*raw).pmu_private.cast() }
    }
}

/// An event that is being opened, and that nothing else can reach yet.
///
/// # Invariants
///
/// `raw` is the argument of a running `event_init` of `instance`.
pub struct NewEvent<'a, P: Pmu> {
    raw: NonNull<bindings::perf_event>,
    instance: &'a Instance<P>,
    attr: Attr,
    cpu: Option<CpuId>,
}

impl<'a, P: Pmu> NewEvent<'a, P> {
    /// Returns `None` if the event is not meant for this PMU.
    ///
    /// # Safety
    ///
    /// `raw` must be the argument of an `event_init` of `instance` that lasts for `'a`.
    pub(super) unsafe fn new(
        raw: *mut bindings::perf_event,
        instance: &'a Instance<P>,
    ) -> Option<Self> {
        // SAFETY: The event is not shared yet, and a PMU's type is fixed once it is registered.
        let (attr, cpu) = unsafe {
            let own_type = (*instance.as_raw()).type_ as u32;
            (Attr::new(&(*raw).attr, own_type)?, (*raw).cpu)
        };
        Some(Self {
            raw: NonNull::new(raw)?,
            instance,
            attr,
            cpu: CpuId::from_i32(cpu),
        })
    }

    /// Returns what the user asked for.
    pub fn attr(&self) -> &Attr {
        &self.attr
    }

    /// Returns the CPU that the event is confined to, if any.
    pub fn cpu(&self) -> Option<CpuId> {
        self.cpu
    }

    /// Moves a CPU-wide event to `cpu`, if it is accepted.
    pub fn move_to(&mut self, cpu: CpuId) {
        self.cpu = Some(cpu);
    }

    /// Returns whether the event follows a task.
    pub fn is_per_task(&self) -> bool {
        // SAFETY: By the invariant.
        unsafe { (*self.raw.as_ptr()).attach_state & bindings::PERF_ATTACH_TASK != 0 }
    }

    fn leader(&self) -> *mut bindings::perf_event {
        // SAFETY: By the invariant.
        unsafe { (*self.raw.as_ptr()).group_leader }
    }

    /// Returns whether the event joins a group. The core then holds the mutex of its context.
    pub fn has_leader(&self) -> bool {
        self.leader() != self.raw.as_ptr()
    }

    /// Visits this PMU's events in the group that the event joins, in the order in which they are
    /// scheduled. Fails with `EINVAL` if the group has events of other hardware.
    pub fn for_each_member(&self, mut visit: impl FnMut(&P::Config) -> Result) -> Result {
        if !self.has_leader() {
            return Ok(());
        }
        let mut member = |event: *mut bindings::perf_event| {
            // SAFETY: The core holds the group's context mutex, so its members stay. An event that
            // has our PMU was accepted by it, and unregistering waits for `event_init`. `config`
            // is `Sync`.
            unsafe {
                if (*event).pmu == self.instance.as_raw() {
                    visit(&EventData::<P>::of(event).config)
                } else if (*event).event_caps & bindings::RUST_PMU_EV_CAP_SOFTWARE != 0 {
                    Ok(())
                } else {
                    Err(EINVAL)
                }
            }
        };

        let leader = self.leader();
        // SAFETY: The context mutex keeps the list still. It is the head of a list of siblings
        // only if the leader leads, which the core checks after this call.
        unsafe {
            if (*leader).group_leader != leader {
                return Err(EINVAL);
            }
            member(leader)?;
            let head = &raw mut (*leader).sibling_list;
            let mut node = (*head).next;
            while node != head {
                member(kernel::container_of!(
                    node,
                    bindings::perf_event,
                    sibling_list
                ))?;
                node = (*node).next;
            }
        }
        Ok(())
    }

    /// Makes the event ours. Until now nothing has been written to it.
    pub(super) fn accept(self, config: P::Config, state: P::State) -> Result {
        let data = match KBox::<EventData<P>>::new_uninit(GFP_KERNEL) {
            Ok(memory) => memory.write(EventData {
                raw: self.raw,
                instance: self.instance.into(),
                next: Link::none(),
                slot: Cell::default(),
                busy: AtomicBool::new(false),
                config,
                state: UnsafeCell::new(state),
            }),
            Err(error) => {
                P::close(self.instance, &config);
                return Err(error.into());
            }
        };
        let raw = self.raw.as_ptr();
        // SAFETY: By the invariant we may write to the event. `destroy` takes the box back.
        unsafe {
            (*raw).pmu_private = KBox::into_raw(data).cast();
            (*raw).destroy = Some(Self::destroy);
            if let (Some(cpu), false) = (self.cpu, self.is_per_task()) {
                (*raw).cpu = cpu.into();
            }
            bindings::rust_pmu_set_period_left(raw, PERIOD_TAKEN);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `destroy` of an accepted event.
    unsafe extern "C" fn destroy(raw: *mut bindings::perf_event) {
        // SAFETY: The core calls this once, when the event is off every CPU and out of its group,
        // and before `perf_pmu_unregister` returns.
        let (data, instance) = unsafe {
            let data = ptr::replace(&raw mut (*raw).pmu_private, ptr::null_mut());
            let data = KBox::<EventData<P>>::from_raw(data.cast());
            let instance = data.instance.as_ref();
            (data, instance)
        };
        P::close(instance, &data.config);
        instance.stop_rotation_if_leaving();
    }
}

/// Our value for `hw.period_left`. The core zeroes that field when the user sets a new period,
/// and leaves so small a value alone when it adjusts a frequency.
const PERIOD_TAKEN: i64 = 1;

/// An event that is scheduled on the current CPU, while interrupts are off.
///
/// It cannot be kept beyond the callback that it came from:
///
/// ```compile_fail,E0521
/// use core::cell::Cell;
/// use rust_pmu::api::{Event, Pmu};
///
/// fn keep<P: Pmu>(event: Event<'_, P>, place: &Cell<Option<Event<'static, P>>>) {
///     place.set(Some(event));
/// }
/// ```
pub struct Event<'a, P: Pmu> {
    pub(super) data: &'a EventData<P>,
    irqs: IrqsOff<'a>,
}

impl<P: Pmu> Copy for Event<'_, P> {}
impl<P: Pmu> Clone for Event<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, P: Pmu> Event<'a, P> {
    /// # Safety
    ///
    /// The event must be scheduled on this CPU, or be in its `add` or `del` here, during `'a`.
    #[inline]
    pub(super) unsafe fn from_data(data: &'a EventData<P>, irqs: IrqsOff<'a>) -> Self {
        Self { data, irqs }
    }

    #[inline]
    pub(super) fn as_raw(self) -> *mut bindings::perf_event {
        self.data.raw.as_ptr()
    }

    #[inline]
    fn instance(self) -> &'a Instance<P> {
        // SAFETY: By the invariant of `EventData`.
        unsafe { self.data.instance.as_ref() }
    }

    /// Returns the driver's data.
    #[inline]
    pub fn pmu(self) -> &'a P {
        self.instance()
    }

    /// Returns the PMU on this CPU.
    #[inline]
    pub fn cpu(self) -> Cpu<'a, P> {
        self.instance().cpu(self.irqs)
    }

    /// Returns the proof that interrupts are off.
    #[inline]
    pub fn irqs(self) -> IrqsOff<'a> {
        self.irqs
    }

    /// Returns what [`Pmu::open`] made of the event.
    #[inline]
    pub fn config(self) -> &'a P::Config {
        &self.data.config
    }

    /// Returns the event's slot. In [`Pmu::place`], that is the one that it had last.
    #[inline]
    pub fn slot(self) -> Slot {
        self.data.slot.get()
    }

    /// Returns a number that the members of the event's group have, and no other event.
    #[inline]
    pub fn group(self) -> usize {
        // SAFETY: The event is alive, and its leader changes only on this CPU while it is here.
        unsafe { (*self.as_raw()).group_leader.addr() }
    }

    /// Lends the event's state to `work`.
    ///
    /// Returns `None` if it is on loan already: a probe or an NMI can run BPF code, and so read or
    /// throttle an event, in the middle of another callback.
    #[inline]
    pub fn with_state<R>(self, work: impl FnOnce(&mut P::State) -> R) -> Option<R> {
        let busy = &self.data.busy;
        if busy.load(Ordering::Relaxed) {
            return None;
        }
        busy.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        // SAFETY: Only this CPU has the event. Whatever interrupts us either finishes before the
        // store above, or sees `busy`.
        let result = work(unsafe { &mut *self.data.state.get() });
        compiler_fence(Ordering::SeqCst);
        busy.store(false, Ordering::Relaxed);
        Some(result)
    }

    /// Adds to the count that the user reads.
    #[inline]
    pub fn add_to_count(self, events: u64) {
        // SAFETY: The event is alive, and this is its CPU.
        unsafe { bindings::rust_pmu_count_add(self.as_raw(), events) };
    }

    /// Returns the event's period or frequency, if the user has set it since the last call.
    #[inline]
    pub fn take_new_sampling(self) -> Option<Sampling> {
        let raw = self.as_raw();
        // SAFETY: The event is alive, and the core sets the period of a scheduled event on its CPU.
        unsafe {
            (bindings::rust_pmu_period_left(raw) == 0).then(|| {
                bindings::rust_pmu_set_period_left(raw, PERIOD_TAKEN);
                Sampling::of(&raw const (*raw).attr)
            })
        }
    }

    /// Publishes the count and times in the event's mapped page, if it has one.
    #[inline]
    pub(super) fn update_user_page(self) {
        let raw = self.as_raw();
        // SAFETY: The event is alive. The core reads the pointer again, under RCU.
        unsafe {
            if !(&raw const (*raw).rb).read_volatile().is_null() {
                bindings::perf_event_update_userpage(raw);
            }
        }
    }
}
