// SPDX-License-Identifier: GPL-2.0

//! A `struct pmu` that can outlive its driver, and the opening and closing of its events.

use super::{aux_buffer, migration, sample_period, users};
use crate::{
    api::{
        log,
        perf::{callbacks::Callbacks, instance::Instance, pmu::Pmu},
    },
    bindings,
};
use core::{array, cell::Cell, ptr};
use kernel::{
    device::Device,
    error::to_result,
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Full, Relaxed, Release},
        Arc,
    },
    time::{delay::fsleep, Delta},
    types::Opaque,
    workqueue::{impl_has_delayed_work, new_delayed_work, DelayedWork},
};

/// How many events a dismissed driver closes for each search of the PMU's list.
const CLOSE_BATCH: usize = 64;

/// The callbacks of the driver that may sleep. The core calls the shell's in their place.
#[derive(Clone, Copy)]
struct Driver {
    module: *mut bindings::module,
    event_init: unsafe extern "C" fn(*mut bindings::perf_event) -> c_int,
    check_period: Option<unsafe extern "C" fn(*mut bindings::perf_event, u64) -> c_int>,
    close: unsafe fn(*mut c_void),
}

/// The part of a PMU that belongs to the library's module, and so can stay when the driver goes.
///
/// # Invariants
///
/// - `instance` and `driver` are set before `pmu` is registered, and are not written again.
/// - They are valid until [`dismiss_driver`](Self::dismiss_driver) returns.
/// - An event with a `pmu_private` is counted in `open`, and holds the driver's module.
#[pin_data]
pub(super) struct Shell {
    #[pin]
    pmu: Opaque<bindings::pmu>,
    instance: Cell<*const c_void>,
    driver: Cell<Option<Driver>>,
    /// Whether the driver gets no more calls, but to close its events.
    dismissed: Atomic<bool>,
    /// Calls of [`with_driver`](Self::with_driver) that are under way.
    calls: Atomic<i32>,
    /// Events that the driver has opened, and not closed yet.
    open: Atomic<i32>,
    #[pin]
    reap: DelayedWork<Shell>,
}

// SAFETY: The core synchronises its use of `pmu`, and by the invariant the cells are only read.
unsafe impl Send for Shell {}
// SAFETY: As above.
unsafe impl Sync for Shell {}

impl_has_delayed_work! {
    impl HasDelayedWork<Self> for Shell { self.reap }
}

/// The `struct pmu` of an [`Instance`].
pub(in crate::api::perf) struct RawPmu(Arc<Shell>);

impl RawPmu {
    /// Returns one that is all zeroes.
    pub(in crate::api::perf) fn new() -> Result<Self> {
        let shell = pin_init!(Shell {
            pmu: Opaque::zeroed(),
            instance: Cell::new(ptr::null()),
            driver: Cell::new(None),
            dismissed: Atomic::new(false),
            calls: Atomic::new(0),
            open: Atomic::new(0),
            reap <- new_delayed_work!("rust_pmu::reap"),
        });
        Arc::pin_init(shell, GFP_KERNEL).map(Self)
    }

    #[inline]
    pub(in crate::api::perf) fn get(&self) -> *mut bindings::pmu {
        self.0.as_raw()
    }

    pub(super) fn shell(&self) -> Arc<Shell> {
        self.0.clone()
    }
}

/// Returns the instance that `pmu` belongs to.
///
/// # Safety
///
/// `pmu` must be that of an `Instance<P>` that has been registered, and that lives for `'a`.
#[inline]
pub(in crate::api::perf) unsafe fn instance_of<'a, P: Pmu>(
    pmu: *mut bindings::pmu,
) -> &'a Instance<P> {
    // SAFETY: By the caller's promise. Registering has stored the pointer.
    unsafe { &*Shell::of(pmu).instance.get().cast() }
}

/// Makes the PMU known to the core as `name`.
///
/// # Safety
///
/// The instance's `struct pmu` must be filled in, and never have been registered. It, `name` and
/// all that it points to must stay until [`unregister`](super::unregister) has returned.
pub(in crate::api::perf) unsafe fn register<P: Pmu>(instance: &Instance<P>, name: &CStr) -> Result {
    let shell = &instance.raw.0;
    shell.instance.set(ptr::from_ref(instance).cast());
    // SAFETY: The core does not know the struct yet.
    migration::install::<P>(unsafe { &mut *shell.as_raw() });
    // SAFETY: By the caller's promise.
    unsafe { shell.register(name, Callbacks::<P>::close) }
}

