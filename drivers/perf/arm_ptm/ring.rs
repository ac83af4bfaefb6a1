// SPDX-License-Identifier: GPL-2.0

//! The ETB as a ring that holds the newest trace of one core, the *selected* one.
//!
//! A sample has no time to read past another core's trace, so the funnel lets only one through.
//! A core is selected when it starts its PTM while the selected one is stopped, or when the ring
//! is emptied. So no trace in the ring has a part missing, and no two are mixed.

use crate::{
    etb::Capture,
    hardware::Hardware,
    path::{Path, Source},
};
use kernel::sync::{
    atomic::{Acquire, Atomic, Full, Relaxed, Release},
    barrier::smp_mb,
};
use rust_pmu::api::Shared;

pub(crate) struct Ring {
    /// A bit for each source whose PTM runs.
    tracing: Atomic<u32>,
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

    /// Takes note that the PTM of `source` is about to start, and selects it if the ring is free.
    #[inline]
    pub(crate) fn join(&self, hardware: &Hardware<'_>, source: &Source<'_>) {
        self.tracing.fetch_add(1 << source.index, Relaxed);
        if !self.is_selected(source) && hardware.turns.try_take() {
            if self.tracing.load(Acquire) & (1 << self.selected.get()) == 0 {
                self.select(&hardware.path, source.index.into());
            }
            hardware.turns.end();
        }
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
    /// turn of `source`, whose PTM is stopped. If that was selected, the next one that runs is now.
    #[inline]
    pub(crate) fn empty(
        &self,
        path: &Path<'_>,
        source: &Source<'_>,
        read: impl FnOnce(Option<Capture>),
    ) {
        read(path.etb().stop().ok());
        let (own, tracing) = (source.index.into(), self.tracing.load(Relaxed));
        let next = match tracing.rotate_right(own) {
            others @ 1.. if self.is_selected(source) => (own + others.trailing_zeros()) % u32::BITS,
            _ => own,
        };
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
        path.select(index);
    }
}
