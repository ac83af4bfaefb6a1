// SPDX-License-Identifier: GPL-2.0

//! The decoder gives the branches that a core took, newest first, and stops at whatever hides them.

use crate::{
    cases,
    decode::{code::Memory, frames::Frame, Branch, Decoder, Kind, Moment, Outcome, Trace},
    hardware::{format, interleave, with_id, Core},
    program::{Effect, Program, BASE},
    random,
};
use fastrand::Rng;
use tap::{check, Result, Test};

pub const TESTS: &[Test] = &[
    ("stacks/one core", || each_case(one_core)),
    ("stacks/beside another core", || each_case(two_cores)),
    ("stacks/all of a short trace", || each_case(short_trace)),
    ("stacks/none from before a task switch", || {
        each_case(task_switch)
    }),
    ("stacks/none from before an overflow", || {
        each_case(overflow)
    }),
    ("stacks/none from a buffer's torn start", || {
        each_case(torn_start)
    }),
    ("stacks/none from before a call that changes code", || {
        each_case(system_call)
    }),
    ("stacks/none from code that is gone", || {
        each_case(missing_code)
    }),
    ("stacks/none from a branch that was patched", || {
        each_case(patched_branch)
    }),
    ("stacks/none of the sample's own interrupt", own_interrupt),
];

pub const ID: u8 = 0x15;
const OTHER_CORE: u8 = 0x23;
pub const DEPTH: usize = 16;

/// A sample of user space, at the end of `frames`.
pub fn trace_of(frames: &[Frame]) -> Trace {
    Trace {
        frames: frames.len(),
        id: ID,
        alone: false,
        moment: Moment::End,
        addresses: (0, 0xbeff_ffff),
        code_has_changed: false,
        budget: u32::MAX,
    }
}

pub fn decode(
    decoder: &mut Decoder,
    trace: &Trace,
    frames: &[Frame],
    memory: impl Memory,
) -> (Vec<Branch>, Outcome) {
    let mut stack = Vec::new();
    let take = |branch| {
        stack.push(branch);
        stack.len() < DEPTH
    };
    let outcome = decoder.decode(
        trace,
        |first, read: &mut [Frame]| read.copy_from_slice(&frames[first..][..read.len()]),
        memory,
        take,
    );
    (stack, outcome)
}

fn stack_of(frames: &[Frame], memory: impl Memory) -> Vec<Branch> {
    decode(&mut Decoder::new(), &trace_of(frames), frames, memory).0
}

/// The same, from a decoder that has had up to two samples in `program` as it was before.
fn stack_after_change(
    program: &Program,
    random: &mut Rng,
    frames: &[Frame],
    memory: impl Memory,
) -> Vec<Branch> {
    let (mut decoder, trace) = (Decoder::new(), trace_of(frames));
    for _ in 0..random.u8(..3) {
        decode(&mut decoder, &trace, frames, program);
    }
    decode(&mut decoder, &trace, frames, memory).0
}

/// Checks that `stack` is the end of `history`, and has at least `least` of it.
fn check_end(stack: &[Branch], history: &[Branch], least: usize) -> Result {
    let expected = Vec::from_iter(history.iter().rev().take(DEPTH).copied());
    check(
        expected.starts_with(stack) && stack.len() >= least.min(expected.len()),
        format_args!("got {stack:x?}, expected {expected:x?}"),
    )
}

fn each_case(case: fn(&Program, &mut Rng) -> Result) -> Result {
    let mut random = random();
    let program = Program::new(&mut random)?;
    (0..cases(2000)).try_for_each(|_| case(&program, &mut random))
}

fn core_after<'a>(program: &'a Program, random: &mut Rng, branches: usize) -> Core<'a> {
    let mut core = Core::new(program, random, false);
    core.run(random.usize(..branches), true);
    core
}

fn one_core(program: &Program, random: &mut Rng) -> Result {
    let core = core_after(program, random, 200);
    let frames = format(with_id(ID, &core.trace));
    let trace = Trace {
        alone: random.bool(),
        ..trace_of(&frames)
    };
    // The later samples have runs that the decoder remembers.
    let mut decoder = Decoder::new();
    (0..3).try_for_each(|_| {
        let (stack, _) = decode(&mut decoder, &trace, &frames, program);
        check_end(&stack, &core.history, DEPTH)
    })
}

fn two_cores(program: &Program, random: &mut Rng) -> Result {
    let cores = [ID, OTHER_CORE].map(|id| (id, core_after(program, random, 200)));
    let streams = cores
        .each_ref()
        .map(|(id, core)| with_id(*id, &core.trace).collect());
    let frames = format(interleave(random, streams));
    check_end(&stack_of(&frames, program), &cores[0].1.history, DEPTH)
}

fn short_trace(program: &Program, random: &mut Rng) -> Result {
    let core = core_after(program, random, DEPTH / 2);
    let frames = format(with_id(ID, &core.trace));
    let (stack, outcome) = decode(&mut Decoder::new(), &trace_of(&frames), &frames, program);
    check_end(&stack, &core.history, DEPTH)?;
    let is_whole = core.history.len() < DEPTH;
    check(
        (outcome == Outcome::Whole) == is_whole,
        format_args!("{outcome:?}"),
    )
}

