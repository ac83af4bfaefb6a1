// SPDX-License-Identifier: GPL-2.0

//! The cores that a PMU really has, which need not be those that the device tree names.

use super::{architected::*, generic::Generic, kind::Core, KNOWN};
use kernel::prelude::*;

/// The value of `MIDR`, in which a core says what it is.
#[derive(Clone, Copy)]
pub(crate) struct MainId(pub(crate) u32);

impl MainId {
    const IMPLEMENTER_ARM: u32 = 0x41;

    fn is(self, kind: &Core) -> bool {
        self.0 >> 24 == Self::IMPLEMENTER_ARM && kind.parts.contains(&((self.0 >> 4) & 0xfff))
    }

    /// Returns the 4 of "r4p1".
    fn revision(self) -> u32 {
        (self.0 >> 20) & 0xf
    }
}

/// A kind of core, narrowed down by what the hardware has told of itself.
#[derive(Clone, Copy)]
pub(crate) struct Processor {
    pub(crate) kind: &'static Core,
    /// `None` for a core that is not in our tables, and so only resembles `kind`.
    revision: Option<u32>,
    /// Events that have proved better than those in the tables.
    pub(crate) instructions: Option<u8>,
    pub(crate) branches: Option<u8>,
}

impl Processor {
    /// Identifies a core that the device tree calls `claimed`. Trees for Marvell's Armada 370 and
    /// XP name the Cortex-A9 for a core of Marvell's own, and Calxeda's name it for a Cortex-A15.
    pub(crate) fn identify(claimed: &'static Core, id: MainId) -> Self {
        let known = KNOWN.iter().copied().find(|kind| id.is(kind));
        Self {
            kind: known.unwrap_or(claimed),
            revision: known.map(|_| id.revision()),
            instructions: None,
            branches: None,
        }
    }

    pub(crate) fn is_known(&self) -> bool {
        self.revision.is_some()
    }

    /// Returns the names and numbers of the events.
    pub(crate) fn events(&self) -> impl Iterator<Item = (&'static str, u8)> + '_ {
        // Only the architecture's common events mean the same on every core.
        let last_common = if self.kind.is_pmu_v2 {
            BUS_CYCLES
        } else {
            BR_PRED
        };
        let common = NAMED
            .iter()
            .filter(move |event| !self.is_known() && event.1 <= last_common);
        let known = self.revision.into_iter();
        Iterator::chain(
            common.copied(),
            known.flat_map(|revision| self.kind.events(revision)),
        )
    }

    /// Translates the `config` of a `PERF_TYPE_HARDWARE` event.
    pub(crate) fn generic_event(&self, config: u64) -> Result<u8> {
        match (self.instructions, self.branches) {
            (Some(code), _) if config == Generic::Instructions as u64 => Ok(code),
            (_, Some(code)) if config == Generic::Branches as u64 => Ok(code),
            _ => self.kind.generic_event(config),
        }
    }

    /// Returns whether `branches` is the count of predictable branches.
    pub(crate) fn branches_are_predictable_ones(&self) -> bool {
        self.generic_event(Generic::Branches as u64) == Ok(BR_PRED)
    }
}
