// SPDX-License-Identifier: GPL-2.0

//! A sample of the walk has just the branches that the walk took last.
//!
//! The sample's registers tell which turn it is in, so there is one right stack.

use super::*;
use crate::{
    program::TAKEN_BRANCHES,
    walk::{self, Walk},
};
use perf_event::{branch_type::*, system, BranchEntry};
use std::{sync::Barrier, thread, time::Duration};
use workloads::TIGHT;

pub const TESTS: &[Test] = &[
    ("branch/exact: u", || {
        one_event(cycles(USER_BRANCHES), 25_000, 100, FULL_IN_USER)
    }),
    ("branch/exact: u and k", || {
        one_event(cycles(ALL_BRANCHES), 30_000, 100, FULL_WITH_KERNEL)
    }),
    ("branch/exact: at a frequency", || {
        one_event(
            cycles(USER_BRANCHES).frequency(4000),
            40_000,
            100,
            FULL_IN_USER,
        )
    }),
    ("branch/exact: the densest branches", || {
        one_event(cycles(USER_BRANCHES), 150_000, 0, FULL_IN_USER)
    }),
    ("branch/exact: long blocks", || {
        one_event(cycles(USER_BRANCHES), 32_000, 300, FULL_IN_USER)
    }),
    (
        "with-entry-hook: samples closer than a stack is deep",
        close_samples,
    ),
    (
        "with-entry-hook: a precise sample is at its branch",
        precise,
    ),
    ("branch/exact: a rare event", rare_event),
    ("branch/exact: any_call", || filtered(branch::ANY_CALL)),
    ("branch/exact: any_ret", || filtered(branch::ANY_RETURN)),
    ("branch/exact: ind_call", || filtered(branch::IND_CALL)),
    ("branch/exact: cond", || filtered(branch::COND)),
    (
        "branch/exact: two events with their own filters",
        two_events,
    ),
    ("branch/exact: both cores at once", || {
        both_cores(cycles(USER_BRANCHES).frequency(1000), 120_000)
    }),
    ("branch/exact: both cores tracing all the time", || {
        let attr = with_branches(Attr::raw(TAKEN_BRANCHES).period(4001), USER_BRANCHES);
        both_cores(attr, 60_000)
    }),
    ("branch/exact: beside an idle core", beside_idle_core),
    (
        "branch/exact: beside a core in a tight loop",
        beside_tight_loop,
    ),
];

const SOFTWARE_INCREMENT: u64 = 0x00;
const STORES: u64 = 0x07;

/// The branches of a walk, and where in those each turn begins.
pub struct Truth {
    history: Vec<BranchEntry>,
    turns: Vec<usize>,
    padding: u32,
}

fn passes(filter: u64, entry: &BranchEntry) -> bool {
    let wanted_by = match entry.kind {
        CALL => branch::ANY_CALL,
        IND_CALL => branch::ANY_CALL | branch::IND_CALL,
        RET => branch::ANY_RETURN,
        COND_RET => branch::ANY_RETURN | branch::COND,
        COND => branch::COND,
        _ => 0,
    };
    filter & (wanted_by | branch::ANY) != 0
}

/// After an interrupt in an `IT` block, the driver cannot see that its branch has a condition.
fn unconditional(entry: &BranchEntry) -> BranchEntry {
    let kind = match entry.kind {
        COND => UNCOND,
        COND_RET => RET,
        other => other,
    };
    BranchEntry { kind, ..*entry }
}

impl Truth {
    pub fn new(turns: u32, padding: u32) -> Self {
        let (mut history, mut starts) = (Vec::new(), Vec::new());
        for turn in Walk::new().predict(turns, padding) {
            starts.push(history.len());
            history.extend(turn);
        }
        Self {
            history,
            turns: starts,
            padding,
        }
    }

    pub fn run(&self) {
        Walk::new().run(self.turns.len() as u32, self.padding);
    }

    /// Returns how many branches the walk had taken at the address of `sample`, by its stack. That
    /// is in the turn of its registers, or a little earlier.
    fn place(&self, sample: &Sample) -> Option<usize> {
        let turn = self
            .turns
            .len()
            .checked_sub(*sample.regs_user.first()? as usize)?;
        let near = *self.turns.get(turn.checked_sub(4)?)?..*self.turns.get(turn + 1)?;
        let stack = || sample.branches.iter().map(unconditional);
        near.rev().find(|&taken| {
            let before = self.history[..taken].iter().rev().take(DEPTH);
            before.map(unconditional).eq(stack())
                && (self.history[taken - 1].to..=self.history[taken].from).contains(&sample.ip)
        })
    }

