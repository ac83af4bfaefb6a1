// SPDX-License-Identifier: GPL-2.0

//! The events of `cs_etm`.
//!
//! While an event runs, a timer on its CPU empties the ETB. The traced code waits meanwhile, so a
//! high branch rate costs time and not trace.

use crate::{
    lease::Lease,
    losses::{Loss, Losses},
    options,
    pace::{Pace, Windows},
    path::Path,
    ptm::Settings,
    records::Records,
};
use kernel::{cpu::CpuId, prelude::*, time::Delta};
use rust_pmu::{
    api::{log, trace::Thread, Cpu, Event, Instance, NewEvent, Pmu, Shared, Source},
    engine::Slot,
};

pub(crate) struct Recorder<'a> {
    path: Path<'a>,
    /// The events that hold this are the only ones to touch `path`.
    lease: Lease,
    losses: Losses,
    /// Whether the thread of this recording has made another thread or process.
    forked: Shared<bool>,
}

pub(crate) struct Config {
    settings: Settings,
    /// The only thread that is traced, or `None` for all on a CPU.
    thread: Option<Thread>,
    cpu: Option<CpuId>,
    /// An inherited event runs on its parent's lease.
    inherited: bool,
}

/// The ETB is capturing.
struct Capturing {
    since: u64,
    /// What has gone wrong in starting.
    loss: Option<Loss>,
}

pub(crate) struct State {
    /// Whether the perf core wants the event to run.
    started: bool,
    /// When the timer expires. It is set only while the event runs, and its thread does.
    deadline: Option<u64>,
    capturing: Option<Capturing>,
    /// Those of the [`Config`], within the address filters.
    settings: Settings,
    pace: Pace,
    windows: Option<Windows>,
    records: Records,
}

type TraceEvent<'a, 'bound> = Event<'a, Recorder<'bound>>;

/// Returns the nanoseconds from `earlier` to `later`, as far as 32 bits reach.
fn between(earlier: u64, later: u64) -> u32 {
    later.saturating_sub(earlier).try_into().unwrap_or(u32::MAX)
}

impl State {
    fn capture(&mut self, event: TraceEvent<'_, '_>) {
        let started = event.pmu().path.start(event.cpu().id(), &self.settings);
        self.capturing = Some(Capturing {
            since: event.irqs().monotonic_clock(),
            loss: started.err(),
        });
    }

    /// Ends the capture, if there is one, and saves it.
    fn drain(&mut self, event: TraceEvent<'_, '_>) {
        let Some(capturing) = self.capturing.take() else {
            return;
        };
        let Recorder { path, losses, .. } = event.pmu();
        let time =
            Delta::from_nanos(between(capturing.since, event.irqs().monotonic_clock()).into());
        let (capture, loss) = path.stop(event.cpu().id());
        let loss = capturing.loss.or(loss);
        losses.count(time, self.records.append(event, path.etb(), capture, loss));
    }

    /// Captures or pauses, whichever is next, and sets the timer for the end of that.
    fn proceed(&mut self, event: TraceEvent<'_, '_>) {
        let (traces, ns) = match &self.windows {
            Some(windows) => (windows.is_open(), windows.left_ns()),
            None => (true, self.pace.interval_ns()),
        };
        if traces && self.capturing.is_none() {
            self.capture(event);
        }
        self.deadline = Some(event.irqs().monotonic_clock() + u64::from(ns));
        event.cpu().start_timer(ns);
    }

    fn timer_expired(&mut self, event: TraceEvent<'_, '_>) {
        let Some(deadline) = self.deadline else {
            return;
        };
        self.pace
            .timer_was_late(between(deadline, event.irqs().monotonic_clock()));
        let failed = self.capturing.as_ref().is_some_and(|c| c.loss.is_some());
        let path = &event.pmu().path;
        if let Some(windows) = &mut self.windows {
            windows.advance(self.pace.safe_ns());
            self.drain(event);
        } else if failed {
            self.pace.resume();
            self.drain(event);
        } else {
            let bytes = path.etb().fill();
            let was_reset = self.pace.is_still(bytes) && path.was_reset(event.cpu().id());
            if self.pace.look(bytes) || was_reset {
                self.drain(event);
            }
        }
        self.proceed(event);
    }

