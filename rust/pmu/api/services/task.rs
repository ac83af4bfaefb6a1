// SPDX-License-Identifier: GPL-2.0

//! What a decoder of trace must know of the task on a 32-bit ARM core: its code, and when that is
//! no longer the code that ran.

use super::irqs_off::IrqsOff;
use crate::bindings;
use kernel::{
    error::to_result, interrupt::local_interrupt_disable, prelude::*, sync::Arc, task::Task,
    types::Opaque,
};

/// Fills `words` with the code at `address`, as the current task sees it. Returns false, and does
/// not wait, if that is not all in memory.
pub fn read_code(_: IrqsOff<'_>, address: usize, words: &mut [u32]) -> bool {
    let (to, size) = (words.as_mut_ptr().cast(), size_of_val(words));
    let from = core::ptr::without_provenance(address);
    // SAFETY: `to` has that size, and both copies survive any address. The kernel maps registers,
    // which a read could disturb, only between the ends of low memory and of the fixmap.
    let status = unsafe {
        if address < bindings::rust_pmu_user_address_limit() {
            bindings::copy_from_user_nofault(to, from, size)
        } else if address.saturating_add(size) <= bindings::high_memory.addr()
            || address >= bindings::FIXADDR_END as usize
        {
            bindings::copy_from_kernel_nofault(to, from, size)
        } else {
            return false;
        }
    };
    status == 0
}

/// Returns whether the current task's last system call is one that can replace code.
pub fn last_call_changes_code() -> bool {
    // SAFETY: A task that runs is alive, and others write the number only while it is stopped.
    let number = unsafe { (*Task::current_raw()).thread_info.abi_syscall };
    matches!(
        number & bindings::__NR_SYSCALL_MASK,
        bindings::__ARM_NR_cacheflush
            | bindings::__NR_mmap2
            | bindings::__NR_mprotect
            | bindings::__NR_mremap
            | bindings::__NR_munmap
    )
}

/// What a [`TaskNotifier`] calls.
pub(crate) trait TaskObserver: Send + Sync + 'static {
    /// This CPU is going over to another task, or its task to another program.
    fn task_changed(&self, irqs: IrqsOff<'_>);
}

#[repr(C)]
struct Entry<T: TaskObserver> {
    /// First, so that `call` can find the rest.
    block: Opaque<bindings::notifier_block>,
    observer: Arc<T>,
}

/// Tells an observer of every context switch and `exec`, until it is dropped.
///
/// The perf core has `sched_task` for this, but does not export the calls that switch it on.
///
/// # Invariants
///
/// The entry's block is registered with the architecture's thread notifier.
pub(crate) struct TaskNotifier<T: TaskObserver>(Pin<KBox<Entry<T>>>);

// SAFETY: The chain locks the block, and the observer is `Send`.
unsafe impl<T: TaskObserver> Send for TaskNotifier<T> {}

impl<T: TaskObserver> TaskNotifier<T> {
    pub(crate) fn new(observer: Arc<T>) -> Result<Self> {
        let block = Opaque::new(bindings::notifier_block {
            notifier_call: Some(Self::call),
            ..Default::default()
        });
        let entry = KBox::pin(Entry { block, observer }, GFP_KERNEL)?;
        let chain = &raw mut bindings::thread_notify_head;
        // SAFETY: The block is pinned, and is not freed before `drop` has removed it.
        to_result(unsafe { bindings::atomic_notifier_chain_register(chain, entry.block.get()) })?;
        // INVARIANT: It has just been registered.
        Ok(Self(entry))
    }

    /// # Safety
    ///
    /// Only the chain may call this, for the block of an `Entry<T>`.
    unsafe extern "C" fn call(
        block: *mut bindings::notifier_block,
        action: c_ulong,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: The block starts a live `Entry`.
        let observer = unsafe { &(*block.cast::<Entry<T>>()).observer };
        match action as u32 {
            // SAFETY: The scheduler switches tasks with interrupts off.
            bindings::THREAD_NOTIFY_SWITCH => observer.task_changed(unsafe { IrqsOff::assume() }),
            bindings::THREAD_NOTIFY_FLUSH => {
                observer.task_changed((&local_interrupt_disable()).into());
            }
            _ => {}
        }
        bindings::NOTIFY_OK as c_int
    }
}

impl<T: TaskObserver> Drop for TaskNotifier<T> {
    fn drop(&mut self) {
        let chain = &raw mut bindings::thread_notify_head;
        // SAFETY: By the invariant. It waits for the calls that are under way.
        unsafe { bindings::atomic_notifier_chain_unregister(chain, self.0.block.get()) };
    }
}
