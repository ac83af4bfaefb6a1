// SPDX-License-Identifier: GPL-2.0

//! The limit on the sample rate, and the governor that lowers it.

use crate::MAX_SAMPLE_RATE;
use perf_event::system::{self, Sysctl};
use perf_event::{errno, flag, hardware, sample, Attr, Event, KernelLog, Record, Ring, Target};
use std::io;
use std::time::{Duration, Instant};
use tap::{check, within, Result, Stop, Test};
use workloads::SPIN;

pub const TESTS: &[Test] = &[
    ("throttle holds a task's event to the limit", || {
        limited(Target::ThisThread)
    }),
    ("throttle holds a CPU's event to the limit", || {
        limited(Target::Cpu(0))
    }),
    ("throttle stops and restarts the whole group", group),
    ("throttle is not lifted by idle", idle),
    ("max_sample_rate refuses a higher frequency", refuses),
    (
        "max_sample_rate holds a running frequency, which recovers",
        recovers,
    ),
    (
        "governor lowers the limit to fit the time that samples take",
        governor,
    ),
];

/// Samples a second: a whole number in each tick, whatever `HZ` is.
const LIMIT: u64 = 2000;
const RUN: Duration = Duration::from_millis(200);
const RING_PAGES: usize = 128;

/// Ten times the limit, at 1 GHz.
fn too_fast() -> Attr {
    let attr = Attr::hardware(hardware::CYCLES).period(50_000);
    attr.sampling(sample::TIME).with(flag::DISABLED)
}

fn record(event: &Event, ring: &mut Ring, work: impl FnOnce()) -> io::Result<Vec<Record>> {
    event.enable()?;
    work();
    event.disable()?;
    Ok(ring.records())
}

fn samples_a_second(records: &[Record], time: Duration) -> f64 {
    let is_sample = |record: &&Record| matches!(record, Record::Sample(_));
    records.iter().filter(is_sample).count() as f64 / time.as_secs_f64()
}

/// Checks that the two kinds of record alternate, and returns how often the event was throttled.
fn throttles(records: &[Record]) -> Result<usize> {
    // The sample that reaches the limit is written just after its throttle record.
    let (mut times, mut samples_since_throttle) = (0, None);
    for record in records {
        samples_since_throttle = match (record, samples_since_throttle) {
            (Record::Throttle { .. }, None) => Some(0),
            (Record::Sample(_), Some(0)) => Some(1),
            (Record::Sample(_), None) => None,
            (Record::Unthrottle { .. }, Some(_)) => {
                times += 1;
                None
            }
            _ => return Err(Stop::Fail(format!("{record:?} is out of order"))),
        };
    }
    Ok(times)
}

fn limited(target: Target) -> Result {
    let _limit = Sysctl::set(MAX_SAMPLE_RATE, LIMIT)?;
    let event = too_fast().open(target)?;
    let records = record(&event, &mut event.map(RING_PAGES)?, || {
        _ = SPIN.run_for(RUN)
    })?;
    let times = throttles(&records)?;
    check(times >= 19, format_args!("only {times} throttle records"))?;
    within("rate", samples_a_second(&records, RUN), LIMIT as f64, 6.0)
}

fn group() -> Result {
    let _limit = Sysctl::set(MAX_SAMPLE_RATE, LIMIT)?;
    let instructions = Attr::hardware(hardware::INSTRUCTIONS);
    let leader = too_fast().open(Target::ThisThread)?;
    let sibling = instructions.open_in(&leader)?;
    let outsider = instructions.open(Target::ThisThread)?;
    let mut ring = leader.map(RING_PAGES)?;
    let before = outsider.count()?;
    throttles(&record(&leader, &mut ring, || _ = SPIN.run_for(RUN))?)?;
    let share = sibling.count()? as f64 / (outsider.count()? - before) as f64;

    let cycles = Attr::hardware(hardware::CYCLES).open(Target::ThisThread)?;
    SPIN.run_for(RUN);
    let leaders_share = leader.count()? as f64 / cycles.count()? as f64;
    check(share < 0.5, "the sibling counted while it was throttled")?;
    within("the sibling's share of the run", share, leaders_share, 10.0)
}

fn idle() -> Result {
    let _limit = Sysctl::set(MAX_SAMPLE_RATE, LIMIT)?;
    let event = too_fast().open(Target::Cpu(0))?;
    let start = Instant::now();
    let records = record(&event, &mut event.map(RING_PAGES)?, || {
        let nap = Duration::from_micros(200);
        workloads::run_and_sleep(nap, nap, RUN / 2);
    })?;
    let rate = samples_a_second(&records, start.elapsed());
    check(throttles(&records)? > 0, "the event was never throttled")?;
    check(
        rate < LIMIT as f64 * 1.06,
        format_args!("{rate} samples a second"),
    )
}

fn refuses() -> Result {
    let _limit = Sysctl::set(MAX_SAMPLE_RATE, LIMIT)?;
    let event = too_fast().frequency(LIMIT).open(Target::ThisThread)?;
    let higher = too_fast().frequency(LIMIT + 1).open(Target::ThisThread);
    let errors = [higher.err(), event.set_period(LIMIT + 1).err()];
    let errors = errors.map(|error| error?.raw_os_error());
    check(
        errors == [Some(errno::EINVAL); 2],
        format_args!("{errors:?}"),
    )
}

fn recovers() -> Result {
    let hertz = 3 * LIMIT;
    let event = too_fast().frequency(hertz).open(Target::ThisThread)?;
    let mut ring = event.map(RING_PAGES)?;
    event.enable()?;
    let mut settled_rate = || {
        SPIN.run_for(RUN);
        ring.records();
        SPIN.run_for(RUN);
        samples_a_second(&ring.records(), RUN)
    };
    let limit = Sysctl::set(MAX_SAMPLE_RATE, LIMIT)?;
    within("limited rate", settled_rate(), LIMIT as f64, 6.0)?;
    drop(limit);
    within("rate afterwards", settled_rate(), hertz as f64, 6.0)
}

fn governor() -> Result {
    const PERCENT: f64 = 5.0;
    const TURNS: u32 = 1_000_000;
    let timed_work = || {
        let start = Instant::now();
        SPIN.run(TURNS);
        start.elapsed().as_secs_f64()
    };
    // Under emulation, another CPU's work can only add to the time.
    let undisturbed = timed_work().min(timed_work());

    // Together these allow 50 ns for a sample.
    let _limit = Sysctl::set(MAX_SAMPLE_RATE, 1_000_000)?;
    let _share = Sysctl::set("kernel/perf_cpu_time_max_percent", PERCENT)?;
    let mut log = KernelLog::from_now()?;
    let event = too_fast().period(500_000).open(Target::ThisThread)?;
    let mut time = 0.0;
    let records = record(&event, &mut event.map(RING_PAGES)?, || time = timed_work())?;
    let sample_time = (time - undisturbed) / samples_a_second(&records, Duration::from_secs(1));

    let complaint = |line: &String| line.contains("interrupt took too long");
    check(log.new_lines()?.iter().any(complaint), "nothing was logged")?;
    let limit: f64 = system::read_line(format!("/proc/sys/{MAX_SAMPLE_RATE}"))?.parse()?;
    // The governor sees the handler alone; the clock sees the interrupt's entry and exit too.
    let percent = 100.0 * limit * sample_time;
    println!("# {limit} samples a second would take {percent:.1}% of the CPU");
    check(
        (PERCENT / 2.0..PERCENT * 4.0).contains(&percent),
        "the limit does not fit the time that a sample takes",
    )
}
