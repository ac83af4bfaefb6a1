// SPDX-License-Identifier: GPL-2.0

//! From the end of a PTM's trace to the last branches that its core has taken.
//!
//! Trace can be read only forwards, and only from a synchronisation. The decoder therefore steps
//! back from one synchronisation to the one before, reads the packets in between, and finds their
//! branches in the code, the newest first. It stops when its caller has enough.
//!
//! Users choose the code, and so the trace, and this runs with interrupts off. No input may make it
//! panic, and a [`Budget`] bounds its work. It uses no kernel types, so the host tests these files.

pub(crate) mod code;
pub(crate) mod frames;
pub(crate) mod instruction;
pub(crate) mod packets;

use code::{Memory, Walker};
use frames::{Frame, Stream, FRAME_BYTES};
use packets::{End, Run, Runs, ALIGNMENT_SYNC};

/// How many frames are read at a time. Hardly any stack needs fewer than the first.
const FIRST_FRAMES: usize = 5;
const LATER_FRAMES: usize = 2;

/// An instruction's address, and its instruction set. Bit 0 is set for Thumb, as in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place(u32);

impl Place {
    pub(crate) const fn arm(address: u32) -> Self {
        Self(address & !3)
    }

    pub(crate) fn thumb(address: u32) -> Self {
        Self(address | 1)
    }

    fn from_bits(bits: u32) -> Self {
        match bits & 1 {
            0 => Self::arm(bits),
            _ => Self::thumb(bits),
        }
    }

    pub(crate) fn address(self) -> u32 {
        self.0 & !1
    }

    pub(crate) fn is_thumb(self) -> bool {
        self.0 & 1 == 1
    }

    /// Replaces the lowest `width` bits in which two instructions' addresses can differ.
    #[inline(always)]
    fn with_low_bits(self, bits: u32, width: u32) -> Self {
        let shift = 2 - (self.0 & 1);
        let mask = !u32::MAX.wrapping_shl(width) << shift;
        Self(self.0 & !mask | (bits << shift))
    }
}

/// What has made a core branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Jump,
    IndirectJump,
    Call,
    IndirectCall,
    Return,
    ExceptionReturn,
    SystemCall,
    Interrupt,
    InstructionFault,
    DataFault,
    /// Any other exception, such as that of an undefined instruction.
    Trap,
}

/// A branch that was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Branch {
    pub(crate) from: u32,
    pub(crate) to: u32,
    pub(crate) kind: Kind,
    pub(crate) conditional: bool,
}

impl Branch {
    /// Fills the places of an array that have no branch.
    pub(crate) const NONE: Self = Self {
        from: 0,
        to: 0,
        kind: Kind::Jump,
        conditional: false,
    };
}

/// The work that a sample may still do, in about as many instructions as it takes.
///
/// A clock would leave a slow CPU with empty stacks, and the tests with nothing exact to check.
pub(crate) struct Budget(u32);

impl Budget {
    /// What a sample has: 35 µs at 500 million instructions a second.
    pub(crate) const FULL: u32 = 17_500;

    /// An access to the ETB is as long as 75 instructions. A frame takes four, and finding it one.
    pub(crate) const FRAME: u32 = 4 * 75 + 200;
    const SEEK: u32 = 75 + 100;
    const PACKET_BYTE: u32 = 18;
    const RUN: u32 = 45;
    const BRANCH: u32 = 130;
    const WALK: u32 = 150;
    const READ: u32 = 165;
    pub(crate) const CHECK: u32 = 130;
    const WORD: u32 = 7;
    const SCAN: u32 = 70;
    const ARM_BYTE: u32 = 2;
    const THUMB_BYTE: u32 = 10;

    #[inline(always)]
    fn spend(&mut self, work: u32) -> Option<()> {
        self.0 = self.0.checked_sub(work)?;
        Some(())
    }
}

/// Where in the trace a sample was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    /// At its end: the kernel is not traced.
    End,
    /// At the last interrupt, which came before the instruction at this address. The branches
    /// after it are those that have led to the driver.
    Interrupt(u32),
    /// At the last entry into the kernel: user space was interrupted, and is not traced.
    Entry,
}