fn task_switch(program: &Program, random: &mut Rng) -> Result {
    let (before, after) = (
        core_after(program, random, 50),
        core_after(program, random, 20),
    );
    // A task that is interrupted at once has no trace at all.
    let (own, history) = if random.u8(..8) == 0 {
        (&[][..], &[][..])
    } else {
        (&after.trace[..], &after.history[..])
    };
    let frames = format(with_id(ID - 1, &before.trace).chain(with_id(ID, own)));
    let (stack, outcome) = decode(&mut Decoder::new(), &trace_of(&frames), &frames, program);
    check_end(&stack, history, DEPTH)?;
    check(outcome == Outcome::Cut, "the trace counts as whole")
}

fn overflow(program: &Program, random: &mut Rng) -> Result {
    let mut core = core_after(program, random, 50);
    core.overflow();
    core.run(random.usize(..20), true);
    check_end(
        &stack_of(&format(with_id(ID, &core.trace)), program),
        &core.history,
        DEPTH,
    )
}

fn torn_start(program: &Program, random: &mut Rng) -> Result {
    let core = core_after(program, random, 40);
    let frames = format(with_id(
        ID,
        &core.trace[random.usize(1..core.trace.len())..],
    ));
    check_end(&stack_of(&frames, program), &core.history, 0)
}

fn system_call(program: &Program, random: &mut Rng) -> Result {
    let mut core = Core::new(program, random, true);
    core.run(random.usize(..100), false);
    let frames = format(with_id(ID, &core.trace));
    let trace = Trace {
        code_has_changed: true,
        ..trace_of(&frames)
    };
    let (stack, _) = decode(&mut Decoder::new(), &trace, &frames, program);
    let since_call = core
        .history
        .rsplit(|branch| branch.kind == Kind::SystemCall)
        .next();
    check_end(&stack, since_call.unwrap_or_default(), DEPTH)
}

/// The program, with a change to what is read.
struct Altered<'a, F>(&'a Program, F);

impl<F: FnMut(u32, &mut [u32]) -> bool> Memory for Altered<'_, F> {
    fn read(&mut self, address: u32, words: &mut [u32]) -> bool {
        self.0.read(address, words) && self.1(address, words)
    }
}

fn missing_code(program: &Program, random: &mut Rng) -> Result {
    let core = core_after(program, random, 100);
    let Some(gone) = core.history.iter().rev().nth(random.usize(..DEPTH)) else {
        return Ok(());
    };
    let page = gone.from / 4096;
    let is_there = |address: u32, words: &mut [u32]| {
        address / 4096 != page && (address + 4 * words.len() as u32 - 1) / 4096 != page
    };
    let frames = format(with_id(ID, &core.trace));
    let stack = stack_after_change(program, random, &frames, Altered(program, is_there));
    check_end(&stack, &core.history, 0)?;
    check(!stack.contains(gone), "a branch was read from nowhere")
}

/// As a JIT does to a call: the same instruction gets another target.
fn patched_branch(program: &Program, random: &mut Rng) -> Result {
    let core = core_after(program, random, 100);
    let is_direct_arm = |branch: &&Branch| {
        let own = program
            .instructions
            .iter()
            .find(|i| i.own_address == branch.from);
        own.is_some_and(|own| !own.thumb && matches!(own.effect, Effect::Direct(..)))
    };
    let Some(patched) = core.history.iter().rev().take(DEPTH).find(is_direct_arm) else {
        return Ok(());
    };
    let patch = |address: u32, words: &mut [u32]| {
        if let Some(low) = words.get_mut(patched.from.wrapping_sub(address) as usize / 4) {
            *low ^= 1;
        }
        true
    };
    let frames = format(with_id(ID, &core.trace));
    let stack = stack_after_change(program, random, &frames, Altered(program, patch));
    let since = core.history.rsplit(|branch| branch == patched).next();
    check_end(&stack, since.unwrap_or_default(), DEPTH)
}

/// The way from the interrupt to the driver varies in length, and the decoder learns to skip it.
fn own_interrupt() -> Result {
    let mut random = random();
    let program = Program::new(&mut random)?;
    let (mut decoder, mut full, mut frames_read) = (Decoder::new(), 0, 0);
    let samples = cases(2000);
    for _ in 0..samples {
        let mut core = Core::new(&program, &mut random, true);
        core.run(100, true);
        let (history, moment) = (core.history.clone(), Moment::Interrupt(core.address()));
        core.exception(Kind::Interrupt);
        let end = core.trace.len() + random.usize(300..340);
        while core.trace.len() < end {
            core.run(1, false);
        }
        let frames = format(with_id(ID, &core.trace));
        let trace = Trace {
            moment,
            alone: true,
            addresses: (BASE, u32::MAX),
            ..trace_of(&frames)
        };
        let mut stack = Vec::new();
        let read_frame = |first, read: &mut [Frame]| {
            frames_read += read.len();
            read.copy_from_slice(&frames[first..][..read.len()]);
        };
        decoder.decode(&trace, read_frame, &program, |branch| {
            stack.push(branch);
            stack.len() < DEPTH
        });
        check_end(&stack, &history, 0)?;
        full += usize::from(stack.len() == DEPTH);
    }
    let mean = frames_read as f64 / samples as f64;
    println!("# {full} of {samples} stacks are full, from {mean:.1} frames each");
    check(100 * full >= 99 * samples, "too few are full")?;
    // The way alone is over 20 frames, and 16 of these far branches are over 4.
    check(
        (4.0..18.0).contains(&mean),
        "the way to the driver is not skipped",
    )
}