impl Shell {
    /// # Safety
    ///
    /// `pmu` must be that of a shell that lives for `'a`.
    #[inline]
    pub(super) unsafe fn of<'a>(pmu: *mut bindings::pmu) -> &'a Self {
        // SAFETY: By the caller's promise.
        unsafe { &*kernel::container_of!(Opaque::cast_from(pmu), Self, pmu) }
    }

    #[inline]
    pub(super) fn as_raw(&self) -> *mut bindings::pmu {
        self.pmu.get()
    }

    /// # Safety
    ///
    /// As for [`register`]. `close` must take the `pmu_private` of an event of this PMU.
    #[inline(never)]
    unsafe fn register(&self, name: &CStr, close: unsafe fn(*mut c_void)) -> Result {
        // SAFETY: The core does not know the struct yet.
        let pmu = unsafe { &mut *self.as_raw() };
        self.driver.set(Some(Driver {
            // The core would use this for as long as the PMU is registered.
            module: core::mem::replace(&mut pmu.module, ptr::null_mut()),
            event_init: pmu.event_init.replace(Self::event_init).ok_or(EINVAL)?,
            check_period: pmu.check_period.replace(Self::check_period),
            close,
        }));
        aux_buffer::install(pmu);
        // SAFETY: By the caller's promise, and retiring keeps what the core needs for longer.
        to_result(unsafe { bindings::perf_pmu_register(self.as_raw(), name.as_char_ptr(), -1) })
    }

    /// Runs `work` while the driver and the data of its events stay, unless it has been dismissed.
    fn with_driver<R>(&self, work: impl FnOnce(Driver) -> R) -> Option<R> {
        self.calls.fetch_add(1, Full);
        let driver = self.driver.get().filter(|_| !self.dismissed.load(Relaxed));
        let result = driver.map(work);
        self.calls.fetch_add(-1, Release);
        result
    }

    /// Runs `work` if the driver has events open. The PMU then stays registered meanwhile.
    pub(super) fn if_in_use<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        (self.open.load(Acquire) != 0).then(|| self.with_driver(|_| work()))?
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `check_period` of a shell.
    unsafe extern "C" fn check_period(event: *mut bindings::perf_event, value: u64) -> c_int {
        // SAFETY: An event keeps its PMU registered. Until the driver is dismissed, it has opened
        // each event that a user can reach.
        let answer = unsafe {
            Self::of((*event).pmu)
                .with_driver(|driver| driver.check_period.map(|check| check(event, value)))
        };
        answer.flatten().unwrap_or(0)
    }

    /// # Safety
    ///
    /// Only the perf core may call this, as the `event_init` of a shell.
    unsafe extern "C" fn event_init(event: *mut bindings::perf_event) -> c_int {
        // SAFETY: The core has set `pmu` to the PMU that it calls, and keeps it registered.
        let this = unsafe { Self::of((*event).pmu) };
        // SAFETY: The event is being opened, and the core holds its parent.
        let (is_shells_own, is_copy) = unsafe {
            let parent = (*event).parent;
            (
                (*event).overflow_handler_context == this.as_raw().cast(),
                !parent.is_null() && (*parent).pmu == this.as_raw(),
            )
        };
        if is_shells_own {
            return 0;
        }

        // SAFETY: This is `event_init`, and the driver stays meanwhile.
        let opened = this.with_driver(|driver| unsafe { this.open_event(driver, event) });
        match opened {
            Some(Ok(())) => 0,
            Some(Err(error)) => error.to_errno(),
            // A fork must not fail because of an old event. The copy will never run.
            None if is_copy => 0,
            None => ENOENT.to_errno(),
        }
    }

