// SPDX-License-Identifier: GPL-2.0

//! A core that runs a [`Program`] at random, with its PTM and the ETB's formatter.
//!
//! It uses freedoms of the architecture that the lab's model does not: exceptions with short
//! addresses, atoms in packets of any size, and an instruction sync long after its alignment sync.

use crate::{
    decode::{frames::Frame, Branch, Kind},
    program::{Effect, Instruction, Program},
};
use fastrand::Rng;

const SYNC_BYTES: usize = 64;
const IRQ_VECTOR: u32 = 0xffff_0018;
const SVC_VECTOR: u32 = 0xffff_0008;

pub struct Core<'a> {
    program: &'a Program,
    random: Rng,
    /// Whether exceptions lead to code that is traced.
    traces_kernel: bool,
    /// The next instruction, and the one before it if that was no waypoint.
    next: usize,
    previous: Option<usize>,
    /// The last address in the trace, and whether it is Thumb.
    last: (u32, bool),
    /// Whether each waypoint that is not in a packet yet was executed.
    atoms: Vec<bool>,
    last_sync: usize,
    owes_sync: bool,
    pub trace: Vec<u8>,
    /// Every branch that it has taken within the program, the oldest first.
    pub history: Vec<Branch>,
}

impl<'a> Core<'a> {
    pub fn new(program: &'a Program, random: &mut Rng, traces_kernel: bool) -> Self {
        let mut core = Self {
            program,
            random: Rng::with_seed(random.u64(..)),
            traces_kernel,
            next: random.usize(..program.instructions.len()),
            previous: None,
            last: (0, false),
            atoms: Vec::new(),
            last_sync: 0,
            owes_sync: false,
            trace: vec![0, 0, 0, 0, 0, 0x80],
            history: Vec::new(),
        };
        core.instruction_sync(1);
        core
    }

    fn instruction(&self) -> &'a Instruction {
        &self.program.instructions[self.next]
    }

    /// Returns the address of the next instruction.
    pub fn address(&self) -> u32 {
        self.instruction().address
    }

    pub fn flush(&mut self) {
        if !self.atoms.is_empty() {
            let bits = self
                .atoms
                .drain(..)
                .fold(1, |bits, executed| (bits << 1) | u8::from(!executed));
            self.trace.push(0x80 | (bits << 1));
        }
    }

    fn instruction_sync(&mut self, reason: u8) {
        self.flush();
        self.last = (self.address(), self.instruction().thumb);
        self.trace.push(0x08);
        self.trace
            .extend((self.last.0 | u32::from(self.last.1)).to_le_bytes());
        self.trace.push((reason << 5) | 1);
        (self.owes_sync, self.previous) = (false, None);
    }

    /// Writes an address in as few bytes as it can have, or now and then in more.
    fn put_address(&mut self, (address, thumb): (u32, bool), exception: Option<u8>) {
        let shift = if thumb { 1 } else { 2 };
        let (bits, changed) = (address >> shift, (address ^ self.last.0) >> shift);
        let needed = [6, 12, 19, 26]
            .iter()
            .filter(|&&width| changed >> width != 0)
            .count();
        let mut more = needed.max(exception.is_some().into());
        if thumb != self.last.1 || self.random.u8(..16) == 0 {
            more = 4;
        }
        self.last = (address, thumb);

        self.trace
            .push((u8::from(more > 0) << 7) | ((bits as u8 & 0x3f) << 1) | 1);
        let flag = u8::from(exception.is_some()) << 6;
        for byte in 1..=more {
            let bits = (bits >> (7 * byte - 1)) as u8;
            self.trace.push(match byte {
                4 => bits | flag | if thumb { 0x10 } else { 0x08 },
                _ if byte == more => bits & 0x3f | flag,
                _ => bits | 0x80,
            });
        }
        self.trace.extend(exception.map(|number| number << 1));
    }

    fn branch(&mut self, from: u32, target: usize, kind: Kind, conditional: bool) {
        self.flush();
        self.next = target;
        let to = self.address();
        let exception = match kind {
            Kind::SystemCall => Some(10),
            Kind::Interrupt => Some(14),
            _ => None,
        };
        self.put_address((to, self.instruction().thumb), exception);
        self.history.push(Branch {
            from,
            to,
            kind,
            conditional,
        });
    }

    fn anywhere(&mut self) -> usize {
        self.random.usize(..self.program.instructions.len())
    }

    /// Takes an exception, and returns from it if the kernel is not traced.
    pub fn exception(&mut self, kind: Kind) {
        self.flush();
        let mut from = self.address();
        if let Some(previous) = self.previous.take() {
            let previous = &self.program.instructions[previous];
            self.trace.push(0x72);
            self.put_address((previous.own_address, previous.thumb), None);
            if kind == Kind::SystemCall {
                from = previous.own_address;
            }
        }
        if self.traces_kernel {
            let vector = self.anywhere();
            self.branch(from, vector, kind, false);
        } else {
            let (vector, number) = if kind == Kind::SystemCall {
                (SVC_VECTOR, 10)
            } else {
                (IRQ_VECTOR, 14)
            };
            self.put_address((vector, false), Some(number));
            self.instruction_sync(1);
        }
    }

    /// Runs on with a full FIFO, which loses the trace.
    pub fn overflow(&mut self) {
        self.next = self.anywhere();
        self.history.clear();
        self.instruction_sync(2);
    }

    fn step(&mut self) {
        let instruction @ &Instruction {
            own_address,
            conditional,
            ..
        } = self.instruction();
        self.previous = Some(self.next);
        let fails = conditional && self.random.bool();
        match instruction.effect {
            Effect::None => return self.next += 1,
            Effect::SystemCall => {
                self.next += 1;
                return self.exception(Kind::SystemCall);
            }
            Effect::Direct(kind, target) if !fails => {
                self.branch(own_address, target, kind, conditional)
            }
            Effect::Indirect(kind) if !fails => {
                let target = self.anywhere();
                self.branch(own_address, target, kind, conditional);
            }
            _ => {
                self.next += 1;
                self.atoms.push(!fails);
                if self.atoms.len() == 5 || self.random.u8(..4) == 0 {
                    self.flush();
                }
            }
        }
        self.previous = None;
        if self.trace.len() - self.last_sync >= SYNC_BYTES {
            self.flush();
            (self.last_sync, self.owes_sync) = (self.trace.len(), true);
            self.trace.extend([0, 0, 0, 0, 0, 0x80]);
        }
        if self.owes_sync && self.random.bool() {
            self.instruction_sync(0);
        }
    }

    /// Runs until it has taken `branches` more, and a little further. `interrupts` may come.
    pub fn run(&mut self, branches: usize, interrupts: bool) {
        let end = self.history.len() + branches;
        while self.history.len() < end || self.random.bool() {
            self.step();
            if interrupts && self.random.u8(..) == 0 {
                self.exception(Kind::Interrupt);
            }
        }
        self.flush();
    }
}