    /// Traces if the event is started and the current thread is its own, and otherwise does not.
    fn update(&mut self, event: TraceEvent<'_, '_>) {
        let Config {
            settings, thread, ..
        } = event.config();
        let wanted = self.started && thread.is_none_or(|thread| thread == Thread::current());
        match (self.deadline, wanted) {
            (None, true) if event.aux_output(|_| ()).is_some() => {
                let filters = event.address_ranges();
                if filters.is_some() {
                    // A child that has swapped events with its parent would clear the ranges at
                    // its exec, and the parent could get them back so.
                    event.stop_inheritance();
                }
                self.settings = filters.map_or(settings.clone(), |f| settings.filtered(f));
                self.pace.resume();
                self.proceed(event);
            }
            (Some(deadline), false) => {
                self.deadline = None;
                event.cpu().cancel_timer();
                if let Some(windows) = &mut self.windows {
                    windows.suspend(between(event.irqs().monotonic_clock(), deadline));
                }
                self.drain(event);
                self.records.end_record(event);
            }
            _ => {}
        }
    }

    fn set_started(&mut self, event: TraceEvent<'_, '_>, started: bool) {
        self.started = started;
        self.update(event);
    }
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(path: Path<'a>) -> Result<Self> {
        Ok(Self {
            path,
            lease: Lease::new()?,
            losses: Losses::new(),
            forked: Shared::default(),
        })
    }

    pub(crate) fn path(&self) -> &Path<'a> {
        &self.path
    }
}

impl Pmu for Recorder<'_> {
    type Config = Config;
    type State = State;
    type PerCpu = ();

    fn open(this: &Instance<Self>, event: &mut NewEvent<'_, Self>) -> Result<(Config, State)> {
        let (device, attr, cpu) = (this.device(), event.attr(), event.cpu());
        if attr.source != Source::Native {
            return Err(ENOENT);
        }
        let (settings, windows) = options::parse(device, attr)?;
        if cpu.is_some_and(|cpu| !this.covers(cpu)) {
            return Err(log::refuse(device, ENODEV, fmt!("that CPU has no PTM")));
        }

        let inherited = event.is_inherited();
        if inherited {
            this.forked.set(true);
        } else {
            // Not for a copy: the thread may have given up its privilege, and must still fork.
            options::check_privilege(device, attr)?;
            this.lease.enter(device, &this.path, event.thread(), cpu)?;
        }
        let pace = Pace::new(this.path.etb().size(), settings.branch_broadcast());
        let config = Config {
            settings,
            thread: this.lease.thread(),
            cpu,
            inherited,
        };
        let state = State {
            started: false,
            deadline: None,
            capturing: None,
            settings: Settings::default(),
            pace,
            windows,
            records: Records::default(),
        };
        Ok((config, state))
    }

    fn close(this: &Instance<Self>, config: &Config) {
        if config.inherited {
            return;
        }
        this.lease.leave(config.cpu, || {
            this.losses.report(this.device());
            if this.forked.get() {
                this.forked.set(false);
                let message = fmt!("only the first thread was traced, not those that it started");
                log::warn(this.device(), message);
            }
        });
    }

    fn place(cpu: Cpu<'_, Self>, _: Event<'_, Self>) -> Option<Slot> {
        cpu.pmu().covers(cpu.id()).then(Slot::default)
    }

    fn add(_: Cpu<'_, Self>, _: Event<'_, Self>, _first: bool) {}

    fn del(_: Cpu<'_, Self>, _: Event<'_, Self>, _last: bool) {}

    fn start(_: Cpu<'_, Self>, event: Event<'_, Self>) {
        event.with_state(|state| state.set_started(event, true));
    }

    fn stop(event: Event<'_, Self>) {
        event.with_state(|state| state.set_started(event, false));
    }

    /// Between a task and its child the core leaves the events running, and swaps their owners.
    /// This is the only call that it makes then.
    fn enable(cpu: Cpu<'_, Self>) {
        for event in cpu.all_events() {
            event.with_state(|state| state.update(event));
        }
    }

    fn timer(cpu: Cpu<'_, Self>) {
        for event in cpu.all_events() {
            event.with_state(|state| state.timer_expired(event));
        }
    }

    fn covers(&self, cpu: CpuId) -> bool {
        self.path.ptms().any(|(other, _)| other == cpu)
    }
}
