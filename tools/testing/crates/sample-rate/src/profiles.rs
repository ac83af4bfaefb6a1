// SPDX-License-Identifier: GPL-2.0

//! Programs whose true profile is known, and the profiles that a driver gives of them.

use crate::harsh::CLOCK_SPEED;
use perf_event::{flag, hardware, sample, system, Attr, Event, Record, Ring, Target};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fmt, fs, io, thread};
use workloads::{Loop, DENSE, HEAVY, LIGHT, RARE, SPARSE, SPIN, THIN};

const RING_PAGES: usize = 2048;
const LOADS: u64 = 0x06;

/// What the event watches.
#[derive(Clone, Copy, Debug)]
pub enum Watched {
    Task,
    Cpu,
    /// The task, as the second member of a group.
    Sibling,
    /// A new thread for each round.
    Children,
}

/// What else is sampled meanwhile.
#[derive(Clone, Copy, Debug)]
pub enum Neighbour {
    None,
    /// A second event of the program's CPU.
    Event(Attr),
    /// Another thread on this CPU, with a period of 100 instructions.
    Task(usize),
}

/// A program of rounds on CPU 0, and how it is sampled.
#[derive(Clone)]
pub struct Workload {
    /// The loops of a round, each with its instructions. Those vary by a fifth each time.
    pub phases: Vec<(Loop, u32)>,
    /// How long the program sleeps after each phase.
    pub pause: Duration,
    pub length: Duration,
    pub attr: Attr,
    pub watched: Watched,
    pub neighbour: Neighbour,
    /// Whether the speed falls to a quarter for every other 50 ms. That needs cpufreq.
    pub speed_steps: bool,
}

/// One loop's share of the events.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub name: &'static str,
    pub truth: f64,
    pub found: f64,
    /// The standard deviation that independent samples with such weights would give.
    pub deviation: f64,
}

fn loads() -> Attr {
    Attr::raw(LOADS)
}

fn cycles() -> Attr {
    Attr::hardware(hardware::CYCLES)
}

fn tiny_period() -> Attr {
    Attr::hardware(hardware::INSTRUCTIONS).period(100)
}

impl Workload {
    /// Bursts of 100,000 loads, with thirty times as long between them for 2% of the loads.
    fn bursts(attr: Attr, neighbour: Neighbour) -> Self {
        Self {
            phases: vec![(DENSE, 125_000), (SPARSE, 3_750_000)],
            pause: Duration::ZERO,
            length: Duration::from_secs(3),
            attr,
            watched: Watched::Task,
            neighbour,
            speed_steps: false,
        }
    }

    /// Returns workloads that are hard on a driver, each with a name.
    pub fn hard_cases() -> Vec<(&'static str, Self)> {
        let default = loads().frequency(4000);
        let with_stack = Attr {
            sample_stack_user: 8192,
            ..loads().period(1000).sampling(sample::STACK_USER)
        };
        let short_jobs = Self {
            phases: [&[(HEAVY, 62_500)], &[(LIGHT, 600); 8][..]].concat(),
            pause: Duration::from_millis(10),
            length: Duration::from_secs(60),
            watched: Watched::Cpu,
            ..Self::bursts(cycles().frequency(4000), Neighbour::None)
        };
        let beside = |neighbour| Self::bursts(default, neighbour);
        vec![
            ("bursts", beside(Neighbour::None)),
            (
                "beside-cycles",
                beside(Neighbour::Event(cycles().frequency(4000))),
            ),
            (
                "beside-tiny-period",
                beside(Neighbour::Event(tiny_period())),
            ),
            ("other-task", beside(Neighbour::Task(0))),
            ("other-cpu", beside(Neighbour::Task(1))),
            ("with-stack", Self::bursts(with_stack, Neighbour::None)),
            ("short-jobs", short_jobs),
        ]
    }