    /// Checks the samples that are well within the walk, and returns the length of each one's stack.
    pub fn check(&self, samples: &[Sample], filter: u64) -> Result<Vec<usize>> {
        let (mut lengths, mut mistyped) = (Vec::new(), 0);
        for sample in samples.iter().filter(|sample| sample.in_user()) {
            let [left, pc] = sample.regs_user[..] else {
                continue;
            };
            // The count goes down with a turn's first instruction.
            let begun = u64::from(pc != walk::code().start.into());
            let turn = (self.turns.len() as u64).wrapping_sub(left + begun) as usize;
            if !walk::code().contains(&(pc as u32)) || !(100..self.turns.len() - 1).contains(&turn)
            {
                continue;
            }
            let own = |entry: &&BranchEntry| entry.from.max(entry.to) < KERNEL_START;
            let stack = Vec::from_iter(sample.branches.iter().filter(own).copied());
            let expected = |taken: usize| {
                let before = self.history[..taken]
                    .iter()
                    .rev()
                    .filter(|entry| passes(filter, entry));
                Vec::from_iter(before.take(stack.len()).copied())
            };
            let is_at_pc = |&taken: &usize| {
                (self.history[taken - 1].to..=self.history[taken].from).contains(&pc)
            };
            let moments = (self.turns[turn]..self.turns[turn + 1]).filter(is_at_pc);
            let candidates = Vec::from_iter(moments.map(expected));
            let fits = |expected: &Vec<_>| {
                stack
                    .iter()
                    .map(unconditional)
                    .eq(expected.iter().map(unconditional))
            };
            check(
                candidates.iter().any(fits),
                format_args!(
                    "at {pc:#x} in turn {turn}: got {:x?}, expected {candidates:x?}",
                    sample.branches
                ),
            )?;
            mistyped += usize::from(!candidates.contains(&stack));
            lengths.push(sample.branches.len());
        }
        check(
            20 * mistyped <= lengths.len(),
            format_args!("{mistyped} stacks have a wrong type"),
        )?;
        Ok(lengths)
    }
}

fn one_event(attr: Attr, turns: u32, padding: u32, percent: usize) -> Result {
    let truth = Truth::new(turns, padding);
    let samples = samples_of(attr, Target::ThisThread, || truth.run())?;
    check_full(truth.check(&samples, attr.branch_sample_type)?, percent)
}

/// Sixteen branches of one kind can be further apart than a sample can afford to look. But a stack
/// has at least as many as a full one without the filter would have.
fn filtered(kind: u64) -> Result {
    let (attr, truth) = (cycles(branch::USER | kind), Truth::new(60_000, 30));
    let lengths = truth.check(&samples_of(attr, Target::ThisThread, || truth.run())?, kind)?;
    check_full(lengths.clone(), 0)?;
    let of_kind = truth.history.iter().filter(|entry| passes(kind, entry));
    let least = (DEPTH * of_kind.count()) as f64 / truth.history.len() as f64;
    let mean = lengths.iter().sum::<usize>() as f64 / lengths.len() as f64;
    check(mean >= least, format_args!("the mean is below {least:.1}"))
}

/// The second event's samples fall a little further behind the first's each time, and always by
/// less than a stack is deep. Only the entry hook keeps the first's interrupt out of that distance.
fn close_samples() -> Result {
    let truth = Truth::new(90_000, 100);
    let every = |period| {
        let attr = cycles(USER_BRANCHES).period(period);
        attr.with(flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV)
    };
    let first = every(500_003).open(Target::ThisThread)?;
    let second = every(500_015).open_in(&first)?;
    let mut rings = [first.map(64)?, second.map(64)?];
    second.enable()?;
    first.enable()?;
    truth.run();
    first.disable()?;
    let [first, second] = [rings[0].samples()?, rings[1].samples()?];
    let is_close = |(a, b): &(&Sample, &Sample)| {
        a.regs_user != b.regs_user && a.regs_user[0].abs_diff(b.regs_user[0]) <= 2
    };
    let close = first.iter().zip(&second).filter(is_close).count();
    println!(
        "# {close} of {} samples are just after another",
        second.len()
    );
    check(2 * close > second.len(), "too few samples are close")?;
    check_full(truth.check(&second, USER_BRANCHES)?, FULL_IN_USER)
}

