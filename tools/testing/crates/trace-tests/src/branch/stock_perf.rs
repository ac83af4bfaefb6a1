// SPDX-License-Identifier: GPL-2.0

//! `perf record -b` as users type it.

use super::{check_full, FULL_WITH_KERNEL};
use crate::{
    program::Program,
    recording::{output_of, parse_stack_entry, perf_record, Recording},
    walk::{self, Branch},
};
use std::{collections::HashSet, env, process::Command};
use tap::{check, Result, Test};

pub const TESTS: &[Test] = &[
    ("branch/perf: threads, a child and an exec", family),
    ("branch/perf: -p", running),
    ("branch/perf: -a", || {
        check_walks(
            &Recording::with(&["-b", "-a"], LONG_WALK)?,
            1,
            FULL_WITH_KERNEL,
        )
    }),
    ("branch/perf: shared libraries", libraries),
];

const LONG_WALK: &str = "50000x100";

/// Every walk here is the start of the longest. Checks that `tasks` have stacks that are part of it.
fn check_walks(recording: &Recording, tasks: usize, percent: usize) -> Result {
    let history = Program::parse(LONG_WALK)?.history();
    let (mut lengths, mut seen) = (Vec::new(), HashSet::new());
    for line in recording.script(&["-F", "tid,brstack"])?.lines() {
        let mut words = line.split_ascii_whitespace();
        let task = words.next().unwrap_or_default().to_owned();
        let stack: Vec<Branch> = words.rev().map(parse_stack_entry).collect::<Result<_>>()?;
        let in_walk = |branch: &Branch| {
            walk::code().contains(&branch.from) && walk::code().contains(&branch.to)
        };
        if stack.is_empty() || !stack.iter().all(in_walk) {
            continue;
        }
        let happened = history.windows(stack.len()).any(|stretch| stretch == stack);
        check(happened, format_args!("the walk never took {stack:x?}"))?;
        lengths.push(stack.len());
        seen.insert(task);
    }
    check(
        seen.len() == tasks,
        format_args!("{} tasks have stacks", seen.len()),
    )?;
    check_full(lengths, percent)
}

/// The first thread walks only as its second program.
fn family() -> Result {
    let steps = "threads fork exec 20000x100";
    check_walks(&Recording::with(&["-b"], steps)?, 4, FULL_WITH_KERNEL)
}

fn running() -> Result {
    check_walks(
        &Recording::of_running(&["-b"], &format!("sleeper wait {LONG_WALK}"))?,
        1,
        FULL_WITH_KERNEL,
    )
}

/// perf itself is the guest's one program with shared libraries, and their loader is Thumb-2.
fn libraries() -> Result {
    let file = env::temp_dir().join("libraries.data");
    output_of(
        perf_record(&file, &["-j", "any,u", "-e", "cycles:u"]).args([
            "sh",
            "-c",
            "perf --version; true",
        ]),
    )?;
    let mut script = Command::new("perf");
    let output = output_of(
        script
            .args(["script", "-F", "brstack,dso", "-i"])
            .arg(&file),
    )?;
    let in_loader = output.lines().filter(|line| line.contains("/ld-linux"));
    check_full(in_loader.map(|line| line.matches("0x").count() / 2), 80)
}
