// SPDX-License-Identifier: GPL-2.0

//! User-only and kernel-only events, with and without a filter in the core.

use crate::board;
use crate::measure::*;
use perf_event::errno::{EINVAL, EOPNOTSUPP};
use perf_event::flag::{EXCLUDE_CALLCHAIN_KERNEL, EXCLUDE_HV, EXCLUDE_KERNEL, EXCLUDE_USER};
use perf_event::hardware::BRANCH_MISSES;
use perf_event::system::{self, Sysctl};
use perf_event::{sample, Attr, KernelLog, Sample};
use std::{fs, path::PathBuf, thread, time::Duration};
use tap::{check, require, within, Result, Test};
use workloads::{time_in_kernel, HEAVY, INSTRUCTIONS_PER_ENTRY};

pub const TESTS: &[Test] = &[
    ("modes/counts", counts),
    ("modes/counts-of-bare-entries", bare_entries),
    ("modes/counting-is-refused", counting_is_refused),
    ("modes/user-samples", user_samples),
    ("modes/user-samples-hide-the-kernel", hide_the_kernel),
    ("modes/user-count-hides-the-kernel", count_hides_the_kernel),
    ("modes/kernel-samples", kernel_samples),
    ("modes/opening-stops-no-cpu", opening_stops_no_cpu),
    ("modes/opening-during-hotplug", opening_during_hotplug),
];

/// What perf's `:u` and `:k` ask for.
const USER_ONLY: u64 = EXCLUDE_KERNEL | EXCLUDE_HV;
const KERNEL_ONLY: u64 = EXCLUDE_USER | EXCLUDE_HV;

const ROUNDS: u32 = 300;
const TURNS: u32 = 4001;

fn counts() -> Result {
    const ENTRIES: u32 = 8000;
    board::need_exact_modes()?;
    let workloads: [(_, fn(u32)); 2] = [
        ("system calls", workloads::system_calls),
        ("page faults", workloads::page_faults),
    ];
    each(workloads, |(name, run)| {
        let all = open(instructions())?;
        let user = instructions().with(USER_ONLY).open_in(&all)?;
        let kernel = instructions().with(KERNEL_ONLY).open_in(&all)?;
        let all = during(&all, || run(ENTRIES))?.count as f64;
        let (user, kernel) = (user.count()? as f64, kernel.count()? as f64);
        let truth = f64::from(ENTRIES * INSTRUCTIONS_PER_ENTRY);
        within(format_args!("{name}: user / truth"), user / truth, 1.0, 1.0)?;
        let per_entry = kernel / f64::from(ENTRIES);
        at_least("kernel instructions for each entry", per_entry, 30.0)?;
        within("(user + kernel) / all", (user + kernel) / all, 1.0, 1.0)
    })
}

/// Runs a loop of 3 instructions, one of which is a system call.
fn bare_system_calls(turns: u32) {
    // SAFETY: `getppid` changes only r0, and r7 is put back.
    #[cfg(target_arch = "arm")]
    unsafe {
        std::arch::asm!(
            "mov {saved}, r7; mov r7, #64; 2: svc #0; subs {turns}, #1; bne 2b; mov r7, {saved}",
            saved = out(reg) _, turns = inout(reg) turns => _, out("r0") _,
        );
    }
    let _ = turns;
}

/// Runs a loop of 4 instructions, one of which touches a new page.
fn bare_page_faults(turns: u32) {
    // The C library takes a block this large straight from the kernel, every time.
    let mut memory = vec![0u8; (33 << 20).max(turns as usize * 4096)];
    // SAFETY: Each store is within the vector.
    #[cfg(target_arch = "arm")]
    unsafe {
        std::arch::asm!(
            "2: strb {turns}, [{at}]; add {at}, #4096; subs {turns}, #1; bne 2b",
            at = inout(reg) memory.as_mut_ptr() => _, turns = inout(reg) turns => _,
        );
    }
    std::hint::black_box(&mut memory);
}

