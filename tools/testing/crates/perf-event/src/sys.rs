// SPDX-License-Identifier: GPL-2.0

//! What this crate needs of the C library.

use std::ffi::{c_int, c_long, c_ulong, c_void};
use std::io;

#[cfg(target_arch = "arm")]
pub mod call {
    use std::ffi::c_long;
    pub const PERF_EVENT_OPEN: c_long = 364;
    pub const SETRESUID: c_long = 208;
    pub const SETRESGID: c_long = 210;
}

#[cfg(target_arch = "aarch64")]
pub mod call {
    use std::ffi::c_long;
    pub const PERF_EVENT_OPEN: c_long = 241;
    pub const SETRESUID: c_long = 147;
    pub const SETRESGID: c_long = 149;
}

#[cfg(target_arch = "x86_64")]
pub mod call {
    use std::ffi::c_long;
    pub const PERF_EVENT_OPEN: c_long = 298;
    pub const SETRESUID: c_long = 117;
    pub const SETRESGID: c_long = 119;
}

unsafe extern "C" {
    pub fn syscall(number: c_long, ...) -> c_long;
    pub fn ioctl(fd: c_int, request: c_ulong, ...) -> c_int;
    pub fn mmap(
        address: *mut c_void,
        length: usize,
        protection: c_int,
        flags: c_int,
        fd: c_int,
        offset: c_long,
    ) -> *mut c_void;
    pub fn munmap(address: *mut c_void, length: usize) -> c_int;
    pub fn sched_setaffinity(pid: c_int, size: usize, mask: *const u64) -> c_int;
    pub safe fn getpagesize() -> c_int;
    pub safe fn gettid() -> c_int;
}

/// Turns the C convention of a negative result and `errno` into a `Result`.
pub fn checked<T: PartialOrd + Default>(result: T) -> io::Result<T> {
    if result < T::default() {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
