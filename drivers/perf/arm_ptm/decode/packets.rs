// SPDX-License-Identifier: GPL-2.0

//! Reads the packets of Program Flow Trace (Arm IHI 0035B, chapter 4), without the code.
//!
//! The PTM broadcasts branches, so every branch that is taken has a packet with its target. What
//! the trace does not say is where the branch was. It only counts, in *atoms*, the waypoints that
//! were passed on the way from the last target.

use super::{Kind, Place};

/// The packet that marks where packets begin. No other packets can contain these bytes.
pub(crate) const ALIGNMENT_SYNC: [u8; 6] = [0, 0, 0, 0, 0, 0x80];

const INSTRUCTION_SYNC: u8 = 0x08;
const TRIGGER: u8 = 0x0c;
const IGNORE: u8 = 0x66;
const WAYPOINT_UPDATE: u8 = 0x72;
const EXCEPTION_RETURN: u8 = 0x76;

/// In an address, another byte follows.
const MORE: u8 = 0x80;
/// In the last byte of an address, a byte about an exception follows.
const HAS_EXCEPTION: u8 = 0x40;

/// The most runs that are kept of a piece of trace. A run takes a byte at least.
const MAX_RUNS: usize = 64;

/// How a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    /// The next waypoint is a branch that was taken.
    Branch,
    /// An exception came before any more instructions.
    Exception(Kind),
    /// An exception came after the instruction at [`Run::from`], which is all that the run has.
    ExceptionAfter(Kind),
    /// The run is empty. The core has come to [`Run::to`] from code that is not traced.
    Entry,
}

/// The waypoints that a run has passed. One word is quicker to build and to compare than three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Atoms(u32);

impl Atoms {
    const NONE: Self = Self(0);
    /// None since a waypoint update.
    const UPDATED: Self = Self(1 << 31);

    /// Adds those of a packet. Below a leading 1, each has a bit that is clear if it was executed.
    #[inline(always)]
    fn add(&mut self, header: u8) {
        let bits = u32::from(header >> 1) & 0x3f;
        let count = bits.ilog2();
        self.0 = self.0.wrapping_add(count);
        if bits & (bits + 1) != 0 {
            self.0 = self.0.wrapping_add((count + 1 - bits.count_ones()) << 16);
        }
    }

    #[inline(always)]
    pub(crate) fn count(self) -> u32 {
        self.0 & 0xffff
    }

    /// Returns how many were executed. Only a barrier is executed and does not branch.
    #[inline(always)]
    pub(crate) fn barriers(self) -> u32 {
        (self.0 & !Self::UPDATED.0) >> 16
    }
}

/// Instructions that the core has executed in a straight line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) from: Place,
    /// Where the core went afterwards.
    pub(crate) to: Place,
    pub(crate) atoms: Atoms,
    pub(crate) end: End,
}

impl Run {
    /// Returns the entry into traced code at `place`.
    pub(crate) const fn entry(place: Place) -> Self {
        Self {
            from: place,
            to: place,
            atoms: Atoms::NONE,
            end: End::Entry,
        }
    }

    #[inline]
    pub(crate) fn exception(&self) -> Option<Kind> {
        match self.end {
            End::Exception(kind) | End::ExceptionAfter(kind) => Some(kind),
            End::Branch | End::Entry => None,
        }
    }
}

/// Returns where the last [`ALIGNMENT_SYNC`] in `trace` begins, if that is before `limit`.
#[inline]
pub(crate) fn last_alignment_sync(trace: &[u8], limit: usize) -> Option<usize> {
    // Of any five bytes in a row, this looks at one.
    let mut probe = limit.min(trace.len()).wrapping_add(4);
    loop {
        if trace.get(probe) == Some(&0) {
            let zeroes = trace[probe..].iter().take(5).take_while(|&&byte| byte == 0);
            let start = (probe + zeroes.count()).wrapping_sub(5);
            if start < limit && matches!(trace[start..], [0, 0, 0, 0, 0, 0x80, ..]) {
                return Some(start);
            }
        }
        probe = probe.checked_sub(5)?;
    }
}

/// The runs in a piece of trace.
#[derive(Clone, Copy)]
pub(crate) struct Runs {
    ring: [Run; MAX_RUNS],
    /// How many there have been since the last gap.
    count: usize,
    has_gap: bool,
    /// How far from the end the first instruction sync is. Runs before it are an earlier piece's.
    first_sync: Option<usize>,
    /// How many bytes follow the packet of the last interrupt or entry.
    last_entry: usize,
}

/// The bytes that have not been read yet.
struct Bytes<'a>(core::slice::Iter<'a, u8>);