/// What there is to decode.
pub(crate) struct Trace {
    /// How many frames the buffer holds.
    pub(crate) frames: usize,
    /// The trace ID of the current task on this core.
    pub(crate) id: u8,
    /// Whether the buffer has no trace of any other ID.
    pub(crate) alone: bool,
    pub(crate) moment: Moment,
    /// The first and the last address that are wanted. Other branches are passed over.
    pub(crate) addresses: (u32, u32),
    /// Whether the last system call may have replaced the code that ran before it.
    pub(crate) code_has_changed: bool,
    pub(crate) budget: u32,
}

/// Why the decoder has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// The caller has enough, or older branches cannot be known.
    Cut,
    /// It has given every branch between the start of the buffer and the sample.
    Whole,
    /// The whole buffer is later than the sample.
    Later,
}

/// Learns how many frames lead from an interrupt to the driver, so that they need not be read.
/// They would be more than half of a sample's work.
#[derive(Clone, Copy)]
struct Approach {
    /// The fewest that it has ever taken.
    shortest: usize,
    /// How many are skipped. This rises in steps, so that shorter ways are seen before they
    /// are missed.
    skipped: usize,
    /// How many samples in a row have not found their interrupt.
    misses: u32,
}

impl Approach {
    /// Frames that are read all the same, as the synchronisations and the padding vary.
    const MARGIN: usize = 1;
    /// The search for an interrupt that has been lost goes in such steps, and at most so far. A
    /// sample must be able to afford more than a step, however dense the trace is.
    const STEP: usize = 10;
    const LONGEST: usize = 12 * Self::STEP;

    /// Takes in an interrupt that was found `frames` before those that were skipped.
    fn learn(&mut self, frames: usize) {
        self.shortest = self.shortest.min(self.skipped + frames);
        let most = self.shortest.saturating_sub(Self::MARGIN);
        (self.skipped, self.misses) = (most.min((self.skipped + most).div_ceil(2)), 0);
    }

    /// Takes in that the interrupt was not found. It was among the frames that were skipped, or
    /// further back than a sample can afford to read. Once is chance, but then the search begins.
    fn miss(&mut self) {
        self.misses = self.misses.saturating_add(1);
        if self.shortest == usize::MAX {
            self.skipped = (self.skipped + Self::STEP) % Self::LONGEST;
        } else if self.misses == 3 {
            (self.shortest, self.skipped) = (usize::MAX, 0);
        } else {
            self.skipped = self.skipped.saturating_sub(2 * Self::MARGIN);
        }
    }
}

/// The decoder of one core.
#[derive(Clone, Copy)]
pub(crate) struct Decoder {
    stream: Stream,
    runs: Runs,
    walker: Walker,
    approach: Approach,
}

/// One sample's way back through the trace.
struct Search<'a, F, M, T> {
    trace: &'a Trace,
    read_frames: F,
    memory: M,
    take: T,
    budget: Budget,
    /// The frames that have not been read are those below this number.
    unread: usize,
    /// Whether the search has come back to the moment of the sample.
    at_sample: bool,
}

impl Decoder {
    pub(crate) const fn new() -> Self {
        Self {
            stream: Stream::new(),
            runs: Runs::new(),
            walker: Walker::new(),
            approach: Approach {
                shortest: usize::MAX,
                skipped: 0,
                misses: 0,
            },
        }
    }

    /// Gives `take` the branches before a sample, the newest first and with none left out, until it
    /// returns false. `read_frames` reads the frames from a number on, of which 0 is the oldest.
    #[inline]
    pub(crate) fn decode(
        &mut self,
        trace: &Trace,
        read_frames: impl FnMut(usize, &mut [Frame]),
        memory: impl Memory,
        take: impl FnMut(Branch) -> bool,
    ) -> Outcome {
        let at_sample = trace.moment == Moment::End;
        let skipped = if at_sample { 0 } else { self.approach.skipped };
        let mut search = Search {
            trace,
            read_frames,
            memory,
            take,
            budget: Budget(trace.budget),
            unread: trace.frames.saturating_sub(skipped),
            at_sample,
        };
        self.stream.restart(trace.id, trace.alone);
        self.walker.forget();
        let is_whole = search.go_back(self).is_some();
        if !search.at_sample {
            self.approach.miss();
        }
        match (is_whole, search.at_sample) {
            (true, true) => Outcome::Whole,
            (true, false) => Outcome::Later,
            (false, _) => Outcome::Cut,
        }
    }
}

