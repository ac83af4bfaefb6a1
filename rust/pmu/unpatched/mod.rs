// SPDX-License-Identifier: GPL-2.0

//! Stands in for `api/perf/perf_core.rs` on a kernel that lacks the patches in `tools/patches/`.
//!
//! Only an out-of-tree build compiles this directory, and only if the kernel does not have
//! `CONFIG_PERF_MODULAR_PMUS`. It makes up for four things.
//!
//! - **Revoking an event can crash the core.** So the core is never made to revoke one. A PMU whose
//!   device goes away is [retired](retirement): it leaves sysfs and lets go of its driver, and it
//!   is unregistered once nothing [uses](users) it.
//! - **An [AUX buffer](aux_buffer) can outlive its driver, or be another driver's.**
//! - **[Moving](migration) an event to another CPU enables it.**
//! - **`perf_event_overflow` is not exported.** `sample.c` delivers samples without it.
//!
//! # What this relies on
//!
//! None of the following is promised to drivers. Check each against `kernel/events/core.c` before
//! you add a version of Linux to `tools/supported.sh`.
//!
//! For retiring:
//!
//! 1. The core reads a callback from `struct pmu` at each call, and has preemption off from there
//!    until the call returns. `event_init`, `check_period` and `destroy` are the exceptions.
//! 2. `pmu->events`, under `pmu->events_lock`, has each event from soon after its `event_init`
//!    until after its `destroy`, the newest first. An original outlives its inherited copies.
//! 3. `perf_pmu_unregister` leaves `pmu->dev` alone if that is `PMU_NULL_DEV`, and nothing else
//!    reads `pmu->attr_groups` or `pmu->parent` after registration.
//! 4. The core schedules no event where `pmu->filter` says so, and installing a pinned CPU-wide
//!    event makes it schedule that CPU's other events of the PMU anew.
//! 5. A PMU is used only by its own events, and by software events whose `pmu_ctx` is the PMU's.
//! 6. The PMU `software` is the last in the core's list of PMUs, which RCU protects.
//! 7. Only events, and a write to `perf_event_mux_interval_ms`, start the multiplexing timers in
//!    `pmu->cpu_pmu_context`.
//!
//! For AUX buffers:
//!
//! 8. The private data of another driver's buffer does not begin with the address of our PMU.
//!
//! For samples:
//!
//! 9. `perf_tp_event` treats any event on the caller's list as a software event, and so reaches
//!    `__perf_event_overflow` for it. It links the list through `hlist_entry`, which only software
//!    events and tracepoints use.
//! 10. `perf_swevent_event` takes a sample's period either from its count or from
//!     `hw.last_period`, and finds one overflow due if `hw.period_left` is 0.
//! 11. An event's `irq_work`s act on its `pending_*` fields.
//!
//! For moving:
//!
//! 12. `perf_pmu_migrate_context` calls `pmu_disable` on the new CPU after it has added a group's
//!     leader, and before it schedules the group. On the old CPU, it calls no `pmu_enable` between
//!     turning an event off and taking it from the context's `event_list`.

mod aux_buffer;
mod migration;
mod retirement;
mod sample_period;
mod shell;
mod users;

pub(super) use aux_buffer::{perf_aux_output_begin, AUX_POSITION_LIMIT};
pub(super) use migration::migrate_events;
pub(super) use retirement::unregister;
pub(crate) use retirement::Reaper;
pub(super) use shell::{instance_of, register, RawPmu};
