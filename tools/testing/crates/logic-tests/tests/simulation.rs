// SPDX-License-Identifier: GPL-2.0

//! A CPU in continuous time, which runs a program and drives its counters as the engine does.
//!
//! An interrupt takes time, comes a little late, and has events of its own.

use crate::logic::{
    budget::{self, Account, Window, READINGS},
    counter::{Counter, Register},
    frequency::Frequency,
    period::{Origin, Period, Rule},
    units::{Clocks, Nanos, Timestamp, Value},
};
use crate::random::Random;
use std::cell::Cell;

/// The instructions from an overflow to its interrupt, on the way in, in the handler with and
/// without a sample, and on the way out. They are those of the lab's Cortex-A9.
const SKID: f64 = 32.0;
const ENTRY: f64 = 300.0;
const SAMPLE: f64 = 1100.0;
const NO_SAMPLE: f64 = 250.0;
const EXIT: f64 = 250.0;
const CLOCK_READING: f64 = 54.0;

/// What a handler adds if it has to plan a block.
const NEXT_BLOCK: f64 = 350.0;

/// The instructions of a tick before it restarts an event, and after.
const HALF_TICK: f64 = 1500.0;
const TICK_NS: f64 = 1e7;

/// A stretch of a program.
#[derive(Clone, Copy, Debug)]
pub struct Phase {
    /// Which function runs. With `None` the CPU is idle.
    pub function: Option<usize>,
    /// Its length at full speed.
    pub ns: f64,
    pub events_per_instruction: f64,
}

/// What an event asks for.
#[derive(Clone, Copy, Debug)]
pub enum Sampling {
    Period(u64),
    Frequency(u64),
}

#[derive(Clone, Debug)]
pub struct Workload {
    /// They repeat, each time with lengths that differ by up to `jitter` of themselves.
    pub phases: Vec<Phase>,
    pub jitter: f64,
    pub length_ns: f64,
    pub sampling: Sampling,
    pub ns_per_instruction: f64,
    /// The CPU runs at full speed and at a quarter of that by turns, for this long each.
    pub speed_step_ns: f64,
    pub clock_step_ns: f64,
    /// A new task with a copy of the event takes over this often.
    pub lifetime_ns: f64,
    /// The events in each of an interrupt's instructions.
    pub handler_density: f64,
    /// The period of a second event on the CPU, which counts instructions.
    pub neighbour: Option<u64>,
}

impl Workload {
    /// A second of one function that has an event in each instruction.
    pub fn steady(sampling: Sampling) -> Self {
        Self {
            phases: vec![Phase::busy(0, 1e6, 1.0)],
            jitter: 0.0,
            length_ns: 1e9,
            sampling,
            ns_per_instruction: 2.0,
            speed_step_ns: f64::INFINITY,
            clock_step_ns: 1.0,
            lifetime_ns: f64::INFINITY,
            handler_density: 1.0,
            neighbour: None,
        }
    }

    /// Returns how far off a share can be with any driver that keeps a fixed period exact.
    ///
    /// The run's first period is whole and its last is not. And an interrupt's own events count
    /// toward the next period, which is fair only if each has them: a new task's first has none.
    pub fn error_of_exact_period(&self, share: f64, samples: f64) -> f64 {
        let Sampling::Period(events) = self.sampling else {
            return 0.0;
        };
        let own = (ENTRY + SAMPLE + EXIT) * self.handler_density / events as f64;
        let of_tasks = if self.lifetime_ns.is_finite() {
            own.min(0.5) * 2.0
        } else {
            0.0
        };
        0.5 / samples + of_tasks * share * (1.0 - share)
    }
}

impl Phase {
    pub fn busy(function: usize, ns: f64, events_per_instruction: f64) -> Self {
        Self {
            function: Some(function),
            ns,
            events_per_instruction,
        }
    }

