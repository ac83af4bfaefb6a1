// SPDX-License-Identifier: GPL-2.0

//! A stack has only what its own task did, in code as that was, and only what its user may see.

use super::*;
use crate::{
    abi::check_errno,
    walk::{self, Walk},
};
use perf_event::{
    branch_type,
    errno::EACCES,
    system::{self, Sysctl},
    BranchEntry,
};
use std::{collections::HashSet, hint::black_box, io, os::unix::process::parent_id, ptr, thread};
use workloads::SPIN;

pub const TESTS: &[Test] = &[
    (
        "branch/tasks: none of another thread, by inheritance",
        || {
            other_thread(
                cycles(USER_BRANCHES).with(flag::INHERIT),
                Target::ThisThreadOn(0),
            )
        },
    ),
    ("branch/tasks: none of another thread, on a CPU", || {
        other_thread(cycles(USER_BRANCHES), Target::Cpu(0))
    }),
    ("branch/tasks: none of a thread that is not sampled", || {
        other_thread(cycles(USER_BRANCHES), Target::ThisThread)
    }),
    ("branch/tasks: a user gets no kernel address", unprivileged),
    ("branch/tasks: across system calls, u", || {
        system_calls(USER_BRANCHES)
    }),
    ("branch/tasks: across system calls, k", || {
        system_calls(branch::KERNEL | branch::ANY)
    }),
    ("branch/tasks: across system calls, u and k", || {
        system_calls(ALL_BRANCHES)
    }),
    (
        "branch/tasks: code that is made and replaced at run time",
        generated_code,
    ),
];

fn entries(samples: &[Sample]) -> impl Iterator<Item = &BranchEntry> {
    samples.iter().flat_map(|sample| &sample.branches)
}

/// Two threads take turns on one CPU, for fewer branches than a stack holds. Only one walks.
fn other_thread(attr: Attr, target: Target) -> Result {
    system::pin_to(0)?;
    let take_turns = |work: fn()| {
        for _ in 0..6000 {
            work();
            thread::yield_now();
        }
    };
    // A fixed period can fall into step with the turns.
    let samples = samples_of(attr.frequency(4000), target, || {
        thread::scope(|scope| {
            scope.spawn(|| take_turns(|| Walk::new().run(3, 300)));
            take_turns(|| SPIN.run(5));
        });
    });
    system::unpin()?;

    let own = Vec::from_iter(
        samples?
            .into_iter()
            .filter(|sample| sample.tid == system::thread_id()),
    );
    let spins = entries(&own)
        .filter(|entry| SPIN.contains(entry.from))
        .count();
    println!(
        "# {} samples, with {spins} branches of their own loop",
        own.len()
    );
    check(own.len() >= 20 && spins >= 20, "that is too few")?;
    let foreign = entries(&own).find(|entry| walk::code().contains(&(entry.from as u32)));
    check(
        foreign.is_none(),
        format_args!("one has the other thread's {foreign:x?}"),
    )
}

fn call_the_kernel() {
    (0..20_000).for_each(|_| _ = black_box(parent_id()));
}

/// Root has the same core trace the kernel meanwhile.
fn unprivileged() -> Result {
    let _paranoid = Sysctl::set("kernel/perf_event_paranoid", 2)?;
    system::pin_to(0)?;
    let by_root = cycles(ALL_BRANCHES)
        .period(10 * PERIOD)
        .open(Target::Cpu(0))?;
    by_root.enable()?;
    let user_only = |filter| cycles(filter).with(flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV);
    let samples = system::as_user(|| {
        check_errno(
            "k",
            user_only(ALL_BRANCHES).open(Target::ThisThread),
            EACCES,
        )?;
        samples_of(user_only(branch::ANY), Target::ThisThread, || {
            workloads::system_calls(600)
        })
    })?;
    system::unpin()?;
    let samples = samples?;
    let in_kernel = entries(&samples).find(|entry| entry.from.max(entry.to) >= KERNEL_START);
    check(
        in_kernel.is_none(),
        format_args!("a stack has {in_kernel:x?}"),
    )?;
    check_full(samples.iter().map(|sample| sample.branches.len()), 50)
}

