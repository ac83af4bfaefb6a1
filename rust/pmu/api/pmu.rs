// SPDX-License-Identifier: GPL-2.0

//! The [`Pmu`] trait, and its registration with the perf core.

use super::{
    callbacks::Callbacks, cpu::Local, cpus, percpu::PerCpu, raw_device, sysfs::Groups, trace, Cpu,
    Event, IrqsOff, NewEvent, Sysfs, Word,
};
use crate::{bindings, logic::slots::Slot};
use core::ops::Deref;
use kernel::{
    cpu::CpuId,
    device::{Bound, Device},
    error::to_result,
    fmt,
    prelude::*,
    str::CString,
    sync::{aref::ARef, Arc},
    types::Opaque,
};

/// A performance monitoring unit.
///
/// [`open`](Self::open) and [`close`](Self::close) may sleep. Every function that takes a [`Cpu`]
/// or an [`Event`] runs with interrupts off, and must not allocate, sleep or panic.
pub trait Pmu: Send + Sync + Sized {
    /// What is fixed about an event once it is open.
    type Config: Send + Sync;
    /// What changes as an event runs.
    type State: Send;
    /// What the driver keeps for each CPU.
    type PerCpu: Default + Send + Sync;

    /// Checks an event, and makes its data. `ENOENT` has the core try other PMUs.
    fn open(
        this: &Instance<Self>,
        event: &mut NewEvent<'_, Self>,
    ) -> Result<(Self::Config, Self::State)>;

    /// Undoes [`open`](Self::open).
    fn close(_this: &Instance<Self>, _config: &Self::Config) {}

    /// Chooses a slot for an event that is about to be scheduled, or `None` if there is no room.
    fn place(cpu: Cpu<'_, Self>, event: Event<'_, Self>) -> Option<Slot>;

    /// Tells of an event that has entered its slot, and whether it is the `first` there.
    fn add(cpu: Cpu<'_, Self>, event: Event<'_, Self>, first: bool);

    /// Tells of a stopped event that has left its slot, and whether it was the `last` there.
    fn del(cpu: Cpu<'_, Self>, event: Event<'_, Self>, last: bool);

    /// Starts an event, which may be running already.
    fn start(cpu: Cpu<'_, Self>, event: Event<'_, Self>);

