// SPDX-License-Identifier: GPL-2.0

//! What a `cs_etm` driver must give to stock `perf`.

use crate::{
    compare::{check_stacks, locate, Coverage},
    program::RESET,
    recording::{perf_record, Recording, Report, USER_TRACE},
    walk,
};
use perf_event::{
    system::{as_user, Sysctl},
    KernelLog,
};
use std::{env, path::Path};
use tap::{check, require, within, Result, Test};

pub const TESTS: &[Test] = &[
    ("exact branches across CPUs and interrupts", exact),
    ("beside a counting event", beside_counter),
    ("stacks every 100 instructions", || stacks(100, "1000x100")),
    ("stacks every 1000 instructions", || {
        stacks(1000, "1000x100")
    }),
    ("stacks every 100000 instructions", || {
        stacks(100_000, "1000x1000")
    }),
    ("gap when the ETB overflows", etb_gap),
    ("full AUX buffer leaves a gap", ring_gap),
    ("unprivileged users get no kernel trace", unprivileged),
    ("filter by address", || filter(&USER_TRACE, "sleep 8000x30")),
    ("filter outlasts children that exec", || {
        filter(
            &["-e", "cs_etm//u"],
            &format!("hop {}", "sleep 500x30 spawn ".repeat(4)),
        )
    }),
    ("reset of the PTM leaves a gap", reset),
    ("options: ours, and those of the C drivers", options),
    ("snapshot of the end of a run", snapshot),
    ("second recording is refused", second_recording),
    ("steady at the highest rate", highest_rate),
    ("broadcast of a tight loop after a calm", tight_loop),
    ("windows are spread over the run", windows),
    ("whole run of 100 buffers", whole_run),
    ("tail of that run, from the C drivers", tail_of_run),
];

const ETB_BYTES: u64 = 4096;
const LONG_RUN: &str = "sleep 30000x100";
const KERNEL_START: u32 = 0xbf00_0000;

pub fn coverage(recording: &Recording) -> Result<Coverage> {
    let found = locate(&recording.decode(None)?, &recording.history)?;
    println!(
        "# {} of {} branches, {:.2}%",
        found.recovered,
        found.total,
        found.percent()
    );
    Ok(found)
}

pub fn check_complete(recording: &Recording) -> Result {
    let found = coverage(recording)?;
    check(found.recovered == found.total, "branches are missing")
}

/// Each walk fits the ETB, which any driver empties when the task moves.
fn exact() -> Result {
    let steps = format!("sleep interrupts sleep {}", "hop 120x30 ".repeat(30));
    check_complete(&Recording::of(&steps)?)
}

fn beside_counter() -> Result {
    let steps = format!("sleep count {} sleep report", "sleep 120x100 ".repeat(8));
    let recording = Recording::of(&steps)?;
    let counted = Report::parse(&recording.output)?.branches;
    // The counter sees the kernel's branches too.
    check(
        counted >= recording.history.len(),
        format_args!("only {counted} branches were counted"),
    )?;
    check_complete(&recording)
}

fn stacks(period: u32, steps: &str) -> Result {
    let recording = Recording::of(&format!("sleep {steps}"))?;
    let segments = recording.decode(Some(&format!("i{period}il16")))?;
    locate(&segments, &recording.history)?;
    let (full, all) = check_stacks(&segments)?;
    println!("# {full} of {all} stacks are full");
    check(full >= 2 && 10 * full > 9 * all, "too few stacks are full")
}

/// Returns the number of gaps, none of which a stack may cross.
fn gaps(options: &[&str], steps: &str) -> Result<usize> {
    let recording = Recording::with(options, steps)?;
    let segments = recording.decode(Some("i100il16"))?;
    let found = locate(&segments, &recording.history)?;
    let (full, _) = check_stacks(&segments)?;
    println!("# {} gaps, {full} full stacks", found.gaps);
    check(full > 0, "no stack is full")?;
    Ok(found.gaps)
}

/// Bursts at the highest rate, each after a calm in which a driver slows its pace.
fn etb_gap() -> Result {
    let steps = "sleep 100x1000 1200x0 ".repeat(3);
    check(gaps(&USER_TRACE, &steps)? > 0, "nothing was lost")
}

fn ring_gap() -> Result {
    let options = [&USER_TRACE[..], &["-m", "16,2"]].concat();
    let calm = "sleep 120x100 ";
    let steps = format!("sleep freeze {} thaw sleep {calm}", calm.repeat(10));
    check(gaps(&options, &steps)? > 0, "nothing was lost")
}

fn reset() -> Result {
    require(Path::new(RESET).exists(), "ptm_reset.ko")?;
    let mut log = KernelLog::from_now()?;
    let found = coverage(&Recording::of("hop sleep 1000x100 reset 3000x100")?)?;
    check(
        found.reaches_end && found.percent() > 90.0,
        "trace did not go on",
    )?;
    let told = |line: &String| line.contains("lost its power");
    check(log.new_lines()?.iter().any(told), "the log is silent")
}

/// Counts the packets with an address in the kernel, other than an exception's vector.
fn kernel_packets(recording: &Recording) -> Result<usize> {
    let in_kernel = |line: &&str| {
        let address = line.split_once("Addr=0x").and_then(|(_, s)| s.get(..8));
        let address = address.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        address.is_some_and(|a| a >= KERNEL_START) && !line.contains("Excep=")
    };
    Ok(recording.packets()?.lines().filter(in_kernel).count())
}

