// SPDX-License-Identifier: GPL-2.0

//! The events of `cs_etm`.
//!
//! While an event runs, a timer on its CPU empties the ETB. The traced code waits meanwhile, so a
//! high branch rate costs time and not trace. For the same reason the cores take turns: a core runs
//! traced code only while the ETB is its own, and waits in its timer's interrupt until then.

use crate::{
    caveats::{Caveat, Caveats},
    etb::Capture,
    hardware::Hardware,
    lease::Scope,
    losses::{Loss, Losses},
    options,
    pace::{Pace, Windows},
    ptm::Settings,
    records::Records,
};
use core::mem;
use kernel::{cpu::CpuId, prelude::*, sync::Arc, time::Delta};
use rust_pmu::api::{log, trace::Process, Cpu, Event, Instance, NewEvent, Pmu, Slot, Source};

pub(crate) struct Recorder<'a> {
    hardware: Arc<Hardware<'a>>,
    losses: Losses,
    caveats: Caveats,
}

pub(crate) struct Config {
    settings: Settings,
    /// The only process that is traced, or `None` for all on a CPU.
    process: Option<Process>,
    /// How many threads that had at first, if new ones get no copy of the event.
    threads: Option<u32>,
    /// `None` for an inherited event, which runs on its parent's lease.
    scope: Option<Scope>,
    traces_user: bool,
}

