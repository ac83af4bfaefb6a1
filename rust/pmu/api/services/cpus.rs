// SPDX-License-Identifier: GPL-2.0

//! The system's CPUs.

use super::{device::raw_device, irqs_off::IrqsOff};
use crate::bindings;
use kernel::{cpu::CpuId, device::Device, error::to_result, fmt, prelude::*};

/// Returns every CPU that can ever come online.
pub fn possible() -> impl Iterator<Item = CpuId> {
    (0..kernel::cpu::nr_cpu_ids())
        // SAFETY: The number is below `nr_cpu_ids`.
        .filter(|cpu| unsafe { bindings::rust_pmu_cpu_possible(*cpu) })
        .filter_map(CpuId::from_u32)
}

/// Returns the CPUs that are online.
pub fn online() -> impl Iterator<Item = CpuId> {
    // SAFETY: A `CpuId` is below `nr_cpu_ids`.
    possible().filter(|cpu| unsafe { bindings::rust_pmu_cpu_online(cpu.as_u32()) })
}

/// Returns whether `cpu` is on the NUMA node of `device`, or the device is on none.
pub fn is_near(cpu: CpuId, device: &Device) -> bool {
    // SAFETY: The CPU's number and the device are valid.
    unsafe { bindings::rust_pmu_cpu_is_near(cpu.as_u32(), raw_device(device)) }
}

/// Runs `work` on `cpu` with interrupts off, and waits for it. Fails if the CPU is offline.
///
/// Call this from process context.
pub fn run_on<R: Send, F>(cpu: CpuId, work: F) -> Result<R>
where
    F: FnOnce(IrqsOff<'_>) -> R + Send,
{
    struct Call<F, R> {
        work: Option<F>,
        result: Option<R>,
    }

    /// # Safety
    ///
    /// `call` must be a `Call<F, R>` that nothing else uses, and interrupts must be off.
    unsafe extern "C" fn run<R, F: FnOnce(IrqsOff<'_>) -> R>(call: *mut c_void) {
        // SAFETY: `run_on` passes its `Call`, and does not touch it until we return. Cross-calls
        // run with interrupts off.
        let (call, irqs) = unsafe { (&mut *call.cast::<Call<F, R>>(), IrqsOff::assume()) };
        call.result = call.work.take().map(|work| work(irqs));
    }

    let mut call = Call {
        work: Some(work),
        result: None,
    };
    // SAFETY: The call waits, so `call` outlives its use. What crosses CPUs is `Send`.
    to_result(unsafe {
        bindings::smp_call_function_single(
            cpu.into(),
            Some(run::<R, F>),
            (&raw mut call).cast(),
            true,
        )
    })?;
    call.result.ok_or(ENXIO)
}

/// How many branches [`run_untaken_branches`] does not take.
#[cfg(CONFIG_ARM)]
pub const UNTAKEN_BRANCHES: u32 = 256;

/// Runs a loop in which eight of nine branches are not taken, to find out what a counter counts.
#[cfg(CONFIG_ARM)]
#[inline]
pub fn run_untaken_branches() {
    // SAFETY: The loop ends, and changes only its register and the flags.
    unsafe {
        core::arch::asm!(
            "2: cmp {turns}, #0",
            ".rept 8",
            "beq 3f",
            // A predictor has room for only so many branches in a line of code.
            "nop", "nop", "nop",
            ".endr",
            "subs {turns}, {turns}, #1",
            "bne 2b",
            "3:",
            turns = inout(reg) UNTAKEN_BRANCHES / 8 => _,
            options(nomem, nostack),
        );
    }
}

/// Shows ascending CPUs as sysfs does, such as `0-2,4`.
pub struct List<'a>(pub &'a [CpuId]);

impl fmt::Display for List<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for run in self.0.chunk_by(|a, b| a.as_u32() + 1 == b.as_u32()) {
            match run {
                [first, .., last] => write!(f, "{separator}{}-{}", first.as_u32(), last.as_u32())?,
                [only] => write!(f, "{separator}{}", only.as_u32())?,
                [] => {}
            }
            separator = ",";
        }
        Ok(())
    }
}
