// SPDX-License-Identifier: GPL-2.0

//! A program keeps three quarters of its CPU, and only the event that takes too much is slowed.

use crate::random::{cases, Random};
use crate::simulation::{Phase, Sampling, Workload};
use tap::{check, Result, Test};

pub const TESTS: &[Test] = &[
    ("budget/any-period-leaves-three-quarters", three_quarters),
    ("budget/light-load-is-left-alone", light_load),
];

fn any_cpu(sampling: Sampling, random: &mut Random) -> Workload {
    Workload {
        ns_per_instruction: random.magnitude(0.5, 16.0),
        clock_step_ns: [1.0, 1e9 / 32_768.0][random.below(2) as usize],
        length_ns: 3e8,
        ..Workload::steady(sampling)
    }
}

fn three_quarters() -> Result {
    cases(300, |random| {
        let sampling = match random.below(4) {
            0 => Sampling::Frequency(random.magnitude(5e4, 1e6) as u64),
            _ => Sampling::Period(random.magnitude(1.0, 5000.0) as u64),
        };
        let workload = Workload {
            phases: vec![Phase::busy(0, 1e9, random.between(0.5, 2.0))],
            handler_density: [0.0, 0.3, 1.0][random.below(3) as usize],
            neighbour: (random.below(3) == 0).then(|| random.magnitude(1.0, 5000.0) as u64),
            ..any_cpu(sampling, random)
        };
        let run = workload.run(random);
        // A burst of 2 ms comes on top, for each event.
        let share = (run.interrupt_ns - 4e6) / run.ns;
        check(
            (0.01..0.25).contains(&share),
            format_args!("interrupts take {share} of {workload:?}"),
        )
    })
}

/// An event that takes up to 8% of the CPU keeps its exact period, whatever its neighbour asks for.
fn light_load() -> Result {
    cases(300, |random| {
        let period = random.magnitude(20_000.0, 200_000.0) as u64;
        let workload = Workload {
            neighbour: (random.below(2) == 0).then(|| random.magnitude(1.0, 5000.0) as u64),
            ..any_cpu(Sampling::Period(period), random)
        };
        let run = workload.run(random);
        let is_exact = run
            .samples
            .iter()
            .all(|sample| sample.weight == period as f64);
        check(
            is_exact && !run.was_overloaded,
            format_args!("it was slowed in {workload:?}"),
        )
    })
}
