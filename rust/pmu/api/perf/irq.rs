// SPDX-License-Identifier: GPL-2.0

//! Interrupts that stay on the CPU they are given, and never run in a thread.
//!
//! The kernel's `irq::Registration` does not fit. It cannot be made from the number that the
//! drivers pass, and has no way to route, mask or request a per-CPU interrupt.
//!
//! A line whose handler is an [`Instance`] is dropped in time by the contract of `Instance::new`.

use super::{
    cpus, instance::Instance, irqs_off::IrqsOff, per_cpu_box::PerCpuBox, pmu::Pmu, shared::Shared,
    this_cpu::Cpu,
};
use crate::bindings;
use kernel::{cpu::CpuId, cpumask::CpumaskVar, error::to_result, prelude::*, sync::Arc};

pub(super) const NAME: &CStr = c"rust-pmu";

/// A PMU that has an interrupt.
pub(crate) trait InterruptHandler: Pmu {
    /// Returns whether this CPU had anything to handle.
    fn interrupt(cpu: Cpu<'_, Self>) -> bool;
}

/// Returns whether each CPU has its own copy of `irq`.
pub(super) fn is_per_cpu(irq: u32) -> bool {
    // SAFETY: Any number may be asked about.
    unsafe { bindings::rust_pmu_irq_is_percpu(irq) }
}

pub(super) fn is_edge_triggered(irq: u32) -> bool {
    // SAFETY: Any number may be asked about.
    unsafe { bindings::rust_pmu_irq_is_edge(irq) }
}

#[inline]
pub(super) fn outcome(handled: bool) -> bindings::irqreturn_t {
    if handled {
        bindings::irqreturn::IRQ_HANDLED
    } else {
        bindings::irqreturn::IRQ_NONE
    }
}

/// # Safety
///
/// `handler` must be a live `Instance<P>`, and this a hard interrupt handler.
unsafe extern "C" fn handle<P: InterruptHandler>(
    _: c_int,
    handler: *mut c_void,
) -> bindings::irqreturn_t {
    // SAFETY: By the caller's promise.
    outcome(P::interrupt(unsafe {
        (*handler.cast::<Instance<P>>()).cpu(IrqsOff::assume())
    }))
}

/// An interrupt line that goes to one CPU at a time. It starts disabled.
///
/// # Invariants
///
/// `irq` is requested, with the handler as its cookie.
pub(crate) struct Line<P: InterruptHandler> {
    irq: u32,
    handler: Arc<Instance<P>>,
    enabled: Shared<bool>,
}

impl<P: InterruptHandler> Line<P> {
    /// Requests `irq`. If it is `wired` to one CPU's PMU, hotplug does not move it.
    pub(crate) fn new(handler: &Arc<Instance<P>>, irq: u32, wired: bool) -> Result<Self> {
        let flags = bindings::IRQF_NOBALANCING
            | bindings::IRQF_NO_THREAD
            | bindings::IRQF_NO_AUTOEN
            | if wired { bindings::IRQF_PERCPU } else { 0 };
        let cookie = Arc::as_ptr(handler).cast_mut().cast();
        // SAFETY: We keep the handler until `drop` frees the interrupt. It has no thread.
        to_result(unsafe {
            bindings::request_irq(
                irq,
                Some(handle::<P>),
                flags as c_ulong,
                NAME.as_char_ptr(),
                cookie,
            )
        })?;
        // INVARIANT: It has just been requested.
        Ok(Self {
            irq,
            handler: handler.clone(),
            enabled: Shared::new(false),
        })
    }

    /// Routes the interrupt to `cpu`.
    fn route(&self, cpu: CpuId) -> Result {
        // SAFETY: The interrupt is ours, and the CPU valid.
        let status = unsafe { bindings::rust_pmu_irq_pin(self.irq, cpu.as_u32()) };
        // The interrupt controller of a lone CPU need not know of affinity.
        match cpus::possible().count() {
            1 => Ok(()),
            _ => to_result(status),
        }
    }

    /// Enables or disables the interrupt. Callers take turns, as under the CPU hotplug lock.
    pub(crate) fn set_enabled(&self, enabled: bool) {
        // SAFETY: The interrupt is ours.
        unsafe {
            match (self.enabled.get(), enabled) {
                (false, true) => bindings::enable_irq(self.irq),
                (true, false) => bindings::disable_irq(self.irq),
                _ => {}
            }
        }
        self.enabled.set(enabled);
    }

