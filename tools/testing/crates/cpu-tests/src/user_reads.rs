// SPDX-License-Identifier: GPL-2.0

//! A program that reads its own counter gets what `read()` gives.

use crate::board;
use crate::measure::*;
use perf_event::registers::{self, PMCCNTR, PMCR, PMSELR, PMXEVCNTR};
use perf_event::system::{self, Sysctl};
use perf_event::{flag, Attr, Event, Ring, Target, UserPage};
use std::time::{Duration, Instant};
use std::{io, thread};
use tap::{check, require, Result, Test};
use workloads::SPIN;

pub const TESTS: &[Test] = &[
    ("user-reads/page", page),
    ("user-reads/sleep-and-migration", sleep_and_migration),
    ("user-reads/wraps", wraps),
    ("user-reads/sampling", sampling),
    ("user-reads/multiplexing", multiplexing),
];

pub const SYSCTL: &str = "kernel/perf_user_access";

/// Sets the sysctl, and moves to CPU 0.
pub fn access(setting: u32) -> Result<Sysctl> {
    require(
        board::capability("user_access").is_some(),
        "a driver with user access",
    )?;
    registers::catch_traps()?;
    system::pin_to(0)?;
    Ok(Sysctl::set(SYSCTL, setting)?)
}

pub fn is_offered() -> bool {
    board::capability("user_access").is_some_and(|settings| settings.contains('1'))
}

pub fn per_event_access() -> Result<Sysctl> {
    require(is_offered(), "a kernel with CONFIG_ARM_PMU_USER_READ")?;
    access(1)
}

/// Returns whether this thread can reach the PMU.
pub fn is_open() -> bool {
    PMCR.read().is_some()
}

/// An event, read as `perf_event.h` describes.
pub struct Reader(Event, Ring);

impl Reader {
    pub fn open(attr: Attr) -> io::Result<Self> {
        let event = Attr {
            config1: 1 << 1,
            ..attr
        }
        .open(Target::ThisThread)?;
        let ring = event.map(1)?;
        Ok(Self(event, ring))
    }

    pub fn event(&self) -> &Event {
        &self.0
    }

    pub fn page(&self) -> UserPage {
        self.1.user_page()
    }

    /// Returns `None` if the page says to use `read()`.
    pub fn read(&self) -> Option<u64> {
        loop {
            let page = self.page();
            let value = match page.index {
                _ if !page.cap_user_rdpmc => return None,
                0 => return None,
                32 => PMCCNTR.read(),
                index => PMSELR.write(index - 1).and_then(|()| PMXEVCNTR.read()),
            };
            let value = value.expect("the read raised SIGILL");
            if self.page().lock == page.lock {
                let unused = 64 - page.pmc_width;
                return Some((page.offset + (i64::from(value) << unused >> unused)) as u64);
            }
        }
    }

    /// Reads the counter for `time`. No value may go back, and `read()` must fall between its
    /// neighbours. Returns the share of the reads that came from the hardware.
    fn check_for(&self, time: Duration) -> Result<f64> {
        let (start, mut last) = (Instant::now(), self.0.count()?);
        let (mut direct, mut all) = (0.0, 0.0);
        while start.elapsed() < time {
            for number in 0..200 {
                let own = (number != 0).then(|| self.read()).flatten();
                let value = own.map_or_else(|| self.0.count(), Ok)?;
                check(value >= last, format_args!("{value} follows {last}"))?;
                (last, direct, all) = (value, direct + f64::from(own.is_some()), all + 1.0);
            }
        }
        check(self.0.count()? >= last, "read() is behind")?;
        Ok(direct / all)
    }

    fn check(&self) -> Result {
        let direct = self.check_for(millis(10))?;
        check(
            direct > 0.99,
            format_args!("only {direct} of the reads are direct"),
        )
    }
}

fn readers(change: fn(Attr) -> Attr) -> Result<Vec<Reader>> {
    let mut attrs = vec![cycles(), instructions()];
    if board::counts_by_mode()? {
        attrs.push(instructions().with(flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV));
    }
    Ok(attrs
        .into_iter()
        .map(change)
        .map(Reader::open)
        .collect::<io::Result<_>>()?)
}

fn page() -> Result {
    let _access = per_event_access()?;
    let readers = readers(|attr| attr)?;
    let pages: Vec<_> = readers.iter().map(Reader::page).collect();
    let counters = 1..=board::need_event_counters()? as u32;
    check(
        pages[0].index == 32 && counters.contains(&pages[1].index),
        format_args!("the pages are {pages:?}"),
    )?;
    check(
        pages.iter().all(|page| page.pmc_width == 32),
        "the width is not 32",
    )?;
    let found = median_of_three(|| {
        let before = readers[1].read().unwrap_or(0);
        spin(10_000_000);
        Ok((readers[1].read().unwrap_or(0) - before) as f64)
    })?;
    // Lock checking makes a tick as long as some 3% of this.
    let percent = if board::lab_has("KERNEL", "debug") {
        10.0
    } else {
        1.0
    };
    tap::within("instructions", found, 10e6, percent)?;
    readers[1].event().reset()?;
    at_most(
        "instructions after a reset",
        readers[1].read().unwrap_or(u64::MAX) as f64,
        1e5,
    )
}

/// On a board that can, the CPU powers down in the sleep.
fn sleep_and_migration() -> Result {
    let _access = per_event_access()?;
    let readers = readers(|attr| attr)?;
    each(board::cpus()?.repeat(2), |cpu| {
        system::pin_to(cpu)?;
        each(&readers, Reader::check)?;
        thread::sleep(millis(20));
        each(&readers, Reader::check)
    })
}

fn wraps() -> Result {
    let _access = per_event_access()?;
    let reader = Reader::open(cycles())?;
    while reader.event().count()? < 5 << 30 {
        // Only a direct read between these, so that the page has to follow the overflow.
        let before = reader.read();
        SPIN.run_for(millis(100));
        let (own, after) = (reader.read(), reader.event().count()?);
        check(
            before < own && own <= Some(after) && own > Some(after - 1_000_000),
            format_args!("{own:?} between {before:?} and {after}"),
        )?;
    }
    Ok(())
}

/// Each overflow sets one counter, and deselects another that the program may be about to read.
fn sampling() -> Result {
    let _access = per_event_access()?;
    let _other = instructions().period(100_003).open(Target::ThisThread)?;
    let changes: [fn(Attr) -> Attr; 3] = [|a| a, |a| a.period(1_000_003), |a| a.frequency(1000)];
    each(changes, |change| {
        each(&readers(change)?, |reader| {
            at_least("direct reads", reader.check_for(millis(100))?, 0.9)
        })
    })
}

/// The event can leave its counter between the look at the page and the read.
fn multiplexing() -> Result {
    let _access = per_event_access()?;
    let others = 2 * board::need_event_counters()? - 1;
    let open = |_| instructions().open(Target::ThisThread);
    let _others: Vec<_> = (0..others).map(open).collect::<io::Result<_>>()?;
    let reader = Reader::open(instructions())?;
    let direct = reader.check_for(millis(1000))?;
    let reading = reader.event().read()?;
    at_most(
        "share of time on a counter",
        reading.time_running as f64 / reading.time_enabled as f64,
        0.7,
    )?;
    at_least("direct reads", direct, 0.3)
}