fn unprivileged() -> Result {
    let _paranoid = Sysctl::set("kernel/perf_event_paranoid", 2)?;
    let (everything, steps) = (["--per-thread", "-e", "cs_etm//"], "sleep 100x100 sleep");
    let recording = as_user(|| Recording::with(&everything, steps))??;
    check(kernel_packets(&recording)? == 0, "the kernel was traced")?;
    check_complete(&recording)?;
    drop(recording);

    let as_root = Recording::with(&everything, "1x0")?;
    check(kernel_packets(&as_root)? > 0, "root gets none either")
}

fn filter(options: &[&str], steps: &str) -> Result {
    let filter = format!("filter {} @ {}", walk::LEAF, env::current_exe()?.display());
    let options = [options, &["--filter", &filter]].concat();
    let recording = Recording::with(&options, steps)?;
    let leaf = walk::leaf_code();

    let mut found = Vec::new();
    for segment in recording.decode(None)? {
        found.extend(segment.branches.iter().map(|branch| branch.from));
        found.extend(segment.end);
    }
    check(
        found.iter().all(|address| leaf.contains(address)),
        "code outside the filter was traced",
    )?;
    let mut expected: Vec<u32> = recording.history.iter().map(|b| b.from).collect();
    expected.retain(|address| leaf.contains(address));
    // An interrupt can end a segment on any instruction.
    found.retain(|address| expected.contains(address));
    println!("# {} of {} branches", found.len(), expected.len());
    // perf prints a branch when it sees what follows, so never the last of a recording.
    check(
        expected.starts_with(&found) && found.len() + 1 >= expected.len(),
        "the function's branches differ",
    )
}

fn options() -> Result {
    let steps = "sleep 1000x400 sleep";
    let plain = Recording::of(steps)?.bytes()?;
    let event = [
        "--per-thread",
        "-e",
        "cs_etm/branch_broadcast,timestamp=0,retstack,@f8801000.etb/u",
    ];
    let recording = Recording::with(&event, steps)?;
    check(recording.bytes()? > plain, "there are no more addresses")?;
    check_complete(&recording)
}

/// The run fills the AUX buffer two and a half times. perf saves what follows the last wrap.
fn snapshot() -> Result {
    let options = [&USER_TRACE[..], &["-m", "16,4", "--snapshot=e"]].concat();
    let recording = Recording::with(&options, "sleep 2500x100")?;
    let found = coverage(&recording)?;
    check(
        found.reaches_end && found.gaps == 0 && (5.0..45.0).contains(&found.percent()),
        "that is not the unbroken end of the run",
    )
}

fn second_recording() -> Result {
    let files = ["first", "second"].map(|name| env::temp_dir().join(format!("{name}.data")));
    let second = perf_record(&files[1], &USER_TRACE);
    // The shell keeps the first recording away from the second perf.
    let output = perf_record(&files[0], &USER_TRACE)
        .args(["sh", "-c", r#"! perf "$@" true"#, "sh"])
        .args(second.get_args())
        .output()?;
    let errors = String::from_utf8_lossy(&output.stderr).replace('\n', " ");
    check(
        output.status.success() && errors.contains("Device or resource busy"),
        format_args!("no EBUSY: {errors}"),
    )
}

fn highest_rate() -> Result {
    // The first walk lets the pace settle, wherever it was.
    let recording = Recording::of("sleep 300x20 3000x0 sleep")?;
    check_complete(&recording)
}

/// With branch broadcast, each turn of the shortest loop is a byte of trace.
fn tight_loop() -> Result {
    let mut log = KernelLog::from_now()?;
    let event = ["--per-thread", "-e", "cs_etm/branch_broadcast/u"];
    // The calms differ in length, so that the loop begins at each point between two looks.
    let rounds = String::from_iter((200..240).map(|turns| format!("{turns}x1000 burst ")));
    let steps = format!("sleep {rounds} sleep");
    check_complete(&Recording::with(&event, &steps)?)?;
    let lost = |line: &String| line.contains("trace lost");
    check(!log.new_lines()?.iter().any(lost), "trace was lost")
}

fn windows() -> Result {
    let event = ["--per-thread", "-e", "cs_etm/one_in=16/u"];
    let steps = "sleep 2000x100 ".repeat(16);
    let found = coverage(&Recording::with(&event, &steps)?)?;
    // The run takes 8 ms, and a window of 10 us begins every 160. Part of it goes to interrupts.
    within("windows", found.gaps as f64, 50.0, 25.0)?;
    within("percent traced", found.percent(), 100.0 / 16.0, 35.0)
}

fn whole_run() -> Result {
    let recording = Recording::of(LONG_RUN)?;
    check(coverage(&recording)?.percent() >= 99.0, "too much was lost")?;
    let buffers = recording.bytes()? / ETB_BYTES;
    println!("# the file is {buffers} times the size of the ETB");
    // Six of those are headers, padding and synchronisation.
    check(buffers >= 106, "the run was too short")
}

/// The C drivers empty the ETB only when the task stops, so one buffer of 100 is left.
fn tail_of_run() -> Result {
    require(env::var("DRIVER").is_ok_and(|d| d == "c"), "DRIVER=c")?;
    let percent = coverage(&Recording::of(LONG_RUN)?)?.percent();
    check((0.5..1.0).contains(&percent), "that is not one buffer")
}
