// SPDX-License-Identifier: GPL-2.0

//! CPU hotplug. All PMUs are instances of one dynamic state, since there are few of those.

use super::{cpus, instance::Instance, perf_core, pmu::Pmu, shared::Shared};
use crate::bindings;
use core::marker::PhantomData;
use kernel::{
    cpu::CpuId,
    error::to_result,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
    types::Opaque,
};

/// Set while the library's module initialises, which is before any driver's.
static STATE: Atomic<i32> = Atomic::new(0);

/// Owns the hotplug state.
pub(crate) struct State(());

impl State {
    pub(crate) fn new() -> Result<Self> {
        // SAFETY: The callbacks stay until `drop` removes them.
        let state = unsafe { bindings::rust_pmu_cpuhp_setup(Some(online), Some(offline)) };
        to_result(state)?;
        STATE.store(state, Relaxed);
        Ok(Self(()))
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: It is ours. Drivers hold our module, so their instances are gone.
        unsafe { bindings::rust_pmu_cpuhp_remove(STATE.load(Relaxed)) };
    }
}

/// Proof that the CPU hotplug lock is held.
#[derive(Clone, Copy)]
pub struct CpusLocked<'a>(PhantomData<(&'a (), *mut ())>);

impl CpusLocked<'_> {
    /// Runs `work` while no CPU can come or go. The caller must not hold the lock already.
    pub(crate) fn with<R>(work: impl FnOnce() -> R) -> R {
        // SAFETY: It may be called in process context.
        unsafe { bindings::rust_pmu_cpus_read_lock() };
        let result = work();
        // SAFETY: The lock was taken above.
        unsafe { bindings::rust_pmu_cpus_read_unlock() };
        result
    }

    /// Like [`with`](Self::with), but returns `None` rather than wait for a CPU to come or go.
    #[cfg(CONFIG_ARM_PMU_ENTRY_HOOK)]
    pub(crate) fn try_with<R>(work: impl FnOnce() -> R) -> Option<R> {
        // SAFETY: It may be called in process context.
        let result = unsafe { bindings::rust_pmu_cpus_read_trylock() }.then(work)?;
        // SAFETY: The lock was taken above.
        unsafe { bindings::rust_pmu_cpus_read_unlock() };
        Some(result)
    }

    /// Moves a PMU's CPU-wide events between CPUs, if those are two and online.
    pub fn migrate_events<P: Pmu>(self, instance: &Instance<P>, from: CpuId, to: CpuId) {
        if cpus::online()
            .filter(|cpu| [from, to].contains(cpu))
            .count()
            == 2
        {
            // SAFETY: The CPUs have been checked, and only a callback of CPU hotplug gets a `self`.
            unsafe { perf_core::migrate_events(instance.as_raw(), from, to) };
        }
    }
}

/// Is told when CPUs come and go. The calls run on the CPU in question, and may sleep.
///
/// Events can be scheduled on a CPU before `online`, and still be there after `offline`.
pub trait HotplugHandler: Send + Sync {
    /// Runs when `cpu` has come online, and for each online CPU when the handler is installed.
    fn online(&self, cpu: CpuId, locked: CpusLocked<'_>);

    /// Runs before `cpu` goes offline, and for each online CPU when the handler is removed, which
    /// is what `removing` tells.
    fn offline(&self, cpu: CpuId, locked: CpusLocked<'_>, removing: bool);
}

#[repr(C)]
struct Header {
    /// First, so that the callbacks can find the rest.
    node: Opaque<bindings::hlist_node>,
    notify: unsafe fn(*const Header, CpuId, bool),
    removing: Shared<bool>,
}

#[repr(C)]
struct Entry<T> {
    header: Header,
    handler: T,
}

impl<T: HotplugHandler> Entry<T> {
    /// # Safety
    ///
    /// `header` must be that of an `Entry<T>`, and the CPU hotplug lock must be held.
    unsafe fn notify(header: *const Header, cpu: CpuId, online: bool) {
        // SAFETY: By the caller's promise.
        let this = unsafe { &*header.cast::<Self>() };
        let locked = CpusLocked(PhantomData);
        if online {
            this.handler.online(cpu, locked);
        } else {
            let removing = this.header.removing.get();
            this.handler.offline(cpu, locked, removing);
        }
    }
}

/// # Safety
///
/// The arguments must be those of a hotplug callback of our state.
unsafe fn dispatch(cpu: c_uint, node: *mut bindings::hlist_node, online: bool) -> c_int {
    let header = node.cast::<Header>();
    // SAFETY: Each node of our state starts a live `Entry`, which `notify` was made for. The core
    // holds the hotplug lock, and passes a valid CPU.
    unsafe { ((*header).notify)(header, CpuId::from_u32_unchecked(cpu), online) };
    0
}

/// # Safety
///
/// Only our hotplug state may call this.
unsafe extern "C" fn online(cpu: c_uint, node: *mut bindings::hlist_node) -> c_int {
    // SAFETY: This is a hotplug callback.
    unsafe { dispatch(cpu, node, true) }
}

/// # Safety
///
/// Only our hotplug state may call this.
unsafe extern "C" fn offline(cpu: c_uint, node: *mut bindings::hlist_node) -> c_int {
    // SAFETY: This is a hotplug callback.
    unsafe { dispatch(cpu, node, false) }
}

/// Keeps a [`HotplugHandler`] installed.
///
/// # Invariants
///
/// The entry's node is an instance of our hotplug state.
pub struct Hotplug<T: HotplugHandler>(Pin<KBox<Entry<T>>>);

// SAFETY: The core locks the node, and the handler is `Send`.
unsafe impl<T: HotplugHandler> Send for Hotplug<T> {}
// SAFETY: The core locks the node, and the handler is `Sync`.
unsafe impl<T: HotplugHandler> Sync for Hotplug<T> {}

impl<T: HotplugHandler> Hotplug<T> {
    /// Installs `handler`.
    ///
    /// # Safety
    ///
    /// The result must be dropped before anything that `T` borrows is, and before the driver's
    /// module goes.
    pub unsafe fn new(handler: T) -> Result<Self> {
        let header = Header {
            node: Opaque::zeroed(),
            notify: Entry::<T>::notify,
            removing: Shared::new(false),
        };
        let entry = KBox::pin(Entry { header, handler }, GFP_KERNEL)?;
        // SAFETY: The entry is pinned, and `drop` removes it.
        to_result(unsafe {
            bindings::rust_pmu_cpuhp_add_instance(STATE.load(Relaxed), Self::node(&entry))
        })?;
        // INVARIANT: It has just been added.
        Ok(Self(entry))
    }

    #[cfg(kunit_tests)]
    pub(crate) fn handler(&self) -> &T {
        &self.0.handler
    }

    fn node(entry: &Entry<T>) -> *mut bindings::hlist_node {
        core::ptr::from_ref(entry).cast_mut().cast()
    }
}

impl<T: HotplugHandler> Drop for Hotplug<T> {
    fn drop(&mut self) {
        self.0.header.removing.set(true);
        // SAFETY: By the invariant.
        unsafe {
            bindings::rust_pmu_cpuhp_remove_instance(STATE.load(Relaxed), Self::node(&self.0));
        }
    }
}
