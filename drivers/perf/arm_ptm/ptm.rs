// SPDX-License-Identifier: GPL-2.0

//! The Program Trace Macrocell of one core (Arm IHI 0035B).
//!
//! A PTM can share its core's power, and an access to one that has none can hang the bus. So only
//! its own core touches it.

use crate::component::{wait_for, Component};
use core::ops::Range;
use kernel::{
    cpu::CpuId,
    device::{Bound, Device},
    io::{register, register::Array, Io},
    prelude::*,
};
use rust_pmu::{
    api::{amba, cpus, trace::MAX_RANGES},
    Sysfs,
};

pub(crate) const ID: amba::DeviceId = amba::DeviceId::new(0xb_b950);

register! {
    CONTROL(u32) @ 0x000 {
        12:12 cycle_accurate => bool;
        10:10 program => bool;
        8:8 branch_broadcast => bool;
        0:0 power_down => bool;
    }
    CONFIGURATION(u32) @ 0x004 {
        3:0 ranges;
    }
    TRIGGER_EVENT(u32) @ 0x008 {}
    STATUS(u32) @ 0x010 {
        /// Follows the bit in `CONTROL`, but is not set until the FIFO is empty.
        1:1 program => bool;
        /// The FIFO has overflowed, and the trace does not tell of that yet.
        0:0 overflow => bool;
    }
    ENABLE_EVENT(u32) @ 0x020 {}
    /// A bit for each address range that is traced.
    ENABLE_CONTROL(u32) @ 0x024 {}
    /// Each range has two comparators, for its start and its end.
    ADDRESS(u32)[2 * MAX_RANGES] @ 0x040 {}
    ACCESS_TYPE(u32)[2 * MAX_RANGES] @ 0x080 {}
    SYNC_PERIOD(u32) @ 0x1e0 {}
    IDENTIFICATION(u32) @ 0x1e4 {}
    EXTENSIONS(u32) @ 0x1e8 {}
    TRACE_ID(u32) @ 0x200 {}
    AUTHENTICATION(u32) @ 0xfb8 {
        7:6 secure;
        3:2 non_secure;
    }
}

const EVENT_ALWAYS: u32 = 0x006f;
const EVENT_NEVER: u32 = 0x406f;
/// Execution in any mode and security state.
const ACCESS_EXECUTE: u32 = 1;
/// A field of `AUTHENTICATION` that is implemented, and says no.
const FORBIDDEN: u32 = 0b10;

/// Of a buffer that has wrapped, a decoder loses what precedes the first synchronisation.
const SYNC_BYTES: u32 = 512;

/// A sample reads back to a synchronisation, so for stacks they are frequent. Each takes 12 bytes.
const STACK_SYNC_BYTES: u32 = 48;

/// What to trace.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    branch_broadcast: bool,
    cycle_accurate: bool,
    sync_bytes: u32,
    ranges: [Range<usize>; MAX_RANGES],
}

impl Settings {
    /// Traces the code at `addresses`. `branch_broadcast` adds the targets of direct branches, and
    /// `cycle_accurate` the cycles between branches.
    pub(crate) fn new(
        addresses: Range<usize>,
        branch_broadcast: bool,
        cycle_accurate: bool,
    ) -> Self {
        Self {
            branch_broadcast,
            cycle_accurate,
            sync_bytes: SYNC_BYTES,
            ranges: [addresses, 0..0, 0..0, 0..0],
        }
    }

    /// Traces the code at `addresses` as the driver's own decoder needs it.
    #[inline]
    pub(crate) fn for_stacks(addresses: Range<usize>) -> Self {
        Self {
            sync_bytes: STACK_SYNC_BYTES,
            ..Self::new(addresses, true, false)
        }
    }

    #[inline]
    fn control(&self) -> CONTROL {
        let control = CONTROL::zeroed().with_branch_broadcast(self.branch_broadcast);
        control.with_cycle_accurate(self.cycle_accurate)
    }

    pub(crate) fn branch_broadcast(&self) -> bool {
        self.branch_broadcast
    }

    /// Narrows the result of [`Self::new`] to the code that is also in one of `filters`.
    pub(crate) fn filtered(&self, filters: [Range<usize>; MAX_RANGES]) -> Self {
        let Range { start, end } = self.ranges[0];
        Self {
            ranges: filters.map(|filter| filter.start.max(start)..filter.end.min(end)),
            ..*self
        }
    }
}

/// What the chip's authentication signals let a PTM trace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Permission {
    Nothing,
    NonSecure,
    Everything,
}

/// What a PTM is. All those of one chip are alike.
#[derive(Clone, Copy)]
pub(crate) struct Model {
    identification: u32,
    extensions: u32,
    ranges: u32,
    pub(crate) counts_cycles: bool,
}

impl Model {
    /// Shows in the directory of `ptm` what perf chooses its decoder by.
    pub(crate) fn publish(self, ptm: amba::Device<'_>) -> Result {
        if self.ranges < MAX_RANGES as u32 {
            dev_err!(ptm.device(), "fewer than {MAX_RANGES} address ranges\n");
            return Err(ENODEV);
        }
        let mut files = Sysfs::default();
        for (name, value) in [
            ("etmidr", self.identification),
            ("etmccer", self.extensions),
        ] {
            files.add(Some(c"mgmt"), fmt!("{name}"), fmt!("{value:#x}"))?;
        }
        ptm.add_files(files)
    }
}

