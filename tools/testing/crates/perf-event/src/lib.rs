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
pub mod registers;
mod ring;
mod sys;
pub mod system;

pub use attr::{branch, branch_type, flag, hardware, kind, read_format, sample, software, Attr};
pub use aux_buffer::{Aux, Chunk};
pub use event::{Event, Reading, Target};
pub use kernel_log::KernelLog;
pub use pmu::Pmu;
pub use record::{BranchEntry, Record, Sample};
pub use ring::{Ring, UserPage};

/// Error numbers, to compare with [`std::io::Error::raw_os_error`].
pub mod errno {
    pub use libc::{E2BIG, EACCES, EBUSY, EINVAL, ENODEV, ENOENT, ENOSPC, EOPNOTSUPP, EPERM};
}
