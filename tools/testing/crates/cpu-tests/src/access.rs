// SPDX-License-Identifier: GPL-2.0

//! Who may reach the counters from user mode, under each value of `kernel.perf_user_access`.

use crate::measure::*;
use crate::user_reads::{self, access, is_open, Reader, SYSCTL};
use crate::{board, lifecycle};
use perf_event::registers::{self, PMCCNTR, PMSELR, PMXEVCNTR, PMXEVTYPER};
use perf_event::system::{self, Sysctl};
use perf_event::{flag, Attr, Target};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{io, thread};
use tap::{check, within, Result, Test};

pub const TESTS: &[Test] = &[
    ("access/off-by-default", off_by_default),
    ("access/event-is-for-its-task-alone", own_task_alone),
    ("access/event-finds-other-counters-wiped", wiped),
    ("access/unpatched-kernel-offers-no-event", unpatched),
    ("access/cycles-on-each-cpu", cycles_on_each_cpu),
    ("access/cycles-beside-perf", cycles_beside_perf),
    ("access/cycles-are-not-taken-from-an-event", cycles_in_use),
    ("access/tampering-leaves-no-trace", tampering),
    ("access/zero-closes-every-cpu", zero_closes),
    ("access/unloading-closes-every-cpu", unloading_closes),
];

fn all_closed() -> Result {
    each(system::online_cpus()?, |cpu| {
        on_cpu(cpu, || check(!is_open(), format_args!("CPU {cpu} is open")))
    })
}

fn off_by_default() -> Result {
    let value = system::read_line(format!("/proc/sys/{SYSCTL}"))?;
    check(value == "0", format_args!("the sysctl is {value}"))?;
    let _access = access(0)?;
    let reader = Reader::open(cycles())?;
    check(reader.read().is_none(), "the page offers a counter")?;
    all_closed()?;
    each(["3", "-1", "on"], |bad| {
        let error = Sysctl::set(SYSCTL, bad).err().map(|error| error.kind());
        check(
            error == Some(io::ErrorKind::InvalidInput),
            format_args!("{bad} gave {error:?}"),
        )
    })
}

