// SPDX-License-Identifier: GPL-2.0

//! AUX buffers that outlive their PMU, or that come to another driver.

use crate::subject::{check_released, is_patched, let_time_pass, Subject};
use perf_event::{flag, software, Attr, Pmu, Target};
use tap::{check, Result};

/// Unmapping calls the code that frees the buffer, so that must still be there.
pub fn outlives_pmu() -> Result {
    let subject = Subject::find()?;
    subject.need_module()?;
    let event = subject.event()?.open(Target::ThisThread)?;
    let aux = event.map_aux(1, false)?;
    subject.unbind()?;
    let is_held = subject.unload().is_err();
    drop(aux);
    if is_held {
        subject.unload()?;
    }
    drop(event);
    subject.load()?;
    // Without the patch, the library has the kernel's own code free the buffer.
    check(is_held == is_patched(), format!("driver held: {is_held}"))?;
    check_released()
}

/// The core checks that two events with AUX buffers have one PMU, but not by way of a third event.
pub fn of_another_driver() -> Result {
    let owner = Pmu::named("dummy")?.attr(0).with(flag::DISABLED);
    let owner = owner.open(Target::ThisThread)?;
    let mut aux = owner.map_aux(4, false)?;
    let go_between = Attr::software(software::DUMMY).open(Target::ThisThread)?;
    go_between.set_output(&owner)?;

    let event = Subject::find()?.event()?;
    let event = event.with(flag::DISABLED | flag::EXCLUDE_KERNEL);
    let event = event.open(Target::ThisThread)?;
    event.set_output(&go_between)?;
    event.enable()?;
    let_time_pass()?;
    event.disable()?;
    check(aux.chunks().is_empty(), "the buffer was written")
}
