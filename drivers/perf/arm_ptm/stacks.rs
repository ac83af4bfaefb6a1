// SPDX-License-Identifier: GPL-2.0

//! Branch stacks for the samples of the CPU's own PMU.
//!
//! A core's PTM is started shortly before a sample, and traces into the [`Ring`]. At the sample,
//! the core stops both, decodes the end of its trace, and starts the ring empty. Mostly no other
//! core is near a sample then. If one is, the two take turns.
//!
//! A PTM does not know tasks, so a core takes another trace ID at each start and context switch.

use crate::{
    decode::{
        self,
        code::Memory,
        frames::{Frame, IDS_PER_CORE},
        Budget, Decoder, Moment, Outcome, Trace,
    },
    etb::Capture,
    hardware::Hardware,
    path::Source,
    ptm::Settings,
    ring::Ring,
};
use core::mem;
use kernel::{cpu::CpuId, prelude::*, sync::Arc};
use rust_pmu::{
    api::{
        branch::{Branch, BranchSource, Filter, Kind, Stack, DEPTH},
        task, CpuLocal,
    },
    IrqsOff,
};

/// Room for a full stack of each of two events whose filters differ.
const KEPT: usize = 2 * DEPTH;

pub(crate) struct Stacks<'a> {
    hardware: Arc<Hardware<'a>>,
    cores: CpuLocal<Core>,
    ring: Ring,
}

#[derive(Clone, Copy)]
struct Core {
    /// How many of its events are near a sample, and what any of them wants.
    events: u32,
    filter: Filter,
    is_tracing: bool,
    /// Whether its last sample has found the ring in another core's use.
    has_waited: bool,
    /// The addresses that its PTM is set to trace, unless that has been reset since.
    programmed: Option<(usize, usize)>,
    /// How many trace IDs it has used up since it last emptied the ring.
    used_ids: u8,
    /// What [`Ring::captures`] was then.
    emptied: u32,
    /// One is that of the last sample, and the other is room for the next.
    histories: [History; 2],
    last_is_second: bool,
    decoder: Decoder,
}

/// The branches before the last sample, the newest first. The next sample may be too soon to have
/// a full stack of its own.
#[derive(Clone, Copy)]
struct History {
    branches: [Option<Branch>; KEPT],
    count: usize,
    /// Where the interrupt of that sample came.
    interrupted: usize,
}

/// At 22 KiB, a core's state is too large to be built on the stack.
static UNUSED_CORE: Core = Core {
    events: 0,
    filter: Filter::NONE,
    is_tracing: false,
    has_waited: false,
    programmed: None,
    used_ids: 0,
    emptied: 0,
    histories: [History {
        branches: [None; KEPT],
        count: 0,
        interrupted: 0,
    }; 2],
    last_is_second: false,
    decoder: Decoder::new(),
};

struct TaskMemory<'a>(IrqsOff<'a>);

impl Memory for TaskMemory<'_> {
    #[inline]
    fn read(&mut self, address: u32, words: &mut [u32]) -> bool {
        task::read_code(self.0, address as usize, words)
    }
}

impl From<decode::Branch> for Branch {
    #[inline]
    fn from(branch: decode::Branch) -> Self {
        let kind = match branch.kind {
            decode::Kind::Jump => Kind::Jump,
            decode::Kind::IndirectJump => Kind::IndirectJump,
            decode::Kind::Call => Kind::Call,
            decode::Kind::IndirectCall => Kind::IndirectCall,
            decode::Kind::Return => Kind::Return,
            decode::Kind::ExceptionReturn => Kind::ExceptionReturn,
            decode::Kind::SystemCall => Kind::SystemCall,
            decode::Kind::Interrupt => Kind::Interrupt,
            decode::Kind::InstructionFault => Kind::InstructionFault,
            decode::Kind::DataFault => Kind::DataFault,
            decode::Kind::Trap => Kind::Trap,
        };
        Self {
            from: branch.from as usize,
            to: branch.to as usize,
            kind,
            conditional: branch.conditional,
        }
    }
}