/// Returns whether a bare read of the cycle counter raises `SIGILL` in a forked child.
fn child_traps() -> io::Result<bool> {
    let mut status = 0;
    // SAFETY: The child reads a register and exits, which is safe after a fork.
    unsafe {
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => libc::_exit(PMCCNTR.read().is_some().into()),
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    Ok(status == 0)
}

fn own_task_alone() -> Result {
    let _access = user_reads::per_event_access()?;
    check(PMCCNTR.read().is_none(), "it is open without an event")?;
    let _plain = cycles().open(Target::ThisThread)?;
    check(
        PMCCNTR.read().is_none(),
        "it is open for an event that did not ask",
    )?;

    let reader = Reader::open(instructions())?;
    check(is_open(), "it is closed to the event's task")?;
    each(system::online_cpus()?, |cpu| {
        on_cpu(cpu, || {
            check(PMCCNTR.read().is_none(), "it is open to another thread")
        })
    })?;
    check(child_traps()?, "it is open to a child")?;
    reader.event().disable()?;
    check(!is_open(), "it is open while the event is disabled")?;
    reader.event().enable()?;
    check(is_open(), "it stays closed")?;
    drop(reader);
    check(
        PMCCNTR.read().is_none(),
        "it is open after the event has closed",
    )
}

fn wiped() -> Result {
    const SECRET: u64 = board::code::LOADS;
    let _access = user_reads::per_event_access()?;
    let counters = board::need_event_counters()? as u32;
    let use_counters = |count| -> Result {
        let leader = open(cycles())?;
        let join = |_| Attr::raw(SECRET).open_in(&leader);
        let _members: Vec<_> = (0..count).map(join).collect::<io::Result<_>>()?;
        during(&leader, || spin(100_000))?;
        Ok(())
    };
    let show_nothing = |reader: &Reader| {
        check(PMCCNTR.read() == Some(0), "the cycle counter shows a count")?;
        each(
            (0..counters).filter(|n| n + 1 != reader.page().index),
            |number| {
                PMSELR.write(number);
                let (value, event) = (PMXEVCNTR.read(), PMXEVTYPER.read());
                let is_blank = value == Some(0) && event != Some(SECRET as u32);
                check(
                    is_blank,
                    format_args!("counter {number} has {value:?} of {event:?}"),
                )
            },
        )
    };
    use_counters(counters)?;
    let reader = Reader::open(instructions())?;
    show_nothing(&reader)?;
    // These leave while access is open.
    use_counters(counters - 1)?;
    show_nothing(&reader)
}

fn unpatched() -> Result {
    tap::require(!user_reads::is_offered(), "an unpatched kernel")?;
    let _access = access(1)?;
    let reader = Reader::open(cycles())?;
    check(
        !reader.page().cap_user_rdpmc,
        "the page claims the capability",
    )?;
    check(!is_open(), "access is open")?;
    spin(1_000_000);
    at_least(
        "cycles by read()",
        reader.event().count()? as f64,
        250_000.0,
    )
}

const WORK: u32 = 20_000_000;

/// Returns the cycles that `work` takes, by two bare reads.
fn bare_cycles(work: impl FnOnce() -> Result) -> Result<f64> {
    let closed = || tap::Stop::Fail("the cycle counter is closed".into());
    let before = PMCCNTR.read().ok_or_else(closed)?;
    work()?;
    Ok(PMCCNTR
        .read()
        .ok_or_else(closed)?
        .wrapping_sub(before)
        .into())
}

/// The lab's cores have a cycle in each nanosecond that they are awake.
fn cycles_on_each_cpu() -> Result {
    board::cycles_per_instruction()?;
    let _access = access(2)?;
    let half = || {
        let start = Instant::now();
        spin(WORK / 2);
        start.elapsed()
    };
    let check_each = || {
        each(system::online_cpus()?, |cpu| {
            system::pin_to(cpu)?;
            let found = median_of_three(|| {
                let mut awake = Duration::ZERO;
                let cycles = bare_cycles(|| {
                    awake += half();
                    // On a board that can, the CPU powers down in this sleep.
                    thread::sleep(millis(20));
                    awake += half();
                    Ok(())
                })?;
                Ok(cycles / awake.as_nanos() as f64)
            })?;
            within(
                format_args!("cycles in a nanosecond on CPU {cpu}"),
                found,
                1.0,
                1.0,
            )
        })
    };
    check_each()?;
    system::pin_to(0)?;
    lifecycle::without_cpu(board::need_several_cpus()?[1], || Ok(()))?;
    check_each()
}

fn cycles_beside_perf() -> Result {
    let _access = access(2)?;
    board::need_event_counters()?;
    // Like the bare counter, this one has the cycles of other tasks too.
    let counter = cycles().with(flag::DISABLED).open(Target::Cpu(0))?;
    let sampler = open(cycles().period(100_003))?;
    let mut ring = sampler.map(RING_PAGES)?;
    let bare = bare_cycles(|| {
        counter.enable()?;
        for _ in 0..20 {
            during(&sampler, || spin(WORK / 20))?;
        }
        Ok(counter.disable()?)
    })?;
    within("perf's cycles", counter.count()? as f64, bare, 1.0)?;
    let due = sampler.count()? as f64 / 100_003.0;
    within("samples", ring.samples()?.len() as f64, due, 1.0)
}

fn cycles_in_use() -> Result {
    let event = open(cycles())?;
    let error = Sysctl::set(SYSCTL, 2).err().map(|error| error.kind());
    check(
        error == Some(io::ErrorKind::ResourceBusy),
        format_args!("the error is {error:?}"),
    )?;
    drop(event);
    access(2).map(drop)
}

fn tampering() -> Result {
    let settings = [2].into_iter().chain(user_reads::is_offered().then_some(1));
    let last = *system::online_cpus()?.last().expect("a CPU is online");
    each(settings, |setting| {
        let _access = access(setting)?;
        // First with events to spoil, then with none to answer for an overflow.
        each([true, false], |with_events| {
            on_cpu(last, || {
                let attrs = [
                    cycles().frequency(1000),
                    instructions().period(50_000),
                    instructions(),
                ];
                let wanted = attrs.into_iter().filter(|_| with_events || setting == 1);
                let on_cpu = |attr: Attr| attr.with(flag::PINNED).open(Target::Cpu(last));
                let _victims: Vec<_> = wanted.map(on_cpu).collect::<io::Result<_>>()?;
                let _reader = (setting == 1)
                    .then(|| Reader::open(instructions()))
                    .transpose()?;
                system::pin_to(last)?;
                let mut random = fastrand::Rng::with_seed(1);
                let allowed = (0..100_000).filter(|_| {
                    // Half of the values are about to overflow.
                    let value = random.u32(..) | if random.bool() { !0xff } else { 0 };
                    registers::tamper(random.u32(..), value)
                });
                within("writes allowed", allowed.count() as f64, 100_000.0, 0.0)
            })
        })?;
        check_cpu(last)
    })
}

fn zero_closes() -> Result {
    let _access = access(2)?;
    let closed = AtomicBool::new(false);
    // A busy thread makes no system call, and so only the write itself can close its CPU.
    let watch = || {
        let was_open = is_open();
        while !closed.load(SeqCst) {
            spin(100);
        }
        check(was_open && !is_open(), "a busy CPU did not close")
    };
    thread::scope(|scope| {
        let start = |cpu| scope.spawn(move || on_cpu(cpu, watch));
        let watchers: Vec<_> = system::online_cpus()?.into_iter().map(start).collect();
        thread::sleep(millis(100));
        let zero = Sysctl::set(SYSCTL, 0);
        closed.store(true, SeqCst);
        each(watchers, |watcher| {
            watcher.join().expect("the thread panicked")
        })?;
        Ok(zero.map(drop)?)
    })
}

fn unloading_closes() -> Result {
    lifecycle::need_modules()?;
    let _access = access(2)?;
    check(is_open(), "it never opened")?;
    check(lifecycle::succeeds("unload-drivers", &[])?, "rmmod failed")?;
    let closed = all_closed();
    check(lifecycle::succeeds("load-drivers", &[])?, "insmod failed")?;
    closed.and_then(|()| all_closed())
}
