// SPDX-License-Identifier: GPL-2.0

//! Wake-ups, signals and the overflow limit.

use crate::signals::{self, Signal, POLL_HUP, POLL_IN, SIGTRAP, TRAP_PERF};
use crate::{equal, overflow, run_periods, sampler, PERIOD, RING_PAGES};
use perf_event::{flag, hardware, sample, system, Attr, Target};
use std::thread;
use tap::{check, within, Result, Test};
use workloads::SPIN;

pub const TESTS: &[Test] = &[
    ("poll wakes at the fourth sample", poll_wakes),
    (
        "SIGIO leaves the samples and the count as they are",
        sigio_samples,
    ),
    ("SIGIO comes with each overflow", sigio),
    ("refresh stops the event at its limit", refresh_limit),
    (
        "refresh starts it again, one overflow at a time",
        refresh_steps,
    ),
    (
        "refresh of a sibling leaves its leader counting",
        refresh_sibling,
    ),
];

pub const TRAP_TESTS: &[Test] = &[
    ("sigtrap comes with each overflow", sigtrap),
    (
        "sigtrap goes to the thread that overflowed",
        sigtrap_inherited,
    ),
    ("sigtrap leaves the period in the sample", sigtrap_period),
    ("sigtrap never lowers the count", sigtrap_count),
];

const SIG_DATA: u32 = 0x5eed_f00d;

pub fn trapping() -> Attr {
    let mut attr = sampler().with(flag::SIGTRAP | flag::REMOVE_ON_EXEC);
    attr.sig_data = SIG_DATA.into();
    attr
}

fn trap_in(thread: u32) -> Signal {
    Signal {
        code: TRAP_PERF,
        source: SIG_DATA,
        thread,
    }
}

fn poll_wakes() -> Result {
    let mut attr = sampler();
    attr.wakeup_events = 4;
    let event = attr.open(Target::ThisThread)?;
    let mut ring = event.map(RING_PAGES)?;
    overflow(&event, 3)?;
    check(!signals::is_readable(&event)?, "poll woke early")?;
    event.enable()?;
    run_periods(1.0)?;
    event.disable()?;
    check(signals::is_readable(&event)?, "poll did not wake")?;
    equal("samples", ring.samples()?.len(), 4)
}

fn sigio() -> Result {
    let event = sampler().open(Target::ThisThread)?;
    signals::catch_from(&event)?;
    overflow(&event, 10)?;
    signals::expect_from(&event, &[POLL_IN; 10])
}

/// A sample that signals may take another way through the kernel, whatever is in it.
fn sigio_samples() -> Result {
    let fields = sample::PERIOD | sample::READ | sample::RAW;
    let user_only = flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV;
    let filters = sampler().with(user_only).open(Target::ThisThread).is_ok();
    let mut attrs = vec![sampler(), sampler().frequency(1000)];
    attrs.extend(filters.then(|| sampler().with(user_only)));
    attrs.into_iter().try_for_each(|attr| {
        let event = attr.sampling(fields).open(Target::ThisThread)?;
        let mut ring = event.map(RING_PAGES)?;
        signals::catch_from(&event)?;
        // Only a plain period is exact. Other samples fall at random points, so their sum needs a
        // longer run, and two can be so close that their signals merge.
        let is_exact = attr.flags & (flag::FREQ | flag::EXCLUDE_KERNEL) == 0;
        let times = if is_exact { 20 } else { 200 };
        overflow(&event, times)?;
        let samples = ring.samples()?;
        check(
            20 * samples.len() >= 19 * times,
            format_args!("only {} samples", samples.len()),
        )?;
        if is_exact {
            equal("signals", signals::take().len(), samples.len())?;
        }
        let weight: u64 = samples.iter().map(|sample| sample.period).sum();
        let last = samples[samples.len() - 1].readings[0].count;
        let (due, run) = (times as f64 * PERIOD as f64, 0.4 * PERIOD as f64);
        within("periods", weight as f64, due, 5.0)?;
        within("count in the last sample", last as f64, due, 5.0)?;
        within("count", event.count()? as f64, due + run, 3.0)
    })
}

