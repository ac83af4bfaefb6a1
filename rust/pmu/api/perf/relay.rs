// SPDX-License-Identifier: GPL-2.0

//! One interrupt line that is the OR of every CPU's PMU, as on the i.MX6.
//!
//! Only a CPU itself can read and clear its overflow flags. If the CPU that takes the interrupt
//! has none, it masks the line and calls on each other CPU that has events. The last of those to
//! answer unmasks the line, so it cannot storm in between. A CPU that keeps being the one with the
//! overflow is given the line, so that its samples no longer interrupt another.

use super::{
    cpus,
    instance::Instance,
    irq::{outcome, InterruptHandler, NAME},
    irqs_off::IrqsOff,
    per_cpu_box::PerCpuBox,
    shared::Shared,
    this_cpu::Cpu,
};
use crate::{bindings, slot::Slots};
use kernel::{
    cpu::CpuId,
    error::to_result,
    prelude::*,
    sync::{
        atomic::{Atomic, Full, Relaxed},
        Arc,
    },
    types::Opaque,
};

/// How many overflows in a row a CPU must have before the line moves to it.
const MOVE_AFTER: u32 = 4;

/// An [`InterruptHandler`] that can tell which CPUs to call on.
pub(crate) trait RelayHandler: InterruptHandler {
    /// Returns whether a CPU with this data and these slots in use can be raising the line.
    fn may_interrupt(data: &Self::PerCpu, occupied: Slots) -> bool;

    /// Runs on a CPU that has been called on. Returns whether it had anything to handle.
    fn answer(cpu: Cpu<'_, Self>) -> bool;
}

struct Relay<P: RelayHandler> {
    irq: u32,
    instance: Arc<Instance<P>>,
    calls: PerCpuBox<Opaque<bindings::__call_single_data>>,
    /// Calls that have not been answered. The line is masked while there are any.
    unanswered: Atomic<i32>,
    /// Whether the last round of calls found an overflow.
    found_overflow: Shared<bool>,
    /// The CPU that has had the last overflows that were passed on, and how many in a row.
    busiest: Shared<Option<CpuId>>,
    in_a_row: Shared<u32>,
    closing: Shared<bool>,
}

impl<P: RelayHandler> Relay<P> {
    /// # Safety
    ///
    /// `relay` must be a live `Relay<P>`, and this its hard interrupt handler.
    unsafe extern "C" fn interrupt(_: c_int, relay: *mut c_void) -> bindings::irqreturn_t {
        // SAFETY: The cookie is a live `Relay`, and this is a hard interrupt handler.
        let (this, irqs) = unsafe { (&*relay.cast::<Self>(), IrqsOff::assume()) };
        let cpu = this.instance.cpu(irqs);
        if P::may_interrupt(cpu.data(), cpu.occupied()) && P::interrupt(cpu) {
            this.in_a_row.set(0);
            return outcome(true);
        }
        if this.closing.get() {
            return outcome(false);
        }

        // Owning up to a round that found nothing lets the kernel shut off a line that is stuck.
        let handled = this.found_overflow.get();
        this.found_overflow.set(false);
        this.call_others(cpu.id());
        outcome(handled)
    }

    fn call_others(&self, own: CpuId) {
        // SAFETY: The interrupt is ours, and this variant is for use in its handler.
        unsafe { bindings::disable_irq_nosync(self.irq) };
        self.unanswered.add(1, Relaxed);
        let cpus = self.instance.per_cpu().zip(self.instance.occupied_slots());
        for (((id, data), occupied), call) in cpus.zip(self.calls.iter()) {
            if id != own && P::may_interrupt(data, occupied) {
                self.unanswered.add(1, Relaxed);
                // SAFETY: The call is set up, and `drop` waits for it. Only the handler, which
                // runs on one CPU at a time, sends it.
                if unsafe { bindings::smp_call_function_single_async(id.into(), call.get()) } != 0 {
                    self.answered();
                }
            }
        }
        self.answered();
    }

