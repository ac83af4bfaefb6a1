// SPDX-License-Identifier: GPL-2.0

//! Compares the two drivers' answers, and names each difference that is meant.

use crate::answer::Answer::{self, *};
use crate::board::{is_generic, is_software, Board, Core, PCIE_CODES};
use crate::cases::Case;
use libc::{EINVAL, EOPNOTSUPP};
use perf_event::{flag, hardware, Attr, Target};

const EXCLUSIONS: u64 = flag::EXCLUDE_USER
    | flag::EXCLUDE_KERNEL
    | flag::EXCLUDE_HV
    | flag::EXCLUDE_IDLE
    | flag::EXCLUDE_HOST
    | flag::EXCLUDE_GUEST;

/// Each has a row in `differences.rst` or `hisi-pcie.rst`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Difference {
    /// C counts the low byte of a code that is above 0xff.
    WideCode,
    /// C opens a group that can never count, if its leader is disabled.
    GroupTooLarge,
    /// C refuses a group with `cycles` twice, or never schedules it.
    CyclesTwice,
    /// C counts the host's events for `:G`.
    GuestOnly,
    /// C refuses `exclude_idle` for a task, which is never the idle task.
    NotIdle,
    /// C refuses every `exclude_` flag on a core without a mode filter.
    NoModeFilter,
    /// C leaves the Cortex-A9's untaken branches out of `branches`.
    UntakenBranches,
    /// C takes a PCIe slot for a software leader.
    SoftwareLeader,
    /// C opens a PCIe event with a filter that cannot apply to it.
    MisplacedFilter,
    /// C opens a PCIe event that the hardware lacks.
    UnsupportedCode,
}

use Difference::*;

/// The differences that a board must show, so that the manual lists none that is gone.
pub fn expected_on(board: &Board) -> Vec<Difference> {
    let Board::Cpu(core) = board else {
        return vec![SoftwareLeader, MisplacedFilter, UnsupportedCode];
    };
    let mut differences = vec![WideCode, GroupTooLarge, CyclesTwice];
    differences.extend(match core.has_mode_filter {
        true => &[GuestOnly, NotIdle][..],
        false => &[NoModeFilter],
    });
    differences.extend(core.is_a9.then_some(UntakenBranches));
    differences
}

/// A case, and what each driver made of its members.
pub struct Trial<'a> {
    pub board: &'a Board,
    pub case: &'a Case,
    pub c: &'a [Answer],
    pub ours: &'a [Answer],
}

