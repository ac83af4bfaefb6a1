// SPDX-License-Identifier: GPL-2.0

//! Keeps a disabled event disabled when it moves to another CPU.
//!
//! `perf_pmu_migrate_context` enables every event that it moves. Disabling some again afterwards
//! would be too late: a program's `ioctl` waits for the move, finds its event enabled, and would
//! then be undone. So the PMU's own callbacks do it, while the core still holds its locks.

use super::shell::{instance_of, Shell};
use crate::{
    api::{cpus, IrqsOff, Pmu, Shared},
    bindings::{
        self, perf_event_state_PERF_EVENT_STATE_INACTIVE as INACTIVE,
        perf_event_state_PERF_EVENT_STATE_OFF as OFF,
    },
};
use core::{iter, ptr};
use kernel::{
    container_of,
    cpu::CpuId,
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Release},
        Mutex,
    },
};

/// The [`Move`] that is under way, or null. CPU hotplug allows only one at a time.
static MOVE: Atomic<*mut c_void> = Atomic::new(ptr::null_mut());

struct Move {
    pmu: *mut bindings::pmu,
    from: CpuId,
    /// Each event's ID, and whether it has to be disabled again.
    events: KVec<(u64, Shared<bool>)>,
}

/// Returns what the core keeps for `pmu` on `cpu`.
///
/// # Safety
///
/// `pmu` must be registered.
unsafe fn context_of(pmu: *mut bindings::pmu, cpu: CpuId) -> *mut bindings::perf_event_pmu_context {
    // SAFETY: Registering has made one for each possible CPU.
    unsafe {
        let slot = bindings::rust_pmu_per_cpu_ptr((*pmu).cpu_pmu_context.cast(), cpu.as_u32());
        &raw mut (**slot.cast::<*mut bindings::perf_cpu_pmu_context>()).epc
    }
}

/// Returns the events that live in `context`, which can be software events too.
///
/// # Safety
///
/// `context` must be a CPU's. While the result is in use, interrupts must be off or the mutex of
/// the CPU's events be held.
unsafe fn events_in(
    context: *mut bindings::perf_event_pmu_context,
) -> impl Iterator<Item = *mut bindings::perf_event> {
    // SAFETY: A CPU's list of events is never freed, and RCU protects its members.
    unsafe {
        let all = ptr::NonNull::new((&raw const (*context).ctx).read_volatile());
        let head = all.map(|all| &raw mut (*all.as_ptr()).event_list);
        iter::successors(head, |&node| {
            Some((&raw const (*node).next).read_volatile())
        })
        .skip(1)
        .take_while(move |&node| Some(node) != head)
        .map(|node| container_of!(node, bindings::perf_event, event_entry))
        .filter(move |&event| (&raw const (*event).pmu_ctx).read_volatile() == context)
    }
}

impl Move {
    /// Runs `work` for each event of `pmu` that is moving, and is on this CPU now. Its arguments
    /// are whether this is the old CPU, the event's state, and its flag in `events`.
    ///
    /// # Safety
    ///
    /// `pmu` must be registered.
    #[inline]
    unsafe fn for_each_event(
        pmu: *mut bindings::pmu,
        _: IrqsOff<'_>,
        work: impl Fn(bool, *mut bindings::perf_event_state, &Shared<bool>),
    ) {
        // SAFETY: A move stays until each CPU has had interrupts on, and so do the events.
        unsafe {
            let this = MOVE.load(Acquire).cast::<Self>().as_ref();
            let Some(this) = this.filter(|this| this.pmu == pmu) else {
                return;
            };
            let cpu = CpuId::current();
            for event in events_in(context_of(pmu, cpu)) {
                if let Some((_, flag)) = this.events.iter().find(|(id, _)| *id == (*event).id) {
                    work(cpu == this.from, &raw mut (*event).state, flag);
                }
            }
        }
    }

    /// Notes which events are disabled, and has the callbacks keep that up to date.
    ///
    /// # Safety
    ///
    /// The PMU must be registered, and `self` must stay in place until [`end`](Self::end).
    unsafe fn begin(&mut self) -> Result {
        // SAFETY: By the caller's promise. The mutex keeps the events, and `ioctl`s off them.
        unsafe {
            let context = context_of(self.pmu, self.from);
            let all = (&raw const (*context).ctx).read_volatile();
            if all.is_null() {
                return Ok(());
            }
            let _guard = Mutex::<()>::from_raw(&raw mut (*all).mutex).lock();
            for event in events_in(context) {
                let is_off = (&raw const (*event).state).read_volatile() == OFF;
                self.events
                    .push(((*event).id, Shared::new(is_off)), GFP_KERNEL)?;
            }
            MOVE.store(ptr::from_mut(self).cast(), Release);
        }
        Ok(())
    }

