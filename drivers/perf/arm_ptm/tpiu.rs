// SPDX-License-Identifier: GPL-2.0

//! The Trace Port Interface Unit (Arm DDI 0314H), which sends trace to the chip's pins.
//!
//! It runs from reset. A replicator passes trace on only as fast as its slower output takes it, so
//! a TPIU beside the ETB has to be stopped.

use crate::{component::Claimed, formatter};
use kernel::prelude::*;
use rust_pmu::api::{amba, log};

pub(crate) const ID: amba::DeviceId = amba::DeviceId::new(0xb_b912);

pub(crate) struct Tpiu<'a>(Claimed<'a>);

impl<'a> Tpiu<'a> {
    pub(crate) fn new(device: amba::Device<'a>) -> Result<Self> {
        Claimed::new(device).map(Self)
    }

    pub(crate) fn claim_and_stop(&self) -> Result {
        self.0.claim()?;
        if formatter::is_stopped(self.0.io()) {
            return Ok(());
        }
        formatter::flush_and_stop(self.0.io()).map_err(|error| {
            let reason = fmt!("the TPIU does not stop, and would hold up the trace");
            log::refuse(self.0.device(), error, reason)
        })
    }
}
