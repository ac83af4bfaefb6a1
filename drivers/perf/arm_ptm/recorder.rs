// SPDX-License-Identifier: GPL-2.0

//! The events of `cs_etm`.
//!
//! perf resets its decoder at each AUX record. So each drain of the ETB is a record of its own that
//! begins with a fresh start of the PTM, and nothing is ever decoded across a gap.

use crate::{
    etb::{Capture, Etb, FRAME_WORDS},
    pace::Pace,
    path::Path,
    ptm::{Settings, CONTROL_BRANCH_BROADCAST},
};
use core::ops::Range;
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::atomic::{Acquire, Atomic, Release},
};
use rust_pmu::{
    api::{
        log,
        trace::{self, Flag, Output},
        Cpu, Event, Instance, NewEvent, Pmu, Source,
    },
    logic::slots::Slot,
};

/// perf gives `config` to its decoder as the PTM's control register.
pub(crate) const FORMAT: &[(&str, &str)] =
    &[("branch_broadcast", "config:8"), ("sinkid", "config2:0-31")];

/// The `sinkid` of the only sink. 0 asks for the default.
pub(crate) const SINK_ID: u64 = 1;

/// Four frame synchronisations reset a decoder, also one that does not heed records.
const GAP_FRAME: [u32; FRAME_WORDS] = [0x7fff_ffff_u32.to_le(); FRAME_WORDS];

/// A frame of no source. perf can drop the end of a record's last frame, so that one is spare.
const PADDING_FRAME: [u32; FRAME_WORDS] = [1_u32.to_le(), 0, 0, 0];

pub(crate) struct Recorder<'a> {
    pub(crate) path: Path<'a>,
    /// Whether an event is open. It alone touches the hardware.
    taken: Atomic<bool>,
}

/// What an event may see.
pub(crate) struct Config {
    options: u32,
    addresses: Range<usize>,
    kernel: bool,
}

pub(crate) struct State {
    running: bool,
    settings: Settings,
    pace: Pace,
    /// Whether the last record was cut short, for want of room in the AUX buffer.
    cut_short: bool,
}

impl State {
    /// Moves as much of the capture as fits to the AUX buffer.
    ///
    /// A loss is never flagged as [`Flag::Truncated`]: the event would be disabled, and perf enables
    /// it again only if it finds new trace then.
    fn write_record(&mut self, output: &mut Output<'_>, etb: &Etb<'_>, capture: Capture) {
        let room = (output.room() / FRAME_WORDS).saturating_sub(2) * FRAME_WORDS;
        let words = capture.words.min(room);
        let cut_short = words < capture.words;
        if words == 0 {
            // One empty record tells of all that is lost until there is room again.
            if (cut_short || capture.after_gap) && !core::mem::replace(&mut self.cut_short, true) {
                output.flag(Flag::Partial);
            }
            return;
        }
        if capture.after_gap || cut_short {
            output.flag(Flag::Partial);
        }
        if capture.after_gap || self.cut_short {
            output.write(&GAP_FRAME);
        }
        etb.copy_out(output, words);
        output.write(&PADDING_FRAME);
        self.cut_short = cut_short;
    }
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(path: Path<'a>) -> Self {
        Self {
            path,
            taken: Atomic::new(false),
        }
    }

    fn trace(event: Event<'_, Self>, state: &mut State) {
        let path = &event.pmu().path;
        if let Some(source) = path.source(event.cpu().id()) {
            state.running = true;
            if !path.start(source, &state.settings) {
                log::warn(source.device, fmt!("the PTM does not start"));
            }
        }
    }

    /// Stops the trace and saves it. Returns how full the ETB was, or `None` if there is no buffer.
    fn drain(event: Event<'_, Self>, state: &mut State) -> Option<u32> {
        if !core::mem::take(&mut state.running) {
            return None;
        }
        let path = &event.pmu().path;
        let source = path.source(event.cpu().id())?;
        let capture = path.stop(source).unwrap_or_else(|| {
            log::warn(
                source.device,
                fmt!("trace is lost: the path does not flush"),
            );
            Capture::LOST
        });
        event.aux_output(|output| state.write_record(output, &path.etb, capture))?;
        Some(path.etb.fill(capture))
    }
}