impl Core {
    /// The IDs below the first core's include 0, which is the formatter's padding.
    fn trace_id(&self, source: &Source<'_>) -> u8 {
        (source.index + 1) * IDS_PER_CORE + self.used_ids
    }

    /// Fills `stack` from a stopped ETB, and from the history if the capture `follows` it.
    #[inline]
    fn decode(
        &mut self,
        irqs: IrqsOff<'_>,
        trace: &Trace,
        read_frames: impl FnMut(usize, &mut [Frame]),
        (interrupted, follows): (usize, bool),
        stack: &mut Stack,
    ) {
        let [first, second] = &mut self.histories;
        let (old, new) = if self.last_is_second {
            (second, first)
        } else {
            (first, second)
        };
        self.last_is_second ^= true;
        (new.count, new.interrupted) = (0, interrupted);
        let filter = self.filter;
        let mut take = |branch: Branch| {
            if stack.push(&branch) || filter.admits(&branch) {
                if let Some(place) = new.branches.get_mut(new.count) {
                    *place = Some(branch);
                    new.count += 1;
                }
            }
            stack.has_room()
        };
        let memory = TaskMemory(irqs);
        let outcome = self
            .decoder
            .decode(trace, read_frames, memory, |branch| take(branch.into()));
        let joins = match outcome {
            Outcome::Cut => false,
            Outcome::Whole => true,
            // Another event has had its sample in this same interrupt.
            Outcome::Later => old.interrupted == interrupted,
        };
        if follows && joins {
            old.branches
                .iter()
                .take(old.count)
                .flatten()
                .for_each(|branch| _ = take(*branch));
        }
    }

    fn forget(&mut self) {
        self.histories[usize::from(self.last_is_second)].count = 0;
    }
}

impl<'a> Stacks<'a> {
    pub(crate) fn new(hardware: Arc<Hardware<'a>>) -> Result<Self> {
        Ok(Self {
            hardware,
            cores: CpuLocal::copies_of(&UNUSED_CORE)?,
            ring: Ring::new(),
        })
    }

    /// Runs `work` with the current CPU's state and PTM, if it has one.
    #[inline]
    fn with_core(&self, irqs: IrqsOff<'_>, work: impl FnOnce(&mut Core, &Source<'a>)) {
        if let Some(source) = self.hardware.path.local(irqs) {
            self.cores.with(irqs, |core| work(core, source));
        }
    }

    /// Has the core's PTM begin a trace with the core's current ID.
    fn start_ptm(&self, core: &mut Core, source: &Source<'_>) {
        let (addresses @ (first, last), id) = (core.filter.addresses(), core.trace_id(source));
        let settings = Settings::for_stacks(first..last.saturating_add(1) & !1);
        core.is_tracing = true;
        self.ring.join(source);
        // A PTM loses its settings with its power.
        if core.programmed == Some(addresses) && !source.ptm.is_powered_down() {
            source.ptm.resume(&settings, id);
        } else {
            source.ptm.power_down();
            core.programmed = source.ptm.start(&settings, id).ok().map(|()| addresses);
        }
    }

    /// Stops the core's PTM, and returns whether all of its trace has left it.
    #[inline]
    fn stop_ptm(&self, core: &mut Core, source: &Source<'_>) -> bool {
        if !mem::take(&mut core.is_tracing) {
            return false;
        }
        let overflowed = source.ptm.stop().inspect_err(|_| source.ptm.power_down());
        self.ring.leave(source);
        overflowed == Ok(false)
    }

    /// Stops the core's PTM, and empties the ring. In between, `work` gets the capture if that has
    /// all of the core's latest trace. It must be the core's turn, and this ends it.
    #[inline]
    fn empty_ring(
        &self,
        core: &mut Core,
        source: &Source<'_>,
        work: impl FnOnce(&mut Core, Capture),
    ) {
        let is_whole = self.stop_ptm(core, source) && self.ring.is_selected(source);
        self.ring
            .empty(&self.hardware.path, source, |capture| match capture {
                Some(capture) if is_whole => work(core, capture),
                _ => core.forget(),
            });
        (core.used_ids, core.emptied) = (0, self.ring.captures());
        self.hardware.turns.end();
    }

    /// Begins a trace that has nothing to do with the core's earlier ones.
    fn begin(&self, irqs: IrqsOff<'_>, core: &mut Core, source: &Source<'_>) {
        core.forget();
        self.stop_ptm(core, source);
        if core.used_ids + 1 < IDS_PER_CORE {
            core.used_ids += 1;
        } else if self.hardware.turns.take(irqs) {
            // An ID can be used again only when the ring has none of its trace.
            self.empty_ring(core, source, |_, _| ());
        } else {
            // With no ID, the core stays silent until its next sample, which finds nothing.
            return;
        }
        self.start_ptm(core, source);
    }
}

