// SPDX-License-Identifier: GPL-2.0

//! Conditions in which a frequency is hard to hold. All sample `cycles` on CPU 0.

use crate::{measure_all, Rate};
use perf_event::{flag, hardware, sample, system, Attr, Sample, Target};
use std::time::{Duration, Instant};
use std::{fs, io, thread};
use workloads::{Loop, HEAVY, LIGHT, SPIN};

/// Enough for 60,000 samples.
const RING_PAGES: usize = 512;

/// Sets the speed of CPU 0's clock, in kHz, under the `userspace` governor.
pub const CLOCK_SPEED: &str = "/sys/devices/system/cpu/cpu0/cpufreq/scaling_setspeed";

fn cycles() -> Attr {
    Attr::hardware(hardware::CYCLES)
}

fn sampled_cycles(hertz: u64) -> Attr {
    let fields = sample::IP | sample::TID | sample::PERIOD;
    cycles().frequency(hertz).sampling(fields)
}

/// The turns of [`HEAVY`] or [`LIGHT`] that take `time`. Other work can only slow a trial down.
fn turns_in(time: Duration) -> u32 {
    let trial = Duration::from_millis(20);
    let turns = (0..5).map(|_| HEAVY.run_for(trial)).fold(0, u64::max);
    (turns as f64 * time.div_duration_f64(trial)) as u32
}

fn weight(samples: &[Sample], wanted: impl Fn(&Sample) -> bool) -> f64 {
    let chosen = samples.iter().filter(|sample| wanted(sample));
    chosen.map(|sample| sample.period as f64).sum()
}

fn heavy_share(samples: &[Sample]) -> f64 {
    let weight_in = |code: Loop| weight(samples, |sample| code.contains(sample.ip));
    weight_in(HEAVY) / (weight_in(HEAVY) + weight_in(LIGHT))
}

/// Returns samples / (frequency x time) in the worst of the second to fifth tenths of a second.
///
/// The time is that of the clocksource, which is fine enough even where `sched_clock` is not.
pub fn after_first_tenth(hertz: u64) -> io::Result<f64> {
    system::pin_to(0)?;
    let event = sampled_cycles(hertz).open(Target::ThisThread)?;
    let mut ring = event.map(RING_PAGES)?;
    let mut tenth = || {
        ring.records();
        let start = Instant::now();
        SPIN.run_for(Duration::from_millis(100));
        let due = hertz as f64 * start.elapsed().as_secs_f64();
        io::Result::Ok(ring.samples()?.len() as f64 / due)
    };
    tenth()?;
    let error = |ratio: f64| (ratio - 1.0).abs();
    (0..4).try_fold(1.0, |worst, _| {
        tenth().map(|ratio| [worst, ratio][usize::from(error(ratio) > error(worst))])
    })
}

/// What a CPU-wide event gave on a mostly idle CPU.
pub struct Bursts {
    /// Samples of the load for each second that it takes when it is not sampled.
    pub density: f64,
    /// The share of [`HEAVY`] in the load's profile, which should be 3/4.
    pub heavy_share: f64,
}

/// Samples a CPU that runs `count` bursts of a 3:1 load, and is idle for nine tenths of the time.
pub fn idle_cpu(hertz: u64, burst: Duration, count: u32) -> io::Result<Bursts> {
    system::pin_to(0)?;
    let turns = turns_in(burst / 4);
    let event = sampled_cycles(hertz).open(Target::Cpu(0))?;
    let mut ring = event.map(RING_PAGES)?;
    for _ in 0..count {
        workloads::three_to_one(turns, 1);
        thread::sleep(9 * burst);
    }
    event.disable()?;
    let samples = ring.samples()?;
    let in_load = |sample: &&Sample| HEAVY.contains(sample.ip) || LIGHT.contains(sample.ip);
    Ok(Bursts {
        density: samples.iter().filter(in_load).count() as f64 / (count * burst).as_secs_f64(),
        heavy_share: heavy_share(&samples),
    })
}

/// Samples a task for a second, while its clock steps between 250 MHz and 1 GHz after each `stay`.
pub fn clock_speed_steps(hertz: u64, stay: Duration) -> io::Result<Rate> {
    system::pin_to(0)?;
    let mut outcome = Ok(());
    let rates = measure_all(&[cycles()], hertz, Target::ThisThread, || {
        let pairs = Duration::from_millis(500).div_duration_f64(stay) as usize;
        let mut speeds = ["250000", "1000000"].repeat(pairs).into_iter();
        outcome = speeds
            .try_for_each(|speed| fs::write(CLOCK_SPEED, speed).map(|()| _ = SPIN.run_for(stay)));
    })?;
    outcome.map(|()| rates[0])
}

/// What an inherited event gave for many short tasks, and for their parent.
pub struct ShortTasks {
    /// The mean lifetime of a short task, in intervals.
    pub lifetime: f64,
    /// The periods of their samples / their count, which should be 1.
    pub reported: f64,
    /// Their share of the profile of a load of which they run 3/4.
    pub share: f64,
}

/// Samples threads that each live for about so many `intervals`.
///
/// There are enough of them that chance moves `reported` by 1.25%, as a standard deviation.
pub fn short_tasks(intervals: f64) -> io::Result<ShortTasks> {
    system::pin_to(0)?;
    let tasks = (6400.0 * (1.0 - intervals) / intervals).max(1000.0) as u32;
    // A thread spends at most half of its life in starting and ending. F is at most 1000, so that
    // the handler, which is billed to the code that it interrupts, takes little of the rest.
    let empty = family(1000, 50, 0)?.lifetime / 1000.0;
    let life = (2.0 * empty).max(intervals / 1000.0);
    let turns = turns_in(Duration::from_secs_f64(life - empty)) / 3;
    family((intervals / life).round() as u64, tasks, turns)
}

fn family(hertz: u64, tasks: u32, turns: u32) -> io::Result<ShortTasks> {
    // An event that is not inherited also keeps the core from swapping the parent's events with a
    // child's, so each child really starts afresh.
    let own = cycles().open(Target::ThisThread)?;
    let inherited = sampled_cycles(hertz).with(flag::INHERIT);
    let event = inherited.open(Target::ThisThreadOn(0))?;
    let mut ring = event.map(RING_PAGES)?;
    let (all_before, own_before) = (event.read()?, own.read()?);
    for _ in 0..tasks {
        let task = thread::spawn(move || HEAVY.run(3 * turns));
        task.join().expect("the loop does not panic");
    }
    LIGHT.run(tasks * turns);
    let (all, own) = (event.read()?, own.read()?);
    event.disable()?;

    let (samples, parent) = (ring.samples()?, system::thread_id());
    let count = (all.count - all_before.count) - (own.count - own_before.count);
    let ns =
        (all.time_running - all_before.time_running) - (own.time_running - own_before.time_running);
    Ok(ShortTasks {
        lifetime: ns as f64 / 1e9 * hertz as f64 / f64::from(tasks),
        reported: weight(&samples, |sample| sample.tid != parent) / count as f64,
        share: heavy_share(&samples),
    })
}
