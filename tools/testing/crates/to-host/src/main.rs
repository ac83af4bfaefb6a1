// SPDX-License-Identifier: GPL-2.0

//! `to-host FILE` copies standard input to a file of QEMU's, for the lab's `OUT`.
//!
//! It uses Arm's semihosting calls, which need no device on the board and no driver in the kernel.

use std::arch::asm;
use std::ffi::CString;
use std::io::{self, Read};

const SYS_OPEN: usize = 0x01;
const SYS_WRITE: usize = 0x05;
/// The mode of `SYS_OPEN` that stands for `fopen`'s "wb".
const WRITE_BINARY: usize = 5;

/// Asks QEMU for an operation that only reads our memory. QEMU takes no page fault, so whatever
/// the arguments point to must have been written just before.
fn semihost(operation: usize, arguments: [usize; 3]) -> isize {
    let result;
    // SAFETY: QEMU handles this instruction itself, and changes only the result's register.
    unsafe {
        #[cfg(target_arch = "arm")]
        asm!("svc #0x123456", inout("r0") operation => result, in("r1") &arguments);
        #[cfg(target_arch = "aarch64")]
        asm!("hlt #0xf000", inout("x0") operation => result, in("x1") &arguments);
    }
    result
}

fn main() -> io::Result<()> {
    let usage = || io::Error::other("usage: to-host FILE");
    let path = CString::new(std::env::args().nth(1).ok_or_else(usage)?)?;
    let arguments = [path.as_ptr() as usize, WRITE_BINARY, path.count_bytes()];
    let file = usize::try_from(semihost(SYS_OPEN, arguments))
        .map_err(|_| io::Error::other("the host cannot create the file"))?;

    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = io::stdin().read(&mut buffer)?;
        if length == 0 {
            return Ok(());
        }
        // The result is the number of bytes that were not written.
        if semihost(SYS_WRITE, [file, buffer.as_ptr() as usize, length]) != 0 {
            return Err(io::Error::other("the host cannot write the file"));
        }
    }
}