pub(crate) struct Ptm<'a> {
    component: Component<'a>,
    cpu: CpuId,
}

impl Drop for Ptm<'_> {
    fn drop(&mut self) {
        self.on_own_cpu(|| {
            if self.component.claim().is_ok() {
                self.switch_off();
                self.component.release();
            }
        });
    }
}

impl<'a> Ptm<'a> {
    /// Maps the PTM of `cpu`, and does not touch it.
    pub(crate) fn new(device: amba::Device<'a>, cpu: CpuId) -> Result<Self> {
        Component::new(device).map(|component| Self { component, cpu })
    }

    #[inline]
    pub(crate) fn cpu(&self) -> CpuId {
        self.cpu
    }

    /// Runs `work` on the PTM's core, unless that is offline. The methods below must run there.
    pub(crate) fn on_own_cpu<R: Send>(&self, work: impl FnOnce() -> R + Send) -> Option<R> {
        cpus::run_on(self.cpu, |_| work()).ok()
    }

    /// Claims the PTM, finds out what it is, and leaves it switched off.
    pub(crate) fn probe(&self) -> Result<Model> {
        self.component.claim()?;
        let io = self.component.io();
        // An option that the PTM lacks reads as zero. The first write only powers it up.
        let control = CONTROL::zeroed().with_program(true);
        io.write_reg(control);
        io.write_reg(control.with_cycle_accurate(true));
        let model = Model {
            identification: io.read(IDENTIFICATION).into_raw(),
            extensions: io.read(EXTENSIONS).into_raw(),
            ranges: io.read(CONFIGURATION).ranges().get(),
            counts_cycles: io.read(CONTROL).cycle_accurate(),
        };
        self.power_down();
        Ok(model)
    }

    pub(crate) fn device(&self) -> &'a Device<Bound> {
        self.component.device()
    }

    /// Claims the PTM, and returns what it may trace.
    pub(crate) fn claim(&self) -> Result<Permission> {
        self.component.claim()?;
        let status = self.component.io().read(AUTHENTICATION);
        Ok(match (status.non_secure().get(), status.secure().get()) {
            (FORBIDDEN, _) => Permission::Nothing,
            (_, FORBIDDEN) => Permission::NonSecure,
            _ => Permission::Everything,
        })
    }

    /// Begins a trace, with this `id`, that can be decoded by itself.
    ///
    /// It takes nothing over from an earlier start, as the core may have lost its power since.
    pub(crate) fn start(&self, settings: &Settings, id: u8) -> Result {
        let io = self.component.unlock();
        // The first write only powers it up.
        io.write_reg(CONTROL::zeroed().with_program(true));
        self.stop()?;
        io.write_reg(SYNC_PERIOD::from_raw(settings.sync_bytes));
        io.write_reg(TRIGGER_EVENT::from_raw(EVENT_NEVER));
        io.write_reg(ENABLE_EVENT::from_raw(EVENT_ALWAYS));

        let mut included = 0;
        for (index, range) in settings.ranges.iter().enumerate() {
            if !range.is_empty() {
                included |= 1 << index;
                self.set_comparator(2 * index, range.start)?;
                self.set_comparator(2 * index + 1, range.end)?;
            }
        }
        io.write_reg(ENABLE_CONTROL::from_raw(included));

        // Options can change only while the programming bit stays set.
        io.write_reg(settings.control().with_program(true));
        self.resume(settings, id);
        wait_for(|| io.read(STATUS), |status| !status.program()).map(drop)
    }

    /// The same, for a PTM that has had these `settings` and has been [stopped](Self::stop).
    #[inline]
    pub(crate) fn resume(&self, settings: &Settings, id: u8) {
        let io = self.component.io();
        io.write_reg(TRACE_ID::from_raw(id.into()));
        io.write_reg(settings.control());
    }

    fn set_comparator(&self, index: usize, address: usize) -> Result {
        let io = self.component.io();
        let (value, access) = (ADDRESS::try_at(index), ACCESS_TYPE::try_at(index));
        io.try_write(value.ok_or(EINVAL)?, ADDRESS::from_raw(address as u32))?;
        io.try_write(access.ok_or(EINVAL)?, ACCESS_TYPE::from_raw(ACCESS_EXECUTE))
    }

    /// Ends the trace, and waits until it has left the PTM. Returns whether its end is missing,
    /// because the FIFO was full. Fails with `ENXIO` if the PTM has been reset.
    #[inline]
    pub(crate) fn stop(&self) -> Result<bool> {
        let io = self.component.io();
        let control = io.read(CONTROL);
        if control.power_down() {
            return Err(ENXIO);
        }
        if !control.program() {
            io.write_reg(control.with_program(true));
        }
        wait_for(|| io.read(STATUS), |status| status.program()).map(STATUS::overflow)
    }

    /// Stops the PTM and powers it down, whatever state it is in.
    pub(crate) fn switch_off(&self) {
        let _ = self.stop();
        self.power_down();
    }

    /// Returns whether it is as [`Self::power_down`] or a reset leaves it.
    #[inline]
    pub(crate) fn is_powered_down(&self) -> bool {
        self.component.io().read(CONTROL).power_down()
    }

    pub(crate) fn power_down(&self) {
        let control = CONTROL::zeroed().with_program(true).with_power_down(true);
        self.component.io().write_reg(control);
    }
}
