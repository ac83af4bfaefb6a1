// SPDX-License-Identifier: GPL-2.0

//! What our driver refuses, flags and survives, through the system call itself.

use crate::walk::Walk;
use perf_event::{
    errno::{EACCES, EBUSY, EINVAL, EOPNOTSUPP},
    flag, software,
    system::{self, Sysctl},
    Attr, Aux, Event, KernelLog, Pmu, Target,
};
use std::{ffi::CString, fs, io, process::Command, thread, time::Duration};
use tap::{check, Result, Test};

pub const TESTS: &[Test] = &[
    ("abi/refusals give their reasons", refusals),
    ("abi/filters that the PTM cannot hold", bad_filters),
    ("abi/no filter shows a user the kernel", kernel_filter),
    ("abi/a loss is flagged, and only a loss", loss_is_flagged),
    ("abi/a CPU goes offline while it is traced", hotplug),
    ("abi/an offline CPU's PTM is left alone", offline_core),
    ("abi/unbinding while a task is traced", unbind),
    ("abi/another PMU's buffer is left alone", foreign_buffer),
    ("abi/the path has power only while it is used", power),
];

pub const DRIVER: &str = "/sys/bus/amba/drivers/arm_ptm_rust";
pub const ETB: &str = "f8801000.etb";
const PATH: [&str; 5] = [
    ETB,
    "f8803000.tpiu",
    "f8804000.funnel",
    "f889c000.ptm",
    "f889d000.ptm",
];

fn everything() -> io::Result<Attr> {
    Ok(Pmu::named("cs_etm")?.attr(0).with(flag::DISABLED))
}

pub fn user_code() -> io::Result<Attr> {
    Ok(everything()?.with(flag::EXCLUDE_KERNEL))
}

pub fn start(attr: Attr, target: Target, pages: usize) -> io::Result<(Event, Aux)> {
    let event = attr.open(target)?;
    let aux = event.map_aux(pages, false)?;
    event.enable()?;
    Ok((event, aux))
}

/// Returns the bytes of trace that come while a walk of a few ETBs runs.
fn trace_of_walk(aux: &mut Aux) -> u64 {
    aux.chunks();
    Walk::new().run(2000, 100);
    aux.chunks().iter().map(|chunk| chunk.bytes).sum()
}

/// Checks that each of `texts` is in a line that is new in the log.
pub fn check_logged(log: &mut KernelLog, texts: &[&str]) -> Result {
    let lines = log.new_lines()?;
    lines.iter().for_each(|line| println!("# log: {line}"));
    texts.iter().try_for_each(|text| {
        let logged = lines.iter().any(|line| line.contains(text));
        check(logged, format_args!("the log lacks {text:?}"))
    })
}

pub fn check_errno<T>(what: &str, result: io::Result<T>, errno: i32) -> Result {
    let found = result.err().and_then(|error| error.raw_os_error());
    check(found == Some(errno), format_args!("{what}: {found:?}"))
}

fn refusals() -> Result {
    // The log is rate-limited.
    thread::sleep(Duration::from_secs(6));
    let mut log = KernelLog::from_now()?;
    let mut refused = |reason: &str, result, errno| {
        check_errno(reason, result, errno)?;
        check_logged(&mut log, &[reason])
    };
    let (attr, all) = (user_code()?, everything()?);
    let open = |attr: Attr| attr.open(Target::ThisThread);

    let (config, config2) = (1 << 28, 7);
    refused("option", open(Attr { config, ..attr }), EINVAL)?;
    refused("sink", open(Attr { config2, ..attr }), EINVAL)?;
    refused(
        "cycacc",
        open(Attr {
            config: 1 << 12,
            ..attr
        }),
        EOPNOTSUPP,
    )?;
    let config1 = 1 << 16;
    refused("one_in", open(Attr { config1, ..attr }), EINVAL)?;
    let _paranoid = Sysctl::set("kernel/perf_event_paranoid", -1)?;
    refused("CAP_PERFMON", system::as_user(|| open(all))?, EACCES)?;

    let first = open(attr)?;
    refused("another event", attr.open(Target::Cpu(0)), EBUSY)?;
    refused("one process", attr.open(Target::Task(1)), EBUSY)?;
    refused("another event", attr.open(Target::ThisThreadOn(0)), EBUSY)?;
    drop(first);
    let pair = [0, 1].map(|cpu| attr.open(Target::ThisThreadOn(cpu)));
    let pair = io::Result::<Vec<_>>::from_iter(pair)?;
    refused("another event", attr.open(Target::ThisThreadOn(1)), EBUSY)?;
    drop(pair);
    Ok(open(attr).map(drop)?)
}

fn bad_filters() -> Result {
    let event = user_code()?.open(Target::ThisThread)?;
    let ranges = |count| CString::new("filter 0x1000/0x1000 ".repeat(count));
    event.set_filter(&ranges(4)?)?;
    check_errno("five ranges", event.set_filter(&ranges(5)?), EOPNOTSUPP)?;
    check_errno("start", event.set_filter(c"start 0x1000"), EOPNOTSUPP)
}

fn kernel_filter() -> Result {
    let bytes = |attr| {
        let (event, mut aux) = start(attr, Target::ThisThread, 16)?;
        event.set_filter(c"filter 0xc0000000/0x30000000")?;
        aux.chunks();
        thread::sleep(Duration::from_millis(1));
        io::Result::Ok(aux.chunks().iter().map(|chunk| chunk.bytes).sum::<u64>())
    };
    check(bytes(everything()?)? > 0, "the filter misses the kernel")?;
    check(bytes(user_code()?)? == 0, "the kernel was traced")
}

