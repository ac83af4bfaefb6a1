// SPDX-License-Identifier: GPL-2.0

//! The functions in `struct pmu`, each of which forwards to a [`Pmu`].

use super::{event::EventData, Event, Instance, IrqsOff, NewEvent, Pmu};
use crate::bindings;
use core::marker::PhantomData;
use kernel::{cpu::CpuId, error::from_result, prelude::*};

pub(super) struct Callbacks<P>(PhantomData<P>);

impl<P: Pmu> Callbacks<P> {
    pub(super) fn install(pmu: &mut bindings::pmu, some_cpus_only: bool) {
        pmu.event_init = Some(Self::event_init);
        pmu.add = Some(Self::add);
        pmu.del = Some(Self::del);
        pmu.start = Some(Self::start);
        pmu.stop = Some(Self::stop);
        pmu.read = Some(Self::read);
        pmu.pmu_enable = Some(Self::enable);
        pmu.pmu_disable = Some(Self::disable);
        if some_cpus_only {
            pmu.filter = Some(Self::filter);
        }
    }

    /// # Safety
    ///
    /// `raw` must be the argument of a running `add`, `del`, `start`, `stop` or `read`.
    #[inline]
    unsafe fn event<'a>(raw: *mut bindings::perf_event) -> Event<'a, P> {
        // SAFETY: The core makes those calls for an accepted event, on the CPU that it is scheduled
        // on, with interrupts off.
        unsafe { Event::from_data(EventData::of(raw), IrqsOff::assume()) }
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `event_init` of an `Instance<P>`.
    unsafe extern "C" fn event_init(raw: *mut bindings::perf_event) -> c_int {
        from_result(|| {
            // SAFETY: The core has set `pmu` to the PMU that it calls, and keeps it registered.
            let instance = unsafe { Instance::<P>::from_raw((*raw).pmu) };
            // SAFETY: This is that instance's `event_init`.
            let mut event = unsafe { NewEvent::new(raw, instance) }.ok_or(ENOENT)?;
            let (config, state) = P::open(instance, &mut event)?;
            event.accept(config, state).map(|()| 0)
        })
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `add` of an `Instance<P>`.
    unsafe extern "C" fn add(raw: *mut bindings::perf_event, flags: c_int) -> c_int {
        // SAFETY: This is `add`.
        let event = unsafe { Self::event(raw) };
        let cpu = event.cpu();
        let Some(slot) = P::place(cpu, event) else {
            return EAGAIN.to_errno();
        };
        // SAFETY: The core follows each successful `add` with one `del` on the same CPU.
        let first = unsafe { cpu.link(event.data, slot) };
        P::add(cpu, event, first);
        if flags as u32 & bindings::PERF_EF_START != 0 {
            P::start(cpu, event);
        }
        event.update_user_page();
        0
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `del` of an `Instance<P>`.
    unsafe extern "C" fn del(raw: *mut bindings::perf_event, _flags: c_int) {
        // SAFETY: This is `del`.
        let event = unsafe { Self::event(raw) };
        let cpu = event.cpu();
        P::stop(event);
        let last = cpu.unlink(event.data);
        P::del(cpu, event, last);
        event.update_user_page();
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `start` of an `Instance<P>`.
    unsafe extern "C" fn start(raw: *mut bindings::perf_event, _flags: c_int) {
        // SAFETY: This is `start`.
        let event = unsafe { Self::event(raw) };
        P::start(event.cpu(), event);
        event.update_user_page();
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `stop` of an `Instance<P>`.
    unsafe extern "C" fn stop(raw: *mut bindings::perf_event, _flags: c_int) {
        // SAFETY: This is `stop`.
        P::stop(unsafe { Self::event(raw) });
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `read` of an `Instance<P>`.
    unsafe extern "C" fn read(raw: *mut bindings::perf_event) {
        // SAFETY: This is `read`.
        P::read(unsafe { Self::event(raw) });
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `pmu_enable` of an `Instance<P>`.
    unsafe extern "C" fn enable(pmu: *mut bindings::pmu) {
        // SAFETY: The core calls this on a PMU that is ours and alive, with interrupts off.
        P::enable(unsafe { Instance::<P>::from_raw(pmu).cpu(IrqsOff::assume()) });
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `pmu_disable` of an `Instance<P>`.
    unsafe extern "C" fn disable(pmu: *mut bindings::pmu) {
        // SAFETY: The core calls this on a PMU that is ours and alive, with interrupts off.
        P::disable(unsafe { Instance::<P>::from_raw(pmu).cpu(IrqsOff::assume()) });
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `filter` of an `Instance<P>`.
    unsafe extern "C" fn filter(pmu: *mut bindings::pmu, cpu: c_int) -> bool {
        // SAFETY: The core calls this on a PMU that is ours and alive.
        let instance = unsafe { Instance::<P>::from_raw(pmu) };
        !CpuId::from_i32(cpu).is_some_and(|cpu| instance.covers(cpu))
    }
}
