// SPDX-License-Identifier: GPL-2.0

//! What `perf` will not decode rightly, though no trace was lost.
//!
//! The trace does not say whose code ran, so `perf` decodes all of it with the last memory map of
//! one process. When that is not the whole truth, the recording gets the mark of a gap, which
//! `perf` warns of, and the kernel's log has the reason when the recording ends.

use kernel::{
    device::Device,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};
use rust_pmu::api::{
    log,
    trace::{Flag, Process},
    Event, Pmu, Shared,
};

#[derive(Clone, Copy)]
pub(crate) enum Caveat {
    Exec,
    Children,
    Threads,
    WholeCpu,
}

const MESSAGES: [(Caveat, &str); 4] = [
    (
        Caveat::Exec,
        "perf invents branches for the trace before an exec",
    ),
    (
        Caveat::Children,
        "the processes that the program started were not traced",
    ),
    (
        Caveat::Threads,
        "with --per-thread, the threads that the program started were not traced",
    ),
    (
        Caveat::WholeCpu,
        "perf cannot decode user space in the trace of a whole CPU",
    ),
];

pub(crate) struct Caveats {
    marked: [Shared<bool>; MESSAGES.len()],
    /// The address space in which the process was last seen, or 0.
    address_space: Atomic<usize>,
}

impl Caveats {
    pub(crate) fn new() -> Self {
        Self {
            marked: Default::default(),
            address_space: Atomic::new(0),
        }
    }

    /// Returns whether the current task, which is traced, has called `exec` since the last call.
    pub(crate) fn has_new_program(&self) -> bool {
        Process::current_address_space()
            .is_some_and(|now| ![0, now].contains(&self.address_space.xchg(now, Relaxed)))
    }

    pub(crate) fn is_marked(&self, caveat: Caveat) -> bool {
        self.marked[caveat as usize].get()
    }

    /// Marks the recording. `event` must have ended its record.
    pub(crate) fn mark<P: Pmu>(&self, event: Event<'_, P>, caveat: Caveat) {
        event.aux_output(|output| output.flag(Flag::Partial));
        self.marked[caveat as usize].set(true);
    }

    /// Logs the marks of a recording that has ended, and gets ready for the next.
    pub(crate) fn report(&self, device: &Device) {
        for (caveat, message) in MESSAGES {
            if self.is_marked(caveat) {
                log::warn(device, fmt!("{message}: use perf record -b"));
            }
            self.marked[caveat as usize].set(false);
        }
        self.address_space.store(0, Relaxed);
    }
}
