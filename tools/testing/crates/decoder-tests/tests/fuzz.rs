// SPDX-License-Identifier: GPL-2.0

//! No trace and no code makes the decoder panic, or work for longer than its budget.
//!
//! Tests are built with overflow checks, so arithmetic that wraps unintended is a panic too.

use crate::{
    cases,
    decode::{code::Memory, frames::Frame, Budget, Decoder, Moment, Trace},
    hardware::{format, with_id, Core},
    program::Program,
    random,
    stacks::{trace_of, ID},
};
use fastrand::Rng;
use tap::{check, Result, Test};

pub const TESTS: &[Test] = &[
    ("fuzz/damaged trace", || fuzz(damaged_trace)),
    ("fuzz/random packets", || fuzz(random_packets)),
    ("fuzz/one packet over and over", || fuzz(repeated_packet)),
    ("fuzz/random frames", || fuzz(random_frames)),
];

/// Code at every address, and a count of the reads.
struct AnyCode<'a> {
    /// The program, random bytes, or one word for ever, which has no waypoint or only those.
    fill: &'a mut dyn FnMut(u32, &mut [u32]) -> bool,
    reads: &'a mut u32,
}

impl Memory for AnyCode<'_> {
    fn read(&mut self, address: u32, read: &mut [u32]) -> bool {
        *self.reads += 1;
        (self.fill)(address, read)
    }
}

fn fuzz(make: fn(&Program, &mut Rng) -> Vec<Frame>) -> Result {
    let mut random = random();
    let program = Program::new(&mut random)?;
    let (mut decoder, mut most_work, mut branches) = (Decoder::new(), 0, 0_usize);
    for _ in 0..cases(10_000) {
        let frames = make(&program, &mut random);
        let moments = [
            Moment::End,
            Moment::End,
            Moment::Entry,
            Moment::Interrupt(random.u32(..)),
        ];
        let trace = Trace {
            alone: random.bool(),
            moment: moments[random.usize(..4)],
            addresses: (0, u32::MAX),
            code_has_changed: random.u8(..8) == 0,
            budget: Budget::FULL,
            ..trace_of(&frames)
        };
        // Zeroes, `bx lr` in each set, `it`, `isb`, the first half of a wide instruction, or any.
        let words = [
            0,
            0xe12f_ff1e,
            0x4770_4770,
            0xbf01_bf01,
            0xf57f_f06f,
            !0,
            random.u32(..),
        ];
        let (code, word) = (random.u8(..4), words[random.usize(..words.len())]);
        let mut fill = |address: u32, read: &mut [u32]| {
            read.fill_with(|| if code == 0 { random.u32(..) } else { word });
            code < 2 || (&program).read(address, read)
        };
        let (mut reads, mut frames_read) = (0, 0);
        let read_frame = |first, read: &mut [Frame]| {
            frames_read += read.len() as u32;
            read.copy_from_slice(&frames[first..][..read.len()]);
        };
        let memory = AnyCode {
            fill: &mut fill,
            reads: &mut reads,
        };
        // A filter that wants nothing never has enough.
        decoder.decode(&trace, read_frame, memory, |_| {
            branches += 1;
            true
        });
        most_work = most_work.max(frames_read * Budget::FRAME + reads * Budget::CHECK);
    }
    println!(
        "# {branches} branches; reads took at most {most_work} of {}",
        Budget::FULL
    );
    check(
        (Budget::FULL / 2..=Budget::FULL).contains(&most_work),
        "that is not within the budget",
    )
}

fn damaged_trace(program: &Program, random: &mut Rng) -> Vec<Frame> {
    let traces_kernel = random.bool();
    let mut core = Core::new(program, random, traces_kernel);
    core.run(random.usize(..150), true);
    for _ in 0..random.usize(..6) {
        let at = random.usize(..core.trace.len());
        match random.u8(..4) {
            0 => core.trace[at] ^= 1 << random.u8(..8),
            1 => core.trace[at] = random.u8(..),
            2 => core.trace.insert(at, random.u8(..)),
            _ => _ = core.trace.remove(at),
        }
    }
    format(with_id(ID, &core.trace))
}

/// Something like a packet, with addresses at the ends of pages and of memory.
fn packet(random: &mut Rng) -> Vec<u8> {
    let mut bytes = |count| {
        Vec::from_iter((0..count).map(|_| [0, 0xff, 0xfe, random.u8(..)][random.usize(..4)]))
    };
    let (address, tail) = (bytes(4), bytes(6));
    match random.u8(..8) {
        0 => vec![0, 0, 0, 0, 0, 0x80],
        1 => [&[0x08], &address[..], &[random.u8(..2) << 5]].concat(),
        2 => [&[0x72], &tail[..random.usize(1..6)]].concat(),
        3 => vec![random.u8(0x84..) & !1],
        4 => [&[0xff], &tail[..random.usize(1..6)]].concat(),
        _ => vec![random.u8(..0x80) | 1],
    }
}

fn start(random: &mut Rng) -> Vec<u8> {
    let address = [random.u32(..), !0, !3, 0xfff][random.usize(..4)].to_le_bytes();
    [&[0, 0, 0, 0, 0, 0x80, 0x08], &address[..], &[0x21]].concat()
}

fn random_packets(_: &Program, random: &mut Rng) -> Vec<Frame> {
    let mut trace = start(random);
    (0..random.usize(..300)).for_each(|_| trace.extend(packet(random)));
    format(with_id(ID, &trace))
}

fn repeated_packet(_: &Program, random: &mut Rng) -> Vec<Frame> {
    let trace = [
        start(random),
        packet(random).repeat(random.usize(..400)),
        packet(random),
    ]
    .concat();
    format(with_id(ID, &trace))
}

fn random_frames(_: &Program, random: &mut Rng) -> Vec<Frame> {
    let mask = [!0, 0xfffe_fffe, 0x8000_8000, 0x002b_002b][random.usize(..4)];
    Vec::from_iter((0..random.usize(..100)).map(|_| [(); 4].map(|()| random.u32(..) & mask)))
}
