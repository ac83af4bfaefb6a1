// SPDX-License-Identifier: GPL-2.0

//! Takes a PMU's driver away without having the core revoke an event.
//!
//! The driver sees what it would see of a revocation: each event is stopped, deleted and closed.
//! The core sees a PMU that stays registered, and that can run on no CPU. So an event keeps its
//! count, and its `time_running` falls behind its `time_enabled`.

use super::{shell::Shell, users};
use crate::{
    api::{
        cpus,
        perf::{callbacks::Callbacks, instance::Instance, pmu::Pmu},
        IrqsOff,
    },
    bindings,
};
use core::ptr;
use kernel::{
    cpu::CpuId,
    error::from_err_ptr,
    module::this_module,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
    time::msecs_to_jiffies,
    workqueue::{Queue, WorkItem},
};

/// The core does not tell when the last user has gone, so a retired PMU looks this often.
const LOOK_MILLIS: u32 = 100;

/// Stops and closes the PMU's events. After that, the core calls nothing of the driver's.
///
/// # Safety
///
/// The instance must be registered.
pub(in crate::api::perf) unsafe fn unregister<P: Pmu>(instance: &Instance<P>) {
    // SAFETY: By the caller's promise. `evict` takes that instance.
    unsafe {
        retire(
            instance.raw.shell(),
            evict::<P>,
            ptr::from_ref(instance).cast(),
        )
    };
}

type Evict = unsafe extern "C" fn(*mut c_void) -> c_int;

/// # Safety
///
/// The shell must be registered, and `evict` be the [`evict`] of its `instance`.
#[inline(never)]
unsafe fn retire(shell: Arc<Shell>, evict: Evict, instance: *const c_void) {
    let pmu = shell.as_raw();
    // SAFETY: By the caller's promise. The instance, and so its device, stays until we return.
    unsafe {
        // The name is free for the next binding from here on, and the driver's files have gone.
        let device = ptr::replace(&raw mut (*pmu).dev, bindings::rust_pmu_null_dev());
        bindings::device_unregister(device);
        (*pmu).name = c"retired".as_char_ptr();

        // With all CPUs stopped, no callback is under way, and none sees half of the change.
        bindings::rust_pmu_stop_machine(Some(evict), instance.cast_mut());
        let rescheduled = cpus::online().try_for_each(|cpu| reschedule(&shell, cpu));
        shell.dismiss_driver();

        if !unregister_if_unused(&shell) {
            if let Err(error) = rescheduled {
                dev_warn!(
                    shell.device(),
                    "CPU-wide events may seem to run on: {error:?}\n"
                );
            }
            dev_info!(
                shell.device(),
                "the PMU has gone, but some of its events are still open: \
                 rust_pmu cannot be unloaded until they are closed\n"
            );
            bindings::rust_pmu_module_get(library());
            Reaper::look_later(shell);
        }
    }
}

/// Takes this CPU's events from the driver, and leaves the core with callbacks that do nothing.
///
/// # Safety
///
/// This must run under `stop_machine`, and `instance` must be a registered `Instance<P>`.
unsafe extern "C" fn evict<P: Pmu>(instance: *mut c_void) -> c_int {
    // SAFETY: By the caller's promise. The events in the table are scheduled on this CPU.
    unsafe {
        let instance = &*instance.cast::<Instance<P>>();
        // This comes first, since deleting an event can make the core call back.
        make_inert(instance.as_raw());

        let cpu = instance.cpu(IrqsOff::assume());
        if !cpu.occupied().is_empty() {
            P::disable(cpu);
            while let Some(event) = cpu.all_events().next() {
                Callbacks::<P>::del(event.as_raw(), 0);
            }
            P::enable(cpu);
        }
    }
    0
}

/// # Safety
///
/// All CPUs must be stopped. Each may call this, since each writes the same values.
#[inline(never)]
unsafe fn make_inert(pmu: *mut bindings::pmu) {
    extern "C" fn ignore_pmu(_: *mut bindings::pmu) {}
    extern "C" fn ignore_change(_: *mut bindings::perf_event, _flags: c_int) {}
    extern "C" fn ignore_read(_: *mut bindings::perf_event) {}
    extern "C" fn no_counter(_: *mut bindings::perf_event) -> c_int {
        0
    }
    extern "C" fn refuse(_: *mut bindings::perf_event, _flags: c_int) -> c_int {
        ENODEV.to_errno()
    }
    extern "C" fn skip_cpu(_: *mut bindings::pmu, _cpu: c_int) -> bool {
        true
    }

    // SAFETY: By the caller's promise.
    unsafe {
        (&raw mut (*pmu).add).write_volatile(Some(refuse));
        (&raw mut (*pmu).del).write_volatile(Some(ignore_change));
        (&raw mut (*pmu).start).write_volatile(Some(ignore_change));
        (&raw mut (*pmu).stop).write_volatile(Some(ignore_change));
        (&raw mut (*pmu).read).write_volatile(Some(ignore_read));
        (&raw mut (*pmu).event_idx).write_volatile(Some(no_counter));
        (&raw mut (*pmu).pmu_enable).write_volatile(Some(ignore_pmu));
        (&raw mut (*pmu).pmu_disable).write_volatile(Some(ignore_pmu));
        (&raw mut (*pmu).filter).write_volatile(Some(skip_cpu));
    }
}