    fn end() {
        MOVE.store(ptr::null_mut(), Release);
        // Each CPU that has answered is done with the move. None can go offline meanwhile.
        cpus::online().for_each(|cpu| _ = cpus::run_on(cpu, |_| ()));
    }
}

/// On the new CPU, the core calls this between adding an event and scheduling it.
///
/// # Safety
///
/// Only the perf core may call this, as the `pmu_disable` of an `Instance<P>`.
unsafe extern "C" fn disable<P: Pmu>(pmu: *mut bindings::pmu) {
    // SAFETY: The core calls this on a PMU that is ours and alive, with interrupts off. An event
    // that it has just added has not run yet, and has no time to account for.
    unsafe {
        let irqs = IrqsOff::assume();
        Move::for_each_event(pmu, irqs, |on_old_cpu, state, was_off| {
            if !on_old_cpu && was_off.get() && state.read_volatile() == INACTIVE {
                state.write_volatile(OFF);
                was_off.set(false);
            }
        });
        P::disable(instance_of::<P>(pmu).cpu(irqs));
    }
}

/// On the old CPU, this ends each `ioctl` that comes before the core has taken its locks.
///
/// # Safety
///
/// Only the perf core may call this, as the `pmu_enable` of an `Instance<P>`.
unsafe extern "C" fn enable<P: Pmu>(pmu: *mut bindings::pmu) {
    // SAFETY: The core calls this on a PMU that is ours and alive, with interrupts off.
    unsafe {
        let irqs = IrqsOff::assume();
        P::enable(instance_of::<P>(pmu).cpu(irqs));
        Move::for_each_event(pmu, irqs, |on_old_cpu, state, was_off| {
            if on_old_cpu {
                was_off.set(state.read_volatile() == OFF);
            }
        });
    }
}

/// Returns whether a PMU with this `task_ctx_nr` is a device's. A CPU's own events never move.
fn events_move(task_ctx_nr: c_int) -> bool {
    task_ctx_nr == bindings::perf_event_task_context_perf_invalid_context
}

/// Gives the callbacks above to the PMU of a device.
pub(super) fn install<P: Pmu>(pmu: &mut bindings::pmu) {
    if events_move(pmu.task_ctx_nr) {
        pmu.pmu_disable = Some(disable::<P>);
        pmu.pmu_enable = Some(enable::<P>);
    }
}

/// Returns whether `event` would bring a cgroup's event onto the PMU of a device. The core refuses
/// that too, unless it is the group's leader and a software event. It could not be kept disabled:
/// the core adds it to the new CPU without a call to the PMU.
///
/// # Safety
///
/// `event` must be in its `event_init`.
#[cfg(CONFIG_CGROUP_PERF)]
pub(super) unsafe fn joins_cgroup(event: *mut bindings::perf_event) -> bool {
    // SAFETY: The core holds the PMU and the leader, whose cgroup never changes.
    unsafe { events_move((*(*event).pmu).task_ctx_nr) && !(*(*event).group_leader).cgrp.is_null() }
}

/// Moves the CPU-wide events of `pmu` between two CPUs.
///
/// # Safety
///
/// `pmu` must be that of a shell. The CPUs must differ and both be online, and the caller must be a
/// callback of CPU hotplug.
pub(in crate::api::perf) unsafe fn migrate_events(pmu: *mut bindings::pmu, from: CpuId, to: CpuId) {
    // SAFETY: By the caller's promise. The PMU is registered while it has events open.
    unsafe {
        let migrate = || bindings::perf_pmu_migrate_context(pmu, from.into(), to.into());
        let shell = Shell::of(pmu);
        let moved = shell.if_in_use(|| {
            let events = KVec::new();
            let mut this = Move { pmu, from, events };
            if this.begin().is_err() {
                dev_warn!(
                    shell.device(),
                    "out of memory: disabled events will count\n"
                );
            }
            migrate();
            Move::end();
        });
        moved.unwrap_or_else(migrate);
    }
}