    /// # Safety
    ///
    /// `relay` must be a live `Relay<P>` that has sent this CPU a call.
    unsafe extern "C" fn answer(relay: *mut c_void) {
        // SAFETY: The argument is a live `Relay`, and cross-calls run with interrupts off.
        let (this, irqs) = unsafe { (&*relay.cast::<Self>(), IrqsOff::assume()) };
        let cpu = this.instance.cpu(irqs);
        if P::answer(cpu) {
            this.found_overflow.set(true);
            this.follow(cpu.id());
        }
        this.answered();
    }

    /// Moves the line to `cpu` if that has had enough overflows in a row. Two CPUs that answer at
    /// once may miscount, which does no harm.
    fn follow(&self, cpu: CpuId) {
        let is_same = self.busiest.get() == Some(cpu);
        let in_a_row = if is_same { self.in_a_row.get() + 1 } else { 1 };
        self.busiest.set(Some(cpu));
        self.in_a_row.set(in_a_row % MOVE_AFTER);
        if in_a_row == MOVE_AFTER {
            // SAFETY: The interrupt is ours, and this CPU is online. If the interrupt cannot be
            // moved, it goes on being passed on.
            unsafe { bindings::rust_pmu_irq_pin(self.irq, cpu.as_u32()) };
        }
    }

    fn answered(&self) {
        if self.unanswered.fetch_add(-1, Full) == 1 {
            // SAFETY: The interrupt is ours, and this balances the handler's masking.
            unsafe { bindings::enable_irq(self.irq) };
        }
    }
}

/// Keeps the shared line requested.
///
/// # Invariants
///
/// The relay's interrupt is requested, with the relay as its cookie.
pub(crate) struct SharedLine<P: RelayHandler>(Pin<KBox<Relay<P>>>);

// SAFETY: The calls are handed between CPUs by the kernel's own protocol; the rest is `Send`.
unsafe impl<P: RelayHandler> Send for SharedLine<P> {}
// SAFETY: It has no methods that take `&self`.
unsafe impl<P: RelayHandler> Sync for SharedLine<P> {}

impl<P: RelayHandler> SharedLine<P> {
    pub(crate) fn new(instance: Arc<Instance<P>>, irq: u32) -> Result<Self> {
        let relay = Relay {
            irq,
            instance,
            calls: PerCpuBox::new(|_| Opaque::zeroed())?,
            unanswered: Atomic::new(0),
            found_overflow: Shared::new(true),
            busiest: Shared::new(None),
            in_a_row: Shared::new(0),
            closing: Shared::new(false),
        };
        let relay = KBox::pin(relay, GFP_KERNEL)?;
        let cookie = Self::cookie(&relay);
        // SAFETY: Nothing else knows of the calls yet. The relay is pinned, and stays until `drop`
        // has freed the interrupt, which by the contract of `Instance::new` does happen.
        to_result(unsafe {
            for call in relay.calls.iter() {
                (*call.get()).func = Some(Relay::<P>::answer);
                (*call.get()).info = cookie;
            }
            let flags = (bindings::IRQF_NO_THREAD | bindings::IRQF_NOBALANCING) as c_ulong;
            let handler = Relay::<P>::interrupt;
            bindings::request_irq(irq, Some(handler), flags, NAME.as_char_ptr(), cookie)
        })?;
        // INVARIANT: It has just been requested.
        Ok(Self(relay))
    }

    fn cookie(relay: &Relay<P>) -> *mut c_void {
        core::ptr::from_ref(relay).cast_mut().cast()
    }
}

impl<P: RelayHandler> Drop for SharedLine<P> {
    fn drop(&mut self) {
        self.0.closing.set(true);
        // SAFETY: The interrupt is ours. After this, no handler sends a call.
        unsafe { bindings::synchronize_irq(self.0.irq) };
        while self.0.unanswered.load(Relaxed) != 0 {
            kernel::processor::cpu_relax();
        }
        // The last to answer may still be unmasking the line, with its interrupts off.
        for cpu in cpus::online() {
            let _ = cpus::run_on(cpu, |_| ());
        }
        // SAFETY: By the invariant.
        unsafe { bindings::free_irq(self.0.irq, Self::cookie(&self.0)) };
    }
}