/// The kernel's branches are not known, but each must be a short way on from the one before.
fn system_calls(filter: u64) -> Result {
    let samples = samples_of(
        cycles(filter).period(PERIOD / 2),
        Target::ThisThread,
        call_the_kernel,
    )?;
    for entry in entries(&samples) {
        let mode = |address| {
            if address < KERNEL_START {
                branch::USER
            } else {
                branch::KERNEL
            }
        };
        let modes = mode(entry.from) | mode(entry.to);
        check(
            filter & modes == modes,
            format_args!("a stack has {entry:x?}"),
        )?;
    }
    if filter == ALL_BRANCHES {
        for sample in &samples {
            let ends =
                std::iter::once(sample.ip).chain(sample.branches.iter().map(|entry| entry.from));
            let joins = ends
                .zip(&sample.branches)
                .all(|(end, entry)| end.wrapping_sub(entry.to) < 1024);
            check(
                joins,
                format_args!("at {:#x}: {:x?}", sample.ip, sample.branches),
            )?;
        }
        for kind in [branch_type::SYSCALL, branch_type::ERET] {
            let crosses =
                |entry: &BranchEntry| (entry.from < KERNEL_START) != (entry.to < KERNEL_START);
            check(
                entries(&samples).any(|entry| entry.kind == kind && crosses(entry)),
                format_args!("none has type {kind}"),
            )?;
        }
    }
    let percent = if filter == USER_BRANCHES {
        FULL_IN_USER
    } else {
        FULL_WITH_KERNEL
    };
    check_full(samples.iter().map(|sample| sample.branches.len()), percent)
}

/// Two functions take turns at one address. They differ only in where they return from, which the
/// trace does not show, and each has its own caller.
fn generated_code() -> Result {
    const NOP: u32 = 0xe320_f000;
    const RETURN: u32 = 0xe12f_ff1e;
    const CACHEFLUSH: libc::c_long = 0xf_0002;
    const PAGE: usize = 4096;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: It makes a new mapping.
    let page = unsafe { libc::mmap(ptr::null_mut(), PAGE, libc::PROT_NONE, flags, -1, 0) };
    check(page != libc::MAP_FAILED, io::Error::last_os_error())?;
    // SAFETY: The page is ours, and gets a whole function that follows the C calling convention.
    let generate = |code: [u32; 4]| unsafe {
        libc::mprotect(page, PAGE, libc::PROT_READ | libc::PROT_WRITE);
        page.cast::<[u32; 4]>().write_volatile(code);
        libc::mprotect(page, PAGE, libc::PROT_READ | libc::PROT_EXEC);
        libc::syscall(CACHEFLUSH, page, page.byte_add(16), 0);
        std::mem::transmute::<*mut libc::c_void, extern "C" fn()>(page)
    };
    let samples = samples_of(
        cycles(USER_BRANCHES).period(PERIOD / 2),
        Target::ThisThread,
        || {
            for _ in 0..400 {
                let early = generate([NOP, RETURN, NOP, RETURN]);
                (0..black_box(300)).for_each(|_| early());
                let late = generate([NOP, NOP, NOP, RETURN]);
                (0..black_box(301)).for_each(|_| late());
            }
        },
    )?;
    let offset = |entry: &BranchEntry| entry.from.wrapping_sub(page as u64);
    let returns = entries(&samples).filter(|entry| offset(entry) < 16);
    let returns = HashSet::<_>::from_iter(returns.map(|entry| (offset(entry), entry.to)));
    let (offsets, callers): (HashSet<_>, HashSet<_>) = returns.iter().copied().unzip();
    check(
        offsets == [4, 12].into() && callers.len() == 2 && returns.len() == 2,
        format_args!("the returns are {returns:x?}"),
    )
}