impl<F: FnMut(usize, &mut [Frame]), M: Memory, T: FnMut(Branch) -> bool> Search<'_, F, M, T> {
    /// Returns `None` if it stops before the start of the buffer.
    #[inline]
    fn go_back(&mut self, decoder: &mut Decoder) -> Option<()> {
        // Both count from the stream's end: the oldest alignment sync that has been found, and the
        // instruction sync after it, from where on every run has been dealt with.
        let (mut sync, mut done) = (0, 0);
        while let Some(older) = self.sync_before(sync, &mut decoder.stream) {
            sync = older;
            let bytes = decoder.stream.bytes();
            let piece = &bytes[bytes.len() - sync..bytes.len() - done];
            self.budget
                .spend(Budget::PACKET_BYTE * piece.len() as u32)?;
            decoder.runs.parse(&piece[ALIGNMENT_SYNC.len()..]);

            for run in decoder.runs.newest_first() {
                self.budget.spend(Budget::RUN)?;
                if self.at_sample {
                    self.budget.spend(Budget::BRANCH)?;
                    self.give(run, &mut decoder.walker)?;
                } else if self.is_sample(run, &mut decoder.walker)? {
                    self.at_sample = true;
                    let after = done + decoder.runs.last_entry();
                    decoder.approach.learn(after / FRAME_BYTES);
                }
            }
            if decoder.runs.has_gap() {
                return None;
            }
            done += decoder.runs.first_sync().unwrap_or(0);
        }
        // Bytes before the first sync are the end of trace that is lost.
        let stream = &decoder.stream;
        (self.unread == 0 && !stream.has_ended() && stream.bytes().len() == sync).then_some(())
    }

    /// Reads frames until `stream` has an alignment sync that is further from its end than `sync`.
    #[inline(never)]
    fn sync_before(&mut self, sync: usize, stream: &mut Stream) -> Option<usize> {
        // How many of the newest bytes begin no such sync.
        let mut searched = sync;
        loop {
            let bytes = stream.bytes();
            if let Some(start) =
                packets::last_alignment_sync(&bytes[..bytes.len() - sync], bytes.len() - searched)
            {
                return Some(bytes.len() - start);
            }
            searched = bytes.len();
            if self.unread == 0 || stream.has_ended() {
                return None;
            }
            let wanted = if bytes.is_empty() {
                FIRST_FRAMES
            } else {
                LATER_FRAMES
            };
            let mut frames = [[0; 4]; FIRST_FRAMES];
            let frames = &mut frames[..wanted.min(self.unread)];
            self.budget
                .spend(Budget::SEEK + Budget::FRAME * frames.len() as u32)?;
            self.unread -= frames.len();
            (self.read_frames)(self.unread, frames);
            frames.iter().rev().for_each(|frame| stream.prepend(*frame));
        }
    }

    /// Returns whether the sample was taken at the end of `run`, or `None` if it should have been.
    fn is_sample(&mut self, run: &Run, walker: &mut Walker) -> Option<bool> {
        match self.trace.moment {
            Moment::Interrupt(address) if run.exception() == Some(Kind::Interrupt) => {
                let branch = walker.branch(run, &mut self.memory, &mut self.budget)?;
                (branch.from == address).then_some(true)
            }
            moment => Some(moment == Moment::Entry && run.end == End::Entry),
        }
    }

    /// Hands over the branch that ends `run`, if it is wanted. Returns `None` to end the search.
    #[inline(always)]
    fn give(&mut self, run: &Run, walker: &mut Walker) -> Option<()> {
        if self.trace.code_has_changed && run.exception() == Some(Kind::SystemCall) {
            return None;
        }
        let (first, last) = self.trace.addresses;
        let wanted = |address: u32| address.wrapping_sub(first) <= last.wrapping_sub(first);
        if run.end == End::Entry || !wanted(run.to.address()) || !wanted(run.from.address()) {
            return Some(());
        }
        let branch = walker.branch(run, &mut self.memory, &mut self.budget)?;
        (wanted(branch.from) && (self.take)(branch)).then_some(())
    }
}
