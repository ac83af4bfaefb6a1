// SPDX-License-Identifier: GPL-2.0

//! The registers, and the eight slots behind them.

use crate::{
    config::{EventControl, Fields, MAX_LENGTH},
    root_ports::RootPorts,
};
use kernel::{
    device::Bound,
    io::{
        register,
        register::{Array, RegisterArray, RegisterArrayLoc},
        Io, IoBase, Region, RelaxedMmio,
    },
    pci,
    prelude::*,
};
use rust_pmu::{
    api::log,
    engine::{Hardware, Request, Slot, Slots, UncoreHardware},
    Attr, IrqsOff,
};

const BAR: u32 = 2;
const BAR_SIZE: usize = 0x1000;
const SLOTS: usize = 8;

register! {
    GLOBAL_CONTROL(u32) @ 0x000 {
        0:0 enable => bool;
    }
    /// [`EventControl`] makes the fields that an event chooses.
    EVENT_CONTROL(u64)[SLOTS] @ 0x010 {
        35:34 len_mode;
        22:22 reset => bool;
        20:20 enable => bool;
    }
    COUNTER(u64)[SLOTS] @ 0x090 {}
    EXTENSION_COUNTER(u64)[SLOTS] @ 0x110 {}
    /// A write of 1 clears the flag.
    INTERRUPT_STATUS(u32)[SLOTS, stride = 8] @ 0x150 {}
    INTERRUPT_MASK(u32)[SLOTS, stride = 8] @ 0x154 {
        0:0 masked => bool;
    }
    /// The addresses of the root ports that this PMU watches.
    BDF_RANGE(u32) @ 0xfe0 {
        31:16 last => u16;
        15:0 first => u16;
    }
    VERSION(u32) @ 0xfe4 {}
    LOCATION(u32) @ 0xfe8 {
        31:16 cluster => u16;
        15:0 core => u16;
    }
}

/// A slot that is not in use. Even there, length mode 0 is reserved.
const IDLE: EVENT_CONTROL = EVENT_CONTROL::from_raw(0).with_const_len_mode::<1>();

/// Where counters start: half of their range from overflow.
const START: u64 = 1 << 63;

/// Returns a slot's place in an array of registers. The compiler must see that it is in range.
#[inline(always)]
fn of<R: Array + RegisterArray>(slot: Slot) -> RegisterArrayLoc<R> {
    R::at(slot.index() % SLOTS)
}

pub(crate) struct Counters<'a> {
    pdev: &'a pci::Device<Bound>,
    bar: pci::Bar<'a, BAR_SIZE>,
    root_ports: RootPorts<'a>,
}

impl<'a> Counters<'a> {
    pub(crate) fn new(pdev: &'a pci::Device<Bound>) -> Result<Self> {
        let bar = pdev.iomap_region_sized(BAR, c"hisi_pcie_pmu_rust")?;
        // The engine takes a PMU with no event to be frozen, which kexec does not see to.
        bar.write_reg(GLOBAL_CONTROL::zeroed());
        let range = bar.read(BDF_RANGE);
        Ok(Self {
            pdev,
            bar,
            root_ports: RootPorts::new(pdev, range.first()..=range.last()),
        })
    }

    pub(crate) fn root_ports(&self) -> &RootPorts<'a> {
        &self.root_ports
    }

    pub(crate) fn version(&self) -> u32 {
        self.bar.read(VERSION).into_raw()
    }

    /// Returns the numbers of the PCIe core, and of the I/O cluster that it is in.
    pub(crate) fn location(&self) -> (u16, u16) {
        let location = self.bar.read(LOCATION);
        (location.core(), location.cluster())
    }

    /// Slot registers need no order against memory. The global control orders them where it counts.
    #[inline(always)]
    fn relaxed(&self) -> RelaxedMmio<'_, Region<BAR_SIZE>> {
        (&self.bar).as_view().relaxed()
    }

    #[inline(always)]
    fn write64<R: Array + RegisterArray<Storage = u64>>(&self, slot: Slot, value: R)
    where
        u64: From<R> + Into<R>,
    {
        // Only alignment is left to check at run time, and a BAR is aligned to its size.
        let _ = self.relaxed().try_write(of(slot), value);
    }

    #[inline(always)]
    fn read64<R: Array + RegisterArray<Storage = u64>>(&self, slot: Slot) -> u64
    where
        u64: From<R> + Into<R>,
    {
        self.relaxed().try_read(of::<R>(slot)).map_or(0, u64::from)
    }

    #[inline(always)]
    fn mask_interrupt(&self, slot: Slot, masked: bool) {
        let mask = INTERRUPT_MASK::zeroed().with_masked(masked);
        self.relaxed().write(of(slot), mask);
    }

    fn check(&self, fields: &Fields) -> Result {
        for (name, length) in fields.lengths() {
            if length > MAX_LENGTH {
                return Err(log::refuse(
                    self.pdev.as_ref(),
                    EINVAL,
                    fmt!("{name}={length} is above {MAX_LENGTH}"),
                ));
            }
        }
        if let Some(reason) = fields.misplaced_filter() {
            return Err(log::refuse(self.pdev.as_ref(), EINVAL, fmt!("{reason}")));
        }
        self.root_ports.check(fields.target())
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
            slots: Slots::below(SLOTS as u32),
            counter: fields.counter(),
        })
    }

    /// The order of these writes is the only one known to work on silicon.
    fn program(&self, irqs: IrqsOff<'_>, slot: Slot, control: EventControl) -> bool {
        let control = EVENT_CONTROL::from_raw(control.into_raw());
        let reset = EVENT_CONTROL::zeroed().with_reset(true);
        for value in [reset, IDLE, control, control.with_enable(true)] {
            self.write64(slot, value);
        }
        self.mask_interrupt(slot, false);
        self.write64(slot, COUNTER::from_raw(START));
        self.write64(slot, EXTENSION_COUNTER::from_raw(START));
        // The counters of an unsupported event ignore writes.
        self.read(irqs, slot, 0) >= START
    }

    fn release(&self, _: IrqsOff<'_>, slot: Slot) {
        self.mask_interrupt(slot, true);
        self.write64(slot, IDLE);
    }

    fn read(&self, _: IrqsOff<'_>, slot: Slot, counter: u8) -> u64 {
        match counter {
            0 => self.read64::<COUNTER>(slot),
            _ => self.read64::<EXTENSION_COUNTER>(slot),
        }
    }

    fn take_overflows(&self, _: IrqsOff<'_>) -> Slots {
        let mut overflowed = Slots::NONE;
        for slot in Slots::below(SLOTS as u32).iter() {
            if self.bar.read(of::<INTERRUPT_STATUS>(slot)).into_raw() != 0 {
                self.relaxed()
                    .write(of(slot), INTERRUPT_STATUS::from_raw(1));
                overflowed = overflowed.with(Slots::only(slot));
            }
        }
        overflowed
    }

    fn run(&self, _: IrqsOff<'_>) {
        self.bar
            .write_reg(GLOBAL_CONTROL::zeroed().with_enable(true));
    }

    fn freeze(&self, _: IrqsOff<'_>) {
        self.bar.write_reg(GLOBAL_CONTROL::zeroed());
    }
}

impl UncoreHardware for Counters<'_> {
    fn report_unsupported(&self, control: EventControl) {
        let event = control.event();
        log::warn(
            self.pdev.as_ref(),
            fmt!("event={event:#x} is not supported by this hardware"),
        );
    }
}
