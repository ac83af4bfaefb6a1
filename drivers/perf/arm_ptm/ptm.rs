// SPDX-License-Identifier: GPL-2.0

//! The Program Trace Macrocell of one core (Arm IHI 0035B).

use crate::component::Component;
use core::ops::Range;
use kernel::{cpu::CpuId, prelude::*};
use rust_pmu::{
    api::{amba, trace::MAX_RANGES},
    Sysfs,
};

pub(crate) const ID: amba::DeviceId = amba::DeviceId::new(0xb_b950);

const CONTROL: usize = 0x000;
const CONFIGURATION: usize = 0x004;
const TRIGGER_EVENT: usize = 0x008;
const STATUS: usize = 0x010;
const ENABLE_EVENT: usize = 0x020;
const ENABLE_CONTROL: usize = 0x024;
const ADDRESSES: usize = 0x040;
const ACCESS_TYPES: usize = 0x080;
const SYNC_PERIOD: usize = 0x1e0;
const IDENTIFICATION: usize = 0x1e4;
const EXTENSIONS: usize = 0x1e8;
const TRACE_ID: usize = 0x200;

const CONTROL_POWER_DOWN: u32 = 1 << 0;
pub(crate) const CONTROL_BRANCH_BROADCAST: u32 = 1 << 8;
const CONTROL_PROGRAM: u32 = 1 << 10;
const CONFIGURATION_RANGES: u32 = 0xf;
const STATUS_PROGRAM: u32 = 1 << 1;
const EVENT_ALWAYS: u32 = 0x006f;
const EVENT_NEVER: u32 = 0x406f;
/// Execution in any mode and security state.
const ACCESS_EXECUTE: u32 = 1;

/// Of a buffer that has wrapped, a decoder loses what precedes the first synchronisation.
const SYNC_BYTES: u32 = 512;

/// What to trace.
#[derive(Default)]
pub(crate) struct Settings {
    /// Bits of the control register.
    pub(crate) options: u32,
    /// The only code that is traced. Empty ranges are not used.
    pub(crate) ranges: [Range<usize>; MAX_RANGES],
}

pub(crate) struct Ptm<'a> {
    registers: Component<'a>,
    trace_id: u32,
}

impl<'a> Ptm<'a> {
    pub(crate) fn new(device: amba::Device<'a>, cpu: CpuId) -> Result<Self> {
        let registers = Component::claim(device)?;
        if registers.read(CONFIGURATION) & CONFIGURATION_RANGES < MAX_RANGES as u32 {
            dev_err!(device.device(), "fewer than {MAX_RANGES} address ranges\n");
            return Err(ENODEV);
        }

        // perf chooses its decoder by these.
        let mut files = Sysfs::default();
        for (name, register) in [("etmidr", IDENTIFICATION), ("etmccer", EXTENSIONS)] {
            let value = registers.read(register);
            files.add(Some(c"mgmt"), fmt!("{name}"), fmt!("{value:#x}"))?;
        }
        device.add_files(files)?;

        let this = Self {
            // What perf assumes unless it is told otherwise.
            trace_id: 0x10 + 2 * cpu.as_u32(),
            registers,
        };
        this.power_down();
        Ok(this)
    }

    /// Begins a trace that can be decoded by itself. Returns whether the PTM has answered.
    ///
    /// It takes nothing over from an earlier start, as the core may have lost its power since.
    pub(crate) fn start(&self, settings: &Settings) -> bool {
        let registers = &self.registers;
        registers.unlock();
        // The first write only powers it up.
        registers.write(CONTROL, CONTROL_PROGRAM);
        if !self.stop() {
            return false;
        }
        registers.write(TRACE_ID, self.trace_id);
        registers.write(SYNC_PERIOD, SYNC_BYTES);
        registers.write(TRIGGER_EVENT, EVENT_NEVER);
        registers.write(ENABLE_EVENT, EVENT_ALWAYS);

        let mut included = 0;
        for (index, range) in settings.ranges.iter().enumerate() {
            if !range.is_empty() {
                included |= 1 << index;
                for (offset, address) in [(8 * index, range.start), (8 * index + 4, range.end)] {
                    registers.write(ADDRESSES + offset, address as u32);
                    registers.write(ACCESS_TYPES + offset, ACCESS_EXECUTE);
                }
            }
        }
        registers.write(ENABLE_CONTROL, included);

        // Options can change only while the programming bit stays set.
        registers.write(CONTROL, settings.options | CONTROL_PROGRAM);
        registers.write(CONTROL, settings.options);
        registers.wait_for(STATUS, STATUS_PROGRAM, false)
    }

    /// Ends the trace, and returns whether all of it has left the PTM.
    pub(crate) fn stop(&self) -> bool {
        let control = self.registers.read(CONTROL);
        self.registers.write(CONTROL, control | CONTROL_PROGRAM);
        self.registers.wait_for(STATUS, STATUS_PROGRAM, true)
    }

    pub(crate) fn power_down(&self) {
        self.registers
            .write(CONTROL, CONTROL_PROGRAM | CONTROL_POWER_DOWN);
    }
}
