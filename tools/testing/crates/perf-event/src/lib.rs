// SPDX-License-Identifier: GPL-2.0

//! A small safe wrapper of `perf_event_open(2)`, and of what tests need around it.
//!
//! ```no_run
//! use perf_event::{flag, hardware, Attr, Target};
//!
//! let attr = Attr::hardware(hardware::CYCLES).with(flag::DISABLED);
//! let cycles = attr.open(Target::ThisThread)?;
//! cycles.enable()?;
//! println!("{} cycles", cycles.count()?);
//! # std::io::Result::Ok(())
//! ```

mod attr;
mod aux_buffer;
mod event;
mod kernel_log;
mod pmu;
mod record;
mod ring;
mod sys;
pub mod system;

pub use attr::{flag, hardware, kind, read_format, sample, software, Attr};
pub use aux_buffer::{Aux, Chunk};
pub use event::{Event, Reading, Target};
pub use kernel_log::KernelLog;
pub use pmu::Pmu;
pub use record::{Record, Sample};
pub use ring::Ring;

/// Error numbers, to compare with [`std::io::Error::raw_os_error`].
pub mod errno {
    pub const EPERM: i32 = 1;
    pub const ENOENT: i32 = 2;
    pub const E2BIG: i32 = 7;
    pub const EACCES: i32 = 13;
    pub const EBUSY: i32 = 16;
    pub const ENODEV: i32 = 19;
    pub const EINVAL: i32 = 22;
    pub const ENOSPC: i32 = 28;
    pub const EOPNOTSUPP: i32 = 95;
}
