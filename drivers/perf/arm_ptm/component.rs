// SPDX-License-Identifier: GPL-2.0

//! What all CoreSight components have: 4 KiB of registers, a lock and claim tags.

use kernel::{
    io::{Io, Mmio, Region},
    prelude::*,
};
use rust_pmu::api::{amba, trace::Output};

const SIZE: usize = 0x1000;

const CLAIM_SET: usize = 0xfa0;
const CLAIM_CLEAR: usize = 0xfa4;
const LOCK_ACCESS: usize = 0xfb0;

const CLAIM_DEBUGGER: u32 = 1 << 0;
const CLAIM_KERNEL: u32 = 1 << 1;
const KEY: u32 = 0xc5ac_ce55;

/// How often a register is read before the component is given up on.
const PATIENCE: u32 = 1000;

/// A component that is unlocked, and claimed for the kernel.
pub(crate) struct Component<'a>(Mmio<'a, Region<SIZE>>);

impl<'a> Component<'a> {
    pub(crate) fn claim(device: amba::Device<'a>) -> Result<Self> {
        let this = Self(device.map()?);
        this.unlock();
        // Ours is set first, so that two who claim at once cannot both succeed.
        this.write(CLAIM_SET, CLAIM_KERNEL);
        if this.read(CLAIM_CLEAR) & CLAIM_DEBUGGER != 0 {
            dev_err!(device.device(), "an external debugger has claimed it\n");
            return Err(EBUSY);
        }
        Ok(this)
    }

    pub(crate) fn unlock(&self) {
        self.write(LOCK_ACCESS, KEY);
    }

    // No component touches memory, so accesses need no order against it.
    #[inline(always)]
    pub(crate) fn read(&self, register: usize) -> u32 {
        self.0.relaxed().read32(register & (SIZE - 4))
    }

    #[inline(always)]
    pub(crate) fn write(&self, register: usize, value: u32) {
        self.0.relaxed().write32(value, register & (SIZE - 4));
    }

    /// Reads a register `count` times, into `output`.
    #[inline]
    pub(crate) fn copy_out<const REGISTER: usize>(&self, output: &mut Output<'_>, count: usize) {
        output.write_from_fifo::<REGISTER, SIZE>(self.0, count);
    }

    /// Returns whether `bit` of `register` has become `set` in time.
    pub(crate) fn wait_for(&self, register: usize, bit: u32, set: bool) -> bool {
        (0..PATIENCE).any(|_| (self.read(register) & bit != 0) == set)
    }
}

impl Drop for Component<'_> {
    fn drop(&mut self) {
        self.write(CLAIM_CLEAR, CLAIM_KERNEL);
        self.write(LOCK_ACCESS, 0);
    }
}
