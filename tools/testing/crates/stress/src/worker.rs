// SPDX-License-Identifier: GPL-2.0

//! A thread that does random things to its events.
//!
//! The kernel may refuse any of them. What it accepts must give figures that can be true.

use crate::machine::{self, Family, Unit};
use crate::{attributes, random::Random};
use perf_event::{flag, kind, registers, sample, system, Attr, Aux, Event, Record, Ring, Target};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::RwLock;
use std::{io, ptr, thread, time::Duration};
use tap::{check, Result};
use workloads::SPIN;

/// Enough that the workers' events together must take turns on the counters.
const MOST_EVENTS: usize = 20;

/// What the workers share.
#[derive(Default)]
pub struct Shared {
    pub units: RwLock<Vec<Unit>>,
    pub threads: RwLock<Vec<u32>>,
    pub cpus: usize,
    /// How often a CPU has gone off line. It is locked while one does.
    pub unplugs: RwLock<usize>,
    /// Whether workers write to the PMU's registers, which may spoil any figure.
    pub tampering: bool,
    pub tampered: AtomicUsize,
    pub operations: AtomicUsize,
    pub opened: AtomicUsize,
    pub refused: AtomicUsize,
    pub records: AtomicUsize,
    pub trace_bytes: AtomicUsize,
}

struct Held {
    event: Event,
    unit: Unit,
    ring: Option<Ring>,
    aux: Option<Aux>,
    last_count: u64,
    /// [`Shared::unplugs`] when the event was opened, unless a CPU was going off line then.
    unplugs: Option<usize>,
}

pub struct Worker {
    random: Random,
    held: Vec<Held>,
}

impl Worker {
    pub fn new(random: Random) -> Self {
        Self {
            random,
            held: Vec::new(),
        }
    }

    pub fn close_all(&mut self) {
        self.held.clear();
    }

    pub fn unmap_traces(&mut self) {
        self.held.iter_mut().for_each(|held| held.aux = None);
    }

    pub fn run(&mut self, shared: &Shared, operations: usize) -> Result {
        shared.threads.write().unwrap().push(system::thread_id());
        for _ in 0..operations {
            match self.random.below(10) {
                0..3 => self.open(shared)?,
                3..8 if !self.held.is_empty() => self.use_event(shared)?,
                _ => self.work(shared)?,
            }
            shared.operations.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    fn open(&mut self, shared: &Shared) -> Result {
        let random = &mut self.random;
        if self.held.len() == MOST_EVENTS {
            self.held
                .remove(random.below(MOST_EVENTS))
                .inspect(shared)?;
        }
        let unit = random.pick(&shared.units.read().unwrap()).clone();
        let mut attr = attributes::event(random, &unit);
        if unit.family == Family::Cpu && shared.tampering {
            const RDPMC: u64 = 1 << 1;
            attr.config1 |= RDPMC;
        }
        let threads = shared.threads.read().unwrap().clone();
        let target = attributes::target(random, unit.family, shared.cpus, &threads);
        let unplugs = shared.unplugs.try_read().ok().map(|unplugs| *unplugs);
        let result = match random.below(20) {
            0..8 if !self.held.is_empty() => random.pick(&self.held).add_sibling(shared, &mut attr),
            8 => system::as_user(|| attr.open(target)).and_then(|result| result),
            _ => attr.open(target),
        };
        let Ok(event) = result else {
            shared.refused.fetch_add(1, Relaxed);
            // Or the round would be spent on a PMU that is away.
            if !unit.pmu.path().exists() {
                thread::sleep(Duration::from_millis(50));
            }
            return Ok(());
        };
        shared.opened.fetch_add(1, Relaxed);
        let mut held = Held {
            event,
            unit,
            ring: None,
            aux: None,
            last_count: 0,
            unplugs,
        };
        if attr.sample_period != 0 && !random.one_in(4) {
            held.map(random);
        }
        self.held.push(held);
        Ok(())
    }

    fn use_event(&mut self, shared: &Shared) -> Result {
        let random = &mut self.random;
        let index = random.below(self.held.len());
        let held = &mut self.held[index];
        let event = &held.event;
        let is_frequency = event.attr().flags & flag::FREQ != 0;
        match random.below(20) {
            0..3 => _ = event.enable(),
            3..5 => _ = event.disable(),
            5 => _ = event.enable_group(),
            6 => _ = event.disable_group(),
            7..10 => _ = event.set_period(attributes::pace(random, is_frequency)),
            10 => _ = event.refresh(random.below(4) as u32),
            11 => {
                _ = event.reset();
                held.last_count = 0;
            }
            12 => {
                _ = event.reset_group();
                self.held.iter_mut().for_each(|held| held.last_count = 0);
            }
            13 => held.map(random),
            16 if held.aux.is_some() => _ = event.set_filter(&attributes::address_filter(random)),
            14..16 => self.held.remove(index).inspect(shared)?,
            _ => held.inspect(shared)?,
        }
        Ok(())
    }

    /// Gives the events something to count, and somewhere to go.
    fn work(&mut self, shared: &Shared) -> io::Result<()> {
        let random = &mut self.random;
        let turns = random.below(5000) as u32;
        let is_pcie = |unit: &Unit| unit.family == Family::Pcie;
        match random.below(40) {
            0..7 => self.start_task(turns)?,
            // The CPU may be off line.
            7..12 => _ = system::pin_to(random.below(shared.cpus)),
            12..14 => system::unpin()?,
            14..22 => thread::sleep(Duration::from_micros(random.below(2000) as u64)),
            22..26 if shared.units.read().unwrap().iter().any(is_pcie) => machine::read_disk()?,
            26..36 if shared.tampering => {
                let mut write = || {
                    // Half of the values are about to overflow.
                    let value = random.bits() as u32 | [0, !0xff][random.below(2)];
                    registers::tamper(random.bits() as u32, value)
                };
                let allowed = (0..30).take_while(|_| write()).count();
                shared.tampered.fetch_add(allowed, Relaxed);
            }
            _ => SPIN.run(turns),
        }
        Ok(())
    }

    /// The new task inherits events, and ends.
    fn start_task(&mut self, turns: u32) -> io::Result<()> {
        match self.random.below(7) {
            0..3 => spin_in_child(turns)?,
            3..6 => thread::scope(|scope| _ = scope.spawn(|| SPIN.run(turns))),
            _ => _ = Command::new("true").status()?,
        }
        Ok(())
    }
}

fn spin_in_child(turns: u32) -> io::Result<()> {
    // SAFETY: The child takes no lock and allocates nothing.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => {
            SPIN.run(turns);
            // SAFETY: It ends the process.
            unsafe { libc::_exit(0) }
        }
        // SAFETY: The status may be null.
        child => unsafe { libc::waitpid(child, ptr::null_mut(), 0) },
    };
    Ok(())
}