    /// Returns a workload whose phases differ up to 10,000 times in their rate of loads.
    pub fn from_seed(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut loops = [DENSE, THIN, SPARSE, RARE];
        random.shuffle(&mut loops);
        let mut magnitude = |low: f64, high: f64| low * (high / low).powf(random.f64());
        let count = magnitude(2.0, 5.0) as usize;
        let phases: Vec<_> = loops[..count]
            .iter()
            .map(|&code| {
                (
                    code,
                    (magnitude(1e3, 5e6) as u32).max(code.per_turn.instructions),
                )
            })
            .collect();
        let (hertz, pause) = (magnitude(500.0, 4000.0), magnitude(1e-4, 2e-2));
        let period = magnitude(100.0, 20_000.0);
        Self {
            phases,
            pause: Duration::from_secs_f64(if random.u8(..4) == 0 { pause } else { 0.0 }),
            length: Duration::from_secs(1),
            attr: match random.u8(..3) {
                0 => loads().period(period as u64),
                _ => loads().frequency(hertz as u64),
            },
            watched: [
                Watched::Task,
                Watched::Cpu,
                Watched::Sibling,
                Watched::Children,
            ][random.usize(..4)],
            neighbour: match random.u8(..8) {
                0 => Neighbour::Event(tiny_period()),
                1 => Neighbour::Event(cycles().frequency(4000)),
                2 => Neighbour::Task(0),
                _ => Neighbour::None,
            },
            speed_steps: random.u8(..4) == 0,
        }
    }

    /// Runs the program, and returns the share of each of its loops.
    pub fn run(&self) -> io::Result<Vec<Share>> {
        system::pin_to(0)?;
        let done = AtomicBool::new(false);
        thread::scope(|scope| {
            let mut _event = None;
            match self.neighbour {
                Neighbour::None => {}
                Neighbour::Event(attr) => _event = Some(attr.open(Target::Cpu(0))?),
                Neighbour::Task(cpu) => {
                    let done = &done;
                    scope.spawn(move || disturb(cpu, done).expect("the neighbour's event opens"));
                }
            }
            // Near the top of the first thread's stack, the core cuts a sample's copy of the stack
            // to a size that need not be a multiple of 8 on a 32-bit kernel, and then warns of
            // that.
            let shares = scope.spawn(|| self.profile()).join();
            done.store(true, Relaxed);
            shares.expect("the program does not panic")
        })
    }

    fn open(&self) -> io::Result<(Event, Option<Event>)> {
        let attr = self.attr.sampling(sample::IP | sample::PERIOD);
        match self.watched {
            Watched::Task => Ok((attr.open(Target::ThisThread)?, None)),
            Watched::Cpu => Ok((attr.open(Target::Cpu(0))?, None)),
            Watched::Sibling => {
                let leader = cycles().open(Target::ThisThread)?;
                Ok((attr.open_in(&leader)?, Some(leader)))
            }
            // An event that is not inherited keeps the core from lending the parent's to a child.
            Watched::Children => {
                let own = cycles().open(Target::ThisThread)?;
                Ok((
                    attr.with(flag::INHERIT).open(Target::ThisThreadOn(0))?,
                    Some(own),
                ))
            }
        }
    }

