// SPDX-License-Identifier: GPL-2.0

//! When to look at a buffer that cannot interrupt, and when to empty it.
//!
//! A look is cheap. A drain keeps interrupts off for as long as the bus takes to read the trace. So
//! looks are frequent, and each interval is meant to add a quarter of a 4 KiB buffer: the
//! rest is for a rate that rises without notice. The interval falls at once when the trace
//! thickens, and rises slowly when it thins.
//!
//! This uses no kernel types, so the host tests this same file.

/// The trace that an interval should add.
const TARGET_BYTES: u32 = 1024;

/// An interval in which hardly any code can fill 4 KiB, for when nothing is known of the code.
const SAFE_NS: u32 = 10_000;
const SHORTEST_NS: u32 = 2_000;

/// Longer latencies are counted as this, which keeps the arithmetic within 32 bits.
const SLOWEST_NS: u32 = 500_000;

/// The time from the end of one look to the next.
pub(crate) struct Pace {
    target_bytes: u32,
    /// The longest interval, in safe ones. It bounds what a burst after a calm can lose.
    stretch: u32,
    interval_ns: u32,
    /// What the last look left in the buffer.
    left_bytes: u32,
    /// The least time by which the timer has been late: the cost of taking an interrupt.
    latency_ns: Option<u32>,
}

impl Pace {
    pub(crate) fn new(buffer_bytes: u32, branch_broadcast: bool) -> Self {
        Self {
            target_bytes: TARGET_BYTES.min(buffer_bytes / 4),
            // With branch broadcast each turn of a loop takes a byte, so bursts are ordinary.
            stretch: if branch_broadcast { 1 } else { 2 },
            interval_ns: SAFE_NS,
            left_bytes: 0,
            latency_ns: None,
        }
    }

    pub(crate) fn timer_was_late(&mut self, ns: u32) {
        self.latency_ns = Some(ns.min(self.latency_ns.unwrap_or(SLOWEST_NS)));
    }

    /// However slow the CPU, the task gets a share of the time.
    fn shortest_ns(&self) -> u32 {
        SHORTEST_NS.max(4 * self.latency_ns.unwrap_or(0))
    }

    /// Returns an interval that is safe for code of which nothing is known.
    pub(crate) fn safe_ns(&self) -> u32 {
        SAFE_NS.max(self.shortest_ns())
    }

    pub(crate) fn interval_ns(&self) -> u32 {
        self.interval_ns
    }

    /// Begins with an empty buffer, for a task that has been away and may have other work now.
    pub(crate) fn resume(&mut self) {
        self.interval_ns = self.interval_ns.min(self.safe_ns());
        self.left_bytes = 0;
    }

    /// Takes in that the buffer was emptied, whatever the last look said.
    pub(crate) fn emptied(&mut self) {
        self.left_bytes = 0;
    }

    /// Returns whether a buffer that holds `bytes` has gained nothing since the last look.
    pub(crate) fn is_still(&self, bytes: u32) -> bool {
        bytes <= self.left_bytes
    }

    /// Takes in a look that found `bytes`, and returns whether to empty the buffer.
    pub(crate) fn look(&mut self, bytes: u32) -> bool {
        let (last, added) = (self.interval_ns, bytes.saturating_sub(self.left_bytes));
        let wanted = (last * self.target_bytes / added.max(1)).min(last + last / 8);
        let longest = self.stretch * self.safe_ns();
        self.interval_ns = wanted.min(longest).max(self.shortest_ns());

        let drain = bytes >= self.target_bytes / 2;
        self.left_bytes = if drain { 0 } else { bytes };
        drain
    }
}

/// Windows of trace, with pauses between them, in the time that the event runs.
///
/// Neither length depends on what the trace holds, which would favour some code over other code.
pub(crate) struct Windows {
    one_in: u16,
    open: bool,
    left_ns: u32,
    random: u32,
}

impl Windows {
    /// Traces one part in `one_in` of the time. Returns `None` if that is all of it.
    pub(crate) fn new(one_in: u16) -> Option<Self> {
        (one_in > 1).then_some(Self {
            one_in,
            open: true,
            left_ns: SAFE_NS,
            random: 0,
        })
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open
    }

    /// Returns the time until the window or the pause ends.
    pub(crate) fn left_ns(&self) -> u32 {
        self.left_ns
    }

    /// Keeps the time that is left for when the event runs again.
    pub(crate) fn suspend(&mut self, left_ns: u32) {
        self.left_ns = left_ns;
    }

    /// Goes from a window to a pause, or back. A pause is from half to one and a half times the
    /// mean, so that the windows do not fall into step with a loop.
    pub(crate) fn advance(&mut self, window_ns: u32) {
        self.open = !self.open;
        self.left_ns = if self.open {
            window_ns
        } else {
            // A linear congruential generator, of which only the top byte is used.
            self.random = self.random.wrapping_mul(69_069).wrapping_add(1);
            let mean = window_ns.saturating_mul(u32::from(self.one_in) - 1);
            (mean / 2).saturating_add(mean / 255 * (self.random >> 24))
        };
    }
}
