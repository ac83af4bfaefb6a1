// SPDX-License-Identifier: GPL-2.0

//! Follows a run through the program's code, to the instruction at which it ended.
//!
//! The code is read later than it was executed, and may have changed. So all that the trace says of
//! a run is checked against it, and a run that does not fit gives no branch.

use super::{
    instruction::{self, Flow, Waypoint, LONGEST_IT_BLOCK},
    packets::{End, Run},
    Branch, Budget, Kind, Place,
};
use core::num::NonZero;

/// The code of the task that was traced.
pub(crate) trait Memory {
    /// Fills `words` from the aligned `address`, or returns false if they are not all in memory.
    fn read(&mut self, address: u32, words: &mut [u32]) -> bool;
}

/// The page after an instruction may not be in memory, so a read does not go on into it.
const PAGE_BYTES: u32 = 4096;

/// Most runs are short. One that is not gets longer reads.
const FIRST_READ: u32 = 128;
const LATER_READ: u32 = 256;

/// Runs whose branch is remembered. Checking that a run's code is the same takes a third as long
/// as following it, and a loop's later turns in one sample need no check.
const REMEMBERED: usize = 512;

/// The code that was read last. As bytes, each instruction would take a load for each of them.
#[derive(Clone, Copy)]
struct Window {
    words: [u32; LATER_READ as usize / 4],
    address: u32,
    /// In words.
    length: usize,
}

/// A run that has been followed. Its branch depends on nothing but the run and its code, so it
/// holds for any task that has the same code there.
#[derive(Clone, Copy)]
struct Remembered {
    run: Run,
    branch: Branch,
    /// How many words its code has, and their digest if they were all read at once.
    words: u32,
    digest: Option<NonZero<u32>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Walker {
    window: Window,
    remembered: [Remembered; REMEMBERED],
    /// A bit for each entry of `remembered` whose code has been read for this sample.
    checked: [u32; REMEMBERED / 32],
}

/// A place in a run.
struct Cursor {
    address: u32,
    /// The address of the last waypoint that it has passed.
    waypoint: u32,
    /// How many of the next instructions are in an `IT` block.
    in_it_block: u32,
}

// Within their caller, these loops would not have enough registers.
impl Cursor {
    /// Moves past the first waypoint in `code`, or else past all of its whole instructions.
    #[inline(never)]
    fn scan_arm(&mut self, code: &[u32]) -> Option<Waypoint> {
        let mut address = self.address;
        for &word in code {
            if instruction::may_be_arm_waypoint(word) {
                if let Some(waypoint) = instruction::arm(word, address) {
                    (self.waypoint, self.address) = (address, address.wrapping_add(4));
                    return Some(waypoint);
                }
            }
            address = address.wrapping_add(4);
        }
        self.address = address;
        None
    }

    /// The same for Thumb.
    #[inline(never)]
    fn scan_thumb(&mut self, code: &[u32]) -> Option<Waypoint> {
        let base = self.address & !3;
        let half = |address: u32| {
            let word = code.get(address.wrapping_sub(base) as usize / 4)?;
            Some(if address & 2 == 0 {
                word & 0xffff
            } else {
                word >> 16
            })
        };
        loop {
            let address = self.address;
            let first = half(address)?;
            let waypoint = if !instruction::may_be_narrow_waypoint(first) {
                self.address = address.wrapping_add(2);
                None
            } else if instruction::is_wide(first) {
                let second = half(address.wrapping_add(2))?;
                self.address = address.wrapping_add(4);
                instruction::wide_thumb(first, second, address)
            } else {
                self.address = address.wrapping_add(2);
                if let Some(length) = instruction::it_block(first) {
                    self.in_it_block = length;
                    continue;
                }
                instruction::narrow_thumb(first, address)
            };
            let in_it_block = self.in_it_block != 0;
            self.in_it_block = self.in_it_block.saturating_sub(1);
            if let Some(mut waypoint) = waypoint {
                waypoint.conditional |= in_it_block;
                self.waypoint = address;
                return Some(waypoint);
            }
        }
    }
}

impl Window {
    /// Returns the code from the word that has `address` on, if there is any.
    #[inline(always)]
    fn at(&self, address: u32) -> &[u32] {
        let offset = address.wrapping_sub(self.address) as usize / 4;
        match offset < self.length {
            true => &self.words[offset..self.length],
            false => &[],
        }
    }

