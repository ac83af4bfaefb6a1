// SPDX-License-Identifier: GPL-2.0

//! What the driver turns down, and how it says why.

use crate::counting::TRAFFIC;
use crate::{equal, equal_but_for_c};
use hisi_tests::{counts, Device};
use perf_event::errno::{EINVAL, EOPNOTSUPP};
use perf_event::{flag, Event, KernelLog, Target};
use std::{io, thread::sleep, time::Duration};

pub const TESTS: &[tap::Test] = &[
    ("refusals: sampling", sampling),
    ("refusals: an event of a task", per_task),
    ("refusals: no target", no_target),
    ("refusals: a bdf that is not this PMU's", foreign_bdf),
    ("refusals: lengths out of range", lengths),
    ("refusals: mode filters", mode_filters),
    ("refusals: a group across two PMUs", two_pmus),
    (
        "refusals: a flood neither fills the log nor hides another cause",
        flood,
    ),
    ("refusals: a filter that cannot apply", misplaced_filters),
    ("refusals: an unsupported event", unsupported),
    ("refusals: a mask of no root port reads 0", no_such_port),
];

const VALID: &str = "rx_mwr_flux,port=0x1";

/// The kernel's log, once its rate limits have forgotten the earlier tests.
fn quiet_log() -> io::Result<KernelLog> {
    sleep(Duration::from_secs(6));
    KernelLog::from_now()
}

/// Checks for a line with all the words. The C driver logs nothing.
fn logged(device: &Device, mut log: KernelLog, words: &[&str]) -> tap::Result {
    let lines = log.new_lines()?;
    lines.iter().for_each(|line| println!("# log: {line}"));
    let has_words = |line: &String| words.iter().all(|word| line.contains(word));
    tap::check(
        words.is_empty() || device.has_c_driver() || lines.iter().any(has_words),
        format_args!("no log line names {words:?}"),
    )
}

fn refused(
    device: &Device,
    errno: i32,
    words: &[&str],
    open: impl FnOnce() -> io::Result<Event>,
) -> tap::Result {
    let log = quiet_log()?;
    let found = open().err().map(|error| error.raw_os_error());
    equal("errno", found.flatten(), Some(errno))?;
    logged(device, log, words)
}

fn sampling() -> tap::Result {
    let device = Device::core(0)?;
    let cpu = Target::Cpu(device.owner()?);
    let (valid, no_target) = (device.attr(VALID)?, device.attr("rx_mwr_flux")?);
    for attr in [valid.period(99), valid.frequency(99), no_target.period(99)] {
        refused(&device, EOPNOTSUPP, &["sampl"], || attr.open(cpu))?;
    }
    Ok(())
}

fn per_task() -> tap::Result {
    let device = Device::core(0)?;
    let attr = device.attr(VALID)?;
    for target in [Target::ThisThread, Target::ThisThreadOn(device.owner()?)] {
        refused(&device, EOPNOTSUPP, &["task"], || attr.open(target))?;
    }
    Ok(())
}

fn no_target() -> tap::Result {
    let device = Device::core(0)?;
    let open = || device.open("rx_mwr_flux");
    refused(&device, EINVAL, &["port", "bdf"], open)
}

fn foreign_bdf() -> tap::Result {
    // The other PMU's disk and root port, no device at all, and one under no root port.
    for (core, bdf) in [(1, 0x3900), (0, 0x0008), (0, 0x3901), (0, 0x0080)] {
        let device = Device::core(core)?;
        let open = || device.open(&format!("rx_mwr_flux,bdf={bdf}"));
        refused(&device, EINVAL, &["bdf"], open)?;
    }
    Ok(())
}

fn lengths() -> tap::Result {
    let device = Device::core(0)?;
    for field in ["thr_len", "trig_len"] {
        for length in [11, 15] {
            let open = || device.open(&format!("{VALID},{field}={length}"));
            refused(&device, EINVAL, &[field], open)?;
        }
    }
    Ok(())
}