/// Packs bytes, each with its trace ID, into frames, and pads the last.
pub fn format(bytes: impl IntoIterator<Item = (u8, u8)>) -> Vec<Frame> {
    let mut bytes = bytes
        .into_iter()
        .chain(std::iter::repeat((0, 0)))
        .peekable();
    let (mut frames, mut current) = (Vec::new(), None);
    while bytes.peek().is_some_and(|&(id, _)| id != 0) {
        let mut frame = [0; 16];
        if frames.len() % 10 == 0 {
            current = None;
        }
        for pair in 0..8 {
            let (id, byte) = *bytes.peek().unwrap();
            if current != Some(id) {
                (frame[2 * pair], current) = ((id << 1) | 1, Some(id));
                if pair < 7 {
                    frame[2 * pair + 1] = bytes.next().unwrap().1;
                }
                continue;
            }
            bytes.next();
            let (next_id, next_byte) = *bytes.peek().unwrap();
            if pair < 7 && next_id != id {
                // The new ID takes the even place, and is flagged to apply one byte later.
                (frame[2 * pair], frame[2 * pair + 1]) = ((next_id << 1) | 1, byte);
                frame[15] |= 1 << pair;
                current = Some(next_id);
                continue;
            }
            frame[2 * pair] = byte & !1;
            frame[15] |= (byte & 1) << pair;
            if pair < 7 {
                frame[2 * pair + 1] = next_byte;
                bytes.next();
            }
        }
        frames.push(
            [0, 4, 8, 12].map(|at| u32::from_le_bytes(frame[at..at + 4].try_into().unwrap())),
        );
    }
    frames
}

/// Gives each of `bytes` the trace ID `id`.
pub fn with_id(id: u8, bytes: &[u8]) -> impl Iterator<Item = (u8, u8)> + '_ {
    bytes.iter().map(move |&byte| (id, byte))
}

/// Mixes two streams as a funnel does, in bursts.
pub fn interleave(random: &mut Rng, streams: [Vec<(u8, u8)>; 2]) -> Vec<(u8, u8)> {
    let (mut streams, mut mixed) = (streams.map(Vec::into_iter), Vec::new());
    while streams[0].len() != 0 {
        for stream in &mut streams {
            mixed.extend(stream.take(random.usize(1..24)));
        }
    }
    mixed
}
