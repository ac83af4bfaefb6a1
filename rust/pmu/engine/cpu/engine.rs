// SPDX-License-Identifier: GPL-2.0

//! The data of a CPU PMU, and of each of its CPUs.

use super::{
    hardware::{CpuDescription, CpuHardware},
    origin::LastInterrupt,
    overload::Load,
    user_access::UserAccess,
};
use crate::{
    api::{
        local_cell::CpuLocal,
        platform::{Interrupts, PowerReference},
        Shared,
    },
    engine::timer::{OpenEvents, Timer},
    logic::budget::Window,
    slot::Slots,
};
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::{new_mutex, Mutex},
};

pub(super) struct CpuEngine<H> {
    pub(super) hardware: H,
    pub(super) cpus: KVec<CpuId>,
    pub(super) mode_filter: bool,
    /// Whether all CPUs have one interrupt line.
    pub(super) shares_line: bool,
    pub(super) edge_triggered: bool,
    /// The slots whose overflows may fail to interrupt, even on a CPU whose interrupt works.
    pub(super) unreliable: Slots,
    /// How many more of those must interrupt before the timer stops standing in for them.
    pub(super) distrust: Shared<u32>,
    pub(super) windows: CpuLocal<Window>,
    pub(super) open_events: OpenEvents,
    /// Is held while user mode has the cycle counter.
    pub(super) user_power: Pin<KBox<Mutex<Option<PowerReference>>>>,
}

impl<H: CpuHardware> CpuEngine<H> {
    pub(super) fn new(hardware: H, description: &CpuDescription) -> Result<Self> {
        const { assert!(H::COUNTER_BITS == u32::BITS) };
        let mut cpus = KVec::new();
        cpus.extend_from_slice(description.wiring.cpus(), GFP_KERNEL)?;
        let interrupts = description.wiring.interrupts();
        let shares_line = matches!(interrupts, Interrupts::Shared(_));
        let edge_triggered = interrupts.are_edge_triggered();
        Ok(Self {
            hardware,
            cpus,
            mode_filter: description.mode_filter,
            shares_line,
            edge_triggered,
            // One CPU's overflow can hide the edge of another's.
            unreliable: match shares_line && edge_triggered {
                true => Slots::ALL,
                false => description.unreliable,
            },
            distrust: Shared::new(0),
            windows: CpuLocal::new()?,
            open_events: OpenEvents::new(),
            user_power: KBox::pin_init(new_mutex!(None), GFP_KERNEL)?,
        })
    }
}

/// What the engine keeps for each CPU.
#[derive(Default)]
pub(super) struct PerCpu {
    pub(super) timer: Timer,
    /// Whether the CPU is between our two hotplug callbacks. It can idle outside them.
    pub(super) online: Shared<bool>,
    /// Whether it is online, and has an overflow interrupt that has been seen to work.
    pub(super) has_interrupt: Shared<bool>,
    /// Whether a test of that interrupt is waiting for it.
    pub(super) awaits_interrupt: Shared<bool>,
    pub(super) last_interrupt: LastInterrupt,
    pub(super) load: Load,
    pub(super) user_access: UserAccess,
}

impl AsRef<Timer> for PerCpu {
    #[inline]
    fn as_ref(&self) -> &Timer {
        &self.timer
    }
}