fn refresh_limit() -> Result {
    let event = sampler().open(Target::ThisThread)?;
    let mut ring = event.map(RING_PAGES)?;
    signals::catch_from(&event)?;
    event.refresh(3)?;
    run_periods(8.0)?;
    signals::expect_from(&event, &[POLL_IN, POLL_IN, POLL_HUP])?;
    equal("samples", ring.samples()?.len(), 3)?;
    within("count", event.count()? as f64, 3.0 * PERIOD as f64, 1.0)
}

fn refresh_steps() -> Result {
    let event = sampler().open(Target::ThisThread)?;
    signals::catch_from(&event)?;
    for _ in 0..5 {
        event.refresh(1)?;
        run_periods(0.5)?;
        signals::expect(&[])?;
        run_periods(2.0)?;
        signals::expect_from(&event, &[POLL_HUP])?;
    }
    within("count", event.count()? as f64, 5.0 * PERIOD as f64, 1.0)
}

fn refresh_sibling() -> Result {
    let leader = Attr::hardware(hardware::INSTRUCTIONS).open(Target::ThisThread)?;
    let sibling = sampler().open_in(&leader)?;
    sibling.refresh(2)?;
    leader.reset()?;
    run_periods(10.0)?;
    within("leader", leader.count()? as f64, 10.0 * PERIOD as f64, 3.0)?;
    within("sibling", sibling.count()? as f64, 2.0 * PERIOD as f64, 1.0)
}

fn sigtrap() -> Result {
    signals::catch(SIGTRAP)?;
    overflow(&trapping().open(Target::ThisThread)?, 10)?;
    signals::expect(&[trap_in(system::thread_id()); 10])
}

fn sigtrap_inherited() -> Result {
    signals::catch(SIGTRAP)?;
    let attr = trapping().with(flag::INHERIT | flag::INHERIT_THREAD);
    let event = attr.open(Target::ThisThread)?;
    // The worker enables the event, since its own start and end take an unknown count.
    let worker = thread::scope(|scope| {
        let worker = scope.spawn(|| overflow(&event, 5).map(|()| system::thread_id()));
        worker.join().expect("the worker does not panic")
    })?;
    signals::expect(&[trap_in(worker); 5])
}

fn sigtrap_period() -> Result {
    signals::catch(SIGTRAP)?;
    let attr = trapping().sampling(sample::PERIOD);
    let event = attr.open(Target::ThisThread)?;
    let mut ring = event.map(RING_PAGES)?;
    overflow(&event, 10)?;
    let periods: Vec<u64> = ring.samples()?.iter().map(|sample| sample.period).collect();
    check(periods == [PERIOD; 10], format_args!("{periods:?}"))?;
    within("count", event.count()? as f64, 10.4 * PERIOD as f64, 3.0)
}

/// Another CPU reads all the time. Only cores that run on threads of their own can catch a dip.
fn sigtrap_count() -> Result {
    signals::catch(SIGTRAP)?;
    let mut attr = trapping().period(PERIOD / 4).sampling(sample::PERIOD);
    attr.config = hardware::CYCLES;
    let event = attr.open(Target::ThisThread)?;
    let _ring = event.map(RING_PAGES)?;
    let read = || {
        system::pin_to(1)?;
        let (mut last, mut dips) = (0, 0);
        while last < 1000 * PERIOD {
            let count = event.count()?;
            dips += usize::from(count < last);
            last = count;
        }
        equal("reads below the one before", dips, 0)
    };
    event.enable()?;
    thread::scope(|scope| {
        let reader = scope.spawn(read);
        while !reader.is_finished() {
            SPIN.run(1000);
        }
        reader.join().expect("the reader does not panic")
    })
}
