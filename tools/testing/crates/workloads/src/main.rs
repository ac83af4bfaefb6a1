// SPDX-License-Identifier: GPL-2.0

//! Runs one workload, for perf to watch.

use std::{env, process::ExitCode, time::Duration};
use workloads::{LOOPS, OUTER, SPIN};

const USAGE: &str = "\
usage: workload LOOP TURNS                 one of the loops below
       workload busy MS                    spin for a time
       workload nested MS                  the same, in outer > middle > inner
       workload split ROUNDS               of 10 million instructions, 3:1 in heavy and light
       workload nap RUN-US SLEEP-US MS     run and sleep, until it has run for MS
       workload system-calls ROUNDS        one in 10,000 instructions
       workload page-faults ROUNDS         one in 10,000 instructions
       workload ping-pong ROUNDS           through pipes, with a second thread

One turn of     instructions  branches  taken  loads  stores";

fn usage() -> ExitCode {
    eprintln!("{USAGE}");
    for each in LOOPS {
        let turn = each.per_turn;
        eprintln!(
            "{:15} {:12} {:9} {:6} {:6} {:7}",
            each.name,
            turn.instructions,
            turn.branches,
            turn.taken_branches,
            turn.loads,
            turn.stores
        );
    }
    ExitCode::from(2)
}

fn main() -> ExitCode {
    let mut arguments = env::args_os().skip(1);
    let name = arguments.next().unwrap_or_default();
    let numbers: Option<Vec<u32>> = arguments.map(|text| text.to_str()?.parse().ok()).collect();
    let micros = |number: u32| Duration::from_micros(number.into());
    let millis = |number: u32| Duration::from_millis(number.into());
    match (name.to_str(), numbers.as_deref()) {
        (Some("busy"), Some(&[time])) => _ = SPIN.run_for(millis(time)),
        (Some("nested"), Some(&[time])) => _ = OUTER.run_for(millis(time)),
        (Some("split"), Some(&[rounds])) => workloads::three_to_one(25_771, rounds),
        (Some("nap"), Some(&[run @ 1..=u32::MAX, sleep, time])) => {
            workloads::run_and_sleep(micros(run), micros(sleep), millis(time))
        }
        (Some("system-calls"), Some(&[rounds])) => workloads::system_calls(rounds),
        (Some("page-faults"), Some(&[rounds])) => workloads::page_faults(rounds),
        (Some("ping-pong"), Some(&[rounds])) => {
            if let Err(error) = workloads::ping_pong(rounds, 0) {
                eprintln!("workload: {error}");
                return ExitCode::FAILURE;
            }
        }
        (Some(name), Some(&[turns])) => match LOOPS.iter().find(|each| each.name == name) {
            Some(each) => each.run(turns),
            None => return usage(),
        },
        _ => return usage(),
    }
    ExitCode::SUCCESS
}
