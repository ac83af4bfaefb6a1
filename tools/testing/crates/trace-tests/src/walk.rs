// SPDX-License-Identifier: GPL-2.0

//! The code of `walk.s`, and the branches that it is known to take.

use perf_event::{branch_type, BranchEntry};
use std::{arch::global_asm, ops::Range, slice};

global_asm!(include_str!("walk.s"), options(raw));

unsafe extern "C" {
    fn walk(state: u32, turns: u32, padding: u32) -> u32;
    safe static walk_turn: u8;
    safe static walk_call: u8;
    safe static walk_back: u8;
    safe static walk_again: u8;
    safe static walk_end: u8;
    safe static walk_conditions: u8;
    safe static walk_conditions_size: u32;
    safe static walk_paths: [u32; 3];
    safe static walk_paths_end: [u32; 3];
}

/// The most instructions that can be added to a turn.
pub const MAX_PADDING: u32 = 1000;

/// The symbol of one leg, which calls nothing.
pub const LEAF: &str = "walk_conditions";

/// A branch that was taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Branch {
    pub from: u32,
    pub to: u32,
}

fn address(label: &u8) -> u32 {
    label as *const u8 as u32
}

/// The addresses of the loop and of all that it calls.
pub fn code() -> Range<u32> {
    address(&walk_turn)..address(&walk_end)
}

/// The addresses of [`LEAF`].
pub fn leaf_code() -> Range<u32> {
    address(&walk_conditions)..address(&walk_conditions) + walk_conditions_size
}

/// The branches of all legs. Each leg's begin with the call to it.
fn listed_branches() -> Vec<BranchEntry> {
    let (start, end) = (&raw const walk_paths, &raw const walk_paths_end);
    let count = (end as usize - start as usize) / size_of::<[u32; 3]>();
    // SAFETY: `walk.s` puts only threes of words between these two labels.
    let entries = unsafe { slice::from_raw_parts(start, count) };
    // The address of a Thumb function has bit 0 set.
    let branch = |&[from, to, kind]: &[u32; 3]| BranchEntry {
        from: (from & !1).into(),
        to: (to & !1).into(),
        kind,
    };
    entries.iter().map(branch).collect()
}

/// A position in the random sequence of legs.
pub struct Walk(u32);

impl Walk {
    pub fn new() -> Self {
        Self(0x2545_f491)
    }

    /// Executes `turns` turns, each with `padding` extra instructions.
    pub fn run(&mut self, turns: u32, padding: u32) {
        assert!(padding <= MAX_PADDING);
        // SAFETY: It follows the C calling convention, and has that much padding to jump into.
        self.0 = unsafe { walk(self.0, turns, padding) };
    }

    /// Returns the branches that [`Self::run`] would take in each turn.
    pub fn predict(&mut self, turns: u32, padding: u32) -> Vec<Vec<BranchEntry>> {
        let listed = listed_branches();
        let legs =
            Vec::from_iter(listed.chunk_by(|_, next| next.from != address(&walk_call).into()));
        let again = address(&walk_again);
        let way_back = [
            (address(&walk_back), again - 4 * padding, branch_type::IND),
            (again, address(&walk_turn), branch_type::UNCOND),
        ];
        let way_back = way_back.map(|(from, to, kind)| BranchEntry {
            from: from.into(),
            to: to.into(),
            kind,
        });
        let turn = |_| {
            self.0 ^= self.0 << 13;
            self.0 ^= self.0 >> 17;
            self.0 ^= self.0 << 5;
            [legs[self.0 as usize >> 29], &way_back].concat()
        };
        (0..turns).map(turn).collect()
    }
}
