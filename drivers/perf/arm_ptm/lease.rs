// SPDX-License-Identifier: GPL-2.0

//! Which events have the trace hardware: those of one `cs_etm` recording, or any number that want
//! branch stacks.

use crate::path::Path;
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::{new_mutex, Mutex},
};
use rust_pmu::api::{
    log,
    platform::PowerReference,
    trace::{Process, Thread},
};

/// Where an event runs. `None` is any thread, or any CPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Scope {
    pub(crate) thread: Option<Thread>,
    pub(crate) cpu: Option<CpuId>,
}

impl Scope {
    /// Returns whether the two events can never be on one CPU at once.
    fn is_apart_from(self, other: Self) -> bool {
        self.thread.zip(other.thread).is_some_and(|(a, b)| a != b)
            || self.cpu.zip(other.cpu).is_some_and(|(a, b)| a != b)
    }
}

/// The events of one recording. `perf record` opens one for each thread, or each CPU, or both.
struct Recording {
    /// The process that has opened them.
    owner: Process,
    /// The one that they trace, or `None` for whatever runs on their CPUs.
    traced: Option<Process>,
    events: KVec<Scope>,
}

struct Tenant {
    /// `None` if the hardware serves branch stacks.
    recording: Option<Recording>,
    _power: PowerReference,
}

pub(crate) struct Lease(Pin<KBox<Mutex<Option<Tenant>>>>);

fn busy(path: &Path<'_>, reason: &str) -> Error {
    log::refuse(path.device(), EBUSY, fmt!("{reason}"))
}

impl Lease {
    pub(crate) fn new() -> Result<Self> {
        KBox::pin_init(new_mutex!(None), GFP_KERNEL).map(Self)
    }

    /// Lets in an event of `cs_etm` that traces `traced`. The first one powers `path` up.
    pub(crate) fn enter(&self, path: &Path<'_>, traced: Option<Process>, scope: Scope) -> Result {
        let (mut tenant, owner) = (self.0.lock(), Process::current());
        let Some(Tenant { recording, .. }) = &mut *tenant else {
            let events = kernel::kvec![scope]?;
            *tenant = Some(Tenant {
                recording: Some(Recording {
                    owner,
                    traced,
                    events,
                }),
                _power: path.power_up()?,
            });
            return Ok(());
        };
        let Some(recording) = recording else {
            return Err(busy(
                path,
                "perf record -b has the trace hardware: end it first",
            ));
        };
        if recording.owner != owner || !recording.events.iter().all(|e| e.is_apart_from(scope)) {
            return Err(busy(
                path,
                "another event of cs_etm has the trace hardware: end it first",
            ));
        }
        if recording.traced != traced {
            return Err(busy(
                path,
                "perf can decode only one process's trace: use perf record -b",
            ));
        }
        Ok(recording.events.push(scope, GFP_KERNEL)?)
    }

    /// Undoes [`Self::enter`]. After the last event, calls `ended` before any other can enter.
    pub(crate) fn leave(&self, scope: Scope, ended: impl FnOnce()) {
        let mut tenant = self.0.lock();
        let is_last = |tenant: &mut Tenant| {
            tenant.recording.as_mut().is_some_and(|recording| {
                recording.events.retain(|other| *other != scope);
                recording.events.is_empty()
            })
        };
        if tenant.take_if(is_last).is_some() {
            ended();
        }
    }

    /// Returns the process that is being recorded.
    pub(crate) fn traced(&self) -> Option<Process> {
        self.0.lock().as_ref()?.recording.as_ref()?.traced
    }

    /// Takes the hardware for branch stacks, and powers `path` up.
    pub(crate) fn enter_for_stacks(&self, path: &Path<'_>) -> Result {
        let mut tenant = self.0.lock();
        if tenant.is_some() {
            let reason = "branch stacks need the trace hardware: end the recording of cs_etm first";
            return Err(busy(path, reason));
        }
        *tenant = Some(Tenant {
            recording: None,
            _power: path.power_up()?,
        });
        Ok(())
    }

    /// Undoes [`Self::enter_for_stacks`], if that is in force, and stops `path`.
    pub(crate) fn leave_for_stacks(&self, path: &Path<'_>) {
        let mut tenant = self.0.lock();
        if let Some(_powered) = tenant.take_if(|tenant| tenant.recording.is_none()) {
            path.stop_ring();
        }
    }
}
