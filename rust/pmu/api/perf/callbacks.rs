// SPDX-License-Identifier: GPL-2.0

//! The functions in `struct pmu`, each of which forwards to a [`Pmu`].

use super::{
    attr::Sampling, event::Event, event_data::EventData, instance::Instance, irqs_off::IrqsOff,
    new_event::NewEvent, perf_core::instance_of, pmu::Pmu, timer::Timer,
};
use crate::bindings;
use core::{marker::PhantomData, ptr};
use kernel::{cpu::CpuId, error::from_result, prelude::*};

pub(super) struct Callbacks<P>(PhantomData<P>);

impl<P: Pmu> Callbacks<P> {
    pub(super) fn install(pmu: &mut bindings::pmu, some_cpus_only: bool) {
        pmu.event_init = Some(Self::event_init);
        pmu.check_period = Some(Self::check_period);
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
            let instance = unsafe { instance_of::<P>((*raw).pmu) };
            // SAFETY: This is that instance's `event_init`.
            let mut event = unsafe { NewEvent::new(raw, instance) }.ok_or(ENOENT)?;
            let memory = KBox::new_uninit(GFP_KERNEL)?;
            let data = P::open(instance, &mut event)?;
            event.accept(memory, data, Self::destroy);
            Ok(0)
        })
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `destroy` of an accepted event.
    unsafe extern "C" fn destroy(raw: *mut bindings::perf_event) {
        // SAFETY: The core calls this once, when the event is off every CPU and out of its group,
        // and before the registration has been dropped.
        unsafe { Self::close(ptr::replace(&raw mut (*raw).pmu_private, ptr::null_mut())) };
    }

    /// # Safety
    ///
    /// `data` must have been taken from the `pmu_private` of an accepted event that is not
    /// scheduled, and its instance must be alive.
    pub(super) unsafe fn close(data: *mut c_void) {
        // SAFETY: Accepting the event has put the box there.
        let data = unsafe { KBox::<EventData<P>>::from_raw(data.cast()) };
        P::close(data.instance(), &data.config);
    }

    /// # Safety
    ///
    /// Only a timer of an `Instance<P>` may call this.
    pub(super) unsafe extern "C" fn timer(
        raw: *mut bindings::hrtimer,
    ) -> bindings::hrtimer_restart {
        let timer = raw.cast::<Timer>();
        // SAFETY: The `hrtimer` starts a `Timer`, whose instance waits for us before it goes. A
        // hard timer runs with interrupts off.
        let cpu = unsafe { (*(*timer).owner().cast::<Instance<P>>()).cpu(IrqsOff::assume()) };
        // The timers of a CPU that has gone offline fire on another.
        if ptr::eq(timer, &cpu.local.timer) {
            P::timer(cpu);
        }
        bindings::hrtimer_restart::HRTIMER_NORESTART
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `check_period` of an `Instance<P>`.
    unsafe extern "C" fn check_period(raw: *mut bindings::perf_event, value: u64) -> c_int {
        // SAFETY: The core calls this for an accepted event, and keeps it and its PMU meanwhile.
        let (instance, data, frequency) = unsafe {
            let frequency = bindings::perf_event_attr::freq_raw(&raw const (*raw).attr) != 0;
            (
                instance_of::<P>((*raw).pmu),
                EventData::<P>::of(raw),
                frequency,
            )
        };
        let sampling = Sampling::new(value, frequency);
        from_result(|| P::check_sampling(instance, &data.config, sampling).map(|()| 0))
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
        // SAFETY: This is `add`, and the table is this CPU's.
        let first = unsafe { cpu.local.table.link(event.data, slot) };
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
    pub(super) unsafe extern "C" fn del(raw: *mut bindings::perf_event, _flags: c_int) {
        // SAFETY: This is `del`.
        let event = unsafe { Self::event(raw) };
        let cpu = event.cpu();
        P::stop(event);
        // SAFETY: This is `del`, and the table is this CPU's.
        let last = unsafe { cpu.local.table.unlink(event.data) };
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
        P::enable(unsafe { instance_of::<P>(pmu).cpu(IrqsOff::assume()) });
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `pmu_disable` of an `Instance<P>`.
    unsafe extern "C" fn disable(pmu: *mut bindings::pmu) {
        // SAFETY: The core calls this on a PMU that is ours and alive, with interrupts off.
        P::disable(unsafe { instance_of::<P>(pmu).cpu(IrqsOff::assume()) });
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `filter` of an `Instance<P>`.
    unsafe extern "C" fn filter(pmu: *mut bindings::pmu, cpu: c_int) -> bool {
        // SAFETY: The core calls this on a PMU that is ours and alive.
        let instance = unsafe { instance_of::<P>(pmu) };
        !CpuId::from_i32(cpu).is_some_and(|cpu| instance.covers(cpu))
    }
}
