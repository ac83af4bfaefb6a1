// SPDX-License-Identifier: GPL-2.0

//! A PMU's place in one of the kernel's notifier chains.

use super::{instance::Instance, pmu::Pmu};
use crate::bindings;
use core::marker::PhantomData;
use kernel::{error::to_result, prelude::*, sync::Arc, types::Opaque};

/// A notifier chain, and what a `P` does when it is called.
pub(crate) trait Chain<P: Pmu> {
    const REGISTER: unsafe extern "C" fn(*mut bindings::notifier_block) -> c_int;
    /// It waits for calls that are under way.
    const UNREGISTER: unsafe extern "C" fn(*mut bindings::notifier_block);

    /// # Safety
    ///
    /// Only the chain may call this.
    unsafe fn notify(instance: &Instance<P>, action: c_ulong);
}

#[repr(C)]
struct Entry<P: Pmu> {
    /// First, so that `call` can find the rest.
    block: Opaque<bindings::notifier_block>,
    instance: Arc<Instance<P>>,
}

/// # Invariants
///
/// The entry's block is registered with the chain `C`.
pub(crate) struct Notifier<P: Pmu, C: Chain<P>>(Pin<KBox<Entry<P>>>, PhantomData<C>);

// SAFETY: The chain locks the block, and the instance is `Send`.
unsafe impl<P: Pmu, C: Chain<P>> Send for Notifier<P, C> {}
// SAFETY: It has no methods that take `&self`.
unsafe impl<P: Pmu, C: Chain<P>> Sync for Notifier<P, C> {}

impl<P: Pmu, C: Chain<P>> Notifier<P, C> {
    pub(crate) fn new(instance: Arc<Instance<P>>) -> Result<Self> {
        let block = Opaque::new(bindings::notifier_block {
            notifier_call: Some(Self::call),
            ..Default::default()
        });
        let entry = KBox::pin(Entry { block, instance }, GFP_KERNEL)?;
        // SAFETY: The block is pinned, and `drop` removes it. By the contract of `Instance::new`,
        // that does happen.
        to_result(unsafe { C::REGISTER(entry.block.get()) })?;
        // INVARIANT: It has just been registered.
        Ok(Self(entry, PhantomData))
    }

    /// # Safety
    ///
    /// Only the chain may call this, for the block of an `Entry<P>`.
    unsafe extern "C" fn call(
        block: *mut bindings::notifier_block,
        action: c_ulong,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: The block starts a live `Entry`, and this is the chain's call.
        unsafe { C::notify(&(*block.cast::<Entry<P>>()).instance, action) };
        bindings::NOTIFY_OK as c_int
    }
}

impl<P: Pmu, C: Chain<P>> Drop for Notifier<P, C> {
    fn drop(&mut self) {
        // SAFETY: By the invariant.
        unsafe { C::UNREGISTER(self.0.block.get()) };
    }
}
