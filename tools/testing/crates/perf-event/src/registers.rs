// SPDX-License-Identifier: GPL-2.0

//! The ARMv7 PMU's registers, as a program reaches them when `kernel.perf_user_access` allows.

use std::cell::Cell;
use std::{ffi::c_int, ffi::c_void, io, mem, ptr};

/// A register in `c9` of coprocessor 15, by its `CRm` and `opc2`.
#[derive(Clone, Copy)]
pub struct Register<const CRM: u8, const OPC2: u8>;

pub const PMCR: Register<12, 0> = Register;
pub const PMOVSR: Register<12, 3> = Register;
pub const PMSELR: Register<12, 5> = Register;
pub const PMCCNTR: Register<13, 0> = Register;
pub const PMXEVTYPER: Register<13, 1> = Register;
pub const PMXEVCNTR: Register<13, 2> = Register;

thread_local! {
    static TRAPPED: Cell<bool> = const { Cell::new(false) };
}

extern "C" fn skip_instruction(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    TRAPPED.set(true);
    // SAFETY: The kernel passes the thread's context. Each access below is four bytes long.
    #[cfg(target_arch = "arm")]
    unsafe {
        (*context.cast::<libc::ucontext_t>()).uc_mcontext.arm_pc += 4;
    }
    let _ = context;
}

/// Has an access that is not allowed fail, in place of killing the process.
pub fn catch_traps() -> io::Result<()> {
    // SAFETY: All zeroes are a valid action, and the handler has the form that the flag promises.
    crate::sys::checked(unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = skip_instruction as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGILL, &action, ptr::null_mut())
    })
    .map(drop)
}

impl<const CRM: u8, const OPC2: u8> Register<CRM, OPC2> {
    /// Returns `None` if the read raised `SIGILL`.
    pub fn read(self) -> Option<u32> {
        let value: u32;
        // SAFETY: It touches no memory, but for the signal handler's flag.
        #[cfg(target_arch = "arm")]
        unsafe {
            std::arch::asm!("mrc p15, 0, {}, c9, c{}, {}", out(reg) value, const CRM, const OPC2);
        }
        #[cfg(not(target_arch = "arm"))]
        {
            value = 0;
            TRAPPED.set(true);
        }
        (!TRAPPED.replace(false)).then_some(value)
    }

    /// Returns `None` if the write raised `SIGILL`.
    pub fn write(self, value: u32) -> Option<()> {
        // SAFETY: It touches no memory, but for the signal handler's flag.
        #[cfg(target_arch = "arm")]
        unsafe {
            std::arch::asm!("mcr p15, 0, {}, c9, c{}, {}", "isb", in(reg) value, const CRM, const OPC2);
        }
        let _ = value;
        (!TRAPPED.replace(false) && cfg!(target_arch = "arm")).then_some(())
    }
}

/// Writes `value` to the writable register that `choice` picks. Returns whether that was allowed.
pub fn tamper(choice: u32, value: u32) -> bool {
    match choice % 9 {
        0 => PMCR.write(value),
        1 => Register::<12, 1>.write(value),
        2 => Register::<12, 2>.write(value),
        3 => PMOVSR.write(value),
        4 => Register::<12, 4>.write(value),
        // Selecting a counter that the core lacks is unpredictable.
        5 => PMSELR.write(value % ((PMCR.read().unwrap_or(0) >> 11) & 31).max(2)),
        6 => PMCCNTR.write(value),
        7 => PMXEVTYPER.write([0x11, 0x68, 0x08, value & 0xff][value as usize >> 30]),
        _ => PMXEVCNTR.write(value),
    }
    .is_some()
}
