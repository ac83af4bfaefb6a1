// SPDX-License-Identifier: GPL-2.0

//! The counters. Slots are numbered as the bits of the enable and overflow registers are.

use crate::{
    cores::{Processor, CPU_CYCLES, CYCLE_SLOT, PC_WRITE_RETIRED},
    cp15::{self, *},
    decode,
};
use kernel::{cpu::CpuId, device::Device, prelude::*, sync::aref::ARef};
use rust_pmu::{
    api::{cpus, log},
    engine::{CpuHardware, Hardware, Request, Slot, Slots, UserCounters},
    Attr, IrqsOff,
};

const PMCR_ENABLE: u32 = 1 << 0;
const PMCR_COUNTERS_SHIFT: u32 = 11;
const PMCR_COUNTERS_MASK: u32 = 0x1f;

/// Where the secure world lets the event counters count. The cycle counter always does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gate {
    Open,
    UserOnly,
    Closed,
}

pub(crate) struct Counters {
    pub(crate) processor: Processor,
    device: ARef<Device>,
    secure_access: Option<SecureAccess>,
    /// The event counters that the core has.
    implemented: Slots,
    gate: Gate,
}

#[inline(always)]
fn select(irqs: IrqsOff<'_>, slot: Slot) {
    PMSELR.write(irqs, slot.number());
    cp15::isb();
}

impl Counters {
    /// Finds out which event counters `cpus` have, and takes those to work.
    pub(crate) fn new(device: &Device, processor: Processor, cpus: &[CpuId]) -> Result<Self> {
        let count =
            |irqs: IrqsOff<'_>| (PMCR.read(irqs) >> PMCR_COUNTERS_SHIFT) & PMCR_COUNTERS_MASK;
        let counts = cpus.iter().filter_map(|&cpu| cpus::run_on(cpu, count).ok());
        Ok(Self {
            processor,
            device: device.into(),
            secure_access: SecureAccess::of(device),
            implemented: Slots::below(counts.min().ok_or(ENXIO)?),
            gate: Gate::Open,
        })
    }

    /// Notes that the event counters do not count in the kernel.
    pub(crate) fn close_gate(&mut self) {
        // `SDER` opens the counters in user mode, which a test in the kernel cannot see.
        self.gate = self.secure_access.map_or(Gate::Closed, |_| Gate::UserOnly);
    }

    pub(crate) fn gate(&self) -> Gate {
        self.gate
    }

    /// Returns the event counters that work.
    pub(crate) fn event_slots(&self) -> Slots {
        match self.gate {
            Gate::Closed => Slots::NONE,
            _ => self.implemented,
        }
    }
}

impl Hardware for Counters {
    /// The value of `PMXEVTYPER`.
    type SlotConfig = u32;

    const COUNTER_BITS: u32 = 32;

    fn decode(&self, attr: &Attr) -> Result<Request<u32>> {
        let mut request = decode::request(&self.device, &self.processor, self.event_slots(), attr)?;
        if self.gate == Gate::UserOnly {
            // An event counter would pass the user's share off as the total.
            request.slots = match (attr.modes.kernel, request.config as u8) {
                (false, _) => self.implemented,
                (true, CPU_CYCLES) => Slots::only(CYCLE_SLOT),
                (true, _) => {
                    let reason = fmt!("secure-reg-access lets it count only in user mode: add :u");
                    return Err(log::refuse(&self.device, EACCES, reason));
                }
            };
        }
        Ok(request)
    }

    #[inline(always)]
    fn program(&self, irqs: IrqsOff<'_>, slot: Slot, config: u32) -> bool {
        // The cycle counter has a type only for the sake of the mode filter, and ignores its event.
        if slot != CYCLE_SLOT || self.processor.kind.is_pmu_v2 {
            select(irqs, slot);
            PMXEVTYPER.write(irqs, config);
        }
        PMCNTENSET.write(irqs, Slots::only(slot).0);
        true
    }

    #[inline(always)]
    fn release(&self, irqs: IrqsOff<'_>, slot: Slot) {
        PMCNTENCLR.write(irqs, Slots::only(slot).0);
    }

