// SPDX-License-Identifier: GPL-2.0

//! Groups, pinned events and multiplexing.

use crate::board;
use crate::measure::*;
use perf_event::{errno, flag, read_format, software, system, Attr, Event, Target};
use std::{io, iter, thread};
use tap::{check, within, Result, Test};
use workloads::SPIN;

pub const TESTS: &[Test] = &[
    ("groups/read-together", read_together),
    ("groups/cycles-twice", cycles_twice),
    ("groups/second-cycles-starves-nothing", starves_nothing),
    ("groups/largest", largest),
    ("groups/too-large", too_large),
    ("groups/overfilled-forks", overfilled_forks),
    ("groups/multiplexing", multiplexing),
    ("groups/pinned", pinned),
    ("groups/pinned-without-a-counter", pinned_without_a_counter),
];

const WORK: u32 = 200_000_000;

/// Events that every core has. They differ, so they cannot share a counter.
fn distinct_events() -> impl Iterator<Item = Attr> {
    (0x01..=0x07).map(Attr::raw)
}

fn join(leader: &Event, members: impl Iterator<Item = Attr>) -> io::Result<Vec<Event>> {
    members.map(|attr| attr.open_in(leader)).collect()
}

fn open_many(attr: Attr, count: usize) -> io::Result<Vec<Event>> {
    (0..count).map(|_| open(attr)).collect()
}

fn read_together() -> Result {
    board::need_event_counters()?;
    each([cycles(), Attr::software(software::TASK_CLOCK)], |attr| {
        let leader = open(attr.reading(read_format::GROUP))?;
        let _members = join(&leader, [instructions(); 2].into_iter())?;
        during(&leader, || spin(WORK))?;
        let readings = leader.read_group()?;
        check(readings.len() == 3, "a member is missing")?;
        check(readings[0].count > 0, "the leader did not count")?;
        each(&readings[1..], |member| {
            within("a member", member.count as f64, WORK.into(), 1.0)
        })
    })
}

fn cycles_twice() -> Result {
    board::need_event_counters()?;
    let leader = open(cycles())?;
    let twin = cycles().open_in(&leader)?;
    let first = during(&leader, || spin(WORK))?.count as f64;
    at_least("cycles", first, f64::from(WORK) / 3.0)?;
    within("the second count", twin.count()? as f64, first, 0.1)
}

/// Two users count cycles on the whole CPU, and a task's group needs every event counter.
fn starves_nothing() -> Result {
    let counters = board::need_event_counters()?;
    let watchers = [
        cycles().open(Target::Cpu(0))?,
        cycles().open(Target::Cpu(0))?,
    ];
    let leader = open(instructions())?;
    let _members = join(&leader, distinct_events().take(counters - 1))?;
    let reading = during(&leader, || spin(WORK))?;
    let share = reading.time_running as f64 / reading.time_enabled as f64;
    within("the group's share of the time", share, 1.0, 1.0)?;
    let scaled = |event: &Event| event.read().map(|reading| reading.scaled());
    within(
        "the second count",
        scaled(&watchers[1])?,
        scaled(&watchers[0])?,
        5.0,
    )
}

/// Cycles and one event for each event counter, whichever comes first.
fn largest() -> Result {
    let counters = board::need_event_counters()?;
    let mut events: Vec<Attr> = distinct_events().take(counters - 1).collect();
    events.insert(0, cycles());
    each([false, true], |cycles_last| {
        events.rotate_left(cycles_last.into());
        let leader = open(instructions())?;
        let _members = join(&leader, events.iter().copied())?;
        let reading = during(&leader, || spin(WORK))?;
        within("the leader", reading.count as f64, WORK.into(), 1.0)
    })
}

fn too_large() -> Result {
    let counters = board::need_event_counters()?;
    let dummy = Attr::software(software::DUMMY);
    let leaders = [
        ("an enabled", instructions(), 1),
        ("a disabled", instructions().with(flag::DISABLED), 1),
        ("a software", dummy.with(flag::DISABLED), 0),
    ];
    each(leaders, |(kind, attr, taken)| {
        let leader = attr.open(Target::ThisThread)?;
        let _members = join(&leader, distinct_events().take(counters - taken))?;
        let extra = Attr::raw(0x09).open_in(&leader);
        let what = format!("one event too many under {kind} leader");
        refused(what, extra, &[errno::EINVAL])
    })
}

/// A child's copy of a group is opened with its members enabled.
fn overfilled_forks() -> Result {
    let counters = board::need_event_counters()?;
    let inherited = instructions().with(flag::INHERIT);
    let leader = open(inherited)?;
    let members = iter::repeat_n(inherited.with(flag::DISABLED), counters + 1);
    let members = join(&leader, members)?;
    members.iter().try_for_each(Event::enable)?;
    let started = thread::Builder::new().spawn(|| ()).map(drop);
    check(started.is_ok(), format_args!("no thread: {started:?}"))
}

/// Runs for long enough to rotate many times, and returns the instructions executed.
fn rotate(events: &[Event]) -> io::Result<f64> {
    events.iter().try_for_each(Event::enable)?;
    let turns = SPIN.run_for(millis(1000));
    events.iter().try_for_each(Event::disable)?;
    Ok(turns as f64 * f64::from(SPIN.per_turn.instructions))
}

fn multiplexing() -> Result {
    let counters = board::need_event_counters()?;
    let events = open_many(instructions(), 2 * counters)?;
    let truth = rotate(&events)?;
    each(&events, |event| {
        let reading = event.read()?;
        let share = reading.time_running as f64 / reading.time_enabled as f64;
        check((0.4..0.6).contains(&share), format_args!("ran {share}"))?;
        within("scaled count / truth", reading.scaled() / truth, 1.0, 3.0)
    })
}

fn pinned() -> Result {
    let counters = board::need_event_counters()?;
    let mut events = open_many(instructions(), 2 * counters)?;
    events.push(open(instructions().with(flag::PINNED))?);
    let truth = rotate(&events)?;
    let reading = events[2 * counters].read()?;
    check(
        reading.time_running == reading.time_enabled,
        "the pinned event was rotated out",
    )?;
    within("count / truth", reading.count as f64 / truth, 1.0, 3.0)
}

fn pinned_without_a_counter() -> Result {
    let counters = board::need_event_counters()?;
    system::pin_to(0)?;
    let events = open_many(instructions().with(flag::PINNED), counters + 1)?;
    events.iter().try_for_each(Event::enable)?;
    spin(WORK);
    let counting = events.iter().filter(|event| event.read().is_ok()).count();
    within("events that count", counting as f64, counters as f64, 0.0)
}