/// Nothing but the walk takes branches between two of its samples, so they are a period apart in
/// its history, however many it takes before each interrupt comes.
fn precise() -> Result {
    const TAKEN: usize = 7001;
    let truth = Truth::new(100_000, 120);
    let attr = Attr::raw(TAKEN_BRANCHES).period(TAKEN as u64);
    let modes = flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV;
    let attr = with_branches(attr.with(modes | flag::PRECISE_IP_1), USER_BRANCHES);
    let samples = samples_of(attr, Target::ThisThread, || truth.run())?;
    let places = Vec::from_iter(samples.iter().map(|sample| truth.place(sample)));
    let steps = places
        .windows(2)
        .filter_map(|pair| Some(pair[1]? - pair[0]?));
    let mut steps = Vec::from_iter(steps);
    steps.sort_unstable();
    check(steps.len() >= 40, "there are too few full stacks")?;
    // The entry code adds a few branches of its own, and more if a tick comes.
    let usual = steps[steps.len() / 2];
    let even = steps.iter().filter(|&&step| step == usual).count();
    println!("# {even} of {} are {usual} branches apart", steps.len());
    check(
        (TAKEN - 8..=TAKEN).contains(&usual),
        "that is not the period",
    )?;
    check(4 * even >= 3 * steps.len(), "they are not evenly spaced")
}

/// Only some legs store, and there are none for a long time before.
fn rare_event() -> Result {
    let truth = Truth::new(2000, 10);
    let attr = with_branches(Attr::raw(STORES).period(2503), USER_BRANCHES);
    let samples = samples_of(attr, Target::ThisThread, || {
        for _ in 0..180 {
            TIGHT.run(20_000);
            truth.run();
        }
    })?;
    check_full(truth.check(&samples, USER_BRANCHES)?, FULL_IN_USER)
}

/// With the same period, they have their samples in the same interrupt.
fn two_events() -> Result {
    let truth = Truth::new(20_000, 100);
    for filters in [
        [USER_BRANCHES, USER_BRANCHES],
        [branch::USER | branch::ANY_CALL, ALL_BRANCHES],
    ] {
        let mut inner = Ok(Vec::new());
        let outer = samples_of(cycles(filters[0]), Target::ThisThread, || {
            inner = samples_of(cycles(filters[1]), Target::ThisThread, || truth.run());
        })?;
        check(
            outer
                .iter()
                .flat_map(|s| &s.branches)
                .all(|b| b.from.max(b.to) < KERNEL_START),
            "u has the kernel",
        )?;
        let percent = if filters[0] == filters[1] {
            FULL_IN_USER
        } else {
            0
        };
        check_full(truth.check(&outer, filters[0])?, percent)?;
        check_full(truth.check(&inner?, filters[1])?, percent)?;
    }
    Ok(())
}

/// Samples a walk on the first core while the second is sampled in `other`.
pub fn beside(attr: Attr, truth: &Truth, other: impl FnOnce() + Send) -> Result<[Vec<Sample>; 2]> {
    let together = Barrier::new(2);
    let on = |cpu, work: Box<dyn FnOnce() + Send + '_>| {
        system::pin_to(cpu)?;
        samples_of(attr, Target::ThisThread, || {
            together.wait();
            work();
        })
    };
    thread::scope(|scope| {
        let first = scope.spawn(|| on(0, Box::new(|| truth.run())));
        let second = scope.spawn(|| on(1, Box::new(other)));
        Ok([
            first.join().expect("no panic")?,
            second.join().expect("no panic")?,
        ])
    })
}

fn both_cores(attr: Attr, turns: u32) -> Result {
    let truths = [Truth::new(turns, 100), Truth::new(turns * 5 / 3, 50)];
    let samples = beside(attr, &truths[0], || truths[1].run())?;
    truths.iter().zip(samples).try_for_each(|(truth, samples)| {
        check_full(truth.check(&samples, USER_BRANCHES)?, FULL_BESIDE_A_CORE)
    })
}

/// The other core is about to have a sample all the time, and now and then changes its task.
fn beside_idle_core() -> Result {
    let rare = with_branches(Attr::raw(SOFTWARE_INCREMENT).period(100), USER_BRANCHES);
    let idle = rare.open(Target::Cpu(1))?;
    idle.enable()?;
    let truth = Truth::new(50_000, 100);
    let samples = thread::scope(|scope| {
        scope.spawn(|| {
            system::pin_to(1).expect("it is online");
            (0..40).for_each(|_| thread::sleep(Duration::from_micros(500)));
        });
        system::pin_to(0)?;
        samples_of(cycles(USER_BRANCHES), Target::ThisThread, || truth.run())
    })?;
    system::unpin()?;
    check_full(truth.check(&samples, USER_BRANCHES)?, FULL_BESIDE_A_CORE)
}

fn beside_tight_loop() -> Result {
    let truth = Truth::new(40_000, 100);
    let samples = beside(cycles(USER_BRANCHES).frequency(2000), &truth, || {
        TIGHT.run(2_000_000)
    })?;
    check_full(truth.check(&samples[0], USER_BRANCHES)?, 0)
}