impl Bytes<'_> {
    #[inline(always)]
    fn next(&mut self) -> Option<u8> {
        self.0.next().copied()
    }

    /// Reads the rest of an address that begins with `first`. The bits that it leaves out are
    /// those of `last`. Also returns whether a byte about an exception follows.
    #[inline(always)]
    fn address(&mut self, first: u8, last: Place) -> Option<(Place, bool)> {
        let (mut bits, mut width) = (u32::from((first >> 1) & 0x3f), 6_u32);
        if first & MORE == 0 {
            return Some((last.with_low_bits(bits, width), false));
        }
        for _ in 0..3 {
            let byte = self.next()?;
            if byte & MORE == 0 {
                bits |= u32::from(byte & 0x3f) << width;
                let place = last.with_low_bits(bits, width + 6);
                return Some((place, byte & HAS_EXCEPTION != 0));
            }
            bits |= u32::from(byte & !MORE) << width;
            width += 7;
        }
        // Only the fifth byte names the instruction set. The third of those is Jazelle, whose
        // code is not read here.
        let byte = self.next()?;
        bits |= u32::from(byte) << width;
        let place = match (byte >> 3) & 0b111 {
            0b001 => Place::arm(bits << 2),
            0b010 | 0b011 => Place::thumb(bits << 1),
            _ => return None,
        };
        Some((place, byte & HAS_EXCEPTION != 0))
    }

    /// Reads what follows an address with [`HAS_EXCEPTION`]. It may only tell of a change of state.
    fn exception(&mut self) -> Option<Option<Kind>> {
        let byte = self.next()?;
        if byte & MORE != 0 {
            self.next()?;
        }
        Some(match (byte >> 1) & 0xf {
            0 => None,
            10 => Some(Kind::SystemCall),
            11 => Some(Kind::InstructionFault),
            12 => Some(Kind::DataFault),
            14 | 15 => Some(Kind::Interrupt),
            _ => Some(Kind::Trap),
        })
    }
}

impl Runs {
    pub(crate) const fn new() -> Self {
        Self {
            ring: [Run::entry(Place::arm(0)); MAX_RUNS],
            count: 0,
            has_gap: false,
            first_sync: None,
            last_entry: 0,
        }
    }

    /// Replaces the runs with those of `trace`, which must begin where a packet does.
    #[inline(never)]
    pub(crate) fn parse(&mut self, trace: &[u8]) {
        (self.count, self.has_gap, self.first_sync) = (0, false, None);
        let mut bytes = Bytes(trace.iter());
        if self.read_packets(&mut bytes).is_none() && bytes.0.len() != 0 {
            // The length of a packet is not known, so nothing after it can be read.
            self.gap();
        }
        if self.first_sync.is_none() {
            self.count = 0;
        }
    }

    /// Returns the runs since the last gap, the newest first.
    #[inline]
    pub(crate) fn newest_first(&self) -> impl Iterator<Item = &Run> {
        let kept = self.count.saturating_sub(MAX_RUNS)..self.count;
        kept.rev().map(|number| &self.ring[number % MAX_RUNS])
    }

    /// Returns whether any run is missing between the first instruction sync and these.
    pub(crate) fn has_gap(&self) -> bool {
        self.has_gap || self.count > MAX_RUNS
    }

    pub(crate) fn first_sync(&self) -> Option<usize> {
        self.first_sync
    }

    pub(crate) fn last_entry(&self) -> usize {
        self.last_entry
    }

    #[inline(always)]
    fn push(&mut self, run: Run) {
        self.ring[self.count % MAX_RUNS] = run;
        self.count = self.count.wrapping_add(1);
    }

    fn gap(&mut self) {
        (self.count, self.has_gap) = (0, true);
    }

    #[inline(always)]
    fn read_packets(&mut self, bytes: &mut Bytes<'_>) -> Option<()> {
        // Until the first instruction sync, this place is wrong, and so are the runs.
        let (mut from, mut atoms) = (Place::arm(0), Atoms::NONE);
        while let Some(header) = bytes.next() {
            if header & 1 == 1 {
                let (to, has_exception) = bytes.address(header, from)?;
                let mut end = End::Branch;
                if let Some(kind) = if has_exception {
                    bytes.exception()?
                } else {
                    None
                } {
                    if kind == Kind::Interrupt {
                        self.last_entry = bytes.0.len();
                    }
                    end = match atoms {
                        Atoms::UPDATED => End::ExceptionAfter(kind),
                        _ => End::Exception(kind),
                    };
                }
                self.push(Run {
                    from,
                    to,
                    atoms,
                    end,
                });
                (from, atoms) = (to, Atoms::NONE);
            } else if header > 0x82 {
                atoms.add(header);
            } else if header == INSTRUCTION_SYNC {
                (from, atoms) = (self.instruction_sync(bytes)?, Atoms::NONE);
            } else if header == WAYPOINT_UPDATE {
                // The core has executed the instruction there, and the run goes on from it.
                let first = bytes.next()?;
                let (place, has_state) = bytes.address(first, from)?;
                if has_state {
                    bytes.next()?;
                }
                (from, atoms) = (place, Atoms::UPDATED);
            } else if !matches!(header, 0 | 0x80 | TRIGGER | IGNORE | EXCEPTION_RETURN) {
                return None;
            }
        }
        Some(())
    }

    /// Reads the rest of an instruction sync, and returns where the core is.
    #[inline(always)]
    fn instruction_sync(&mut self, bytes: &mut Bytes<'_>) -> Option<Place> {
        if self.first_sync.is_none() {
            (self.count, self.first_sync) = (0, Some(bytes.0.len() + 1));
        }
        let address = [bytes.next()?, bytes.next()?, bytes.next()?, bytes.next()?];
        let place = Place::from_bits(u32::from_le_bytes(address));
        match (bytes.next()? >> 5) & 0b11 {
            // It is only time for one.
            0 => {}
            // The filter has let trace through again.
            1 => {
                self.last_entry = bytes.0.len();
                self.push(Run::entry(place));
            }
            // The FIFO has overflowed, or a debugger has halted the core.
            _ => self.gap(),
        }
        Some(place)
    }
}
