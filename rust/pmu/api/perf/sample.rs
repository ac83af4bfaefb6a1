// SPDX-License-Identifier: GPL-2.0

//! Hands samples to the perf core.

use super::{
    branch::{Branches, Stack},
    event::Event,
    irqs_off::IrqsOff,
    pmu::Pmu,
};
use crate::bindings;
use core::{marker::PhantomData, ptr::NonNull};

/// Whether samples go through `perf_event_overflow`, which also throttles them.
pub(crate) const THROUGH_CORE: bool = cfg!(core_delivery);

/// Whether a sample can raise a trap, run a BPF program and pause a trace.
pub(crate) const REACH_CORE: bool = THROUGH_CORE || cfg!(CONFIG_EVENT_TRACING);

/// The text of `caps/sample_delivery`.
pub(crate) const DELIVERY: &str = if THROUGH_CORE { "core" } else { "direct" };

/// The text of `caps/sample_actions`: what a sample can do besides being recorded.
pub(crate) const ACTIONS: &str = match (REACH_CORE, THROUGH_CORE) {
    (true, true) => "sigio refresh sigtrap bpf throttle",
    (true, false) => "sigio refresh sigtrap bpf",
    (false, _) => "sigio refresh",
};

/// The registers of the code that a sample is about.
#[derive(Clone, Copy)]
pub(crate) struct Regs<'a>(NonNull<bindings::pt_regs>, PhantomData<IrqsOff<'a>>);

impl<'a> Regs<'a> {
    /// Returns those of the interrupted code, or `None` outside an interrupt.
    #[inline]
    pub(crate) fn interrupted(_: IrqsOff<'a>) -> Option<Self> {
        // SAFETY: It reads a per-CPU variable, and interrupts are off.
        let regs = unsafe { bindings::rust_pmu_irq_regs() };
        Some(Self(NonNull::new(regs)?, PhantomData))
    }

    /// Returns those with which the current task left user mode, for a sample of `event`.
    ///
    /// A kernel thread has none. Nor has an event whose `sigtrap` is pending: the core warns of a
    /// second user address before the task has run again.
    #[inline]
    pub(crate) fn of_user<P: Pmu>(event: Event<'a, P>) -> Option<Self> {
        // SAFETY: The event is alive, and only its own task's CPU writes the field.
        if unsafe { (&raw const (*event.as_raw()).pending_work).read_volatile() } != 0 {
            return None;
        }
        // SAFETY: It only looks at the current task.
        let regs = unsafe { bindings::rust_pmu_user_regs() };
        Some(Self(NonNull::new(regs)?, PhantomData)).filter(|regs| regs.are_user())
    }

    #[inline]
    pub(crate) fn are_user(self) -> bool {
        // SAFETY: The registers are on this task's stack, in a frame that is still live.
        unsafe { bindings::rust_pmu_user_mode(self.0.as_ptr()) }
    }

    /// Returns the address of the next instruction. Only 32-bit ARM has a use for it.
    #[inline]
    pub(crate) fn address(self) -> usize {
        #[cfg(CONFIG_ARM)]
        // SAFETY: The registers are in a frame that is still live.
        return unsafe { (*self.0.as_ptr()).uregs[15] };
        #[cfg(not(CONFIG_ARM))]
        0
    }

    /// Returns whether these registers of user mode are at the instruction after a system call.
    #[cfg(CONFIG_ARM)]
    pub(crate) fn are_after_system_call(self) -> bool {
        // SAFETY: The registers are in a frame that is still live.
        let (pc, cpsr) = unsafe { ((*self.0.as_ptr()).uregs[15], (*self.0.as_ptr()).uregs[16]) };
        // The whole of `svc #0` is compared, as the bytes before a loop can be any data.
        let (size, mask, svc) = match cpsr & bindings::V4_PSR_T_BIT as usize {
            0 => (4, 0x0fff_ffff, 0x0f00_0000),
            _ => (2, 0xffff, 0xdf00),
        };
        let mut bytes = [0; 4];
        let from = core::ptr::without_provenance(pc.wrapping_sub(size));
        // SAFETY: The array has room. The function checks the address, and never sleeps.
        unsafe { bindings::copy_from_user_nofault(bytes.as_mut_ptr().cast(), from, size) };
        u32::from_le_bytes(bytes) & mask == svc
    }

    /// Only ARMv7 has cores whose counters cannot tell the modes apart.
    #[cfg(not(CONFIG_ARM))]
    pub(crate) fn are_after_system_call(self) -> bool {
        false
    }

    /// Returns a number that changes when any of the registers does.
    pub(crate) fn digest(self) -> u32 {
        const WORDS: usize = size_of::<bindings::pt_regs>() / size_of::<u32>();
        // SAFETY: The frame is still live, and holds nothing but integers.
        let words = unsafe { self.0.cast::<[u32; WORDS]>().as_ref() };
        words
            .iter()
            .fold(0, |sum, &word| sum.rotate_left(5).wrapping_add(word))
    }
}

/// Emits a sample that stands for `weight` events.
///
/// The core may stop, start and read this event and its siblings before this returns. On a
/// uniprocessor it may even take them off the CPU, though it cannot free them.
#[inline]
pub(crate) fn deliver<P: Pmu>(event: Event<'_, P>, regs: Regs<'_>, weight: u64) {
    let (event, regs) = (event.as_raw(), regs.0.as_ptr());
    // SAFETY: The event is scheduled on this CPU, interrupts are off, and `regs` is live.
    unsafe { bindings::rust_pmu_output_sample(event, regs, weight, core::ptr::null_mut()) };
}

/// The same as [`deliver`], with the branches that have led to the current interrupt.
#[cold]
#[inline(never)]
pub(crate) fn deliver_with<P: Pmu>(
    event: Event<'_, P>,
    regs: Regs<'_>,
    weight: u64,
    branches: &Branches,
) {
    let interrupted = Regs::interrupted(event.irqs()).map_or(0, Regs::address);
    // The sample's mode is that of `regs`, so its address must not move into another.
    let skid = match regs.are_user() && branches.filter.is_user_only() {
        true => branches.skid.get(),
        false => 0,
    };
    let mut stack = Stack::new(branches.filter, skid);
    branches.read(event.irqs(), interrupted, &mut stack);
    let (event, regs) = (event.as_raw(), regs.0.as_ptr());
    // SAFETY: As in `deliver`. The core copies the stack before it returns.
    unsafe { bindings::rust_pmu_output_sample(event, regs, weight, stack.as_raw()) };
}

/// Tells the core's governor how long the handler of an overflow took.
#[inline]
pub(crate) fn report_cost(_: IrqsOff<'_>, _ns: u32) {
    // SAFETY: It updates per-CPU variables, and interrupts are off.
    #[cfg(core_delivery)]
    unsafe {
        bindings::rust_pmu_sample_took(_ns.into());
    }
}

/// Returns a random number, for an event that is being opened.
pub(crate) fn seed() -> u32 {
    // SAFETY: It has no requirements.
    unsafe { bindings::get_random_u32() }
}