    /// Returns a digest of so many `words` from there on, if it has them all. Changing one word
    /// always changes that.
    #[inline(always)]
    fn digest(&self, address: u32, words: u32) -> Option<NonZero<u32>> {
        let mix = |sum: u32, word: &u32| (sum.rotate_left(13) ^ word).wrapping_mul(0x9e37_79b1);
        NonZero::new(self.at(address).get(..words as usize)?.iter().fold(1, mix))
    }

    /// Reads up to `wanted` bytes from that word, and more than the window has of them now.
    #[inline(always)]
    fn fill(
        &mut self,
        address: u32,
        wanted: u32,
        memory: &mut impl Memory,
        budget: &mut Budget,
    ) -> Option<()> {
        // A Thumb instruction can lie across two pages.
        let needed = if self.at(address).is_empty() { 4 } else { 8 };
        let address = address & !3;
        let bytes = (PAGE_BYTES - address % PAGE_BYTES).max(needed).min(wanted);
        budget.spend(Budget::READ + bytes)?;
        self.read(address, bytes as usize / 4, memory)
    }

    /// Replaces its code with so many words from the one that has `address` on.
    #[inline(always)]
    fn read(&mut self, address: u32, length: usize, memory: &mut impl Memory) -> Option<()> {
        let is_there = memory.read(address & !3, self.words.get_mut(..length)?);
        (self.address, self.length) = (address & !3, if is_there { length } else { 0 });
        is_there.then_some(())
    }
}

impl Walker {
    pub(crate) const fn new() -> Self {
        Self {
            window: Window {
                words: [0; LATER_READ as usize / 4],
                address: 0,
                length: 0,
            },
            remembered: [Remembered {
                run: Run::entry(Place::arm(0)),
                branch: Branch::NONE,
                words: 0,
                digest: None,
            }; REMEMBERED],
            checked: [0; REMEMBERED / 32],
        }
    }

    /// Forgets the code that it has read, which may be another task's or may have changed.
    pub(crate) fn forget(&mut self) {
        (self.window.length, self.checked) = (0, [0; REMEMBERED / 32]);
    }

    /// Returns the branch that ends `run`, or `None` if it cannot be known within `budget`.
    #[inline(always)]
    pub(crate) fn branch(
        &mut self,
        run: &Run,
        memory: &mut impl Memory,
        budget: &mut Budget,
    ) -> Option<Branch> {
        let key = run.from.address().wrapping_add(run.to.address() << 1);
        let index = (key.wrapping_mul(0x9e37_79b1) >> (32 - REMEMBERED.ilog2())) as usize;
        let is_checked = (self.checked[index / 32] >> (index % 32)) & 1 == 1;
        let is_known = self.remembered[index].run == *run
            && (is_checked || self.has_same_code(index, memory, budget));
        if !is_known {
            let branch = self.walk(run, memory, budget)?;
            let start = run.from.address();
            // The branch may have four bytes.
            let words = branch.from.wrapping_sub(start & !3).wrapping_add(7) / 4;
            let digest = self.window.digest(start, words);
            self.remembered[index] = Remembered {
                run: *run,
                branch,
                words,
                digest: digest.filter(|_| run.end == End::Branch),
            };
        }
        self.checked[index / 32] |= 1 << (index % 32);
        Some(self.remembered[index].branch)
    }