/// It is this core's turn, and the ETB is capturing.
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
    /// Whether the timer is to expire at once, so that the core can wait for its turn there.
    waiting: bool,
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
    /// Ends the capture and the turn, if there is one, and saves the trace.
    fn drain(&mut self, event: TraceEvent<'_, '_>) {
        let Recorder {
            hardware, losses, ..
        } = event.pmu();
        let (path, irqs) = (&hardware.path, event.irqs());
        let (Some(capturing), Some(source)) = (self.capturing.take(), path.local(irqs)) else {
            return;
        };
        let time = Delta::from_nanos(between(capturing.since, irqs.monotonic_clock()).into());
        let (capture, loss) = path.stop(source);
        let loss = capturing.loss.or(loss);
        losses.count(time, self.records.append(event, path.etb(), capture, loss));
        hardware.turns.end();
    }

    /// Captures or pauses, whichever is next, and sets the timer for the end of that.
    ///
    /// Only the timer `may_wait` for the ETB. The perf core calls with the scheduler's lock held,
    /// which the core that has the ETB can need before it gives that up.
    fn proceed(&mut self, event: TraceEvent<'_, '_>, may_wait: bool) {
        let Recorder {
            hardware, losses, ..
        } = event.pmu();
        let (path, turns, irqs) = (&hardware.path, &hardware.turns, event.irqs());
        let (traces, ns) = match &self.windows {
            Some(windows) => (windows.is_open(), windows.left_ns()),
            None => (true, self.pace.interval_ns()),
        };
        if let (true, None, Some(source)) = (traces, &self.capturing, path.local(irqs)) {
            if turns.try_take() || (may_wait && turns.take(irqs)) {
                let loss = path.start(source, &self.settings).err();
                let since = irqs.monotonic_clock();
                self.capturing = Some(Capturing { since, loss });
            } else if may_wait {
                let loss =
                    self.records
                        .append(event, path.etb(), Capture::EMPTY, Some(Loss::NoTurn));
                losses.count(Delta::from_nanos(ns.into()), loss);
            } else {
                self.waiting = true;
            }
        }
        self.deadline = Some(irqs.monotonic_clock() + u64::from(ns));
        match self.waiting {
            true => event.cpu().expire_timer_now(),
            false => event.cpu().start_timer(ns),
        }
    }

    fn timer_expired(&mut self, event: TraceEvent<'_, '_>) {
        let Some(deadline) = self.deadline else {
            return;
        };
        if !mem::take(&mut self.waiting) {
            let now = event.irqs().monotonic_clock();
            if now < deadline {
                // This is the call for a wait that has ended otherwise. The timer is still set.
                return;
            }
            self.pace.timer_was_late(between(deadline, now));
            self.look(event);
            self.check_process(event);
        }
        self.proceed(event, true);
    }

    /// Empties the ETB if it is time to.
    fn look(&mut self, event: TraceEvent<'_, '_>) {
        let Hardware { path, turns, .. } = &*event.pmu().hardware;
        if let Some(windows) = &mut self.windows {
            windows.advance(self.pace.safe_ns());
            self.drain(event);
        } else if self.capturing.as_ref().is_some_and(|c| c.loss.is_none()) {
            let bytes = path.etb().fill();
            let was_reset = self.pace.is_still(bytes)
                && path
                    .local(event.irqs())
                    .is_some_and(|s| s.ptm.is_powered_down());
            if self.pace.look(bytes) || was_reset || turns.is_wanted() {
                self.pace.emptied();
                self.drain(event);
            }
        } else {
            self.pace.resume();
            self.drain(event);
        }
    }

    fn mark(&mut self, event: TraceEvent<'_, '_>, caveat: Caveat) {
        if !event.pmu().caveats.is_marked(caveat) {
            self.records.end_record(event);
            event.pmu().caveats.mark(event, caveat);
        }
    }

    /// Marks the recording if perf will not have all of the current task's process, or not rightly.
    fn check_process(&mut self, event: TraceEvent<'_, '_>) {
        let config = event.config();
        match config.process {
            None if config.traces_user => self.mark(event, Caveat::WholeCpu),
            None => {}
            Some(process) if process != Process::current() => {}
            Some(_) => {
                if config.traces_user && event.pmu().caveats.has_new_program() {
                    self.mark(event, Caveat::Exec);
                }
                if config
                    .threads
                    .is_some_and(|at_first| Process::current_threads() > at_first)
                {
                    self.mark(event, Caveat::Threads);
                }
            }
        }
    }

    /// Traces if the event is started and the current task is its own, and otherwise does not.
    fn update(&mut self, event: TraceEvent<'_, '_>) {
        let Config {
            settings, process, ..
        } = event.config();
        let is_own = process.is_none_or(|process| process == Process::current());
        match (self.deadline, self.started && is_own) {
            (None, true) if event.aux_output(|_| ()).is_some() => {
                let filters = event.address_ranges();
                if filters.is_some() {
                    // A child that has swapped events with its parent would clear the ranges at
                    // its exec, and the parent could get them back so.
                    event.inherit_to_threads_only();
                }
                self.settings = filters.map_or(settings.clone(), |f| settings.filtered(f));
                self.check_process(event);
                self.pace.resume();
                self.proceed(event, false);
            }
            (Some(deadline), false) => {
                (self.deadline, self.waiting) = (None, false);
                event.cpu().cancel_timer();
                if let Some(windows) = &mut self.windows {
                    windows.suspend(between(event.irqs().monotonic_clock(), deadline));
                }
                self.drain(event);
                self.records.end_record(event);
                self.check_process(event);
            }
            _ => {}
        }
        if self.started && !is_own {
            self.mark(event, Caveat::Children);
        }
    }

    fn set_started(&mut self, event: TraceEvent<'_, '_>, started: bool) {
        self.started = started;
        self.update(event);
    }
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(hardware: Arc<Hardware<'a>>) -> Self {
        Self {
            hardware,
            losses: Losses::new(),
            caveats: Caveats::new(),
        }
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
        let Hardware { path, lease, .. } = &*this.hardware;
        let (settings, windows) = options::parse(device, path.model(), attr)?;
        if cpu.is_some_and(|cpu| !this.covers(cpu)) {
            return Err(log::refuse(device, ENODEV, fmt!("that CPU has no PTM")));
        }

        let thread = event.thread();
        let scope = (!event.is_inherited()).then_some(Scope { thread, cpu });
        if let Some(scope) = scope {
            // Not for a copy: the thread may have given up its privilege, and must still fork.
            options::check_privilege(device, attr)?;
            lease.enter(path, event.process(), scope)?;
        }
        let pace = Pace::new(path.etb().size(), settings.branch_broadcast());
        let config = Config {
            settings,
            process: lease.traced(),
            threads: event.threads().filter(|_| !attr.inherit && scope.is_some()),
            scope,
            traces_user: attr.modes.user,
        };
        let state = State {
            started: false,
            deadline: None,
            capturing: None,
            waiting: false,
            settings: Settings::default(),
            pace,
            windows,
            records: Records::default(),
        };
        Ok((config, state))
    }

    fn close(this: &Instance<Self>, config: &Config) {
        if let Some(scope) = config.scope {
            this.hardware.lease.leave(scope, || {
                this.losses.report(this.device());
                this.caveats.report(this.device());
            });
        }
    }

    fn place(cpu: Cpu<'_, Self>, _: Event<'_, Self>) -> Option<Slot> {
        (cpu.pmu().covers(cpu.id()) && cpu.occupied().is_empty()).then(Slot::default)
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
        self.hardware.path.covers(cpu)
    }
}
