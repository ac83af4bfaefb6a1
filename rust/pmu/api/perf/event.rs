// SPDX-License-Identifier: GPL-2.0

//! A scheduled event.
//!
//! The core changes a `struct perf_event` from other CPUs, so nothing here holds a reference to it.

use super::{event_data::EventData, instance::Instance, irqs_off::IrqsOff, pmu::Pmu};
use crate::{bindings, slot::Slot};
use core::ptr::NonNull;

#[cfg(not(all(CONFIG_ARM, not(CONFIG_GENERIC_ATOMIC64), target_endian = "little")))]
use bindings::rust_pmu_count_add as count_add;

/// `local64_add`, without the call into C that would be a third of the driver's part in a read.
///
/// # Safety
///
/// `event` must be alive.
#[cfg(all(CONFIG_ARM, not(CONFIG_GENERIC_ATOMIC64), target_endian = "little"))]
#[inline(always)]
unsafe fn count_add(event: *mut bindings::perf_event, events: u64) {
    // SAFETY: On such a kernel the count is an aligned 64-bit word, which C too changes only with
    // the exclusive pair. The CPU has that, although rustc builds for ARMv6.
    unsafe {
        core::arch::asm!(
            ".arch armv7-a",
            "2: ldrexd r2, r3, [{count}]",
            "adds r2, r2, {low}",
            "adc r3, r3, {high}",
            "strexd {failed}, r2, r3, [{count}]",
            "cmp {failed}, #0",
            "bne 2b",
            count = in(reg) &raw mut (*event).count,
            low = in(reg) events as u32,
            high = in(reg) (events >> 32) as u32,
            failed = out(reg) _,
            out("r2") _,
            out("r3") _,
            options(nostack),
        );
    }
}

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
    pub(super) fn instance(self) -> &'a Instance<P> {
        self.data.instance()
    }

    /// Returns the driver's data.
    #[inline]
    pub fn pmu(self) -> &'a P {
        self.instance()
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

    /// Returns the event's slot. While it is being placed, that is the one that it had last.
    #[inline]
    pub fn slot(self) -> Slot {
        self.data.slot()
    }

    /// Returns a number that the members of the event's group have, and no other event.
    #[inline]
    pub fn group(self) -> usize {
        // SAFETY: The event is alive, and its leader changes only on this CPU while it is here.
        unsafe { (*self.as_raw()).group_leader.addr() }
    }

    /// Returns whether the event leads its group, or is alone.
    #[inline]
    pub fn is_leader(self) -> bool {
        self.group() == self.as_raw().addr()
    }

    /// Lends the event's state to `work`.
    ///
    /// Returns `None` if it is on loan already: a probe or an NMI can run BPF code, and so read or
    /// throttle an event, in the middle of another callback.
    #[inline(always)]
    pub fn with_state<R>(self, work: impl FnOnce(&mut P::State) -> R) -> Option<R> {
        // SAFETY: The event is scheduled on this CPU, so no other has a view of it.
        unsafe { self.data.state.with(work) }
    }

    /// Adds to the count that the user reads.
    #[inline]
    pub fn add_to_count(self, events: u64) {
        // SAFETY: The event is alive, and this is its CPU.
        unsafe { count_add(self.as_raw(), events) };
    }

    /// Returns the samples a second that the event asks for, unless it has a fixed period.
    #[inline]
    pub fn frequency(self) -> Option<u64> {
        // SAFETY: The event is alive, and the core sets the frequency of a scheduled event on its
        // CPU. Both members of the union are a `u64`.
        unsafe {
            let attr = &raw const (*self.as_raw()).attr;
            (bindings::perf_event_attr::freq_raw(attr) != 0)
                .then(|| *(*attr).__bindgen_anon_1.sample_freq)
        }
    }

    /// Returns `hw.sample_period`, which the core or a client in the kernel may have changed.
    #[inline]
    pub fn sample_period(self) -> u64 {
        // SAFETY: The event is alive, and while it is scheduled only its CPU writes the field.
        unsafe { (*self.as_raw()).hw.sample_period }
    }

    /// Sets `hw.sample_period`. At a frequency, a new task's copy of the event starts from that.
    #[inline]
    pub fn set_sample_period(self, events: u64) {
        // SAFETY: As above.
        unsafe { (*self.as_raw()).hw.sample_period = events };
    }

    /// Returns `hw.period_left`. The core zeroes that when the user sets a new period.
    #[inline]
    pub fn period_left(self) -> i64 {
        // SAFETY: The event is alive.
        unsafe { bindings::rust_pmu_period_left(self.as_raw()) }
    }

    /// Sets `hw.period_left`.
    #[inline]
    pub fn set_period_left(self, events: i64) {
        // SAFETY: The event is alive.
        unsafe { bindings::rust_pmu_set_period_left(self.as_raw(), events) };
    }

    /// Returns whether each sample sends a signal.
    pub(crate) fn signals(self) -> bool {
        let raw = self.as_raw();
        // SAFETY: The event is alive, and so is the one that it was copied from, which has the
        // list for `SIGIO`. That can change on any CPU, so it is read once.
        unsafe {
            let owner = NonNull::new((*raw).parent).map_or(raw, NonNull::as_ptr);
            bindings::perf_event_attr::sigtrap_raw(&raw const (*raw).attr) != 0
                || !(&raw const (*owner).fasync).read_volatile().is_null()
        }
    }

    /// Publishes the count and times in the event's mapped page, if it has one.
    #[inline]
    pub(crate) fn update_user_page(self) {
        let raw = self.as_raw();
        // SAFETY: The event is alive. The core reads the pointer again, under RCU.
        unsafe {
            if !(&raw const (*raw).rb).read_volatile().is_null() {
                bindings::perf_event_update_userpage(raw);
            }
        }
    }
}