impl Drop for Stacks<'_> {
    fn drop(&mut self) {
        self.close();
    }
}

impl BranchSource for Stacks<'_> {
    fn covers(&self, cpu: CpuId) -> bool {
        self.hardware.path.covers(cpu)
    }

    fn open(&self) -> Result {
        self.hardware.lease.enter_for_stacks(&self.hardware.path)?;
        self.ring.start(&self.hardware.path);
        Ok(())
    }

    fn close(&self) {
        self.hardware.lease.leave_for_stacks(&self.hardware.path);
    }

    fn start(&self, irqs: IrqsOff<'_>, filter: Filter) {
        self.with_core(irqs, |core, source| {
            let (before, is_first) = (core.filter.addresses(), core.events == 0);
            core.events += 1;
            core.filter = if is_first {
                filter
            } else {
                core.filter | filter
            };
            // The history lacks what only this event wants.
            core.forget();
            self.ring.ask(&self.hardware, source);
            if is_first || core.filter.addresses() != before {
                self.begin(irqs, core, source);
            }
        });
    }

    fn stop(&self, irqs: IrqsOff<'_>) {
        self.with_core(irqs, |core, source| {
            core.events = core.events.saturating_sub(1);
            if core.events == 0 {
                self.stop_ptm(core, source);
            }
        });
    }

    fn task_changed(&self, irqs: IrqsOff<'_>) {
        self.with_core(irqs, |core, source| {
            if core.events != 0 {
                self.begin(irqs, core, source);
            }
        });
    }

    fn read(&self, irqs: IrqsOff<'_>, interrupted: usize, stack: &mut Stack) {
        self.with_core(irqs, |core, source| {
            // The selected core's sample is mostly near, and hands the ring on. So this one takes
            // the ring away only if it has come too early twice.
            let is_early = !self.ring.is_selected(source) && !core.has_waited;
            core.has_waited = is_early;
            // If another core has stopped the ETB, this one's last branches are not in it.
            if is_early || !self.hardware.turns.try_take() {
                return core.forget();
            }
            let alone = self.ring.has_one_trace();
            self.empty_ring(core, source, |core, capture| {
                let (first, last) = core.filter.addresses();
                let moment = match (first..=last).contains(&interrupted) {
                    _ if core.filter.is_user_only() => Moment::End,
                    true => Moment::Interrupt(interrupted as u32),
                    false => Moment::Entry,
                };
                let trace = Trace {
                    frames: capture.frames(),
                    id: core.trace_id(source),
                    alone,
                    moment,
                    addresses: (first as u32, last as u32),
                    code_has_changed: task::last_call_changes_code(),
                    budget: Budget::FULL,
                };
                let follows = core.emptied == self.ring.captures() && !capture.has_wrapped();
                let etb = self.hardware.path.etb();
                let read_frames = |first, frames: &mut [Frame]| etb.read(capture, first, frames);
                core.decode(irqs, &trace, read_frames, (interrupted, follows), stack);
            });
        });
    }

    fn resume(&self, irqs: IrqsOff<'_>) {
        self.with_core(irqs, |core, source| {
            if core.events == 0 {
                return;
            }
            self.ring.ask(&self.hardware, source);
            // Only a sample leaves the core with the first of its IDs, and not tracing.
            if !core.is_tracing && core.used_ids == 0 {
                self.start_ptm(core, source);
            }
        });
    }
}