    /// Reads the code of a remembered run at once, and returns whether it is as it was.
    #[inline(never)]
    fn has_same_code(
        &mut self,
        index: usize,
        memory: &mut impl Memory,
        budget: &mut Budget,
    ) -> bool {
        let known = &self.remembered[index % REMEMBERED];
        let (start, words) = (known.run.from.address(), known.words);
        known.digest.is_some()
            && budget.spend(Budget::CHECK + Budget::WORD * words).is_some()
            && self.window.read(start, words as usize, memory).is_some()
            && self.window.digest(start, words) == known.digest
    }

    #[inline(never)]
    fn walk(&mut self, run: &Run, memory: &mut impl Memory, budget: &mut Budget) -> Option<Branch> {
        let (start, thumb) = (run.from.address(), run.from.is_thumb());
        let mut cursor = Cursor {
            address: start,
            waypoint: start,
            in_it_block: 0,
        };
        budget.spend(Budget::WALK)?;
        let (mut atoms, mut barriers) = (run.atoms.count(), run.atoms.barriers());
        while atoms != 0 || run.end == End::Branch {
            let waypoint = self.next_waypoint(&mut cursor, thumb, memory, budget)?;
            let address = cursor.waypoint;
            if atoms == 0 {
                return Self::taken(run, address, waypoint).filter(|_| barriers == 0);
            }
            atoms -= 1;
            // A return from an exception can lead into an `IT` block, whose start is not seen.
            let may_fail =
                waypoint.conditional || (thumb && address.wrapping_sub(start) < LONGEST_IT_BLOCK);
            match waypoint.flow {
                Flow::Barrier => barriers = barriers.saturating_sub(1),
                _ if may_fail => {}
                _ => return None,
            }
        }

        // A trap is the doing of the last instruction. Other exceptions come before the next one.
        let (kind, from) = match run.end {
            End::ExceptionAfter(kind @ (Kind::SystemCall | Kind::Trap)) => (kind, start),
            End::ExceptionAfter(kind) => {
                let size = if thumb {
                    self.thumb_size(start, memory, budget)?
                } else {
                    4
                };
                (kind, start.wrapping_add(size))
            }
            End::Exception(kind) if barriers == 0 => (kind, cursor.address),
            _ => return None,
        };
        Some(Branch {
            from,
            to: run.to.address(),
            kind,
            conditional: false,
        })
    }

    /// Returns the branch that ends `run`, if the waypoint at `address` can be that.
    #[inline(always)]
    fn taken(run: &Run, address: u32, waypoint: Waypoint) -> Option<Branch> {
        let kind = match waypoint.flow {
            Flow::Direct(kind, target) if target == run.to => kind,
            Flow::Indirect(kind) => kind,
            _ => return None,
        };
        Some(Branch {
            from: address,
            to: run.to.address(),
            kind,
            conditional: waypoint.conditional,
        })
    }

    #[inline(always)]
    fn next_waypoint(
        &mut self,
        cursor: &mut Cursor,
        thumb: bool,
        memory: &mut impl Memory,
        budget: &mut Budget,
    ) -> Option<Waypoint> {
        let mut wanted = FIRST_READ;
        loop {
            let (start, code) = (cursor.address, self.window.at(cursor.address));
            if !code.is_empty() {
                let (found, cost) = match thumb {
                    true => (cursor.scan_thumb(code), Budget::THUMB_BYTE),
                    false => (cursor.scan_arm(code), Budget::ARM_BYTE),
                };
                let scanned = cursor.address.wrapping_sub(start) & 0xffff;
                budget.spend(Budget::SCAN + scanned * cost)?;
                if found.is_some() {
                    return found;
                }
                if scanned >= FIRST_READ / 2 {
                    wanted = LATER_READ;
                }
            }
            self.window.fill(cursor.address, wanted, memory, budget)?;
        }
    }

    #[cold]
    fn thumb_size(
        &mut self,
        address: u32,
        memory: &mut impl Memory,
        budget: &mut Budget,
    ) -> Option<u32> {
        self.window.length = 0;
        self.window.fill(address, 4, memory, budget)?;
        let first = (self.window.words[0] >> (8 * (address & 2))) & 0xffff;
        Some(if instruction::is_wide(first) { 4 } else { 2 })
    }
}