/// What the entry hook leaves to user mode of each exception, where there is little else.
fn bare_entries() -> Result {
    const TURNS: u32 = 8000;
    require(board::in_lab(), "the lab's exact counts")?;
    require(
        !board::core()?.has_mode_filter,
        "a core with no mode filter",
    )?;
    board::need_exact_modes()?;
    let loops: [(_, fn(u32), _); 2] = [
        ("system call", bare_system_calls, 3.0),
        ("page fault", bare_page_faults, 4.0),
    ];
    each(loops, |(entry, run, length)| {
        // The exception's vector is a branch, and nothing can run before it.
        let events = [
            ("instructions", instructions(), length, 10.0..=12.0),
            ("branches", branches(), 1.0, 0.9..=1.1),
            ("misses", Attr::hardware(BRANCH_MISSES), 0.0, 0.0..=0.02),
        ];
        each(events, |(name, attr, own, remainder)| {
            let all = open(attr)?;
            let user = attr.with(USER_ONLY).open_in(&all)?;
            let kernel = attr.with(KERNEL_ONLY).open_in(&all)?;
            let all = during(&all, || run(TURNS))?.count as f64;
            let (user, kernel) = (user.count()? as f64, kernel.count()? as f64);
            let added = user / f64::from(TURNS) - own;
            println!("# {name} added to :u by a {entry}: {added:.3}, expected {remainder:?}");
            check(remainder.contains(&added), format_args!("{name} are off"))?;
            within("(user + kernel) / all", (user + kernel) / all, 1.0, 0.1)
        })
    })
}

/// Switching the entry hook patches the kernel, and each patch wakes every CPU's stopper thread.
fn opening_stops_no_cpu() -> Result {
    require(board::counts_by_mode()?, "a mode filter or the entry hook")?;
    let is_stopper = |task: &PathBuf| {
        system::read_line(task.join("comm")).is_ok_and(|name| name == "migration/0")
    };
    let mut tasks = fs::read_dir("/proc")?.flatten().map(|entry| entry.path());
    let Some(stopper) = tasks.find(is_stopper) else {
        return require(false, "a kernel with a stopper thread");
    };
    let stops = || -> Result<f64> {
        let status = fs::read_to_string(stopper.join("status"))?;
        let field = status
            .lines()
            .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        Ok(field.unwrap_or_default().trim().parse()?)
    };
    let open_and_close = || {
        open(cycles().with(USER_ONLY))
            .map(|_| ())
            .inspect(|()| thread::sleep(millis(20)))
    };
    open_and_close()?;
    let before = stops()?;
    (0..10).try_for_each(|_| open_and_close())?;
    at_most("stops of CPU 0", stops()? - before, 0.0)
}

/// A group's member cannot wait for CPU hotplug to switch the entry hook on, yet has to open.
fn opening_during_hotplug() -> Result {
    require(board::in_lab(), "the lab, where CPUs may go off line")?;
    board::need_exact_modes()?;
    let cpu = board::need_several_cpus()?[1];
    system::pin_to(0)?;
    // The hook goes off ten seconds after its last event.
    thread::sleep(Duration::from_secs(12));
    let leader = open(instructions())?;
    let state = || system::read_line(format!("/sys/devices/system/cpu/cpu{cpu}/hotplug/state"));
    let online = state()?;
    let switcher = thread::spawn(move || system::set_online(cpu, false));
    while state()? == online && !switcher.is_finished() {
        thread::yield_now();
    }
    let was_under_way = state()?.trim() != "0";
    let member = instructions().with(USER_ONLY).open_in(&leader);
    switcher.join().expect("the thread does not panic")?;
    system::set_online(cpu, true)?;
    check(was_under_way, "the CPU had gone before the event opened")?;
    drop(member?);
    // The CPU has lost the register by which the hook finds its masks.
    on_cpu(cpu, counts)
}

fn counting_is_refused() -> Result {
    require(
        !board::counts_by_mode()?,
        "no mode filter and no entry hook",
    )?;
    // Lets the log's rate limit forget earlier tests.
    thread::sleep(Duration::from_secs(6));
    each([(":u", USER_ONLY), (":k", KERNEL_ONLY)], |(name, flags)| {
        let mut log = KernelLog::from_now()?;
        refused(name, open(cycles().with(flags)), &[EINVAL, EOPNOTSUPP])?;
        logged(&log.new_lines()?, &["CONFIG_ARM_PMU_ENTRY_HOOK"])
    })
}