    pub fn idle(ns: f64) -> Self {
        Self {
            function: None,
            ns,
            events_per_instruction: 0.0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub ns: f64,
    pub function: usize,
    pub weight: f64,
}

/// What one run gave.
#[derive(Default)]
pub struct Run {
    pub samples: Vec<Sample>,
    /// The events that each function really had.
    pub truth: Vec<f64>,
    /// What the driver counted, and what the hardware did.
    pub count: u64,
    pub true_count: f64,
    pub ns: f64,
    pub idle_ns: f64,
    pub interrupt_ns: f64,
    pub wake_ups: f64,
    pub was_overloaded: bool,
}

/// A 32-bit counter. It counts fractions of events, so that a low rate has an even course.
#[derive(Default)]
pub struct Hardware {
    /// How far it is past its overflow.
    past: Cell<f64>,
    pub flag: Cell<bool>,
    pub clocks: Cell<Clocks>,
}

impl Hardware {
    pub fn count(&self, events: f64) {
        let before = self.past.replace(self.past.get() + events);
        self.flag
            .set(self.flag.get() || (before < 0.0 && self.past.get() >= 0.0));
    }

    pub fn left(&self) -> f64 {
        -self.past.get()
    }
}

impl Register for Hardware {
    fn read(&self) -> Value {
        Value(u64::from(self.past.get().floor() as i64 as u32))
    }

    fn set(&self, value: Value) {
        self.flag.set(false);
        self.replace(value);
    }

    fn replace(&self, value: Value) -> Value {
        let (before, fraction) = (self.read(), self.past.get() - self.past.get().floor());
        self.past
            .set(f64::from(value.past_overflow()) + fraction.min(0.999));
        before
    }

    fn rewind(&self, events: u32) -> Value {
        self.replace(self.read().minus(events))
    }

    fn clocks(&self) -> Clocks {
        self.clocks.get()
    }
}

struct Event {
    hardware: Hardware,
    counter: Counter,
    account: Account,
}

impl Event {
    fn new(sampling: Sampling, parent: Option<&Self>, random: &mut Random) -> Self {
        let rule = match sampling {
            Sampling::Period(events) => Rule::Fixed(events),
            Sampling::Frequency(hertz) => {
                let guess = parent.map_or(1, |parent| parent.period().mean());
                Rule::Frequency(Frequency::new(hertz, guess))
            }
        };
        let mut period = Period::new(rule, false, random.next() as u32);
        if let (Sampling::Period(events), Some(_)) = (sampling, parent) {
            period.set_left(events as i64);
            period.stagger();
        }
        Self {
            hardware: Hardware::default(),
            counter: Counter::new(Some(period)),
            account: Account::default(),
        }
    }

    fn period(&self) -> &Period {
        self.counter.period.as_ref().expect("it samples")
    }
}

struct Cpu<'a> {
    workload: &'a Workload,
    /// The event under test, and its neighbour.
    events: Vec<Event>,
    window: Window,
    phase: usize,
    /// What is left of the phase, at full speed.
    phase_ns: f64,
    epoch_ns: f64,
    run: Run,
    random: &'a mut Random,
}

impl Cpu<'_> {
    fn slowness(&self) -> f64 {
        [1.0, 4.0][(self.run.ns / self.workload.speed_step_ns) as usize % 2]
    }

    fn clock(&self) -> u64 {
        let step = self.workload.clock_step_ns;
        (((self.run.ns + self.epoch_ns) / step).floor() * step) as u64
    }

    /// Executes instructions, of which each has so many events.
    fn execute(&mut self, instructions: f64, density: f64) -> f64 {
        let ns = instructions * self.workload.ns_per_instruction * self.slowness();
        self.run.ns += ns;
        self.run.true_count += instructions * density;
        for (event, density) in self.events.iter().zip([density, 1.0]) {
            event.hardware.count(instructions * density);
        }
        ns
    }

    fn kernel(&mut self, instructions: f64) {
        let instructions = instructions * self.random.between(0.9, 1.1);
        self.run.interrupt_ns += self.execute(instructions, self.workload.handler_density);
    }

