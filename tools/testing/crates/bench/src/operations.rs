// SPDX-License-Identifier: GPL-2.0

//! The operations whose cost is measured, each from user space and back.

use crate::meter::{Cost, Meter};
use perf_event::{flag, sample, Attr, Event, Pmu, Target};
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{self, Read};
use std::os::{fd::AsFd, unix::process::parent_id};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};
use workloads::SPIN;

/// Calls in a batch, which must be well shorter than a tick.
const BATCH: u32 = 100;
/// The work under interrupts: 100 million instructions.
const TURNS: u32 = 1_000_000;
/// Holds all samples of that work without reaching the wake-up mark.
const RING_PAGES: usize = 128;

fn open_all(attrs: &[Attr]) -> io::Result<Vec<Event>> {
    let open = |attr: &Attr| attr.open(Target::ThisThread);
    attrs.iter().map(open).collect()
}

/// A figure from events that did not count would be no cost of the driver's.
fn check_counted(events: &[Event]) -> io::Result<()> {
    match events.first().map(Event::count).transpose()? {
        Some(0) => Err(io::Error::other("the event counted nothing")),
        _ => Ok(()),
    }
}

/// Lets the kernel's threads run, before it finds them starved and preempts a measurement.
fn rest() {
    SPIN.run(1);
    thread::sleep(Duration::from_secs(2));
}

fn spin(meter: &mut Meter) -> io::Result<Cost> {
    rest();
    meter.once(|| {
        SPIN.run(TURNS);
        Ok(())
    })
}

/// `perf_event_open(2)` in a task that has an event already.
pub fn open(meter: &mut Meter, attr: Attr) -> io::Result<Cost> {
    let attr = attr.with(flag::DISABLED);
    let mut events = Vec::with_capacity(2);
    events.push(attr.open(Target::ThisThread)?);
    meter.once(|| {
        attr.open(Target::ThisThread)
            .map(|event| events.push(event))
    })
}

/// `read(2)` of a running event's count.
pub fn read(meter: &mut Meter, mut attr: Attr) -> io::Result<Cost> {
    attr.read_format = 0;
    let event = attr.open(Target::ThisThread)?;
    let mut file = File::from(event.as_fd().try_clone_to_owned()?);
    let cost = meter.repeated(BATCH, || file.read(&mut [0; 8]).map(drop))?;
    check_counted(&[event]).and(Ok(cost))
}

/// `IOC_DISABLE` and then `IOC_ENABLE`.
pub fn toggle(meter: &mut Meter, attr: Attr) -> io::Result<Cost> {
    let event = attr.open(Target::ThisThread)?;
    let cost = meter.repeated(BATCH, || event.disable().and_then(|()| event.enable()))?;
    check_counted(&[event]).and(Ok(cost))
}

/// All that sampling adds to a busy loop, for each sample. The fields are `perf record`'s.
pub fn sample(meter: &mut Meter, attr: Attr) -> io::Result<Cost> {
    let baseline = spin(meter)?;
    let mut attr = attr.sampling(sample::IP | sample::TID | sample::TIME);
    if attr.flags & flag::FREQ != 0 {
        attr = attr.sampling(sample::PERIOD);
    }
    let event = attr.with(flag::DISABLED).open(Target::ThisThread)?;
    let mut ring = event.map(RING_PAGES)?;
    rest();
    event.enable()?;
    // Lets a frequency settle.
    SPIN.run(TURNS / 2);
    ring.records();

    let mut written = 0;
    let cost = meter.once(|| {
        let before = ring.pending();
        SPIN.run(TURNS);
        written = ring.pending() - before;
        Ok(())
    })?;
    event.disable()?;
    let sample_size = ring.pending().checked_div(ring.samples()?.len());
    let sample_size = sample_size.ok_or(io::Error::other("there were no samples"))?;
    Ok(cost.less(&baseline).per((written / sample_size) as f64))
}

/// A switch between two threads that yield to each other, each with its own `attrs`.
///
/// They inherit the meter's real-time policy, under which a yield always gives way.
pub fn switch(meter: &mut Meter, attrs: &[Attr]) -> io::Result<Cost> {
    rest();
    let (ready, done) = (Barrier::new(2), AtomicBool::new(false));
    let prepare = || {
        let events = open_all(attrs);
        ready.wait();
        events
    };
    thread::scope(|scope| {
        let partner = scope.spawn(|| {
            let events = prepare()?;
            while !done.load(Ordering::Relaxed) {
                thread::yield_now();
            }
            check_counted(&events)
        });
        let measurer = scope.spawn(|| {
            let cost = prepare().and_then(|_events| {
                meter.repeated(BATCH / 5, || {
                    thread::yield_now();
                    Ok(())
                })
            });
            done.store(true, Ordering::Relaxed);
            cost
        });
        partner.join().expect("the partner does not panic")?;
        Ok(measurer.join().expect("the meter does not panic")?.per(2.0))
    })
}

/// All that multiplexing adds to a busy loop, for each rotation.
pub fn rotation(meter: &mut Meter, attrs: &[Attr]) -> io::Result<Cost> {
    let interval = Pmu::named("armv7_cortex_a9")?
        .path()
        .join("perf_event_mux_interval_ms");
    fs::write(interval, "1")?;
    let baseline = spin(meter)?;
    let events = open_all(attrs)?;
    rest();
    let mut milliseconds = 0.0;
    let cost = meter.once(|| {
        let start = Instant::now();
        SPIN.run(TURNS);
        milliseconds = start.elapsed().as_secs_f64() * 1e3;
        Ok(())
    })?;
    check_counted(&events).and(Ok(cost.less(&baseline).per(milliseconds)))
}

/// `getppid(2)` while `attrs` count.
pub fn system_call(meter: &mut Meter, attrs: &[Attr]) -> io::Result<Cost> {
    let events = open_all(attrs)?;
    let cost = meter.repeated(BATCH, || {
        black_box(parent_id());
        Ok(())
    })?;
    check_counted(&events).and(Ok(cost))
}
