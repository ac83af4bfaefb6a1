// SPDX-License-Identifier: GPL-2.0

//! The registers, and the eight slots behind them.

use crate::config::{EventControl, Fields, Target, MAX_LENGTH};
use core::ops::RangeInclusive;
use kernel::{
    device::Bound,
    io::{Io, IoBase},
    pci,
    prelude::*,
};
use rust_pmu::{
    api::{self, log},
    engine::{Hardware, Request, Slot, Slots, UncoreHardware},
    Attr, IrqsOff,
};

const BAR: u32 = 2;
const BAR_SIZE: usize = 0x1000;
const SLOTS: u32 = 8;

const GLOBAL_CONTROL: usize = 0x000;
const BDF_RANGE: usize = 0xfe0;
const VERSION: usize = 0xfe4;
const LOCATION: usize = 0xfe8;

// Each of these has a register for each slot.
const EVENT_CONTROL: usize = 0x010;
const COUNTER: usize = 0x090;
const EXTENSION_COUNTER: usize = 0x110;
const INTERRUPT_STATUS: usize = 0x150;
const INTERRUPT_MASK: usize = 0x154;

const CONTROL_ENABLE: u64 = 1 << 20;
const CONTROL_RESET: u64 = 1 << 22;
const CONTROL_IDLE: u64 = 1 << 34;

/// Where counters start: half of their range from overflow.
const START: u64 = 1 << 63;

#[inline(always)]
fn of_slot(register: usize, slot: Slot) -> usize {
    register + 8 * (slot.index() % SLOTS as usize)
}

/// Splits a register into its low and high halves.
fn halves(value: u32) -> (u16, u16) {
    (value as u16, (value >> 16) as u16)
}

pub(crate) struct Counters<'a> {
    pdev: &'a pci::Device<Bound>,
    bar: pci::Bar<'a, BAR_SIZE>,
    /// The addresses of the root ports that this PMU watches.
    pub(crate) root_ports: RangeInclusive<u16>,
}

impl<'a> Counters<'a> {
    pub(crate) fn new(pdev: &'a pci::Device<Bound>) -> Result<Self> {
        let bar = pdev.iomap_region_sized(BAR, c"hisi_pcie_pmu_rust")?;
        // The engine takes a PMU with no event to be frozen, which kexec does not see to.
        bar.write32(0, GLOBAL_CONTROL);
        let (first, last) = halves(bar.read32(BDF_RANGE));
        Ok(Self {
            pdev,
            bar,
            root_ports: first..=last,
        })
    }

    pub(crate) fn version(&self) -> u32 {
        self.bar.read32(VERSION)
    }

    /// Returns the numbers of the PCIe core, and of the I/O cluster that it is in.
    pub(crate) fn location(&self) -> (u16, u16) {
        halves(self.bar.read32(LOCATION))
    }

    /// Slot registers need no order against memory. The global control orders them where it counts.
    #[inline(always)]
    fn write64(&self, register: usize, slot: Slot, value: u64) {
        let io = (&self.bar).as_view().relaxed();
        // Only alignment is left to check at run time, and a BAR is aligned to its size.
        let _ = io.try_write64(value, of_slot(register, slot));
    }

    #[inline(always)]
    fn write32(&self, register: usize, slot: Slot, value: u32) {
        let io = (&self.bar).as_view().relaxed();
        io.write32(value, of_slot(register, slot));
    }

    fn check(&self, fields: &Fields) -> Result {
        let refuse = |reason: kernel::fmt::Arguments<'_>| {
            Err(log::refuse(self.pdev.as_ref(), EINVAL, reason))
        };
        for (name, filter) in [("thr_len", fields.threshold), ("trig_len", fields.trigger)] {
            if filter.length > MAX_LENGTH {
                return refuse(fmt!("{name}={} is above {MAX_LENGTH}", filter.length));
            }
        }
        let Target::Requester(bdf) = fields.target else {
            return Ok(());
        };
        match api::pci::root_port(self.pdev, bdf) {
            Some(port) if self.root_ports.contains(&port) => Ok(()),
            _ if bdf == 0 => refuse(fmt!("it has no target: set port or bdf")),
            _ => refuse(fmt!(
                "bdf={bdf:#x} is no device below this PMU's root ports"
            )),
        }
    }
}

impl Hardware for Counters<'_> {
    type SlotConfig = EventControl;

    const COUNTER_BITS: u32 = 64;

    fn decode(&self, attr: &Attr) -> Result<Request<EventControl>> {
        let fields = Fields::parse(attr.config, attr.config1, attr.config2);
        self.check(&fields)?;
        Ok(Request {
            config: fields.control(),
            slots: Slots::below(SLOTS),
            counter: fields.extension.into(),
        })
    }

    /// The order of these writes is the only one known to work on silicon.
    fn program(&self, irqs: IrqsOff<'_>, slot: Slot, control: EventControl) -> bool {
        for value in [
            CONTROL_RESET,
            CONTROL_IDLE,
            control.0,
            control.0 | CONTROL_ENABLE,
        ] {
            self.write64(EVENT_CONTROL, slot, value);
        }
        self.write32(INTERRUPT_MASK, slot, 0);
        self.write64(COUNTER, slot, START);
        self.write64(EXTENSION_COUNTER, slot, START);
        // The counters of an unsupported event ignore writes.
        self.read(irqs, slot, 0) >= START
    }

    fn release(&self, _: IrqsOff<'_>, slot: Slot) {
        self.write32(INTERRUPT_MASK, slot, 1);
        self.write64(EVENT_CONTROL, slot, CONTROL_IDLE);
    }

    fn read(&self, _: IrqsOff<'_>, slot: Slot, counter: u8) -> u64 {
        let io = (&self.bar).as_view().relaxed();
        let register = match counter {
            0 => COUNTER,
            _ => EXTENSION_COUNTER,
        };
        io.try_read64(of_slot(register, slot)).unwrap_or(0)
    }

    fn take_overflows(&self, _: IrqsOff<'_>) -> Slots {
        let mut overflowed = Slots::NONE;
        for slot in Slots::below(SLOTS).iter() {
            if self.bar.read32(of_slot(INTERRUPT_STATUS, slot)) != 0 {
                self.write32(INTERRUPT_STATUS, slot, 1);
                overflowed = overflowed.with(Slots::only(slot));
            }
        }
        overflowed
    }

    fn run(&self, _: IrqsOff<'_>) {
        self.bar.write32(1, GLOBAL_CONTROL);
    }

    fn freeze(&self, _: IrqsOff<'_>) {
        self.bar.write32(0, GLOBAL_CONTROL);
    }
}

impl UncoreHardware for Counters<'_> {
    fn report_unsupported(&self, control: EventControl) {
        let event = control.event();
        log::warn(
            self.pdev.as_ref(),
            fmt!("event={event:#x} is not supported by this hardware, and reads 0"),
        );
    }
}