    /// Runs the program for up to so many instructions, or to the end of its phase.
    fn program(&mut self, most: f64) -> f64 {
        let (phase, pace) = (
            self.workload.phases[self.phase],
            self.workload.ns_per_instruction,
        );
        let mut instructions = 0.0;
        if let Some(function) = phase.function {
            instructions = most.min(self.phase_ns / pace);
            self.execute(instructions, phase.events_per_instruction);
            self.run.truth[function] += instructions * phase.events_per_instruction;
            self.phase_ns -= instructions * pace;
        } else {
            self.run.ns += self.phase_ns;
            self.run.idle_ns += std::mem::take(&mut self.phase_ns);
            self.run.wake_ups += 1.0;
        }
        if self.phase_ns < 1e-3 {
            self.phase = (self.phase + 1) % self.workload.phases.len();
            let jitter = self.random.between(-1.0, 1.0) * self.workload.jitter;
            self.phase_ns = self.workload.phases[self.phase].ns * (1.0 + jitter);
        }
        instructions
    }

    fn read_clocks(&self) {
        let (ns, wake_ups) = (self.clock(), self.run.wake_ups as u32);
        self.events
            .iter()
            .for_each(|event| event.hardware.clocks.set(Clocks { ns, wake_ups }));
    }

    fn is_flagged(&self) -> bool {
        self.events.iter().any(|event| event.hardware.flag.get())
    }

    fn interrupts(&mut self, function: Option<usize>, mut origin: Origin) {
        while self.is_flagged() {
            origin = self.interrupt(function, origin);
        }
    }

    /// Handles an interrupt, and returns the origin of an overflow that happens in it.
    fn interrupt(&mut self, function: Option<usize>, mut origin: Origin) -> Origin {
        self.kernel(ENTRY);
        let flagged = [0, 1].map(|index| {
            self.events
                .get(index)
                .is_some_and(|event| event.hardware.flag.take())
        });
        let is_overloaded =
            |cpu: &Self, index: usize| flagged[index] && cpu.events[index].period().floor.binds;
        let own_origin = |cpu: &Self| match (
            is_overloaded(cpu, 0) || is_overloaded(cpu, 1),
            cpu.events.len(),
        ) {
            (true, _) => Origin::Overload,
            (false, 1) if !cpu.events[0].counter.is_near_overflow() => Origin::Program,
            (false, _) => Origin::Interrupt,
        };
        if flagged == [true; 2] {
            origin = origin.max(own_origin(self));
        }
        for index in (0..2).filter(|&index| flagged[index]) {
            let start = self.clock();
            let event = &mut self.events[index];
            let (mut count, weight) = event.counter.overflow(&event.hardware, None);
            let period = self.events[index]
                .counter
                .period
                .as_mut()
                .expect("it samples");
            let delivers = weight != 0 && period.takes(origin);
            if let (0, true, Some(function)) = (index, delivers, function) {
                let (ns, weight) = (self.run.ns, weight as f64);
                self.run.samples.push(Sample {
                    ns,
                    function,
                    weight,
                });
            }
            self.kernel(if delivers { SAMPLE - NO_SAMPLE } else { 0.0 });
            let is_exact = self.events[index]
                .counter
                .period
                .as_ref()
                .is_some_and(Period::is_exact);
            self.kernel(NO_SAMPLE + if is_exact { 0.0 } else { NEXT_BLOCK });
            self.read_clocks();

            let (end, overloaded) = (self.clock(), is_overloaded(self, index));
            let event = &mut self.events[index];
            count += event.counter.reload(&event.hardware, delivers);
            if self.window.is_ending() {
                self.kernel(CLOCK_READING * f64::from(READINGS));
            }
            let (now, event) = (self.clock(), &mut self.events[index]);
            let [handler, reading] = [end - start, now - end].map(|ns| Nanos(ns as u32));
            let cost = budget::cost(handler, reading, 1);
            if !self.window.is_ending() {
                self.window.charge(&event.account);
            } else if self.window.end(
                &mut event.account,
                (cost, Timestamp::new(now)),
                1,
                overloaded,
            ) {
                event.counter.period.as_mut().map(Period::slow_down);
            }
            if index == 0 {
                self.run.count += count;
                self.run.was_overloaded |= overloaded;
            }
        }
        self.kernel(EXIT);
        match own_origin(self) {
            Origin::Program => Origin::Program,
            own => own.max(origin),
        }
    }