fn loss_is_flagged() -> Result {
    let flagged = |pages, walks: &[(u32, u32)]| {
        let (event, mut aux) = start(user_code()?, Target::ThisThread, pages)?;
        for &(turns, padding) in walks {
            Walk::new().run(turns, padding);
        }
        event.disable()?;
        io::Result::Ok(aux.chunks().iter().any(|chunk| chunk.partial))
    };
    let mut log = KernelLog::from_now()?;
    let (steady, burst) = ([(2000, 100)], [(200, 1000), (2000, 0)]);
    check(!flagged(16, &steady)?, "a steady run is flagged")?;
    check(log.new_lines()?.is_empty(), "a steady run is logged")?;
    check(flagged(16, &burst)?, "an overflow of the ETB is not")?;
    check_logged(&mut log, &["the ETB overflowed: 1 gap(s), at most"])?;
    check(flagged(1, &steady)?, "a full AUX buffer is not")?;
    check_logged(&mut log, &["the AUX buffer was full"])
}

fn hotplug() -> Result {
    for target in [Target::Cpu(1), Target::ThisThread] {
        system::pin_to(1)?;
        let (_event, mut aux) = start(user_code()?, target, 16)?;
        check(trace_of_walk(&mut aux) > 0, "no trace at first")?;
        system::set_online(1, false)?;
        let elsewhere = trace_of_walk(&mut aux);
        system::set_online(1, true)?;
        // A CPU gets its high-resolution timers at a tick.
        thread::sleep(Duration::from_millis(50));
        system::pin_to(1)?;
        let back = trace_of_walk(&mut aux);
        // The perf core ends a CPU's own events with the CPU.
        let follows = matches!(target, Target::ThisThread);
        check(
            (elsewhere > 0, back > 0) == (follows, follows),
            format_args!("{target:?}: {elsewhere} bytes while offline, {back} afterwards"),
        )?;
    }
    Ok(system::unpin()?)
}

/// The model ends the run if the PTM of a core that is off is touched.
fn offline_core() -> Result {
    system::set_online(1, false)?;
    fs::write(format!("{DRIVER}/unbind"), ETB)?;
    fs::write(format!("{DRIVER}/bind"), ETB)?;
    let (_event, mut aux) = start(user_code()?, Target::ThisThread, 16)?;
    check(trace_of_walk(&mut aux) > 0, "no trace on the first CPU")?;

    system::set_online(1, true)?;
    thread::sleep(Duration::from_millis(50));
    system::pin_to(1)?;
    check(trace_of_walk(&mut aux) > 0, "no trace on the second CPU")?;
    let ptm = system::read_line("/sys/bus/event_source/devices/cs_etm/cpu1/mgmt/etmidr")?;
    check(ptm == "0x411cf301", format_args!("its ETMIDR is {ptm}"))?;
    Ok(system::unpin()?)
}

fn unbind() -> Result {
    let (event, mut aux) = start(user_code()?, Target::ThisThread, 16)?;
    check(trace_of_walk(&mut aux) > 0, "no trace at first")?;
    fs::write(format!("{DRIVER}/unbind"), ETB)?;
    check(trace_of_walk(&mut aux) == 0, "the trace goes on")?;

    // The old event holds the library for a moment after it is closed.
    drop((event, aux));
    thread::sleep(Duration::from_millis(500));
    let succeeds = |program| Command::new(program).status().is_ok_and(|s| s.success());
    check(succeeds("unload-drivers"), "rmmod fails")?;
    check(succeeds("load-drivers"), "insmod fails")?;

    let (_event, mut aux) = start(user_code()?, Target::ThisThread, 16)?;
    check(trace_of_walk(&mut aux) > 0, "no trace after reloading")
}

/// The core checks that two events with AUX buffers have one PMU, but not by way of a third event.
/// The board has one such PMU at a time, so the other is the one from before an unbinding.
fn foreign_buffer() -> Result {
    let go_between = Attr::software(software::CPU_CLOCK).with(flag::DISABLED);
    let go_between = go_between.open(Target::ThisThread)?;
    let (first, mut aux) = start(user_code()?, Target::ThisThread, 16)?;
    go_between.set_output(&first)?;
    fs::write(format!("{DRIVER}/unbind"), ETB)?;
    fs::write(format!("{DRIVER}/bind"), ETB)?;

    let second = user_code()?.open(Target::ThisThread)?;
    second.set_output(&go_between)?;
    second.enable()?;
    check(trace_of_walk(&mut aux) == 0, "the buffer was written")
}

fn power() -> Result {
    let expect = |state: &str| {
        thread::sleep(Duration::from_millis(50));
        PATH.iter().try_for_each(|device| {
            let file = format!("/sys/bus/amba/devices/{device}/power/runtime_status");
            let found = system::read_line(file)?;
            check(found == state, format_args!("{device} is {found}"))
        })
    };
    expect("suspended")?;
    let event = user_code()?.open(Target::ThisThread)?;
    expect("active")?;
    drop(event);
    expect("suspended")?;

    // The ETB holds the others up until its driver has gone, even with an event open.
    let _event = user_code()?.open(Target::ThisThread)?;
    fs::write(format!("{DRIVER}/unbind"), ETB)?;
    fs::write(format!("{DRIVER}/bind"), ETB)?;
    expect("suspended")
}
