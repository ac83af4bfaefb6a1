// SPDX-License-Identifier: GPL-2.0

//! Decides whether an event opens, and what stays fixed about it.

use super::{
    engine::CpuEngine,
    filter::{self, Filter},
    hardware::CpuHardware,
    origin::SharedLatency,
};
use crate::{
    api::{
        branch::Branches,
        entry_hook::EntryHook,
        log,
        platform::PowerReference,
        sample,
        user_access::{self, CycleCounterClaim},
        Instance, NewEvent, Pmu, Sampling,
    },
    engine::{groups, hardware::Request},
    logic::floor::MAX_MEAN,
    slot::{Slot, Slots},
};
use kernel::{prelude::*, sync::Arc};

/// The format bit `rdpmc`, in `config1`.
const RDPMC: u64 = 1 << 1;

pub(super) const TOO_LONG: &str =
    "with :u or :k this CPU estimates the count from samples, so the period must be at most 2^30";

/// Returns whether a count could not be estimated from such samples.
pub(super) fn is_too_long(sampling: Sampling) -> bool {
    matches!(sampling, Sampling::Period(events) if events > MAX_MEAN.into())
}

/// What is fixed about an open event.
pub(super) struct Config<C> {
    pub(super) request: Request<C>,
    pub(super) filter: Filter,
    pub(super) branches: Option<Branches>,
    /// Whether the counter tells by how many of those branches an interrupt has come late.
    pub(super) is_precise: bool,
    pub(super) counts_kernel: bool,
    pub(super) per_task: bool,
    /// Whether the event's task wants to read the counter itself.
    pub(super) user_reads: bool,
    /// The cycle counter, for an event that takes an event counter only if its own group has that.
    pub(super) waits_for: Option<Slot>,
    pub(super) latency: Arc<SharedLatency>,
    _cycle_counter: Option<CycleCounterClaim>,
    _power: Option<PowerReference>,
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
    if attr.branch_stack && attr.side_effects && !sample::THROUGH_CORE {
        let reason = "with branch stacks, sigtrap and AUX pause need perf_event_overflow exported";
        return refuse(EOPNOTSUPP, reason);
    }
    let branches = Branches::open(this.device(), event)?;

    let mut request = this.hardware.decode(&attr)?;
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
            "sigtrap and AUX pause need CONFIG_PERF_MODULAR_PMUS or CONFIG_EVENT_TRACING",
        );
    }

    // The cycle counter is either the events' or user space's.
    let user_counters = this.hardware.user_counters();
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

    let in_hardware = this.mode_filter || (attr.modes.user && this.hardware.is_filtered(&request));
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

    if filter.is_by_sample() && is_too_long(attr.sampling) {
        return refuse(EOPNOTSUPP, TOO_LONG);
    }

    // Only a task's flexible events take turns with the groups that they could keep out.
    let takes_turns = event.is_per_task() && !event.is_pinned();
    let waits_for = user_counters
        .map(|counters| counters.cycle_counter)
        .filter(|&slot| request.slots.contains(slot) && !takes_turns);
    // A copy is closed before the event that it was copied from.
    let power = (!event.is_inherited())
        .then(|| PowerReference::new(this.device()))
        .transpose()?;

    let latency = match event.parent_config() {
        Some(parent) => parent.latency.clone(),
        None => Arc::new(SharedLatency::new(), GFP_KERNEL)?,
    };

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
    let is_precise = attr.precise && this.hardware.counts_taken_branches(request.config);
    Ok(Config {
        request,
        filter,
        branches,
        is_precise,
        counts_kernel: attr.modes.kernel,
        per_task: event.is_per_task(),
        user_reads,
        waits_for,
        latency,
        _cycle_counter: claim,
        _power: power,
    })
}