/// Has the core find out that the PMU's events cannot run on `cpu` any more.
///
/// It takes a task's events off at each context switch, but a CPU's only to make room for another.
/// So this opens a pinned event there, and closes it again.
fn reschedule(shell: &Shell, cpu: CpuId) -> Result {
    extern "C" fn no_overflow(
        _: *mut bindings::perf_event,
        _: *mut bindings::perf_sample_data,
        _: *mut bindings::pt_regs,
    ) {
    }

    // SAFETY: All zeroes are valid attributes, and a PMU's type does not change. A CPU-wide event
    // needs no task. The context is only compared, to tell the shell that the event is its own.
    unsafe {
        let mut attr: bindings::perf_event_attr = core::mem::zeroed();
        attr.type_ = (*shell.as_raw()).type_ as u32;
        attr.set_pinned(1);
        let event = from_err_ptr(bindings::perf_event_create_kernel_counter(
            &raw mut attr,
            cpu.into(),
            ptr::null_mut(),
            Some(no_overflow),
            shell.as_raw().cast(),
        ));
        match event {
            // The CPU has gone offline meanwhile, and has taken its events along.
            Err(error) if error == ENODEV => Ok(()),
            event => event.map(|event| _ = bindings::perf_event_release_kernel(event)),
        }
    }
}

/// # Safety
///
/// The shell must be registered, and its driver dismissed.
unsafe fn unregister_if_unused(shell: &Shell) -> bool {
    let pmu = shell.as_raw();
    // SAFETY: By the caller's promise, so a PMU with no user cannot get one.
    unsafe {
        if users::has_any(pmu) {
            return false;
        }
        // The core would free these timers while they are pending.
        for cpu in cpus::possible() {
            let slot = bindings::rust_pmu_per_cpu_ptr((*pmu).cpu_pmu_context.cast(), cpu.as_u32());
            let context = *slot.cast::<*mut bindings::perf_cpu_pmu_context>();
            bindings::hrtimer_cancel(&raw mut (*context).hrtimer);
        }
        bindings::perf_pmu_unregister(pmu);
    }
    true
}

fn library() -> *mut bindings::module {
    this_module::<crate::LocalModule>().as_ptr()
}

/// Set while the library's module initialises, which is before any driver's.
static QUEUE: Atomic<*mut c_void> = Atomic::new(ptr::null_mut());

/// Owns the work queue on which retired PMUs wait for their last user to go.
pub(crate) struct Reaper(());

impl Reaper {
    /// Call this once, before any PMU is made.
    pub(crate) fn new() -> Result<Self> {
        // SAFETY: It has no requirements.
        let queue = ptr::NonNull::new(unsafe { bindings::rust_pmu_alloc_workqueue() });
        QUEUE.store(queue.ok_or(ENOMEM)?.as_ptr().cast(), Relaxed);
        Ok(Self(()))
    }

    fn look_later(shell: Arc<Shell>) {
        // SAFETY: The queue lasts as long as the library's module, which a retired PMU holds.
        let queue = unsafe { Queue::from_raw(QUEUE.load(Relaxed).cast()) };
        // This fails only if the work is queued already, which it is not.
        let _ = queue.enqueue_delayed(shell, msecs_to_jiffies(LOOK_MILLIS));
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // SAFETY: No retired PMU is left. This waits for the work that let go of the module.
        unsafe { bindings::destroy_workqueue(QUEUE.load(Relaxed).cast()) };
    }
}

impl WorkItem for Shell {
    type Pointer = Arc<Self>;

    fn run(this: Arc<Self>) {
        // SAFETY: Only `retire` starts the work, and has taken a reference to the module for it.
        unsafe {
            if unregister_if_unused(&this) {
                bindings::rust_pmu_module_put(library());
            } else {
                Reaper::look_later(this);
            }
        }
    }
}
