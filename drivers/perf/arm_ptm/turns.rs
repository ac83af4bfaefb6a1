// SPDX-License-Identifier: GPL-2.0

//! Whose turn it is at the ETB.
//!
//! This is a lock that a core can keep while its task runs, with interrupts on. A spinlock cannot
//! be held so, nor can a wait for it be given up.

use kernel::sync::atomic::{Acquire, Atomic, Relaxed, Release};
use rust_pmu::IrqsOff;

/// Many times what a turn and its drain take. Only a core that has had its interrupts off for long
/// makes another wait until then.
const PATIENCE_NS: u64 = 2_000_000;

pub(crate) struct Turns {
    taken: Atomic<bool>,
    /// A core takes this first. So one that has just had its turn cannot pass one that waits.
    next: Atomic<bool>,
}

impl Turns {
    pub(crate) const fn new() -> Self {
        Self {
            taken: Atomic::new(false),
            next: Atomic::new(false),
        }
    }

    /// Takes the turn if no other core has it or waits for it.
    #[inline]
    pub(crate) fn try_take(&self) -> bool {
        !self.is_wanted() && !self.taken.xchg(true, Acquire)
    }

    /// Waits for the turn. Returns false if that takes too long.
    pub(crate) fn take(&self, irqs: IrqsOff<'_>) -> bool {
        let deadline = irqs.monotonic_clock() + PATIENCE_NS;
        let acquire = |flag: &Atomic<bool>| loop {
            if !flag.load(Relaxed) && !flag.xchg(true, Acquire) {
                break true;
            }
            if irqs.monotonic_clock() > deadline {
                break false;
            }
            core::hint::spin_loop();
        };
        acquire(&self.next) && {
            let taken = acquire(&self.taken);
            self.next.store(false, Release);
            taken
        }
    }

    /// Returns whether a core is waiting.
    #[inline]
    pub(crate) fn is_wanted(&self) -> bool {
        self.next.load(Relaxed)
    }

    /// Ends the caller's turn.
    #[inline]
    pub(crate) fn end(&self) {
        self.taken.store(false, Release);
    }
}