/// Each is refused with a remedy. The C driver opens it, and counts so much of [`TRAFFIC`].
fn misplaced_filters() -> tap::Result {
    let device = Device::core(0)?;
    for (terms, remedy, from_c) in [
        ("rx_mwr_cnt,bdf=0x3900", "use port", 0),
        ("rx_mwr_latency,bdf=0x3900", "use port", 0),
        ("rx_mrd_latency,bdf=0x3900", "use port", 0),
        ("tx_mrd_cnt,bdf=0x3900", "use port", 0),
        ("rx_mwr_cnt,port=0x1,thr_len=4", "remove thr_len", 4),
        ("rx_mwr_cnt,port=0x1,trig_len=4", "and trig_len", 4),
        ("rx_mwr_flux,port=0x1,bdf=0x3900", "only one", 108),
        ("rx_mwr_flux,port=0x1,thr_mode=1", "set thr_len", 108),
        ("rx_mwr_flux,port=0x1,trig_mode=1", "set trig_len", 108),
    ] {
        let log = KernelLog::from_now()?;
        let answer = count_traffic(&device, terms)?;
        equal_but_for_c(&device, terms, answer, Err(EINVAL), Ok(from_c))?;
        logged(&device, log, &[remedy])?;
    }
    Ok(())
}

/// Returns an event's count of [`TRAFFIC`], or the error number with which it is refused.
fn count_traffic(device: &Device, terms: &str) -> io::Result<Result<u64, i32>> {
    let event = device.open(terms);
    device.model.inject(&TRAFFIC);
    match event {
        Ok(event) => event.count().map(Ok),
        Err(error) => error.raw_os_error().map(Err).ok_or(error),
    }
}

fn mode_filters() -> tap::Result {
    let device = Device::core(0)?;
    let (attr, cpu) = (device.attr(VALID)?, Target::Cpu(device.owner()?));
    for mode in [flag::EXCLUDE_USER, flag::EXCLUDE_KERNEL] {
        refused(&device, EINVAL, &[], || attr.with(mode).open(cpu))?;
    }
    Ok(())
}

fn two_pmus() -> tap::Result {
    let (first, second) = (Device::core(0)?, Device::core(1)?);
    let leader = first.open(VALID)?;
    let attr = second.attr(VALID)?;
    refused(&second, EINVAL, &[], || attr.open_in(&leader))
}

fn flood() -> tap::Result {
    let device = Device::core(0)?;
    let cpu = Target::Cpu(device.owner()?);
    let refused = device.attr("rx_mwr_flux")?;
    let mut log = quiet_log()?;
    for code in 0x7700..0x7780 {
        tap::check(refused.open(cpu).is_err(), "no target was accepted")?;
        _ = device.open(&format!("event={code:#x},port=0x1"));
    }
    let lines = log.new_lines()?.len();
    tap::check(lines <= 25, format_args!("{lines} lines were logged"))?;
    _ = device.open(&format!("{VALID},thr_len=11"));
    logged(&device, log, &["thr_len"])
}

fn no_such_port() -> tap::Result {
    let device = Device::core(0)?;
    let mut log = quiet_log()?;
    for mask in ["0x1", "0x4", "0xffff"] {
        device.open(&format!("rx_mwr_flux,port={mask}"))?;
    }
    equal("the log of good masks", log.new_lines()?, vec![])?;

    let event = device.open("rx_mwr_flux,port=0x12")?;
    device.model.inject(&TRAFFIC);
    equal("count", event.count()?, 0)?;
    logged(&device, log, &["port=0x12", "no root port"])
}

fn unsupported() -> tap::Result {
    const UNSUPPORTED: [&str; 2] = ["event=0x7777,port=0x1", "event=0x17777,port=0x1"];
    let device = Device::core(0)?;
    // This leaves counts behind in the slot.
    let earlier = device.open(VALID)?;
    device.model.inject(&TRAFFIC);
    drop(earlier);

    let log = quiet_log()?;
    for terms in UNSUPPORTED {
        let answer = count_traffic(&device, terms)?;
        equal_but_for_c(&device, terms, answer, Err(EOPNOTSUPP), Ok(0))?;
    }
    logged(&device, log, &["0x7777"])?;

    // With no slot free, the driver cannot find out until the event has one.
    let others = (0..8).map(|_| device.open(VALID));
    let others = others.collect::<io::Result<Vec<_>>>()?;
    let log = KernelLog::from_now()?;
    let events = device.group(&[UNSUPPORTED[0], UNSUPPORTED[1], VALID])?;
    drop(others);
    sleep(Duration::from_millis(50));
    device.model.inject(&TRAFFIC);
    equal("counts", counts(&events)?, vec![0, 0, 108])?;
    events[0].disable()?;
    equal("final counts", counts(&events)?, vec![0, 0, 108])?;
    logged(&device, log, &["0x7777"])
}
