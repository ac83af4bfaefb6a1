// SPDX-License-Identifier: GPL-2.0

//! A kind of core: its events, and its faults.

use super::{architected, generic::*};
use core::ops::RangeInclusive;
use kernel::prelude::*;
use rust_pmu::engine::Slots;

/// A kind of core. Its generic and cache events come before the architecture's.
pub(crate) struct Core {
    /// The PMU's name.
    pub(crate) name: &'static CStr,
    /// Its part numbers in `MIDR`.
    pub(crate) parts: &'static [u32],
    /// Version 2 of the architecture's PMU has a mode filter.
    pub(crate) is_pmu_v2: bool,
    /// The counters that an erratum lets overflow unflagged.
    pub(crate) loses_overflows: Slots,
    /// The core has those of the architecture's events whose numbers are in these ranges.
    pub(super) architected: &'static [RangeInclusive<u8>],
    pub(super) own: &'static [&'static [(&'static str, u8)]],
    /// The events in `own` that early cores lack, each with the first revision that has them.
    pub(super) added: &'static [(RangeInclusive<u8>, u32)],
    pub(super) generic: &'static [(Generic, u8)],
    pub(super) cache: &'static [CacheEvent],
}

impl Core {
    /// Returns the names and numbers of the events that a `revision` of the core has.
    pub(super) fn events(&self, revision: u32) -> impl Iterator<Item = (&'static str, u8)> + '_ {
        let has = |code: &u8| self.architected.iter().any(|range| range.contains(code));
        let architected = architected::NAMED.iter().filter(move |event| has(&event.1));
        let own = self.own.iter().copied().flatten();
        let own = own.filter(move |(_, code)| {
            let mut added = self.added.iter();
            added.all(|(codes, first)| revision >= *first || !codes.contains(code))
        });
        Iterator::chain(architected, own).copied()
    }

    /// Translates the `config` of a `PERF_TYPE_HARDWARE` event.
    pub(super) fn generic_event(&self, config: u64) -> Result<u8> {
        if config >= GENERIC_EVENTS {
            return Err(EINVAL);
        }
        let mut events = [self.generic, architected::GENERIC].into_iter().flatten();
        let found = events.find(|(generic, _)| *generic as u64 == config);
        found.map(|event| event.1).ok_or(ENOENT)
    }

    /// Translates the `config` of a `PERF_TYPE_HW_CACHE` event.
    pub(crate) fn cache_event(&self, config: u64) -> Result<u8> {
        // The fourth byte has no meaning, and the kernel's other drivers ignore it.
        let [cache, operation, outcome] = [0, 8, 16].map(|shift| (config >> shift) & 0xff);
        if cache >= CACHES || operation >= OPERATIONS || outcome >= OUTCOMES {
            return Err(EINVAL);
        }
        let mut events = [self.cache, architected::CACHE].into_iter().flatten();
        let found = events.find(|event| {
            event.0 as u64 == cache && event.1 & (1 << operation) != 0 && event.2 as u64 == outcome
        });
        found.map(|event| event.3).ok_or(ENOENT)
    }
}
