// SPDX-License-Identifier: GPL-2.0

//! Makes a PMU known to the perf core, and takes it away again.

use super::{
    callbacks::Callbacks,
    cpus,
    device::raw_device,
    instance::Instance,
    perf_core,
    pmu::Pmu,
    sysfs::{Groups, Sysfs},
    trace,
};
use crate::bindings;
use core::ops::Deref;
use kernel::{
    device::{Bound, Device},
    error::to_result,
    fmt,
    prelude::*,
    str::CString,
    sync::Arc,
};

/// What kind of PMU the core is dealing with.
#[derive(Clone, Copy)]
pub struct Features {
    context: c_int,
    capabilities: u32,
}

impl Features {
    /// Part of each CPU: its events can follow tasks, and it serves the generic events.
    pub const CPU: Self = Self {
        context: bindings::perf_event_task_context_perf_hw_context,
        capabilities: bindings::PERF_PMU_CAP_EXTENDED_HW_TYPE,
    };

    /// Outside the CPUs: it knows nothing of tasks or of processor modes.
    pub const UNCORE: Self = Self {
        context: bindings::perf_event_task_context_perf_invalid_context,
        capabilities: bindings::PERF_PMU_CAP_NO_EXCLUDE,
    };

    /// A source of instruction trace: its events can follow tasks, and have what [`trace`] offers.
    pub const TRACE: Self = Self {
        context: bindings::perf_event_task_context_perf_hw_context,
        capabilities: bindings::PERF_PMU_CAP_ITRACE,
    };
}

/// An [`Instance`] that can still be registered. Interrupts and notifiers can share it meanwhile.
///
/// Registering uses it up, so no PMU is registered twice:
///
/// ```compile_fail,E0382
/// use kernel::str::CString;
/// use rust_pmu::api::{Features, Pmu, Sysfs, Unregistered};
///
/// fn twice<P: Pmu>(pmu: Unregistered<P>, module: &'static ThisModule, names: [CString; 2]) {
///     for name in names {
///         let _ = pmu.register(module, name, Features::UNCORE, Sysfs::default());
///     }
/// }
/// ```
///
/// # Invariants
///
/// It is the only one of its instance, whose `struct pmu` the core does not know.
pub struct Unregistered<P: Pmu>(pub(super) Arc<Instance<P>>);

impl<P: Pmu> Deref for Unregistered<P> {
    type Target = Arc<Instance<P>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<P: Pmu> Unregistered<P> {
    /// Registers the PMU as `name`. Each event holds a reference to `module`, the driver's.
    ///
    /// Events can arrive before this returns, so do it last.
    pub fn register(
        self,
        module: &'static ThisModule,
        name: CString,
        features: Features,
        sysfs: Sysfs,
    ) -> Result<Registration<P>> {
        let instance = self.0;
        let mut groups = sysfs.into_groups()?;
        let some_cpus_only = !cpus::possible().all(|cpu| instance.covers(cpu));

        // SAFETY: By the invariant, nothing else uses the struct. All zeroes are valid for it.
        let pmu = unsafe { &mut *instance.as_raw() };
        Callbacks::<P>::install(pmu, some_cpus_only);
        pmu.module = module.as_ptr();
        pmu.parent = raw_device(instance.device());
        pmu.attr_groups = groups.as_raw();
        pmu.task_ctx_nr = features.context;
        pmu.capabilities = features.capabilities as c_int;
        if features.capabilities & bindings::PERF_PMU_CAP_ITRACE != 0 {
            trace::install(pmu);
        }

        // SAFETY: All that it points to is on the heap, and is kept until it is unregistered.
        unsafe { perf_core::register(&instance, &name) }?;
        // INVARIANT: It has just been registered.
        Ok(Registration {
            instance,
            _name: name,
            _groups: groups,
        })
    }
}

/// Keeps a PMU registered. Dropping it stops and closes the events that are still open.
///
/// # Invariants
///
/// The instance's `struct pmu` is registered, and points to `_name` and `_groups`.
pub struct Registration<P: Pmu> {
    instance: Arc<Instance<P>>,
    _name: CString,
    _groups: Groups,
}

impl<P: Pmu> Registration<P> {
    /// Returns the PMU that is registered.
    pub fn instance(&self) -> &Instance<P> {
        &self.instance
    }

    /// Adds a symbolic link to `target` in the PMU's directory.
    pub fn link(&self, name: fmt::Arguments<'_>, target: &Device<Bound>) -> Result {
        let name = CString::try_from_fmt(name)?;
        // SAFETY: The PMU is registered, and its device is set once, when perf's bus is there.
        let device = unsafe { (*self.instance.as_raw()).dev };
        if device.is_null() {
            return Err(EPROBE_DEFER);
        }
        // SAFETY: Both devices are in sysfs. The name is copied, and the link goes with the PMU.
        to_result(unsafe {
            let target = &raw mut (*raw_device(target)).kobj;
            bindings::sysfs_create_link(&raw mut (*device).kobj, target, name.as_char_ptr())
        })
    }
}

impl<P: Pmu> Drop for Registration<P> {
    fn drop(&mut self) {
        // SAFETY: By the invariant.
        unsafe { perf_core::unregister(&self.instance) };
    }
}
