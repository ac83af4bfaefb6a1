// SPDX-License-Identifier: GPL-2.0

//! The calls with which a PMU's driver enters the perf core, and leaves it again.

use super::{instance::Instance, pmu::Pmu};
use crate::bindings;
use kernel::{cpu::CpuId, error::to_result, prelude::*, types::Opaque};

pub(super) use bindings::perf_aux_output_begin;

/// The greatest position in an AUX buffer, in bytes, that the core reports rightly, if it has one.
pub(super) const AUX_POSITION_LIMIT: Option<usize> = None;

/// The `struct pmu` of an [`Instance`].
#[repr(transparent)]
pub(super) struct RawPmu(Opaque<bindings::pmu>);

impl RawPmu {
    /// Returns one that is all zeroes.
    pub(super) fn new() -> Result<Self> {
        Ok(Self(Opaque::zeroed()))
    }

    #[inline]
    pub(super) fn get(&self) -> *mut bindings::pmu {
        self.0.get()
    }
}

/// Returns the instance that `pmu` belongs to.
///
/// # Safety
///
/// `pmu` must be that of an `Instance<P>` that has been registered, and that lives for `'a`.
#[inline]
pub(super) unsafe fn instance_of<'a, P: Pmu>(pmu: *mut bindings::pmu) -> &'a Instance<P> {
    // SAFETY: By the caller's promise, `pmu` is that field of an instance.
    unsafe { &*kernel::container_of!(pmu.cast::<RawPmu>(), Instance<P>, raw) }
}

/// Makes the PMU known to the core as `name`.
///
/// # Safety
///
/// The instance's `struct pmu` must be filled in, and never have been registered. It, `name` and
/// all that it points to must stay until [`unregister`] has returned.
pub(super) unsafe fn register<P: Pmu>(instance: &Instance<P>, name: &CStr) -> Result {
    // SAFETY: By the caller's promise.
    to_result(unsafe { bindings::perf_pmu_register(instance.as_raw(), name.as_char_ptr(), -1) })
}

/// Moves the CPU-wide events of `pmu` between two CPUs.
///
/// # Safety
///
/// `pmu` must be that of an [`Instance`]. The CPUs must differ and both be online, and the caller
/// must be a callback of CPU hotplug.
pub(super) unsafe fn migrate_events(pmu: *mut bindings::pmu, from: CpuId, to: CpuId) {
    // SAFETY: By the caller's promise. A PMU that is not registered has no events to find.
    unsafe { bindings::perf_pmu_migrate_context(pmu, from.into(), to.into()) };
}

/// Stops and closes the PMU's events. After that, the core calls nothing of the driver's.
///
/// # Safety
///
/// The instance must be registered.
pub(super) unsafe fn unregister<P: Pmu>(instance: &Instance<P>) {
    // SAFETY: By the caller's promise. It fails only for a PMU that has `event_unmapped`.
    unsafe { bindings::perf_pmu_unregister(instance.as_raw()) };
}
