// SPDX-License-Identifier: GPL-2.0

//! One PMU: the driver's data, its `struct pmu`, and what it keeps for each CPU.

use super::{
    callbacks::Callbacks, event_data::Table, per_cpu_box::PerCpuBox, perf_core::RawPmu, pmu::Pmu,
    registration::Unregistered, timer::Timer,
};
use crate::{bindings, slot::Slots};
use core::{mem::offset_of, ops::Deref, ptr};
use kernel::{
    cpu::CpuId,
    device::Device,
    interop::list::CList,
    prelude::*,
    sync::{aref::ARef, SpinLock, UniqueArc},
    types::Opaque,
};

/// The core's list of a PMU's events.
pub(super) type Events =
    CList<Opaque<bindings::perf_event>, { offset_of!(bindings::perf_event, pmu_list) }>;

/// What an [`Instance`] keeps for each CPU.
#[repr(C)]
pub(super) struct Local<P: Pmu> {
    pub(super) table: Table<P>,
    pub(super) data: P::PerCpu,
    pub(super) id: CpuId,
    pub(super) timer: Timer,
}

// SAFETY: The table's lists are confined to their CPU, and the timer locks itself once set up.
unsafe impl<P: Pmu> Sync for Local<P> {}
// SAFETY: `data` is `Send`, and no other field cares which thread drops it.
unsafe impl<P: Pmu> Send for Local<P> {}

/// A driver's data, with what the library keeps beside it.
///
/// It exists apart from the [`Registration`](crate::api::Registration) because interrupts must be
/// there before the first event, and still be there after the last.
///
/// # Invariants
///
/// It lives in an `Arc`, and each timer in `local` is set up with its address.
#[repr(C)]
pub struct Instance<P: Pmu> {
    pub(super) local: PerCpuBox<Local<P>>,
    driver: P,
    device: ARef<Device>,
    pub(super) raw: RawPmu,
}

// SAFETY: The core synchronises its own use of `raw`, and the other fields are `Send`.
unsafe impl<P: Pmu> Send for Instance<P> {}
// SAFETY: The core synchronises its own use of `raw`, and the other fields are `Sync`.
unsafe impl<P: Pmu> Sync for Instance<P> {}

impl<P: Pmu> Instance<P> {
    /// Returns an instance for `device` that is not registered yet.
    ///
    /// # Safety
    ///
    /// Neither the result nor anything that holds the instance may be leaked, so that it is dropped
    /// before what `P` borrows is, and before the driver's module goes.
    #[expect(clippy::new_ret_no_self)]
    pub unsafe fn new(device: &Device, driver: P) -> Result<Unregistered<P>> {
        let memory = UniqueArc::<Self>::new_uninit(GFP_KERNEL)?;
        let raw = RawPmu::new()?;
        let local = PerCpuBox::new(|id| Local {
            table: Table::new(),
            data: P::PerCpu::default(),
            id,
            // SAFETY: It is set up below, and nothing can fail before that.
            timer: unsafe { Timer::new() },
        })?;
        let this = memory.write(Self {
            local,
            driver,
            device: device.into(),
            raw,
        });
        let address = ptr::from_ref::<Self>(&this).cast();
        for cpu in this.local.iter() {
            // SAFETY: Nothing is shared yet, per-CPU data does not move, and `drop` cancels.
            unsafe { cpu.timer.setup(address, Callbacks::<P>::timer) };
        }
        // INVARIANT: This is the only place that makes one.
        Ok(Unregistered(this.into()))
    }

    #[inline]
    pub(crate) fn as_raw(&self) -> *mut bindings::pmu {
        self.raw.get()
    }

    /// Returns the `type` that the PMU's events have. Call this once it is registered.
    #[cfg(kunit_tests)]
    pub(crate) fn event_type(&self) -> u32 {
        // SAFETY: Registering has set the field, which does not change after that.
        unsafe { (*self.as_raw()).type_ as u32 }
    }

    /// Returns the device that the PMU belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns each possible CPU, with the driver's data for it.
    pub fn per_cpu(&self) -> impl Iterator<Item = (CpuId, &P::PerCpu)> {
        self.local.iter().map(|local| (local.id, &local.data))
    }

    /// Returns the slots that have an event on each possible CPU, in the order of `per_cpu`.
    pub(crate) fn occupied_slots(&self) -> impl Iterator<Item = Slots> + '_ {
        self.local.iter().map(|local| local.table.occupied())
    }

    /// Returns whether the core has put every open event on its CPU. It does that some time after
    /// [`Pmu::open`], and does not tell the driver.
    ///
    /// # Safety
    ///
    /// `open` must return the number of events between [`Pmu::open`] and [`Pmu::close`].
    pub(crate) unsafe fn has_installed_all(&self, open: impl Fn() -> usize) -> bool {
        if open() == 0 {
            return true;
        }
        let pmu = self.as_raw();
        // SAFETY: The PMU has had an event, so its list and the lock are set up. They stay so after
        // it is unregistered. The lock keeps the events that are listed.
        unsafe {
            let _guard = SpinLock::<()>::from_raw(&raw mut (*pmu).events_lock).lock();
            let open = open();
            let installed = Events::from_raw(&raw mut (*pmu).events)
                .iter()
                .map(|event| (&raw const (*event.get()).attach_state).read_volatile())
                .filter(|state| state & bindings::PERF_ATTACH_CONTEXT != 0);
            installed.count() >= open
        }
    }
}

impl<P: Pmu> Deref for Instance<P> {
    type Target = P;

    #[inline]
    fn deref(&self) -> &P {
        &self.driver
    }
}

impl<P: Pmu> Drop for Instance<P> {
    fn drop(&mut self) {
        self.local
            .iter()
            .for_each(|cpu| cpu.timer.cancel_and_wait());
    }
}