/// A difference that is meant, or the member that is at fault and why.
pub type Finding = Result<Difference, (usize, &'static str)>;

fn has(attr: &Attr, flags: u64) -> bool {
    attr.flags & flags != 0
}

/// By the kernel's manual for the PCIe PMU.
fn has_misplaced_filter(attr: &Attr) -> bool {
    let is_latency = PCIE_CODES[..3].contains(&(attr.config & 0xffff));
    let (port, bdf) = (attr.config2 as u16, (attr.config2 >> 16) as u16);
    // Each filter by length is four bits of length, and one of mode.
    let by_length = [attr.config1 & 0x1f, (attr.config1 >> 5) & 0x1f];
    (bdf != 0 && (port != 0 || is_latency))
        || (is_latency && by_length != [0, 0])
        || by_length.contains(&0x10)
}

impl Trial<'_> {
    pub fn findings(&self) -> Vec<Finding> {
        let members = 0..self.case.members.len();
        let mut findings = Vec::new();
        if let (Board::Cpu(core), true) = (self.board, self.watches_the_work()) {
            let wrong = members.clone().filter(|&at| !self.is_true(core, at));
            findings.extend(wrong.map(|at| Err((at, "does not count the known work"))));
        }
        for at in members.clone() {
            let (c, ours) = (self.c[at].error(), self.ours[at].error());
            if c != ours {
                findings.push(self.opens_otherwise(at).ok_or((at, "opens otherwise")));
            }
            if c.is_some() != ours.is_some() {
                // From here on, the drivers have different groups.
                return findings;
            }
        }
        let differing = members.filter(|&at| !self.counts_agree(at));
        let explain = |at| self.counts_otherwise(at).ok_or((at, "counts otherwise"));
        findings.extend(differing.map(explain));
        findings
    }

    fn watches_the_work(&self) -> bool {
        !matches!(self.case.target, Target::Cpu(1) | Target::ThisThreadOn(1))
    }

    /// The indices of the members that we opened, the leader's first.
    fn opened(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.ours.len()).filter(|&at| self.ours[at].error().is_none())
    }

    /// The group as it would be with the member `at`, before any later one.
    fn group_with(&self, at: usize) -> Vec<Attr> {
        let members = self.opened().filter(|&other| other < at).chain([at]);
        members.map(|other| self.case.members[other]).collect()
    }

    /// Whether the member is enabled during the work.
    fn is_enabled(&self, at: usize) -> bool {
        let leads = self.opened().next() == Some(at);
        leads || self.case.enable_all || !has(&self.case.members[at], flag::DISABLED)
    }

    fn enabled(&self) -> Vec<Attr> {
        let members = self.opened().filter(|&at| self.is_enabled(at));
        members.map(|at| self.case.members[at]).collect()
    }

    /// Checks our answer without the C driver's, which has none for what only we open.
    fn is_true(&self, core: &Core, at: usize) -> bool {
        let attr = &self.case.members[at];
        match (self.ours[at], core.truth(attr)) {
            (Idle, _) => !self.is_enabled(at) || !core.fits(&self.enabled()),
            _ if is_software(attr) => true,
            (Counted(count), _) if has(attr, flag::EXCLUDE_HOST) => count == 0,
            (Counted(count), Some(truth)) => (truth..truth + core.margin()).contains(&count),
            _ => true,
        }
    }

    fn counts_agree(&self, at: usize) -> bool {
        let attr = &self.case.members[at];
        let (Counted(c), Counted(ours)) = (self.c[at], self.ours[at]) else {
            return self.c[at].error().is_some() || self.c[at] == self.ours[at];
        };
        // The second counter of a bandwidth event, whose time includes the driver's own.
        let is_time = attr.config & 0x1_00fe == 0x1_0004;
        match self.board {
            _ if is_software(attr) => true,
            Board::Cpu(core) => !self.watches_the_work() || c.abs_diff(ours) < core.margin(),
            Board::Pcie(_) if is_time => (c == 0) == (ours == 0),
            Board::Pcie(_) => c == ours,
        }
    }

    fn opens_otherwise(&self, at: usize) -> Option<Difference> {
        let attr = &self.case.members[at];
        let (c, ours) = (self.c[at].error(), self.ours[at].error());
        let group = self.group_with(at);
        let Board::Cpu(core) = self.board else {
            if ours == Some(EINVAL) && has_misplaced_filter(attr) {
                return Some(MisplacedFilter);
            } else if ours == Some(EOPNOTSUPP) && !PCIE_CODES.contains(&(attr.config & 0xffff)) {
                return Some(UnsupportedCode);
            }
            let is_full = c == Some(EINVAL) && ours.is_none() && group.len() > 9;
            return (is_full && is_software(&group[0])).then_some(SoftwareLeader);
        };

        // A member that is opened disabled may never be meant to count beside the others.
        let mut wanted = group.clone();
        let waits = |attr: &Attr| has(attr, flag::DISABLED) && !has(attr, flag::ENABLE_ON_EXEC);
        wanted.retain(|attr| !waits(attr));
        wanted.extend(waits(&group[0]).then_some(group[0]));

        let cycles = group.iter().filter(|attr| core.is_cycles(attr)).count();
        let of_task = !matches!(self.case.target, Target::Cpu(_));
        if ours == Some(EINVAL) && core.raw_code(attr).is_some_and(|code| code > 0xff) {
            Some(WideCode)
        } else if ours == Some(EINVAL) && waits(&group[0]) && !core.fits(&wanted) {
            Some(GroupTooLarge)
        } else if c == Some(EINVAL) && !core.has_mode_filter && has(attr, EXCLUSIONS) {
            Some(NoModeFilter)
        } else if c == Some(EOPNOTSUPP) && of_task && has(attr, flag::EXCLUDE_IDLE) {
            Some(NotIdle)
        } else {
            (c == Some(EINVAL) && cycles > 1).then_some(CyclesTwice)
        }
    }

    /// Our count in each of these cases has been checked against the known work.
    fn counts_otherwise(&self, at: usize) -> Option<Difference> {
        let Board::Cpu(core) = self.board else {
            return None;
        };
        let attr = &self.case.members[at];
        let enabled = self.enabled();
        let cycles = enabled.iter().filter(|attr| core.is_cycles(attr)).count();
        match (self.c[at], self.ours[at]) {
            (Idle, Counted(_)) if cycles > 1 => Some(CyclesTwice),
            (Counted(_), Counted(0)) if has(attr, flag::EXCLUDE_HOST) => Some(GuestOnly),
            (Counted(c), Counted(ours)) if core.is_a9 && c < ours => {
                is_generic(attr, hardware::BRANCHES).then_some(UntakenBranches)
            }
            _ => None,
        }
    }
}
