// SPDX-License-Identifier: GPL-2.0

//! Counts and fixed periods, the timer's forecast, and the latency of interrupts.

use crate::logic::{
    counter::{Counter, Register},
    forecast::{Forecast, MAX_WAIT, MIN_WAIT},
    frequency::Frequency,
    latency::Latency,
    period::{Period, Rule},
    units::{Clocks, Timestamp, Value},
};
use crate::random::{cases, Random};
use crate::simulation::{Hardware, Sampling, Workload};
use tap::{check, within, Result, Test};

pub const TESTS: &[Test] = &[
    ("counter/samples-fall-on-multiples", multiples),
    ("counter/sampling-loses-no-event", loses_no_event),
    ("counter/any-width", any_width),
    ("counter/extreme-input", extreme_input),
    ("counter/estimate-with-signals", estimate_with_signals),
    ("counter/estimate-of-short-tasks", estimate_of_short_tasks),
    ("latency/held-up", held_up),
    ("forecast/just-after-the-overflow", forecast),
];

/// Reads, stops and late interrupts move neither the count nor the samples.
fn multiples() -> Result {
    cases(1000, |random| {
        let length = random.magnitude(1e4, 1e11) as u64;
        let period = (random.below(4) != 0).then(|| Period::new(Rule::Fixed(length), false, 0));
        let (hardware, mut counter) = (Hardware::default(), Counter::new(period));
        let (mut truth, mut count, mut samples) = (0, 0, 0);
        counter.start(&hardware);
        for _ in 0..300 {
            let (left, late) = (hardware.left() as u64, random.below(2000));
            let events = if random.below(2) == 0 {
                left + late
            } else {
                random.below(left)
            };
            hardware.count(events as f64);
            truth += events;
            if random.below(3) == 0 {
                count += counter.read(hardware.read());
            }
            if hardware.flag.take() {
                let (events, weight) =
                    counter.overflow(&hardware, (random.below(2) == 0).then(|| hardware.read()));
                check([0, length].contains(&weight), "a weight is not the period")?;
                samples += weight / length;
                count += events + counter.reload(&hardware, weight != 0);
            } else if random.below(2) == 0 {
                count += counter.stop(&hardware);
                hardware.count(random.below(1 << 20) as f64);
                counter.start(&hardware);
            }
            let due = period.map_or(0, |_| truth / length);
            check(samples == due, format_args!("{samples} samples for {due}"))?;
        }
        count += counter.stop(&hardware);
        check(count == truth, format_args!("counted {count} of {truth}"))
    })
}

fn loses_no_event() -> Result {
    cases(100, |random| {
        let figure = random.magnitude(1.0, 1e5) as u64;
        let sampling =
            [Sampling::Period(figure), Sampling::Frequency(figure)][random.below(2) as usize];
        let run = Workload {
            length_ns: 5e7,
            ..Workload::steady(sampling)
        }
        .run(random);
        let (count, truth) = (run.count, run.true_count);
        check(
            (count as f64 - truth).abs() < 5.0,
            format_args!("counted {count} of {truth}"),
        )
    })
}

fn any_width() -> Result {
    cases(1000, |random| {
        let bits = 1 + random.below(64) as u32;
        let mask = u64::MAX >> (64 - bits);
        let (earlier, events) = (random.next() & mask, random.next() & mask);
        let found = Value(earlier.wrapping_add(events) & mask).since(Value(earlier), bits);
        check(
            found == events,
            format_args!("{found} for {events} in {bits} bits"),
        )
    })
}

/// Any period, any clock, and a program that writes the counter. The tests are built with overflow
/// checks, as a kernel is by default.
fn extreme_input() -> Result {
    cases(3000, |random| {
        let mut any = || random.next() >> random.below(64);
        let rule = match any() % 2 {
            0 => Rule::Fixed(any()),
            _ => Rule::Frequency(Frequency::new(any(), any())),
        };
        let mut period = Period::new(rule, any() % 2 == 0, any() as u32);
        period.signals = any() % 2 == 0;
        let (hardware, mut counter) = (Hardware::default(), Counter::new(Some(period)));
        counter.gives_notice = any() % 2 == 0;
        counter.start(&hardware);
        for _ in 0..300 {
            hardware.clocks.set(Clocks {
                ns: any(),
                wake_ups: any() as u32,
            });
            hardware.replace(Value(any() & 0xffff_ffff));
            if any() % 2 == 0 {
                counter.overflow(&hardware, (any() % 2 == 0).then(|| hardware.read()));
                hardware.replace(Value(any() & 0xffff_ffff));
                counter.reload(&hardware, any() % 2 == 0);
            } else {
                counter.stop(&hardware);
                let period = counter.period.as_mut().expect("it samples");
                match any() % 8 {
                    0 => period.set_left(any() as i64),
                    1 => period.stagger(),
                    2 => drop(period.slow_down()),
                    _ => drop(period.is_long_overdue()),
                }
                counter.start(&hardware);
            }
            check(
                counter.prev_count().past_overflow() < 0,
                "the counter was left past its overflow",
            )?;
        }
        Ok(())
    })
}