    fn profile(&self) -> io::Result<Vec<Share>> {
        let mut tallies: Vec<Tally> = self
            .phases
            .iter()
            .map(|phase| Tally::new(phase.0))
            .collect();
        tallies.dedup_by_key(|tally| tally.code.name);
        let (event, _other) = self.open()?;
        let mut ring = event.map(RING_PAGES)?;
        let mut random = fastrand::Rng::with_seed(1);
        let (end, mut slow) = (Instant::now() + self.length, false);
        let mut last_step = Instant::now();
        while Instant::now() < end {
            let mut round = || self.round(&mut tallies, &mut random);
            match self.watched {
                Watched::Children => thread::scope(|scope| drop(scope.spawn(round))),
                _ => round(),
            }
            if self.speed_steps && last_step.elapsed() > Duration::from_millis(50) {
                slow = !slow;
                fs::write(CLOCK_SPEED, if slow { "250000" } else { "1000000" })?;
                last_step = Instant::now();
            }
            if ring.pending() > RING_PAGES << 11 {
                drain(&event, &mut ring, &mut tallies)?;
            }
        }
        if slow {
            fs::write(CLOCK_SPEED, "1000000")?;
        }
        drain(&event, &mut ring, &mut tallies)?;

        let per_turn = |code: Loop| match self.attr.config {
            LOADS => code.per_turn.loads,
            _ => code.per_turn.instructions,
        };
        let events = |tally: &Tally| tally.turns * f64::from(per_turn(tally.code));
        let sum = |of: &dyn Fn(&Tally) -> f64| tallies.iter().map(of).sum::<f64>();
        let (all_events, weights) = (sum(&events), sum(&|tally| tally.weight).max(1.0));
        let mean_weight = sum(&|tally| tally.squares).max(1.0) / weights;
        let share = |tally: &Tally| {
            let truth = events(tally) / all_events;
            // A loop's own samples tell of their weights, unless they are too few.
            let own = (tally.squares / weights).max(truth * mean_weight);
            let others = mean_weight - tally.squares / weights;
            let others = others.max((1.0 - truth) * mean_weight);
            Share {
                name: tally.code.name,
                truth,
                found: tally.weight / weights,
                deviation: ((own * (1.0 - truth).powi(2) + others * truth.powi(2)) / weights)
                    .sqrt(),
            }
        };
        Ok(tallies.iter().map(share).collect())
    }

    fn round(&self, tallies: &mut [Tally], random: &mut fastrand::Rng) {
        for &(code, instructions) in &self.phases {
            let varied = random.u32(instructions * 4 / 5..=instructions * 6 / 5);
            let turns = (varied / code.per_turn.instructions).max(1);
            code.run(turns);
            let own = tallies
                .iter_mut()
                .find(|tally| tally.code.name == code.name);
            own.expect("each loop has a tally").turns += f64::from(turns);
            if !self.pause.is_zero() {
                thread::sleep(self.pause);
            }
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (code, instructions) in &self.phases {
            write!(f, "{} for {instructions}, ", code.name)?;
        }
        let rule = |attr: Attr| match attr.flags & flag::FREQ {
            0 => format!("-c {}", attr.sample_period),
            _ => format!("-F {}", attr.sample_period),
        };
        write!(
            f,
            "pauses of {:?}, {}, {:?}",
            self.pause,
            rule(self.attr),
            self.watched
        )?;
        match self.neighbour {
            Neighbour::None => {}
            Neighbour::Event(attr) => write!(f, ", beside {}", rule(attr))?,
            Neighbour::Task(cpu) => write!(f, ", beside a task on CPU {cpu}")?,
        }
        f.write_str(if self.speed_steps {
            ", speed steps"
        } else {
            ""
        })
    }
}

/// What a loop has done, and the weights of its samples.
struct Tally {
    code: Loop,
    turns: f64,
    weight: f64,
    squares: f64,
}

impl Tally {
    fn new(code: Loop) -> Self {
        Self {
            code,
            turns: 0.0,
            weight: 0.0,
            squares: 0.0,
        }
    }
}

/// Adds the samples to the tallies. A driver may throttle, but the ring must lose nothing.
fn drain(event: &Event, ring: &mut Ring, tallies: &mut [Tally]) -> io::Result<()> {
    event.disable()?;
    for record in ring.records() {
        match record {
            Record::Sample(sample) => {
                let weight = sample.period as f64;
                for tally in tallies
                    .iter_mut()
                    .filter(|tally| tally.code.contains(sample.ip))
                {
                    tally.weight += weight;
                    tally.squares += weight * weight;
                }
            }
            Record::Lost { .. } => return Err(io::Error::other("samples were lost")),
            _ => {}
        }
    }
    event.enable()
}

fn disturb(cpu: usize, done: &AtomicBool) -> io::Result<()> {
    system::pin_to(cpu)?;
    let _event = tiny_period().open(Target::ThisThread)?;
    while !done.load(Relaxed) {
        SPIN.run(1000);
    }
    Ok(())
}
