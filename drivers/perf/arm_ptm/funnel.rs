// SPDX-License-Identifier: GPL-2.0

//! The funnel (Arm DDI 0314H), which joins up to eight streams of trace.

use crate::component::Claimed;
use kernel::{
    io::{register, Io},
    prelude::*,
};
use rust_pmu::api::amba;

pub(crate) const ID: amba::DeviceId = amba::DeviceId::new(0xb_b908);

register! {
    CONTROL(u32) @ 0x000 {
        11:8 hold_time;
        7:0 inputs;
    }
}

/// As at reset.
const HOLD_TIME: u32 = 3;

/// One of a funnel's inputs.
#[derive(Clone, Copy)]
pub(crate) struct Port {
    mask: u8,
}

impl Port {
    pub(crate) fn new(number: u32) -> Option<Self> {
        1_u8.checked_shl(number).map(|mask| Self { mask })
    }
}

pub(crate) struct Funnel<'a>(Claimed<'a>);

impl<'a> Funnel<'a> {
    pub(crate) fn new(device: amba::Device<'a>) -> Result<Self> {
        Claimed::new(device).map(Self)
    }

    pub(crate) fn claim(&self) -> Result {
        self.0.claim()
    }

    /// Lets through the trace of `port` alone.
    pub(crate) fn select(&self, port: Option<Port>) {
        let control = CONTROL::zeroed().with_const_hold_time::<HOLD_TIME>();
        let inputs = port.map_or(0, |port| port.mask);
        self.0.unlock().write_reg(control.with_inputs(inputs));
    }
}