    /// Stops an event, which may be stopped already, and brings its count up to date.
    fn stop(event: Event<'_, Self>);

    /// Brings an event's count up to date.
    fn read(_event: Event<'_, Self>) {}

    /// Begins a batch of changes to this CPU's events.
    fn disable(_cpu: Cpu<'_, Self>) {}

    /// Ends the batch.
    fn enable(_cpu: Cpu<'_, Self>) {}

    /// Runs when the time given to [`Cpu::start_timer`] has passed.
    fn timer(_cpu: Cpu<'_, Self>) {}

    /// Returns whether events can run on `cpu`. The answer must not change.
    fn covers(&self, _cpu: CpuId) -> bool {
        true
    }
}

/// A driver's data, with what the library keeps beside it.
///
/// It exists apart from the [`Registration`] because interrupts must be there before the first
/// event, and still be there after the last.
///
/// # Invariants
///
/// It lives in an [`Arc`], and each of `local` is attached to it.
#[repr(C)]
pub struct Instance<P: Pmu> {
    pub(super) local: PerCpu<Local<P>>,
    driver: P,
    device: ARef<Device>,
    raw: Opaque<bindings::pmu>,
    /// Whether the PMU is being unregistered.
    leaving: Word,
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
    /// - The instance must be dropped before anything that `P` borrows is, and before the driver's
    ///   module goes. So no clone of it may be leaked, nor anything that holds one.
    /// - It must be given to [`Registration::new`] at most once.
    pub unsafe fn new(device: &Device, driver: P) -> Result<Arc<Self>> {
        let mut memory = kernel::sync::UniqueArc::<Self>::new_uninit(GFP_KERNEL)?;
        let local = PerCpu::new(Local::new)?;
        for cpu in local.iter() {
            // SAFETY: That is where the instance is written next, and its `drop` detaches.
            unsafe { cpu.attach(memory.as_mut_ptr()) };
        }
        let instance = memory.write(Self {
            local,
            driver,
            device: device.into(),
            raw: Opaque::zeroed(),
            leaving: Word::default(),
        });
        Ok(instance.into())
    }

    /// # Safety
    ///
    /// `pmu` must be that of an `Instance<P>` that lives for `'a`.
    #[inline]
    pub(super) unsafe fn from_raw<'a>(pmu: *mut bindings::pmu) -> &'a Self {
        // SAFETY: By the caller's promise.
        unsafe { &*kernel::container_of!(Opaque::cast_from(pmu), Self, raw) }
    }

    #[inline]
    pub(crate) fn as_raw(&self) -> *mut bindings::pmu {
        self.raw.get()
    }

    /// `perf_pmu_unregister` frees the timers that multiplex events without cancelling them. Only
    /// an event can start one, so it is enough to do so at the start, and as each event goes.
    pub(super) fn stop_rotation_if_leaving(&self) {
        if self.leaving.get() != 0 {
            // SAFETY: Both callers run while the PMU is registered, or has events left.
            unsafe { bindings::rust_pmu_cancel_rotation(self.as_raw()) };
        }
    }

    /// Returns the device that the PMU belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns the PMU on the current CPU.
    #[inline]
    pub fn cpu<'a>(&'a self, irqs: IrqsOff<'a>) -> Cpu<'a, P> {
        Cpu {
            instance: self,
            local: self.local.local(irqs),
            irqs,
        }
    }

    /// Runs `work` on `cpu`, and waits for it. See [`cpus::run_on`].
    pub fn run_on<R: Send>(
        &self,
        cpu: CpuId,
        work: impl FnOnce(Cpu<'_, P>) -> R + Send,
    ) -> Result<R> {
        cpus::run_on(cpu, |irqs| work(self.cpu(irqs)))
    }

    /// Returns each possible CPU, with the driver's data for it.
    pub fn per_cpu(&self) -> impl Iterator<Item = (CpuId, &P::PerCpu)> {
        self.local.iter().map(|local| (local.id, &local.data))
    }

    /// Moves the CPU-wide events of one CPU to another.
    ///
    /// # Safety
    ///
    /// The CPUs must differ and both be online, and the caller must hold the CPU hotplug lock.
    pub(super) unsafe fn migrate_events(&self, from: CpuId, to: CpuId) {
        // SAFETY: By the caller's promise. A PMU that is not registered has no events to find.
        unsafe { bindings::perf_pmu_migrate_context(self.as_raw(), from.into(), to.into()) };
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
        self.local.iter().for_each(Local::detach);
    }
}

/// What kind of PMU the core is dealing with.
#[derive(Clone, Copy)]
pub struct Features {
    pub(super) context: c_int,
    pub(super) capabilities: u32,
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

/// Keeps a PMU registered. Dropping it revokes the events that are still open.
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
    /// Registers `instance` as `name`. Each event holds a reference to `module`, the driver's.
    ///
    /// Events can arrive before this returns, so do it last.
    pub fn new(
        instance: &Arc<Instance<P>>,
        module: &'static ThisModule,
        name: CString,
        features: Features,
        sysfs: Sysfs,
    ) -> Result<Self> {
        let mut groups = sysfs.into_groups()?;
        let some_cpus_only = !cpus::possible().all(|cpu| instance.covers(cpu));

        // SAFETY: By the contract of `Instance::new`, this is the only registration, so the core
        // does not know the struct yet. All zeroes are valid for it.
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
        to_result(unsafe {
            bindings::perf_pmu_register(instance.as_raw(), name.as_char_ptr(), -1)
        })?;
        // INVARIANT: It has just been registered.
        Ok(Self {
            instance: instance.clone(),
            _name: name,
            _groups: groups,
        })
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
        self.instance.leaving.set(1);
        self.instance.stop_rotation_if_leaving();
        // SAFETY: It is registered. Without `event_unmapped`, this cannot fail.
        unsafe { bindings::perf_pmu_unregister(self.instance.as_raw()) };
    }
}