    /// Routes the interrupt to `cpu` and enables it there. If that fails, it is left off: on
    /// another CPU the handler might not be able to clear it.
    pub(crate) fn move_to(&self, cpu: CpuId) {
        let routed = self.route(cpu).is_ok();
        self.set_enabled(routed);
        if !routed {
            let (irq, cpu) = (self.irq, cpu.as_u32());
            dev_warn!(
                self.handler.device(),
                "cannot route IRQ {irq} to CPU {cpu}\n"
            );
        }
    }
}

impl<P: InterruptHandler> Drop for Line<P> {
    fn drop(&mut self) {
        // SAFETY: By the invariant. It waits for a running handler.
        unsafe { bindings::free_irq(self.irq, Arc::as_ptr(&self.handler).cast_mut().cast()) };
    }
}

/// An interrupt that each CPU has its own copy of. It starts disabled, and must end so.
///
/// # Invariants
///
/// `irq` is requested, with `cookies` as its cookies and `cpus` as its affinity.
pub(crate) struct PerCpuLine<P: InterruptHandler> {
    irq: u32,
    cookies: PerCpuBox<Arc<Instance<P>>>,
    cpus: KBox<CpumaskVar>,
}

// SAFETY: The mask is a plain bitmap that is no longer written, and the cookies are `Send`.
unsafe impl<P: InterruptHandler> Send for PerCpuLine<P> {}
// SAFETY: As above, and the cookies are `Sync`.
unsafe impl<P: InterruptHandler> Sync for PerCpuLine<P> {}

impl<P: InterruptHandler> PerCpuLine<P> {
    /// Requests `irq` on `cpus`.
    pub(crate) fn new(handler: &Arc<Instance<P>>, irq: u32, cpus: &[CpuId]) -> Result<Self> {
        let cookies = PerCpuBox::new(|_| handler.clone())?;
        let mut mask = KBox::new(CpumaskVar::new_zero(GFP_KERNEL)?, GFP_KERNEL)?;
        for &cpu in cpus {
            mask.set(cpu);
        }
        // SAFETY: We keep the cookies and the mask until `drop` frees the interrupt.
        to_result(unsafe {
            bindings::request_percpu_irq_affinity(
                irq,
                Some(Self::handle),
                NAME.as_char_ptr(),
                mask.as_raw(),
                cookies.as_raw(),
            )
        })?;
        // INVARIANT: It has just been requested.
        Ok(Self {
            irq,
            cookies,
            cpus: mask,
        })
    }

    /// # Safety
    ///
    /// Only the interrupt that `new` requests may call this.
    unsafe extern "C" fn handle(irq: c_int, cookie: *mut c_void) -> bindings::irqreturn_t {
        // SAFETY: The core passes this CPU's cookie, in a hard interrupt.
        unsafe {
            let handler = Arc::as_ptr(&*cookie.cast::<Arc<Instance<P>>>());
            handle::<P>(irq, handler.cast_mut().cast())
        }
    }

    /// Enables this CPU's copy.
    pub(crate) fn enable(&self, _: IrqsOff<'_>) {
        // SAFETY: The interrupt is ours. Type 0 keeps the trigger that firmware gave.
        unsafe { bindings::enable_percpu_irq(self.irq, 0) };
    }

    /// Disables this CPU's copy.
    pub(crate) fn disable(&self, _: IrqsOff<'_>) {
        // SAFETY: The interrupt is ours.
        unsafe { bindings::disable_percpu_irq(self.irq) };
    }
}

impl<P: InterruptHandler> Drop for PerCpuLine<P> {
    fn drop(&mut self) {
        // Freeing does not wait for handlers, so make sure that none runs or can start.
        for cpu in cpus::online().filter(|cpu| self.cpus.test(*cpu)) {
            let _ = cpus::run_on(cpu, |irqs| self.disable(irqs));
        }
        // SAFETY: By the invariant.
        unsafe { bindings::free_percpu_irq(self.irq, self.cookies.as_raw()) };
    }
}