/// Spends about half of the time in [`HEAVY`] and half in the kernel.
fn half_in_kernel() {
    for _ in 0..ROUNDS {
        HEAVY.run(TURNS);
        time_in_kernel(1);
    }
}

/// The cycles of [`half_in_kernel`] in user space and in the kernel, by unfiltered counts.
fn true_cycles() -> Result<(f64, f64)> {
    let user = count(cycles(), || HEAVY.run(ROUNDS * TURNS))?;
    let kernel = count(cycles(), || time_in_kernel(ROUNDS))?;
    at_least("kernel / user cycles", kernel / user, 0.3)?;
    Ok((user, kernel))
}

fn unprivileged<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let _paranoid = Sysctl::set("kernel/perf_event_paranoid", 2)?;
    // The user's allowance of locked memory is too small for our rings.
    let _allowance = Sysctl::set("kernel/perf_event_mlock_kb", 8192)?;
    system::as_user(work)?
}

fn sampled_cycles(flags: u64) -> [Attr; 2] {
    [cycles().period(200_003), cycles().frequency(4000)].map(|attr| attr.with(flags))
}

fn user_samples() -> Result {
    let (user, _) = true_cycles()?;
    each(sampled_cycles(USER_ONLY), |attr| {
        let profile = unprivileged(|| Ok(Profile::of(attr, half_in_kernel)?))?;
        let in_loop = profile.weight_in(HEAVY);
        within("the loop's weight / its cycles", in_loop / user, 1.0, 10.0)?;
        let elsewhere = 1.0 - in_loop / profile.weight();
        at_most("share billed to other user code", elsewhere, 0.02)
    })
}

fn hide_the_kernel() -> Result {
    /// `sp`, `lr` and `pc`.
    const ADDRESS_REGISTERS: u64 = 0b111 << 13;
    /// Where modules start, with the usual split of the address space.
    const KERNEL_START: u64 = 0xbf00_0000;
    each(
        sampled_cycles(USER_ONLY | EXCLUDE_CALLCHAIN_KERNEL),
        |attr| {
            let attr = Attr {
                sample_regs_intr: ADDRESS_REGISTERS,
                ..attr.sampling(sample::CALLCHAIN | sample::REGS_INTR | sample::ADDR)
            };
            let profile = unprivileged(|| Ok(Profile::of(attr, half_in_kernel)?))?;
            at_least("samples", profile.samples.len() as f64, 100.0)?;
            let leaks = |sample: &&Sample| {
                let mut addresses = sample.regs_intr.iter().chain([&sample.ip, &sample.addr]);
                !sample.in_user()
                    || sample.callchain.contains(&Sample::CONTEXT_KERNEL)
                    || addresses.any(|&address| address >= KERNEL_START)
            };
            let leak = profile.samples.iter().find(leaks);
            check(leak.is_none(), format_args!("a sample shows {leak:x?}"))
        },
    )
}

/// A sampling event can be read too, and with a long period it is a plain counter.
fn count_hides_the_kernel() -> Result {
    let (user, kernel) = true_cycles()?;
    let rarely = cycles().period(1 << 30).with(USER_ONLY);
    let found = unprivileged(|| Ok(count(rarely, || time_in_kernel(ROUNDS))?))?;
    at_most("share of kernel time in the count", found / kernel, 0.02)?;

    each(sampled_cycles(USER_ONLY), |attr| {
        let attr = attr.sampling(sample::READ);
        let profile = unprivileged(|| Ok(Profile::of(attr, half_in_kernel)?))?;
        let last = profile.samples.last().map(|last| last.readings[0].count);
        within(
            "count / user cycles",
            profile.reading.count as f64 / user,
            1.0,
            10.0,
        )?;
        within(
            "the same in a sample",
            last.unwrap_or(0) as f64 / user,
            1.0,
            10.0,
        )
    })
}

fn kernel_samples() -> Result {
    let (_, kernel) = true_cycles()?;
    each(sampled_cycles(KERNEL_ONLY), |attr| {
        let profile = Profile::of(attr, half_in_kernel)?;
        let in_user = profile.weight_where(Sample::in_user);
        at_most("share in user code", in_user / profile.weight(), 0.02)?;
        within(
            "weight / kernel cycles",
            profile.weight() / kernel,
            1.0,
            10.0,
        )
    })
}
