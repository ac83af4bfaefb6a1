// SPDX-License-Identifier: GPL-2.0

//! The ETB as a ring that holds the newest trace of one core, the *selected* one.
//!
//! A sample has no time to read past another core's trace, so the funnel lets only one through.
//! Another core is selected only while that one's PTM is stopped, or as the ring is emptied. So no
//! trace in the ring has a part missing, and no two are mixed.

use crate::{
    etb::Capture,
    hardware::Hardware,
    path::{Path, Source},
    topology::MAX_PTMS,
};
use kernel::sync::{
    atomic::{Acquire, Atomic, Full, Relaxed, Release},
    barrier::smp_mb,
};
use rust_pmu::api::Shared;

pub(crate) struct Ring {
    /// A bit for each source whose PTM runs.
    tracing: Atomic<u32>,
    /// Whether each has asked to be selected, and has not been since. An idle core can be
    /// near a sample for long, and gets the ring only once in that time.
    waiting: [Shared<bool>; MAX_PTMS],
    /// Whether the ring may hold a trace that has ended.
    has_old_trace: Shared<bool>,
    /// The selected source, and how often the ring has been emptied. Only the core whose turn it
    /// is changes these.
    selected: Shared<u32>,
    captures: Shared<u32>,
}

impl Ring {
    pub(crate) fn new() -> Self {
        Self {
            tracing: Atomic::new(0),
            waiting: Default::default(),
            has_old_trace: Shared::new(false),
            selected: Shared::new(0),
            captures: Shared::new(0),
        }
    }

    /// Starts the ring empty. No PTM may be running.
    pub(crate) fn start(&self, path: &Path<'_>) {
        path.etb().start();
        path.select(self.selected.get());
    }

    #[inline]
    pub(crate) fn is_selected(&self, source: &Source<'_>) -> bool {
        self.selected.get() == source.index.into()
    }

    /// Returns whether the ring holds nothing but the selected core's current trace.
    #[inline]
    pub(crate) fn has_one_trace(&self) -> bool {
        !self.has_old_trace.get()
    }

    /// Returns a number that changes whenever the ring is emptied.
    #[inline]
    pub(crate) fn captures(&self) -> u32 {
        self.captures.get()
    }

    /// Selects `source` if the ring is free, and otherwise has it wait for the next sample.
    #[inline]
    pub(crate) fn ask(&self, hardware: &Hardware<'_>, source: &Source<'_>) {
        if self.is_selected(source) {
            return;
        }
        self.waiting[usize::from(source.index)].set(true);
        if hardware.turns.try_take() {
            if self.tracing.load(Acquire) & (1 << self.selected.get()) == 0 {
                self.select(&hardware.path, source.index.into());
            }
            hardware.turns.end();
        }
    }

    /// Takes note that the PTM of `source` is about to start.
    #[inline]
    pub(crate) fn join(&self, source: &Source<'_>) {
        self.tracing.fetch_add(1 << source.index, Relaxed);
    }

    /// Takes note that the PTM of `source` has stopped.
    #[inline]
    pub(crate) fn leave(&self, source: &Source<'_>) {
        // This pairs with the barrier in `empty`: if any of the trace has reached the ring, the
        // core sees that it is selected.
        smp_mb(Full);
        if self.is_selected(source) {
            self.has_old_trace.set(true);
        }
        self.tracing.fetch_sub(1 << source.index, Release);
    }

    /// Stops the ring, has `read` look at it unless that fails, and starts it empty. It must be the
    /// turn of `source`, whose PTM is stopped. If that was selected, the next that waits is now.
    #[inline]
    pub(crate) fn empty(
        &self,
        path: &Path<'_>,
        source: &Source<'_>,
        read: impl FnOnce(Option<Capture>),
    ) {
        read(path.etb().stop().ok());
        let (own, tracing) = (u32::from(source.index), self.tracing.load(Relaxed));
        let mut others = (own + 1..MAX_PTMS as u32).chain(0..own);
        let waits =
            |&other: &u32| tracing & (1 << other) != 0 && self.waiting[other as usize].get();
        let next = others
            .find(waits)
            .filter(|_| self.is_selected(source))
            .unwrap_or(own);
        self.has_old_trace.set(false);
        if next != self.selected.get() {
            self.select(path, next);
        }
        self.captures.set(self.captures.get().wrapping_add(1));
        smp_mb(Full);
        path.etb().restart();
    }

    fn select(&self, path: &Path<'_>, index: u32) {
        self.selected.set(index);
        self.waiting[index as usize].set(false);
        path.select(index);
    }
}
