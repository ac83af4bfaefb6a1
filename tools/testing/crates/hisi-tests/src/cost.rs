// SPDX-License-Identifier: GPL-2.0

//! The register accesses that a driver spends on a related pair of events.

use crate::{model::Access, Device};
use perf_event::{flag, read_format, Target};
use std::io;

pub const STEPS: [&str; 3] = ["start", "read", "stop"];

/// The accesses of each of [`STEPS`], with one system call for each.
pub fn of_pair(device: &Device) -> io::Result<[Vec<Access>; 3]> {
    let flux = device.attr("rx_mwr_flux,port=0x1")?;
    let leader = flux.with(flag::DISABLED).reading(read_format::GROUP);
    let leader = leader.open(Target::Cpu(device.owner()?))?;
    let _time = device.attr("rx_mwr_time,port=0x1")?.open_in(&leader)?;
    Ok([
        device.model.watch(|| leader.enable())?.1,
        device.model.watch(|| leader.read_group())?.1,
        device.model.watch(|| leader.disable())?.1,
    ])
}
