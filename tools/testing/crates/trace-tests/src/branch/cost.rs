// SPDX-License-Identifier: GPL-2.0

//! Measures what branch stacks cost at 1,000 samples a second, and how many are full.

use super::{
    exact::{beside, Truth},
    *,
};
use crate::{program::TAKEN_BRANCHES, walk::Walk};
use perf_event::system;
use std::time::Duration;

/// Long enough for 200 samples.
const RUN: Duration = Duration::from_millis(200);

/// The lab's kernels tick at each multiple of this.
const TICK: Duration = Duration::from_millis(10);

fn now() -> Duration {
    // SAFETY: All zeroes are a valid time, and the call fills it in.
    let time = unsafe {
        let mut time = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Times many equal pieces of work. Returns their mean, and by how much the slowest exceeds the
/// fastest. That is the longest time that one spent in interrupts, of those that had no tick.
fn time_pieces(piece: &dyn Fn()) -> (Duration, Duration) {
    piece();
    let (start, mut pieces) = (now(), 0);
    let (mut last, mut fastest, mut slowest) = (start, Duration::MAX, Duration::ZERO);
    let ticks = |time: Duration| time.subsec_nanos() / TICK.subsec_nanos();
    while last - start < RUN {
        piece();
        let now = now();
        if ticks(last - Duration::from_micros(100)) == ticks(now) {
            (fastest, slowest) = (fastest.min(now - last), slowest.max(now - last));
        }
        (last, pieces) = (now, pieces + 1);
    }
    ((last - start) / pieces, slowest - fastest)
}

fn percent_full(samples: &[Sample]) -> f64 {
    let full = samples
        .iter()
        .filter(|sample| sample.branches.len() == DEPTH)
        .count();
    100.0 * full as f64 / samples.len() as f64
}

fn mean_length(samples: &[Sample]) -> f64 {
    let branches: usize = samples.iter().map(|sample| sample.branches.len()).sum();
    branches as f64 / samples.len() as f64
}

fn print_row(name: &str, filters: &str, attr: Attr, piece: &dyn Fn()) -> Result {
    let (alone, _) = time_pieces(piece);
    let mut sampled = Default::default();
    let samples = samples_of(attr.frequency(1000), Target::ThisThread, || {
        sampled = time_pieces(piece)
    })?;
    let (mean, longest): (Duration, Duration) = sampled;
    let slowdown = 100.0 * (mean.div_duration_f64(alone) - 1.0);
    println!(
        "{name:16} {filters:10} {:7} {slowdown:8.2}% {:10.1} {:6.1}% {:8.1}",
        samples.len(),
        longest.as_secs_f64() * 1e6,
        percent_full(&samples),
        mean_length(&samples),
    );
    Ok(())
}

pub fn print_table() -> Result {
    // The cores of the lab share one clock, so whatever the other did would be billed to this one.
    system::set_online(1, false)?;
    std::thread::sleep(RUN);
    println!("program          filters    samples  slowdown longest/us    full branches");
    let walk = |turns, padding| move || Walk::new().run(turns, padding);
    // The C library is Thumb-2, and formats a number with many calls.
    let print = || {
        let mut text = [0; 40];
        // SAFETY: The size is the buffer's, and the arguments fit the format.
        unsafe { libc::snprintf(text.as_mut_ptr(), 40, c"%u %g".as_ptr(), 1000, 1000.0 / 7.0) };
    };
    let programs: [(&str, &dyn Fn()); 4] = [
        ("walk", &walk(40, 100)),
        ("long blocks", &walk(5, 1000)),
        ("tight loop", &|| workloads::TIGHT.run(1500)),
        ("snprintf", &print),
    ];
    let plain = Attr::hardware(hardware::CYCLES)
        .sampling(sample::IP)
        .with(flag::DISABLED);
    print_row("walk", "no -b", plain, programs[0].1)?;
    for (name, piece) in programs {
        print_row(name, "any,u", cycles(USER_BRANCHES), piece)?;
        print_row(name, "any,u,k", cycles(ALL_BRANCHES), piece)?;
    }
    print_row(
        "snprintf",
        "any_call,u",
        cycles(branch::USER | branch::ANY_CALL),
        &print,
    )?;
    print_row(
        "long blocks",
        "cond,u",
        cycles(branch::USER | branch::COND),
        programs[1].1,
    )?;

    system::set_online(1, true)?;
    let truth = Truth::new(200_000, 100);
    let taken = with_branches(Attr::raw(TAKEN_BRANCHES), USER_BRANCHES);
    println!("the walk on both cores         full branches");
    for (name, attr) in [
        ("any,u, F=1000", cycles(USER_BRANCHES).frequency(1000)),
        ("any,u,k, F=1000", cycles(ALL_BRANCHES).frequency(1000)),
        ("any,u, F=4000", cycles(USER_BRANCHES).frequency(4000)),
        ("any,u, 30,011 taken", taken.period(30_011)),
        ("any,u, 3,001 taken", taken.period(3001)),
    ] {
        let [samples, _] = beside(attr, &truth, || truth.run())?;
        let (full, length) = (percent_full(&samples), mean_length(&samples));
        println!("{name:27} {full:6.1}% {length:8.1}");
    }
    Ok(())
}
