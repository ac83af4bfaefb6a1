// SPDX-License-Identifier: GPL-2.0

//! The PMU's own events, when it is unbound while they are open.

use crate::subject::{check_released, check_stopped, let_time_pass, Subject};
use perf_event::{flag, Attr, KernelLog, Target};
use std::thread;
use tap::{check, Result};

/// The event keeps its count, and the device can be bound again while it is open.
fn outlives_unbind(subject: &Subject, attr: Attr, target: Target) -> Result {
    let event = attr.open(target)?;
    let_time_pass()?;
    let before = event.read()?;
    let mut log = KernelLog::from_now()?;
    subject.unbind()?;
    let after = check_stopped(&event, &mut log)?;
    println!("# before: {before:?}");
    check(before.time_running > 0, "the event did not run")?;
    if subject.counts_cycles() {
        // In the lab, a cycle takes at least a nanosecond.
        let most = before.count + (after.time_running - before.time_running) + 100_000;
        let kept = before.count + 1..=most;
        check(kept.contains(&after.count), "the count was not kept")?;
    }

    subject.bind()?;
    let_time_pass()?;
    check(event.count()? == after.count, "binding has revived it")?;
    drop(event);
    check_released()
}

pub fn of_task() -> Result {
    let subject = Subject::find()?;
    outlives_unbind(&subject, subject.event()?, Target::ThisThread)
}

/// No context switch takes such an event off its counter. Being pinned must not cost it its count.
pub fn of_cpu() -> Result {
    let subject = Subject::find()?;
    outlives_unbind(&subject, subject.event()?, subject.cpu()?)?;
    outlives_unbind(
        &subject,
        subject.event()?.with(flag::PINNED),
        subject.cpu()?,
    )
}

pub fn inherited_later() -> Result {
    let subject = Subject::find()?;
    let event = subject.event()?.with(flag::INHERIT);
    let event = event.open(Target::ThisThread)?;
    subject.unbind()?;
    let before = event.count()?;
    let heir = thread::Builder::new().spawn(let_time_pass);
    let ran = heir.and_then(|heir| heir.join().expect("no panic"));
    subject.bind()?;
    ran?;
    check(event.count()? == before, "the new thread was counted")?;
    drop(event);
    check_released()
}

/// An open event holds its driver's module, but only until the device is unbound.
pub fn reload() -> Result {
    let subject = Subject::find()?;
    subject.need_module()?;
    let event = subject.event()?.open(subject.target()?)?;
    check(subject.unload().is_err(), "the driver went while in use")?;
    subject.unbind()?;
    subject.unload()?;
    let_time_pass()?;
    event.read()?;
    subject.load()?;
    drop(event);
    check_released()
}
