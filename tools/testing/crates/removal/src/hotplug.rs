// SPDX-License-Identifier: GPL-2.0

//! A CPU's event as a group leader, after that CPU has been off line.

use crate::subject::{is_patched, let_time_pass, Subject};
use perf_event::{errno, software, system, Attr, Event, Target};
use std::io;
use tap::{check, require, Result};

/// Opens the events on a CPU, which then goes and comes back.
fn unplugged<const N: usize>(events: [Attr; N]) -> io::Result<Vec<Event>> {
    let events = events.iter().map(|event| event.open(Target::Cpu(1)));
    let events = events.collect();
    system::set_online(1, false)?;
    system::set_online(1, true)?;
    events
}

fn check_refused(sibling: io::Result<Event>, leader: Event) -> Result {
    let error = sibling.as_ref().err().and_then(io::Error::raw_os_error);
    // An accepted sibling would now be left pointing at freed memory.
    drop(leader);
    let_time_pass()?;
    drop(sibling);
    check(error == Some(errno::ENODEV), "the sibling was not refused")
}

pub fn own() -> Result {
    let event = Subject::find()?.event()?;
    let leader = unplugged([event])?.remove(0);
    check_refused(event.open_in(&leader), leader)
}

/// No driver is asked about a software event, so only a patched kernel can refuse it.
pub fn software() -> Result {
    require(is_patched(), "a patched kernel")?;
    let clock = Attr::software(software::CPU_CLOCK);
    for leader in unplugged([Subject::find()?.event()?, clock])? {
        check_refused(clock.open_in(&leader), leader)?;
    }
    Ok(())
}
