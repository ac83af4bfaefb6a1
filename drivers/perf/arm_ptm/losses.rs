// SPDX-License-Identifier: GPL-2.0

//! What a recording has lost, for the kernel's log.
//!
//! Trace starts and stops under the scheduler's lock, where a message could deadlock. So losses are
//! only counted then, and are logged when the recording ends. `pr_warn_once!` would neither wait
//! for that, nor tell of a second recording.

use kernel::{
    device::Device,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
    time::Delta,
};
use rust_pmu::api::log;

/// Why trace is missing.
#[derive(Clone, Copy)]
pub(crate) enum Loss {
    EtbFull,
    AuxFull,
    AuxPosition,
    FifoFull,
    PtmDidNotStart,
    PtmDidNotStop,
    PtmWasReset,
    EtbDidNotFlush,
    NoTurn,
}

const CAUSES: [(Loss, &str); 9] = [
    (Loss::EtbFull, "the ETB overflowed"),
    (Loss::AuxFull, "the AUX buffer was full"),
    (Loss::AuxPosition, "this kernel takes only 2 GiB"),
    (Loss::FifoFull, "the PTM's FIFO overflowed"),
    (Loss::PtmDidNotStart, "the PTM did not start"),
    (Loss::PtmDidNotStop, "the PTM did not stop"),
    (Loss::PtmWasReset, "the PTM lost its power"),
    (Loss::EtbDidNotFlush, "the ETB did not flush"),
    (Loss::NoTurn, "another core kept the ETB"),
];

/// A number of captures, and the time that they took.
struct Tally {
    count: Atomic<u64>,
    nanoseconds: Atomic<i64>,
}

impl Tally {
    const fn new() -> Self {
        Self {
            count: Atomic::new(0),
            nanoseconds: Atomic::new(0),
        }
    }

    fn add(&self, time: Delta) {
        self.count.add(1, Relaxed);
        self.nanoseconds.add(time.as_nanos(), Relaxed);
    }

    /// Returns the count and the microseconds, and begins again. Both stop at 32 bits: to print a
    /// `u64`, `core` divides it, and on 32-bit ARM the kernel panics at that.
    fn take(&self) -> (u32, u32) {
        let time = Delta::from_nanos(self.nanoseconds.xchg(0, Relaxed));
        let count = self.count.xchg(0, Relaxed).try_into();
        let microseconds = time.as_micros_ceil().try_into();
        (count.unwrap_or(u32::MAX), microseconds.unwrap_or(u32::MAX))
    }
}

pub(crate) struct Losses {
    all: Tally,
    incomplete: [Tally; CAUSES.len()],
}

impl Losses {
    pub(crate) const fn new() -> Self {
        Self {
            all: Tally::new(),
            incomplete: [const { Tally::new() }; CAUSES.len()],
        }
    }

    /// Counts a capture that ran for `time`.
    pub(crate) fn count(&self, time: Delta, loss: Option<Loss>) {
        self.all.add(time);
        if let Some(loss) = loss {
            self.incomplete[loss as usize].add(time);
        }
    }

    /// Logs what has been lost since the last call.
    pub(crate) fn report(&self, device: &Device) {
        let (_, total) = self.all.take();
        for (loss, cause) in CAUSES {
            if let (gaps @ 1.., lost) = self.incomplete[loss as usize].take() {
                log::warn(
                    device,
                    fmt!("trace lost, {cause}: {gaps} gap(s), at most {lost} of {total} us"),
                );
            }
        }
    }
}