    /// # Safety
    ///
    /// `event` must be in its `event_init`, and the driver must stay during the call.
    unsafe fn open_event(&self, driver: Driver, event: *mut bindings::perf_event) -> Result {
        // SAFETY: By the caller's promise.
        unsafe {
            if self.has_unplugged_leader(event) {
                let reason = fmt!("the CPU has been offline since the group's leader was opened");
                return Err(log::refuse(self.device(), ENODEV, reason));
            }
            #[cfg(CONFIG_CGROUP_PERF)]
            if migration::joins_cgroup(event) {
                let reason =
                    fmt!("a device's events belong to no cgroup: give them their own group");
                return Err(log::refuse(self.device(), EINVAL, reason));
            }
            if !bindings::rust_pmu_try_module_get(driver.module) {
                return Err(ENODEV);
            }
            to_result((driver.event_init)(event))
                .inspect_err(|_| bindings::rust_pmu_module_put(driver.module))?;
            (*event).destroy = Some(Self::destroy);
            sample_period::install(event);
        }
        // INVARIANT: The driver has set `pmu_private`.
        self.open.add(1, Relaxed);
        Ok(())
    }

    /// Returns whether CPU hotplug has detached the leader of `event`. The event would never count,
    /// and would still point to the leader when that is freed.
    ///
    /// A leader in another PMU's context does not matter: it is attached anew as it moves to ours.
    ///
    /// # Safety
    ///
    /// `event` must be in its `event_init`.
    unsafe fn has_unplugged_leader(&self, event: *mut bindings::perf_event) -> bool {
        const ATTACHED: u32 = bindings::PERF_ATTACH_CONTEXT | bindings::PERF_ATTACH_TASK;
        // SAFETY: The core holds the leader, and the mutex under which its context changes.
        unsafe {
            let leader = (*event).group_leader;
            let context = (*leader).pmu_ctx;
            (*leader).attach_state & ATTACHED == 0
                && !context.is_null()
                && (*context).pmu == self.as_raw()
        }
    }

    /// # Safety
    ///
    /// The driver must not have been dismissed, nor be so while the result is in use.
    pub(super) unsafe fn device(&self) -> &Device {
        // SAFETY: The parent is the instance's device, which that holds.
        unsafe { Device::from_raw((*self.as_raw()).parent) }
    }

    /// # Safety
    ///
    /// `event` must be one that the driver has opened, and be off every CPU for good.
    unsafe extern "C" fn destroy(event: *mut bindings::perf_event) {
        // SAFETY: An event keeps its PMU registered. It is either this or `dismiss_driver` that
        // finds the data, since both take it under the lock.
        unsafe {
            let this = Self::of((*event).pmu);
            if let Some(data) = users::with_events(this.as_raw(), |_| take_data(event)) {
                this.close_event(data);
            }
        }
    }

    /// # Safety
    ///
    /// `data` must have been taken from an event that the core will not give to the driver again.
    unsafe fn close_event(&self, data: *mut c_void) {
        // SAFETY: The event is still counted in `open`, so the driver stays.
        unsafe {
            if let Some(driver) = self.driver.get() {
                (driver.close)(data);
                bindings::rust_pmu_module_put(driver.module);
            }
        }
        self.open.fetch_add(-1, Release);
    }

    /// Has the driver close all its events, and open no more.
    ///
    /// The waits are for calls that are under way on other CPUs, none of which waits for a user.
    ///
    /// # Safety
    ///
    /// The PMU must be registered, and the driver be left with no callback but those of the shell.
    pub(super) unsafe fn dismiss_driver(&self) {
        let pause = || fsleep(Delta::from_millis(1));
        // A call that is under way may be looking at the data of any event.
        self.dismissed.xchg(true, Full);
        while self.calls.load(Acquire) != 0 {
            pause();
        }
        while self.open.load(Acquire) != 0 {
            // Closing may sleep, so the lock is dropped for it, and each search starts anew.
            // SAFETY: By the caller's promise. The lock keeps the events that are listed alive.
            let batch: [_; CLOSE_BATCH] = unsafe {
                users::with_events(self.as_raw(), |events| {
                    let mut open = events.iter().filter_map(|event| take_data(event.get()));
                    array::from_fn(|_| open.next())
                })
            };
            for &data in batch.iter().flatten() {
                // SAFETY: It has just been taken, and the shell's callbacks keep the event away.
                unsafe { self.close_event(data) };
            }
            pause();
        }
    }
}

/// Takes the driver's data from `event`, if it still has any.
///
/// # Safety
///
/// The event must be alive, and the caller must hold the `events_lock` of its PMU.
unsafe fn take_data(event: *mut bindings::perf_event) -> Option<*mut c_void> {
    // SAFETY: By the caller's promise.
    let data = unsafe { ptr::replace(&raw mut (*event).pmu_private, ptr::null_mut()) };
    (!data.is_null()).then_some(data)
}