/// Each sample of user code raises a signal, which keeps the kernel busy just after it.
fn estimate_with_signals() -> Result {
    cases(20, |random| {
        let (length, signal) = (
            random.magnitude(15_000.0, 1e6),
            random.between(2000.0, 6000.0),
        );
        let mut period = Period::new(Rule::Fixed(length as u64), true, random.next() as u32);
        period.signals = true;
        let (hardware, mut counter) = (Hardware::default(), Counter::new(Some(period)));
        let (mut truth, mut estimate, mut kernel) = (0.0, 0.0, 0.0f64);
        counter.start(&hardware);
        for _ in 0..20_000 {
            let events = hardware.left();
            let in_user = events > kernel;
            truth += (events - kernel).max(0.0);
            kernel = (kernel - events).max(0.0);
            hardware.count(events);
            let (_, weight) = counter.overflow(&hardware, Some(hardware.read()));
            if in_user {
                (estimate, kernel) = (estimate + weight as f64, signal);
                hardware.count(1000.0);
            }
            counter.reload(&hardware, in_user);
        }
        let ratio = estimate / truth;
        check(
            (0.9..1.1).contains(&ratio),
            format_args!("{ratio} at a period of {length:.0}"),
        )
    })
}

/// Each part of a task's first periods has its share of the weights, and not just all together.
fn estimate_of_short_tasks() -> Result {
    const LENGTH: f64 = 4000.0;
    let mut random = Random::with_seed(1);
    [false, true].into_iter().try_for_each(|signals| {
        let mut weights = [0.0; 6];
        for _ in 0..50_000 {
            let mut period = Period::new(Rule::Fixed(LENGTH as u64), true, random.next() as u32);
            period.signals = signals;
            let (hardware, mut counter) = (Hardware::default(), Counter::new(Some(period)));
            counter.start(&hardware);
            let mut events = hardware.left();
            while let Some(part) = weights.get_mut((2.0 * events / LENGTH) as usize) {
                hardware.count(hardware.left());
                *part += counter.overflow(&hardware, Some(hardware.read())).1 as f64 / 50_000.0;
                hardware.count(400.0);
                counter.reload(&hardware, true);
                events += hardware.left();
            }
        }
        let half = |weight| within("half a period's weight", weight, LENGTH / 2.0, 3.0);
        weights.into_iter().try_for_each(half)
    })
}

fn held_up() -> Result {
    cases(200, |random| {
        let (usual, mut latency) = (random.magnitude(1.0, 5000.0) as u32, Latency::UNKNOWN);
        for _ in 0..100 {
            let cold = usual + random.below(usual.into()) as u32;
            check(
                !latency.was_held_up(usual, true),
                "a punctual one was held up",
            )?;
            check(
                latency.was_held_up(usual + 1, true),
                "a system call's way back was missed",
            )?;
            check(
                !latency.was_held_up(cold, false),
                "a cold cache was taken for the kernel",
            )?;
            check(
                latency.was_held_up(3 * usual + 40, false),
                "a long stretch was missed",
            )?;
        }
        Ok(())
    })
}

fn forecast() -> Result {
    cases(2000, |random| {
        let per_ns = random.magnitude(0.01, 4.0);
        let (mut forecast, start) = (Forecast::default(), Timestamp(0));
        for _ in 0..5 {
            let ns = random.between(1e5, 1e6);
            forecast.wait(Value(0), start);
            forecast.observe(Value((ns * per_ns) as u64), Timestamp(ns as u32));
        }
        let mut wait = |left: u32| forecast.wait(Value(0).minus(left), start);
        let truth = random.magnitude(3e5, 9e5);
        let found = f64::from(wait((truth * per_ns) as u32).0);
        check(
            (truth..truth * 1.05).contains(&found),
            format!("{found} ns for {truth}"),
        )?;
        check(wait(1) == MIN_WAIT, "no floor")?;
        check(wait(1 << 31) == MAX_WAIT, "no ceiling")
    })
}
