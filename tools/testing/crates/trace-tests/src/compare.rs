// SPDX-License-Identifier: GPL-2.0

//! Holds what perf decoded against what the program did.

use crate::{
    recording::{Sample, Segment},
    walk::{self, Branch},
};
use std::collections::BTreeSet;
use tap::{check, Result, Stop};

const STACK_DEPTH: usize = 16;

/// How much of the history a trace holds.
pub struct Coverage {
    pub recovered: usize,
    pub total: usize,
    /// Stretches that are missing, with trace before and after them.
    pub gaps: usize,
    /// Whether it holds the last branch.
    pub reaches_end: bool,
}

impl Coverage {
    pub fn percent(&self) -> f64 {
        100.0 * self.recovered as f64 / self.total as f64
    }
}

/// Finds each segment in the history, in order. One that has a false branch, or
/// that joins the two sides of a gap, is nowhere in it.
pub fn locate(segments: &[Segment], history: &[Branch]) -> Result<Coverage> {
    let code = walk::code();
    let sources: BTreeSet<u32> = history.iter().map(|branch| branch.from).collect();
    let (mut next, mut recovered, mut gaps) = (0, 0, 0);
    for (number, segment) in segments.iter().enumerate() {
        let mut branches = segment.branches.clone();
        branches.retain(|branch| code.contains(&branch.from) && code.contains(&branch.to));
        let last = segment.end.filter(|address| sources.contains(address));
        let length = branches.len() + usize::from(last.is_some());
        if length == 0 {
            continue;
        }
        let matches = |stretch: &[Branch]| {
            stretch.starts_with(&branches) && last.is_none_or(|at| stretch[length - 1].from == at)
        };
        let Some(skipped) = history[next..].windows(length).position(matches) else {
            return Err(Stop::Fail(format!(
                "the program never took the {length} branches of segment {number}, \
                 which begins {:x?}",
                &branches[..branches.len().min(4)]
            )));
        };
        gaps += usize::from(skipped > 0 && recovered > 0);
        recovered += length;
        next += skipped + length;
    }
    Ok(Coverage {
        recovered,
        total: history.len(),
        gaps,
        reaches_end: next == history.len(),
    })
}

/// Whether the sample shows the moment after the segment's first `taken` branches.
fn shows(sample: &Sample, branches: &[Branch], taken: usize) -> bool {
    let Some((before, later)) = branches.split_at_checked(taken) else {
        return false;
    };
    sample.stack == before[taken.saturating_sub(STACK_DEPTH)..]
        && before.last().is_none_or(|last| last.to <= sample.address)
        && later.first().is_none_or(|next| sample.address <= next.from)
}

/// Checks that each sample in the walk has the last 16 branches of its segment, or
/// all of them if there are fewer. Returns how many are full, and how many there are.
pub fn check_stacks(segments: &[Segment]) -> Result<(usize, usize)> {
    let code = walk::code();
    let (mut full, mut all) = (0, 0);
    for segment in segments {
        for sample in segment.samples.iter().filter(|s| code.contains(&s.address)) {
            // perf prints a branch after the samples of the code that it leads to.
            let mut moments = sample.after..=sample.after + 1;
            check(
                moments.any(|taken| shows(sample, &segment.branches, taken)),
                format_args!(
                    "the sample at {:#x}, after {} branches, has the stack {:x?}",
                    sample.address, sample.after, sample.stack
                ),
            )?;
            full += usize::from(sample.stack.len() == STACK_DEPTH);
            all += 1;
        }
    }
    Ok((full, all))
}