impl Held {
    fn add_sibling(&self, shared: &Shared, attr: &mut Attr) -> io::Result<Event> {
        // The core refuses a sibling that differs in this, before any driver sees it.
        attr.flags = (attr.flags & !flag::INHERIT) | (self.event.attr().flags & flag::INHERIT);

        // An unpatched core crashes on a sibling whose leader's CPU has been off line. Our drivers
        // refuse their own events then, but no driver is asked about a software event.
        let is_on_cpu = matches!(self.event.target(), Target::Cpu(_));
        if !is_on_cpu || attr.kind != kind::SOFTWARE || machine::is_patched() {
            return attr.open_in(&self.event);
        }
        match shared.unplugs.try_read() {
            Ok(unplugs) if Some(*unplugs) == self.unplugs => attr.open_in(&self.event),
            _ => attr.open(self.event.target()),
        }
    }

    fn map(&mut self, random: &mut Random) {
        (self.ring, self.aux) = (None, None);
        if self.unit.family == Family::Trace && !random.one_in(8) {
            self.aux = self
                .event
                .map_aux(1 << random.below(3), random.one_in(4))
                .ok();
            return;
        }
        self.ring = self.event.map(1 << random.below(3)).ok();
    }

    fn inspect(&mut self, shared: &Shared) -> Result {
        let attr = *self.event.attr();
        let records = self.ring.as_mut().map(Ring::records).unwrap_or_default();
        shared.records.fetch_add(records.len(), Relaxed);
        for chunk in self.aux.as_mut().map(Aux::chunks).unwrap_or_default() {
            shared.trace_bytes.fetch_add(chunk.bytes as usize, Relaxed);
            check(
                chunk.bytes % 16 == 0,
                format_args!("{chunk:?} is not whole frames"),
            )?;
        }
        // A revoked event, or a pinned one without a counter, has no value.
        let (Ok(reading), false) = (self.event.read(), shared.tampering) else {
            return Ok(());
        };
        // The lab's CPUs count at most one event in a nanosecond; a false wrap adds 2^31 or more.
        // On QEMU's threads, the host can hold a CPU up between the time and the count.
        let slack = if machine::time_is_exact() {
            1 << 28
        } else {
            1 << 30
        };
        let most = match self.unit.family {
            Family::Pcie => 1 << 48,
            _ => reading.time_running + slack,
        };
        let least = std::mem::replace(&mut self.last_count, reading.count);
        let is_own = attr.read_format & perf_event::read_format::GROUP == 0;
        check(
            reading.count <= most && (reading.count >= least || !is_own),
            format_args!("{reading:?} came after a count of {least}, from {attr:x?}"),
        )?;
        for record in records {
            if let (Record::Sample(sample), 1..) = (record, attr.sample_type & sample::PERIOD) {
                check(
                    (1..1 << 40).contains(&sample.period),
                    format_args!("a sample has a period of {}, from {attr:x?}", sample.period),
                )?;
            }
        }
        Ok(())
    }
}
