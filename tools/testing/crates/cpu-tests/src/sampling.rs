// SPDX-License-Identifier: GPL-2.0

//! Samples at a fixed period, and what they hold.

use crate::board;
use crate::measure::*;
use perf_event::system::{self, Sysctl};
use perf_event::{flag, sample, Event, Record, Sample, Target};
use std::time::{Duration, Instant};
use std::{io, thread};
use tap::{check, within, Result, Test};
use workloads::{INNER, MIDDLE, OUTER, SPIN};

pub const TESTS: &[Test] = &[
    ("sampling/fixed-period", fixed_period),
    ("sampling/every-counter", every_counter),
    ("sampling/period-above-32-bits", period_above_32_bits),
    ("sampling/new-period", new_period),
    ("sampling/call-chains", call_chains),
    ("sampling/kernel-call-chains", kernel_call_chains),
    ("sampling/period-1", period_1),
];

const PERIOD: u64 = 250_007;
const WORK: u32 = 100_000_000;

fn fixed_period() -> Result {
    board::need_interrupts()?;
    each(sampled_kinds(), |(name, attr)| {
        let profile = Profile::of(attr.period(PERIOD), || spin(WORK))?;
        let due = (profile.reading.count / PERIOD) as f64;
        let found = profile.samples.len() as f64;
        at_least("samples due", due, 100.0)?;
        within(format_args!("samples of {name}"), found, due, 1.0)?;
        let in_loop = profile.weight_in(SPIN) / profile.weight();
        at_least("share in the loop", in_loop, 0.97)
    })
}

/// Each counter has a period of its own, so overflows come alone and together.
fn every_counter() -> Result {
    board::need_interrupts()?;
    let counters = board::need_event_counters()?;
    let mut events = vec![open(cycles().period(PERIOD))?];
    for multiple in 1..=counters as u64 {
        events.push(
            instructions()
                .period(multiple * PERIOD)
                .open_in(&events[0])?,
        );
    }
    let rings: io::Result<Vec<_>> = events.iter().map(|event| event.map(8)).collect();
    during(&events[0], || spin(2 * WORK))?;
    each(events.iter().zip(rings?), |(event, mut ring)| {
        let due = event.count()? / event.attr().sample_period;
        at_least("samples due", due as f64, 100.0)?;
        within("samples", ring.samples()?.len() as f64, due as f64, 1.0)
    })
}

fn period_above_32_bits() -> Result {
    const PERIOD: u64 = (1 << 32) + 500_000_000;
    board::cycles_per_instruction()?;
    let work = || _ = SPIN.run_for(Duration::from_nanos(PERIOD * 5 / 4));
    let profile = Profile::of(cycles().period(PERIOD), work)?;
    within("samples", profile.samples.len() as f64, 1.0, 0.0)?;
    within("its period", profile.weight(), PERIOD as f64, 1.0)
}

fn new_period() -> Result {
    board::need_interrupts()?;
    let event = open(cycles().period(100 * PERIOD))?;
    let mut ring = event.map(8)?;
    event.enable()?;
    each([PERIOD, 4 * PERIOD], |period| {
        event.set_period(period)?;
        event.reset()?;
        ring.samples()?;
        spin(2 * WORK);
        let due = event.count()? as f64 / period as f64;
        within("samples", ring.samples()?.len() as f64, due, 1.0)
    })
}

/// The part of a call chain that follows a marker.
fn frames(sample: &Sample, context: u64) -> &[u64] {
    let mut chain = sample.callchain.splitn(2, |&entry| entry == context);
    chain.nth(1).unwrap_or_default()
}

fn with_call_chains(work: impl FnOnce()) -> io::Result<Profile> {
    Profile::of(cycles().frequency(1000).sampling(sample::CALLCHAIN), work)
}

fn call_chains() -> Result {
    let profile = with_call_chains(|| _ = OUTER.run_for(millis(300)))?;
    let whole = profile.weight_where(|sample| match frames(sample, Sample::CONTEXT_USER) {
        &[first, second, third, ..] => {
            INNER.contains(first) && MIDDLE.contains(second) && OUTER.contains(third)
        }
        _ => false,
    });
    at_least("share with the whole chain", whole / profile.weight(), 0.97)
}

fn kernel_call_chains() -> Result {
    let profile = with_call_chains(|| workloads::time_in_kernel(100))?;
    let mut in_kernel = profile.samples.iter().filter(|sample| sample.in_kernel());
    at_least("kernel samples", in_kernel.clone().count() as f64, 10.0)?;
    let has_both = |sample: &Sample| {
        frames(sample, Sample::CONTEXT_KERNEL).first() == Some(&sample.ip)
            && !frames(sample, Sample::CONTEXT_USER).is_empty()
    };
    check(in_kernel.all(has_both), "a call chain lacks a part")
}

/// An unprivileged user asks for an interrupt after each event, on every counter.
fn period_1() -> Result {
    // The kernel lowers this when interrupts take long, and never raises it again.
    let limit = "kernel/perf_event_max_sample_rate";
    let _restore = Sysctl::set(limit, system::read_line(format!("/proc/sys/{limit}"))?)?;
    let counters = board::need_event_counters().unwrap_or(0);
    system::pin_to(0)?;
    each([(2, flag::EXCLUDE_KERNEL), (1, 0)], |(paranoid, flags)| {
        let _paranoid = Sysctl::set("kernel/perf_event_paranoid", paranoid)?;
        each([0, counters], |others| {
            println!("# perf_event_paranoid={paranoid}, {} events", others + 1);
            system::as_user(|| stays_responsive(flags, others))?
        })
    })
}

fn stays_responsive(flags: u64, others: usize) -> Result {
    let timed = || {
        let start = Instant::now();
        spin(WORK / 2);
        start.elapsed()
    };
    let undisturbed = timed().min(timed());

    let attrs = [vec![cycles()], vec![instructions(); others]].concat();
    let open = |attr: &perf_event::Attr| {
        let attr = attr.period(1).with(flags | flag::DISABLED);
        attr.open(Target::ThisThread)
    };
    let events: Vec<Event> = attrs.iter().map(open).collect::<io::Result<_>>()?;
    let mut ring = events[0].map(1)?;
    let bystander = thread::spawn(move || {
        let nap = |_| {
            let start = Instant::now();
            thread::sleep(millis(10));
            start.elapsed() - millis(10)
        };
        (0..10).map(nap).max().unwrap_or_default()
    });
    let start = Instant::now();
    events.iter().try_for_each(Event::enable)?;
    spin(WORK / 2);
    drop(events);
    let slowdown = start.elapsed().div_duration_f64(undisturbed);
    let is_sample = |record: &Record| matches!(record, Record::Sample(_));
    let sampled = ring.records().iter().any(is_sample);
    drop(ring);

    let late = bystander.join().expect("the thread panicked");
    check(sampled, "there were no samples")?;
    at_most("slowdown of the task", slowdown, 10.0)?;
    at_most("a bystander's delay in ms", late.as_secs_f64() * 1e3, 50.0)
}