    /// Restarts an event that has a frequency. An overflow in the tick is billed to no code.
    fn tick(&mut self) {
        self.kernel(HALF_TICK);
        self.restart(None);
        self.kernel(HALF_TICK);
        self.interrupts(None, Origin::Interrupt);
    }

    /// Stops the event, and starts it or its `heir`.
    fn restart(&mut self, heir: Option<Event>) {
        self.read_clocks();
        let event = &mut self.events[0];
        self.run.count += event.counter.stop(&event.hardware);
        if let Some(heir) = heir {
            (event.counter, event.account) = (heir.counter, heir.account);
        }
        event.counter.start(&event.hardware);
    }
}

impl Workload {
    pub fn run(&self, random: &mut Random) -> Run {
        let mut events = vec![Event::new(self.sampling, None, random)];
        events.extend(
            self.neighbour
                .map(|period| Event::new(Sampling::Period(period), None, random)),
        );
        let functions = self.phases.iter().filter_map(|phase| phase.function).max();
        let mut next_tick = random.between(0.0, TICK_NS);
        let mut cpu = Cpu {
            workload: self,
            events,
            window: Window::default(),
            phase: 0,
            phase_ns: self.phases[0].ns * (1.0 + random.between(-1.0, 1.0) * self.jitter),
            epoch_ns: random.between(1e9, 1e12),
            run: Run {
                truth: vec![0.0; functions.map_or(0, |last| last + 1)],
                ..Run::default()
            },
            random,
        };
        cpu.read_clocks();
        cpu.events
            .iter_mut()
            .for_each(|event| event.counter.start(&event.hardware));

        let (mut next_task, mut parent) = (self.lifetime_ns, None);
        while cpu.run.ns < self.length_ns {
            let phase = self.phases[cpu.phase];
            let until = next_tick.min(next_task).min(self.length_ns) - cpu.run.ns;
            let densities = cpu.events.iter().zip([phase.events_per_instruction, 1.0]);
            let to_overflow = densities.map(|(event, density)| event.hardware.left() / density);
            let most = to_overflow.fold(until / self.ns_per_instruction / cpu.slowness(), f64::min);
            cpu.program(most.max(0.0) + 1e-3);

            if cpu.is_flagged() {
                // No driver can tell the code that has overflowed from what runs until the
                // interrupt comes. That is the hardware's error, so the sample shows the former.
                let mut skid = SKID;
                while self.phases[cpu.phase].function.is_some() && skid > 0.0 {
                    skid -= cpu.program(skid);
                }
                cpu.interrupts(phase.function, Origin::Program);
            }
            if cpu.run.ns >= next_task {
                // Each copy is made from the first task's event.
                let first = parent.get_or_insert_with(|| Event {
                    hardware: Hardware::default(),
                    ..cpu.events[0]
                });
                let heir = Event::new(self.sampling, Some(first), cpu.random);
                cpu.restart(Some(heir));
                next_task = cpu.run.ns + self.lifetime_ns * cpu.random.between(0.5, 1.5);
            }
            if cpu.run.ns >= next_tick {
                next_tick += ((cpu.run.ns - next_tick) / TICK_NS).floor() * TICK_NS + TICK_NS;
                if matches!(self.sampling, Sampling::Frequency(_)) {
                    cpu.tick();
                }
            }
        }
        cpu.restart(None);
        cpu.run
    }
}
