// SPDX-License-Identifier: GPL-2.0

//! New tasks that inherit the PMU's events while it is being removed.

use crate::subject::{check_released, let_time_pass, Subject};
use perf_event::{flag, software, system, Attr, Event, Target};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, sync::mpsc, thread};
use tap::{check, Result};

/// With this many, the forking thread spends most of its time on inheriting them.
const EVENTS: usize = 60;

/// Opens the events that a thread is to pass on, given one of the PMU's.
type Opener = fn(Attr) -> io::Result<Vec<Event>>;

/// The core would revoke a new event that has no context yet.
pub fn singles() -> Result {
    unbind_during_forks(10, |event| {
        (0..EVENTS)
            .map(|_| event.open(Target::ThisThread))
            .collect()
    })
}

/// The core would free a new leader while its siblings are still being inherited.
pub fn group() -> Result {
    unbind_during_forks(2, |event| {
        let mut events = vec![event.open(Target::ThisThread)?];
        let sibling = Attr::software(software::DUMMY).with(flag::INHERIT);
        for _ in 1..EVENTS {
            events.push(sibling.open_in(&events[0])?);
        }
        Ok(events)
    })
}

/// Starts threads until `stop` is set, and returns how many.
fn fork_until(stop: &AtomicBool, ready: mpsc::Sender<()>) -> io::Result<usize> {
    drop(ready);
    let mut forks = 0;
    while !stop.load(Relaxed) {
        _ = thread::Builder::new().spawn(|| ())?.join();
        forks += 1;
    }
    Ok(forks)
}

fn unbind_during_forks(rounds: usize, open: Opener) -> Result {
    let subject = Subject::find()?;
    for _ in 0..rounds {
        let event = subject.event()?.with(flag::INHERIT | flag::DISABLED);
        let stop = AtomicBool::new(false);
        let (ready, wait) = mpsc::channel();
        system::pin_to(0)?;
        let (unbound, forks) = thread::scope(|scope| {
            let forker = scope.spawn(|| {
                system::pin_to(1)?;
                let _events = open(event)?;
                fork_until(&stop, ready)
            });
            _ = wait.recv();
            let unbound = subject.unbind();
            stop.store(true, Relaxed);
            (unbound, forker.join().expect("no panic"))
        });
        unbound?;
        subject.bind()?;
        check(forks? > 0, "no fork met the unbind")?;
    }
    let_time_pass()?;
    check_released()
}
