// SPDX-License-Identifier: GPL-2.0

//! Software events that are, or were, in a group with the PMU's, and so live in its context.

use crate::subject::*;
use perf_event::{flag, software, Attr, KernelLog, Target};
use std::{io, sync::mpsc, thread};
use tap::{check, Result};

fn clock() -> Attr {
    Attr::software(software::CPU_CLOCK)
}

pub fn leader() -> Result {
    let subject = Subject::find()?;
    let mut log = KernelLog::from_now()?;
    let leader = clock().open(subject.target()?)?;
    drop(subject.event()?.open_in(&leader)?);
    subject.unload()?;
    let_time_pass()?;
    subject.load()?;
    check_stopped(&leader, &mut log)?;
    drop(leader);
    check_released()
}

pub fn sibling() -> Result {
    let subject = Subject::find()?;
    let mut log = KernelLog::from_now()?;
    let leader = subject.event()?.open(subject.target()?)?;
    let sibling = clock().open_in(&leader)?;
    subject.unbind()?;
    drop(leader);
    check_stopped(&sibling, &mut log)?;
    subject.bind()?;
    drop(sibling);
    check_released()
}

/// A software event that never was in such a group is no reason to keep anything.
pub fn none() -> Result {
    let subject = Subject::find()?;
    let mut log = KernelLog::from_now()?;
    let bystander = clock().open(subject.target()?)?;
    let leader = subject.event()?.open(subject.target()?)?;
    drop(clock().open_in(&leader)?);
    drop(leader);
    subject.unbind()?;
    check(!library_is_held()?, "the library is held")?;
    check(!wait_was_logged(&mut log)?, "a wait was logged")?;
    bystander.enable()?;
    subject.bind()
}

/// No living task has a context of the PMU, yet a fork makes one: a new event goes where the
/// original is, and that moved after the forking thread had inherited it.
pub fn orphan() -> Result {
    let subject = Subject::find()?;
    let hardware = subject.event()?.with(flag::INHERIT);
    let (go, wait) = mpsc::channel::<()>();
    let ancestor = move || -> io::Result<_> {
        let original = clock().with(flag::INHERIT).open(Target::ThisThread)?;
        let heir = thread::spawn(move || {
            _ = wait.recv();
            thread::spawn(let_time_pass).join().expect("no panic")
        });
        drop(hardware.open_in(&original)?);
        Ok((original, heir))
    };
    let (original, heir) = thread::spawn(ancestor).join().expect("no panic")?;
    subject.unbind()?;
    let is_held = library_is_held()?;
    drop(go);
    heir.join().expect("no panic")?;
    drop(original);
    subject.bind()?;
    check(is_held != is_patched(), "the original was overlooked")?;
    check_released()
}
