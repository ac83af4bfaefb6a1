// SPDX-License-Identifier: GPL-2.0

//! Decides whether an event opens, and what stays fixed about it.

use super::{
    engine::CpuEngine,
    filter::{self, Filter},
    hardware::CpuHardware,
};
use crate::{
    api::{
        entry_hook::EntryHook,
        log, sample,
        user_access::{self, CycleCounterClaim},
        Instance, NewEvent, Pmu, Sampling,
    },
    engine::{groups, hardware::Request},
    slot::Slots,
};
use kernel::prelude::*;

/// The format bit `rdpmc`, in `config1`.
const RDPMC: u64 = 1 << 1;

/// What is fixed about an open event.
pub(super) struct Config<C> {
    request: Request<C>,
    filter: Filter,
    user_reads: bool,
    _cycle_counter: Option<CycleCounterClaim>,
}

impl<C> Config<C> {
    #[inline]
    pub(super) fn request(&self) -> &Request<C> {
        &self.request
    }

    #[inline]
    pub(super) fn filter(&self) -> &Filter {
        &self.filter
    }

    /// Returns whether the event's task wants to read the counter itself.
    pub(super) fn user_reads(&self) -> bool {
        self.user_reads
    }
}

pub(super) fn admit<H: CpuHardware>(
    this: &Instance<CpuEngine<H>>,
    event: &mut NewEvent<'_, CpuEngine<H>>,
) -> Result<Config<H::SlotConfig>> {
    let attr = *event.attr();
    let refuse = |error, reason: &str| Err(log::refuse(this.device(), error, fmt!("{reason}")));
    if event.cpu().is_some_and(|cpu| !this.covers(cpu)) {
        return Err(ENOENT);
    }
    if attr.branch_stack {
        return refuse(EOPNOTSUPP, "this PMU records no branch stack");
    }
    let mut request = this.hardware().decode(&attr)?;
    // A task's event never runs in the idle task.
    if !attr.modes.idle && !event.is_per_task() {
        return refuse(
            EOPNOTSUPP,
            "exclude_idle is possible only for a task's event",
        );
    }
    if attr.side_effects && !sample::REACH_CORE {
        return refuse(
            EOPNOTSUPP,
            "sigtrap and AUX pause need a patched kernel, or CONFIG_EVENT_TRACING",
        );
    }

    // The cycle counter is either the events' or user space's.
    let user_counters = this.hardware().user_counters();
    let mut claim = None;
    if let Some(slot) = user_counters.map(|counters| counters.cycle_counter) {
        claim = request
            .slots
            .contains(slot)
            .then(CycleCounterClaim::new)
            .flatten();
        if claim.is_none() {
            request.slots = request.slots.without(Slots::only(slot));
            if request.slots.is_empty() {
                return refuse(
                    EBUSY,
                    "kernel.perf_user_access=2 has taken the cycle counter",
                );
            }
        }
    }
    // A group can be overfilled after it has opened, and refusing its copy would fail a fork.
    if !event.is_inherited() {
        groups::validate(this, event, &request, true)?;
    }

    let in_hardware =
        this.has_mode_filter() || (attr.modes.user && this.hardware().is_filtered(&request));
    let hook = || EntryHook::new(!event.has_leader());
    let filter = Filter::new(attr.modes, in_hardware, hook)?;
    if filter.is_by_sample() && attr.sampling == Sampling::Never {
        // On every run, `perf` probes the kernel with such an event, which it does not mean to
        // read. The log has had the reason since the PMU was registered.
        return match attr.read_format {
            0 => Err(EOPNOTSUPP),
            _ => refuse(EOPNOTSUPP, filter::NEEDS_HOOK),
        };
    }

    // The C driver ignores the bit, so an event that cannot have its way opens all the same. Its
    // page then tells the program to use `read()`.
    let user_reads = attr.config1 & RDPMC != 0
        && user_access::PER_EVENT
        && user_counters.is_some()
        && event.is_per_task()
        && !attr.inherit
        && !filter.is_by_sample();
    if user_reads {
        event.offer_user_reads();
    }
    Ok(Config {
        request,
        filter,
        user_reads,
        _cycle_counter: claim,
    })
}
