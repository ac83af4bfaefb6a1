// SPDX-License-Identifier: GPL-2.0

//! The data of a CPU PMU, and of each of its CPUs.

use super::{
    hardware::{CpuDescription, CpuHardware},
    hold::{Budgets, Hold},
    user_access::UserAccess,
};
use crate::{
    api::{platform::Interrupts, Shared},
    engine::{polling::OpenEvents, timer::Timer},
    logic::units::Nanos,
    slot::Slots,
};
use kernel::{cpu::CpuId, prelude::*};

/// How the engine learns of overflows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OverflowSource {
    /// From a level-triggered interrupt of each CPU's own.
    Interrupt,
    /// The same, but edge-triggered.
    EdgeInterrupt,
    SharedInterrupt,
    Timer,
}

impl OverflowSource {
    /// Returns the text of `caps/overflow`.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Interrupt | Self::EdgeInterrupt => "interrupt",
            Self::SharedInterrupt => "shared-interrupt",
            Self::Timer => "timer",
        }
    }
}

pub(super) struct CpuEngine<H> {
    hardware: H,
    cpus: KVec<CpuId>,
    mode_filter: bool,
    overflow: OverflowSource,
    unreliable: Slots,
    budgets: Budgets,
    relay_budgets: Budgets,
    open_events: OpenEvents,
}

impl<H: CpuHardware> CpuEngine<H> {
    /// Takes the `interrupts` that are known to work, in place of those of the description, and the
    /// time of one that does nothing.
    pub(super) fn new(
        hardware: H,
        description: &CpuDescription,
        interrupts: &Interrupts,
        empty_interrupt: Nanos,
    ) -> Result<Self> {
        const { assert!(H::COUNTER_BITS == u32::BITS) };
        let mut cpus = KVec::new();
        cpus.extend_from_slice(description.wiring.cpus(), GFP_KERNEL)?;
        let (overflow, unreliable) = match (interrupts, interrupts.are_edge_triggered()) {
            (Interrupts::None, _) => (OverflowSource::Timer, Slots::ALL),
            // One CPU's overflow can hide the edge of another's.
            (Interrupts::Shared(_), true) => (OverflowSource::SharedInterrupt, Slots::ALL),
            (Interrupts::Shared(_), false) => {
                (OverflowSource::SharedInterrupt, description.unreliable)
            }
            (_, true) => (OverflowSource::EdgeInterrupt, description.unreliable),
            (_, false) => (OverflowSource::Interrupt, description.unreliable),
        };
        Ok(Self {
            hardware,
            cpus,
            mode_filter: description.mode_filter,
            overflow,
            unreliable,
            budgets: Budgets::new(empty_interrupt)?,
            relay_budgets: Budgets::new(empty_interrupt)?,
            open_events: OpenEvents::new(),
        })
    }

    #[inline]
    pub(super) fn hardware(&self) -> &H {
        &self.hardware
    }

    pub(super) fn cpus(&self) -> &[CpuId] {
        &self.cpus
    }

    pub(super) fn has_mode_filter(&self) -> bool {
        self.mode_filter
    }

    #[inline]
    pub(super) fn overflow(&self) -> OverflowSource {
        self.overflow
    }

    /// Returns the slots whose overflows may not interrupt.
    #[inline]
    pub(super) fn unreliable(&self) -> Slots {
        self.unreliable
    }

    /// Returns the budgets for a CPU's own overflows.
    #[inline]
    pub(super) fn budgets(&self) -> &Budgets {
        &self.budgets
    }

    /// Returns the budgets for passing on a shared interrupt.
    pub(super) fn relay_budgets(&self) -> &Budgets {
        &self.relay_budgets
    }

    pub(super) fn open_events(&self) -> &OpenEvents {
        &self.open_events
    }
}

/// What the engine keeps for each CPU.
#[derive(Default)]
pub(super) struct PerCpu {
    timer: Timer,
    hold: Hold,
    user_access: UserAccess,
    online: Shared<bool>,
}

impl PerCpu {
    /// Returns whether the CPU is between our two hotplug callbacks. It can idle outside them.
    pub(super) fn is_online(&self) -> bool {
        self.online.get()
    }

    pub(super) fn set_online(&self, online: bool) {
        self.online.set(online);
    }

    #[inline]
    pub(super) fn timer(&self) -> &Timer {
        &self.timer
    }

    #[inline]
    pub(super) fn hold(&self) -> &Hold {
        &self.hold
    }

    #[inline]
    pub(super) fn user_access(&self) -> &UserAccess {
        &self.user_access
    }
}

impl AsRef<Timer> for PerCpu {
    #[inline]
    fn as_ref(&self) -> &Timer {
        &self.timer
    }
}
