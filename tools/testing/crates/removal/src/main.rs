// SPDX-License-Identifier: GPL-2.0

//! Takes a PMU or a CPU away from under events, in each way that crashes Linux 7.3's perf core.
//!
//! `PMU` in the environment names the PMU. Most faults show as a use of freed memory,
//! so boot with `POISON=on`.

mod aux_buffers;
mod forking;
mod hotplug;
mod open_events;
mod reading;
mod rotation;
mod software;
mod subject;

use std::process::ExitCode;

fn main() -> ExitCode {
    tap::main(&[
        ("open: a CPU's event keeps its count", open_events::of_cpu),
        ("module: an old event does not hold it", open_events::reload),
        ("software: a former leader outlives rmmod", software::leader),
        ("software: a sibling outlives an unbind", software::sibling),
        ("software: none is left, and nothing stays", software::none),
        ("timer: started before an unbind", rotation::before),
        ("timer: started during an unbind", rotation::during),
        ("task: its event keeps its count", open_events::of_task),
        (
            "task: it forks after an unbind",
            open_events::inherited_later,
        ),
        ("task: forks succeed during an unbind", forking::singles),
        ("task: so do forks with a large group", forking::group),
        ("task: an exited one's event is inherited", software::orphan),
        ("hotplug: a leader takes no hardware sibling", hotplug::own),
        ("patched: nor a software one", hotplug::software),
        (
            "read: a child on another CPU keeps its count",
            reading::child,
        ),
        ("aux: a mapping outlives its PMU", aux_buffers::outlives_pmu),
        (
            "foreign: an AUX buffer is not written",
            aux_buffers::of_another_driver,
        ),
    ])
}
