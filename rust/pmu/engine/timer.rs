// SPDX-License-Identifier: GPL-2.0

//! Each CPU's timer, which looks at counters where no interrupt would tell of their overflows.
//!
//! Setting a timer at each context switch would be dear. So the timer is left running when events
//! leave the CPU, and is not set again once it finds none.

use super::common::now;
use crate::{
    api::{packed, Cpu, Event, Instance, Packed, Pmu, Shared},
    logic::units::{Nanos, Timestamp},
    slot::Slots,
};
use kernel::sync::atomic::{Atomic, Relaxed};

/// Stands for a timer that is not set.
const NEVER: Nanos = Nanos(u32::MAX);

packed!(Nanos, |time| time.0, |bits| Nanos(bits));
packed!(Timestamp, |time| time.0, |bits| Timestamp(bits));

/// Only the timer's own CPU may set it.
pub(super) struct Timer {
    /// The timer is known to expire within this long, so a request for no less need not read the
    /// clock.
    within: Shared<Nanos>,
    deadline: Shared<Timestamp>,
}

impl Default for Timer {
    fn default() -> Self {
        Self {
            within: Shared::new(NEVER),
            deadline: Shared::default(),
        }
    }
}

impl Timer {
    /// Has the timer expire in `wait` or sooner.
    #[inline]
    pub(super) fn expire_within<P: Pmu>(&self, cpu: Cpu<'_, P>, wait: Nanos) {
        if wait < self.within.get() {
            self.advance(cpu, wait);
        }
    }

    #[cold]
    fn advance<P: Pmu>(&self, cpu: Cpu<'_, P>, wait: Nanos) {
        let deadline = now(cpu.irqs()).plus(wait);
        if !self.is_set() || deadline.is_before(self.deadline.get()) {
            self.deadline.set(deadline);
            cpu.start_timer(wait.0);
        }
        self.within.set(wait);
    }

    fn is_set(&self) -> bool {
        self.within.get() != NEVER
    }

    /// Takes note that the timer has expired.
    pub(super) fn expired(&self) {
        self.within.set(NEVER);
    }

    pub(super) fn cancel<P: Pmu>(&self, cpu: Cpu<'_, P>) {
        cpu.cancel_timer();
        self.expired();
    }
}

/// Calls `look` for each event in `slots`, and sets the timer for the shortest wait returned.
pub(super) fn poll<P: Pmu<PerCpu: AsRef<Timer>>>(
    cpu: Cpu<'_, P>,
    slots: Slots,
    look: impl FnMut(Event<'_, P>) -> Option<Nanos>,
) {
    let events = slots.iter().flat_map(|slot| cpu.events(slot));
    if let Some(wait) = events.filter_map(look).min() {
        cpu.data().as_ref().expire_within(cpu, wait);
    }
}

/// Counts a PMU's open events, so that no timer wakes a CPU after the last has gone.
pub(super) struct OpenEvents(Atomic<i32>);

impl OpenEvents {
    pub(super) fn new() -> Self {
        Self(Atomic::new(0))
    }

    pub(super) fn count(&self) -> usize {
        self.0.load(Relaxed) as usize
    }

    pub(super) fn opened(&self) {
        self.0.add(1, Relaxed);
    }

    pub(super) fn closed<P: Pmu<PerCpu: AsRef<Timer>>>(&self, instance: &Instance<P>) {
        if self.0.fetch_add(-1, Relaxed) != 1 {
            return;
        }
        for (id, _) in instance
            .per_cpu()
            .filter(|(_, data)| data.as_ref().is_set())
        {
            // This fails for an offline CPU, whose timer fires once elsewhere and does nothing.
            let _ = instance.run_on(id, |cpu| {
                // A new event may have come meanwhile.
                if cpu.occupied().is_empty() {
                    cpu.data().as_ref().cancel(cpu);
                }
            });
        }
    }
}