    #[inline(always)]
    fn read(&self, irqs: IrqsOff<'_>, slot: Slot, _: u8) -> u64 {
        if slot == CYCLE_SLOT {
            PMCCNTR.read(irqs).into()
        } else {
            select(irqs, slot);
            PMXEVCNTR.read(irqs).into()
        }
    }

    #[inline(always)]
    fn run(&self, irqs: IrqsOff<'_>) {
        cp15::isb();
        PMCR.write(irqs, PMCR_ENABLE);
    }

    #[inline(always)]
    fn freeze(&self, irqs: IrqsOff<'_>) {
        PMCR.write(irqs, 0);
        cp15::isb();
    }
}

impl CpuHardware for Counters {
    fn reset(&self, irqs: IrqsOff<'_>) {
        if let Some(access) = self.secure_access {
            access.permit_counting(irqs);
        }
        PMINTENCLR.write(irqs, Slots::ALL.0);
        PMCNTENCLR.write(irqs, Slots::ALL.0);
        self.freeze(irqs);
        PMOVSR.write(irqs, Slots::ALL.0);
        cp15::isb();
    }

    #[inline(always)]
    fn allow_interrupts(&self, irqs: IrqsOff<'_>, slots: Slots) {
        PMINTENCLR.write(irqs, !slots.0);
        PMINTENSET.write(irqs, slots.0);
    }

    #[inline(always)]
    fn take_flags(&self, irqs: IrqsOff<'_>, slots: Slots) -> Slots {
        let flags = PMOVSR.read(irqs) & slots.0;
        PMOVSR.write(irqs, flags);
        Slots(flags)
    }

    #[inline(always)]
    fn preset(&self, irqs: IrqsOff<'_>, slot: Slot, value: u32) {
        // The barrier keeps this from clearing an overflow of the new value.
        PMOVSR.write(irqs, Slots::only(slot).0);
        if slot == CYCLE_SLOT {
            cp15::isb();
            PMCCNTR.write(irqs, value);
        } else {
            select(irqs, slot);
            PMXEVCNTR.write(irqs, value);
        }
    }

    #[inline(always)]
    fn replace(&self, irqs: IrqsOff<'_>, slot: Slot, value: u32) -> u32 {
        if slot == CYCLE_SLOT {
            PMCCNTR.replace(irqs, value)
        } else {
            select(irqs, slot);
            PMXEVCNTR.replace(irqs, value)
        }
    }

    #[inline(always)]
    fn rewind(&self, irqs: IrqsOff<'_>, slot: Slot, events: u32) -> u32 {
        if slot == CYCLE_SLOT {
            PMCCNTR.subtract(irqs, events)
        } else {
            select(irqs, slot);
            PMXEVCNTR.subtract(irqs, events)
        }
    }

    /// The return to user mode is the barrier on the way out. On the way in, one would cost more
    /// than the few instructions that it could move.
    #[inline(always)]
    fn switch(irqs: IrqsOff<'_>, on: Slots, off: Slots) {
        PMCNTENCLR.write(irqs, off.0);
        PMCNTENSET.write(irqs, on.0);
    }

    fn provoke_overflow(&self, irqs: IrqsOff<'_>) {
        self.program(irqs, CYCLE_SLOT, CPU_CYCLES.into());
        self.preset(irqs, CYCLE_SLOT, u32::MAX - 1);
        self.run(irqs);
    }

    fn is_filtered(&self, request: &Request<u32>) -> bool {
        self.gate == Gate::UserOnly && !request.slots.contains(CYCLE_SLOT)
    }

    fn counts_taken_branches(&self, config: u32) -> bool {
        config as u8 == PC_WRITE_RETIRED
    }

    fn user_counters(&self) -> Option<UserCounters<u32>> {
        Some(UserCounters {
            slots: self.implemented.with(Slots::only(CYCLE_SLOT)),
            cycle_counter: CYCLE_SLOT,
            cycles: CPU_CYCLES.into(),
        })
    }

    /// The return to user mode is the barrier that this needs.
    fn allow_user_access(&self, irqs: IrqsOff<'_>, allow: bool) {
        PMUSERENR.write(irqs, allow.into());
    }
}
