// SPDX-License-Identifier: GPL-2.0

//! What all CoreSight components have: 4 KiB of registers, a lock and claim tags.

use core::ops::Deref;
use kernel::{
    device::{Bound, Device},
    io::{poll::read_poll_timeout_atomic, register, Io, Mmio, Region, RelaxedMmio},
    prelude::*,
    time::Delta,
};
use rust_pmu::api::{amba, log, trace::Output};

const SIZE: usize = 0x1000;

register! {
    CLAIM_SET(u32) @ 0xfa0 {
        1:1 kernel => bool;
    }
    /// A read gives the tags that are set.
    CLAIM_CLEAR(u32) @ 0xfa4 {
        1:1 kernel => bool;
        0:0 debugger => bool;
    }
    LOCK_ACCESS(u32) @ 0xfb0 {}
}

const UNLOCK_KEY: u32 = 0xc5ac_ce55;

/// How often a register is read before a wait is given up. Each read takes a bus's round trip.
const POLLS: usize = 500;

/// A component's registers. None touches memory, so accesses need no order against it.
pub(crate) type Registers<'a> = RelaxedMmio<'a, Region<SIZE>>;

/// A component's mapping.
pub(crate) struct Component<'a> {
    device: &'a Device<Bound>,
    mapping: Mmio<'a, Region<SIZE>>,
}

impl<'a> Component<'a> {
    /// Maps the component, and does not touch it.
    pub(crate) fn new(device: amba::Device<'a>) -> Result<Self> {
        Ok(Self {
            device: device.device(),
            mapping: device.map()?,
        })
    }

    /// Claims the component. It forgets that whenever it loses its power.
    pub(crate) fn claim(&self) -> Result {
        let io = self.unlock();
        // Ours is set first, so that two who claim at once cannot both succeed.
        io.write_reg(CLAIM_SET::zeroed().with_kernel(true));
        if io.read(CLAIM_CLEAR).debugger() {
            io.write_reg(CLAIM_CLEAR::zeroed().with_kernel(true));
            log::warn(self.device, fmt!("an external debugger has claimed it"));
            return Err(EBUSY);
        }
        Ok(())
    }

    /// Undoes [`Self::claim`], and locks the component.
    pub(crate) fn release(&self) {
        let io = self.unlock();
        io.write_reg(CLAIM_CLEAR::zeroed().with_kernel(true));
        io.write_reg(LOCK_ACCESS::zeroed());
    }

    pub(crate) fn device(&self) -> &'a Device<Bound> {
        self.device
    }

    #[inline]
    pub(crate) fn io(&self) -> Registers<'a> {
        self.mapping.relaxed()
    }

    pub(crate) fn unlock(&self) -> Registers<'a> {
        self.io().write_reg(LOCK_ACCESS::from_raw(UNLOCK_KEY));
        self.io()
    }

    /// Reads the register at `OFFSET` `count` times, into `output`.
    #[inline]
    pub(crate) fn copy_out<const OFFSET: usize>(&self, output: &mut Output<'_>, count: usize) {
        output.write_from_fifo::<OFFSET, SIZE>(self.mapping, count);
    }
}

/// A component that any core can reach, and that is claimed until this is dropped.
pub(crate) struct Claimed<'a>(Component<'a>);

impl<'a> Claimed<'a> {
    pub(crate) fn new(device: amba::Device<'a>) -> Result<Self> {
        let component = Component::new(device)?;
        component.claim()?;
        Ok(Self(component))
    }
}

impl<'a> Deref for Claimed<'a> {
    type Target = Component<'a>;

    #[inline]
    fn deref(&self) -> &Component<'a> {
        &self.0
    }
}

impl Drop for Claimed<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

/// Calls `read` until its result is `done`, and returns that. Fails with `ETIMEDOUT`.
#[inline]
pub(crate) fn wait_for<T>(read: impl Fn() -> T, done: impl Fn(&T) -> bool) -> Result<T> {
    read_poll_timeout_atomic(|| Ok(read()), done, Delta::ZERO, POLLS)
}
