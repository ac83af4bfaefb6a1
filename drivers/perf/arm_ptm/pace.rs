// SPDX-License-Identifier: GPL-2.0

//! When to empty a buffer that cannot interrupt.
//!
//! Too late loses trace. Too early costs time, and each drain empties perf's branch stack. So the
//! interval falls at once when the trace thickens, and rises slowly when it thins.
//!
//! This uses no kernel types, so the host tests this same file.

/// A full buffer, in the unit of [`Pace::drained`].
pub(crate) const FULL: u32 = 256;

/// The fill to aim for. The rest is for a rate that doubles without notice.
const TARGET: u32 = FULL / 2;

/// The longest first interval of a task that has been away, and may have other work now.
const FIRST_NS: u32 = 10_000;
const SHORTEST_NS: u32 = 2_000;

/// This bounds what a burst after a calm can lose.
const LONGEST_NS: u32 = 500_000;

/// Time in a kernel that is not traced says nothing of the program, which may go on at any rate.
const LONGEST_UNSEEN_NS: u32 = 50_000;

/// Drains that take longer are counted as this, which keeps the arithmetic within 32 bits.
const DEAREST_NS: u32 = 2_000_000;

/// The time from the end of one drain to the start of the next.
pub(crate) struct Pace {
    interval_ns: u32,
}

impl Pace {
    pub(crate) const fn new() -> Self {
        Self {
            interval_ns: FIRST_NS,
        }
    }

    /// Returns the first interval after the event has been stopped.
    pub(crate) fn resumed(&mut self) -> u32 {
        self.interval_ns = self.interval_ns.min(FIRST_NS);
        self.interval_ns
    }

    /// Returns the next interval, after a drain that found `fill` and took `cost_ns`. `unseen`
    /// tells that it found the task in a kernel that is not traced.
    pub(crate) fn drained(&mut self, fill: u32, cost_ns: u32, unseen: bool) -> u32 {
        let last = self.interval_ns;
        let wanted = if fill >= FULL {
            // How far it overflowed is not known.
            last / 8
        } else {
            (last * TARGET / fill.max(1)).min(last + last / 8)
        };
        let longest = if unseen {
            last.max(LONGEST_UNSEEN_NS)
        } else {
            LONGEST_NS
        };
        // However slow the CPU or the bus, the task gets a share of the time.
        let cost_ns = cost_ns.min(DEAREST_NS);
        self.interval_ns = wanted
            .min(longest.max(8 * cost_ns))
            .max(SHORTEST_NS.max(cost_ns / 4));
        self.interval_ns
    }
}