impl Pmu for Recorder<'_> {
    type Config = Config;
    type State = State;
    type PerCpu = ();

    fn open(this: &Instance<Self>, event: &mut NewEvent<'_, Self>) -> Result<(Config, State)> {
        let attr = event.attr();
        if attr.source != Source::Native {
            return Err(ENOENT);
        }
        let refuse = |error, reason| Err(log::refuse(this.device(), error, fmt!("{reason}")));
        if attr.config & !u64::from(CONTROL_BRANCH_BROADCAST) != 0 || attr.config1 != 0 {
            return refuse(EINVAL, "the only trace option is branch_broadcast");
        }
        if ![0, SINK_ID].contains(&attr.config2) {
            return refuse(EINVAL, "the only sink is the ETB");
        }
        if attr.branch_stack {
            return refuse(
                EOPNOTSUPP,
                "branch stacks come from decoding, with --itrace",
            );
        }
        if event.is_per_task() && attr.inherit {
            return refuse(EINVAL, "the ETB takes one thread: record with --per-thread");
        }
        if event.cpu().is_some_and(|cpu| !this.covers(cpu)) {
            return refuse(ENODEV, "that CPU has no PTM");
        }
        if attr.modes.kernel && !trace::may_trace_kernel() {
            return refuse(
                EACCES,
                "tracing the kernel needs CAP_PERFMON: use cs_etm//u",
            );
        }
        if this.taken.xchg(true, Acquire) {
            return refuse(EBUSY, "another event has the ETB");
        }

        // The A9's comparators cannot tell modes apart, so addresses stand in for them.
        let boundary = trace::user_address_limit();
        let start = if attr.modes.user { 0 } else { boundary };
        let end = if attr.modes.kernel { !1 } else { boundary };
        let config = Config {
            options: attr.config as u32,
            addresses: start..end,
            kernel: attr.modes.kernel,
        };
        let state = State {
            running: false,
            settings: Settings::default(),
            pace: Pace::new(),
            cut_short: false,
        };
        Ok((config, state))
    }

    fn close(this: &Instance<Self>, _: &Config) {
        this.taken.store(false, Release);
    }

    fn place(cpu: Cpu<'_, Self>, _: Event<'_, Self>) -> Option<Slot> {
        cpu.pmu().covers(cpu.id()).then(Slot::default)
    }

    fn add(_: Cpu<'_, Self>, _: Event<'_, Self>, _first: bool) {}

    fn del(_: Cpu<'_, Self>, _: Event<'_, Self>, _last: bool) {}

    fn start(cpu: Cpu<'_, Self>, event: Event<'_, Self>) {
        event.with_state(|state| {
            if state.running || event.aux_output(|_| ()).is_none() {
                return;
            }
            let Config {
                options, addresses, ..
            } = event.config();
            let filters = event.address_ranges();
            let filters = filters.unwrap_or([addresses.clone(), 0..0, 0..0, 0..0]);
            state.settings = Settings {
                options: *options,
                ranges: filters.map(|f| f.start.max(addresses.start)..f.end.min(addresses.end)),
            };
            cpu.start_timer(state.pace.resumed());
            Self::trace(event, state);
        });
    }

    fn stop(event: Event<'_, Self>) {
        event.with_state(|state| Self::drain(event, state));
        event.cpu().cancel_timer();
    }

    fn timer(cpu: Cpu<'_, Self>) {
        for event in cpu.all_events() {
            event.with_state(|state| {
                let began = cpu.irqs().clock();
                if let Some(fill) = Self::drain(event, state) {
                    let cost = cpu.irqs().clock().saturating_sub(began);
                    let cost = cost.try_into().unwrap_or(u32::MAX);
                    let unseen = !event.config().kernel && trace::interrupted_kernel(cpu.irqs());
                    cpu.start_timer(state.pace.drained(fill, cost, unseen));
                    Self::trace(event, state);
                }
            });
        }
    }

    fn covers(&self, cpu: CpuId) -> bool {
        self.path.source(cpu).is_some()
    }
}
