// SPDX-License-Identifier: GPL-2.0

//! Each function's expected share of the weights is its true share of the events.

use crate::random::{cases, Random};
use crate::simulation::{Phase, Run, Sampling, Workload};
use std::cell::Cell;
use tap::{check, within, Result, Test};

pub const TESTS: &[Test] = &[
    ("fairness/any-workload", any_workload),
    ("fairness/hard-seeds", hard_seeds),
    ("fairness/bursts", bursts),
    ("fairness/bursts-of-a-few-events", few_events),
    ("fairness/short-jobs-on-an-idle-cpu", short_jobs),
    ("fairness/in-step-with-the-samples", in_step),
];

const REPEATS: usize = 12;

fn workload(random: &mut Random) -> Workload {
    let mut chance = {
        let mut own = Random::with_seed(random.next());
        move |one_in: u64| own.below(one_in) == 0
    };
    let mut phases: Vec<Phase> = (0..2 + random.below(3) as usize)
        .map(|function| {
            Phase::busy(
                function,
                random.magnitude(3e3, 5e7),
                random.magnitude(1e-4, 1.0),
            )
        })
        .collect();
    if chance(4) {
        phases.push(Phase::idle(random.magnitude(1e4, 1e8)));
    }
    let cycle: f64 = phases.iter().map(|phase| phase.ns).sum();
    let ns_per_instruction = [1.0, 2.0, 8.0][random.below(3) as usize];
    let events = phases
        .iter()
        .map(|phase| phase.ns * phase.events_per_instruction);
    let rate = events.sum::<f64>() / cycle / ns_per_instruction * 1e9;
    let hertz = random.magnitude(100.0, 8000.0);
    let or_never = |happens: bool, ns: f64| if happens { ns } else { f64::INFINITY };
    Workload {
        phases,
        jitter: 0.3,
        length_ns: (3.0 * cycle).max(2e8),
        sampling: match chance(3) {
            true => {
                Sampling::Period((rate / hertz / if chance(8) { 100.0 } else { 1.0 }) as u64 + 1)
            }
            false => Sampling::Frequency(hertz as u64),
        },
        ns_per_instruction,
        speed_step_ns: or_never(chance(4), random.magnitude(1e6, 1e8)),
        clock_step_ns: if chance(4) { 1e9 / 32_768.0 } else { 1.0 },
        lifetime_ns: or_never(chance(5), random.magnitude(2e5, 2e7)),
        handler_density: if chance(4) {
            0.0
        } else {
            random.between(0.1, 0.4)
        },
        neighbour: chance(12).then(|| random.magnitude(1.0, 1000.0) as u64),
    }
}

fn weight(run: &Run, function: usize) -> f64 {
    let own = run
        .samples
        .iter()
        .filter(|sample| sample.function == function);
    own.map(|sample| sample.weight).sum()
}

/// One function's share, over several runs.
struct Share {
    truth: f64,
    found: f64,
    /// The variance of one run's share, and what independent samples of such weights would have.
    variance: f64,
    independent: f64,
    /// The samples of a run, of all functions.
    samples: f64,
}

fn shares(runs: &[Run]) -> Vec<Share> {
    let all = |of: &dyn Fn(&Run) -> f64| runs.iter().map(of).sum::<f64>();
    let total = |run: &Run| run.samples.iter().map(|sample| sample.weight).sum::<f64>();
    let squares = all(&|run| run.samples.iter().map(|sample| sample.weight.powi(2)).sum());
    let (weights, count) = (all(&total), runs.len() as f64);
    let share = |function: usize| {
        let truth = all(&|run| run.truth[function]) / all(&|run| run.truth.iter().sum());
        let error = |run: &Run| {
            let own_truth = run.truth[function] / run.truth.iter().sum::<f64>();
            (weight(run, function) - own_truth * total(run)) * count / weights
        };
        Share {
            truth,
            found: all(&|run| weight(run, function)) / weights,
            variance: all(&|run| error(run).powi(2)) / count,
            independent: truth * (1.0 - truth) * count * squares / weights.powi(2),
            samples: all(&|run| run.samples.len() as f64) / count,
        }
    };
    (0..runs[0].truth.len()).map(share).collect()
}

/// Returns whether a share is within a point and a quarter of the truth, as far as chance tells.
fn is_fair(workload: &Workload, share: &Share, repeats: usize, deviations: f64) -> bool {
    // Short tasks begin with their parent's period, which can be far more than all their events.
    if share.samples == 0.0 {
        return workload.lifetime_ns.is_finite();
    }
    let chance = deviations * (share.variance.max(share.independent) / repeats as f64).sqrt();
    let inherent = workload.error_of_exact_period(share.truth, share.samples);
    (share.found - share.truth).abs() <= (share.truth / 4.0).min(0.01).max(inherent) + chance
}

/// Checks a workload. A share that looks wrong gets twenty times the repeats, to rule chance out.
fn check_shares(workload: &Workload, random: &mut Random) -> Result<Vec<Share>> {
    let mut repeat = |times| shares(&Vec::from_iter((0..times).map(|_| workload.run(random))));
    let mut shares = repeat(REPEATS);
    if !shares
        .iter()
        .all(|share| is_fair(workload, share, REPEATS, 1.0))
    {
        shares = repeat(20 * REPEATS);
        for share in &shares {
            let (found, truth) = (100.0 * share.found, 100.0 * share.truth);
            check(
                is_fair(workload, share, 20 * REPEATS, 4.0),
                format_args!("a share of {truth:.4}% is shown as {found:.4}% in {workload:?}"),
            )?;
        }
    }
    Ok(shares)
}

fn any_workload() -> Result {
    let (noise, count) = (Cell::new(0.0), Cell::new(0.0));
    cases(2000, |random| {
        let workload = workload(random);
        let shares = check_shares(&workload, random)?;
        for share in shares
            .iter()
            .filter(|share| share.samples > 0.0 && (0.01..0.99).contains(&share.truth))
        {
            noise.set(noise.get() + share.variance / share.independent);
            count.set(count.get() + 1.0);
        }
        Ok(())
    })?;
    // Blocks spread the samples more evenly than chance would, which helps long phases most.
    let ratio = noise.get() / count.get();
    check(
        (0.5..=1.0).contains(&ratio),
        format_args!("the variance is {ratio} of independent samples'"),
    )
}

/// Few programs are as hard as these.
fn hard_seeds() -> Result {
    let beside_overload = [2693, 6326, 9483];
    let short_blocks_in_bursts = [2378, 6985, 13017];
    let burst_before_the_clock_steps = [6405];
    let seeds = [
        &beside_overload[..],
        &short_blocks_in_bursts,
        &burst_before_the_clock_steps,
    ];
    seeds.concat().into_iter().try_for_each(|seed| {
        let mut random = Random::with_seed(seed);
        check_shares(&workload(&mut random), &mut random).map(drop)
    })
}

fn sampled(phases: &[Phase], sampling: Sampling) -> Workload {
    Workload {
        phases: phases.to_vec(),
        ns_per_instruction: 8.0,
        handler_density: 0.3,
        jitter: 0.1,
        ..Workload::steady(sampling)
    }
}

/// A millisecond that is dense in events, and then thirty that have 2% of them.
fn bursts() -> Result {
    let phases = [Phase::busy(0, 1e6, 0.8), Phase::busy(1, 3e7, 0.000_544)];
    let samplings = [
        Sampling::Frequency(4000),
        Sampling::Period(1000),
        Sampling::Period(10),
    ];
    samplings.into_iter().try_for_each(|sampling| {
        [None, Some(100)].into_iter().try_for_each(|neighbour| {
            let (workload, mut random) = (
                Workload {
                    neighbour,
                    ..sampled(&phases, sampling)
                },
                Random::with_seed(1),
            );
            let sparse = &shares(&Vec::from_iter((0..100).map(|_| workload.run(&mut random))))[1];
            within(
                format_args!("{sampling:?} beside {neighbour:?}"),
                sparse.found,
                sparse.truth,
                25.0,
            )
        })
    })
}

/// Each burst makes the next block so long that the tick gives it up. If that depended on whether
/// the block's sample had come, the weights would add up to more than the events.
fn few_events() -> Result {
    let phases = [Phase::busy(0, 3e3, 0.8), Phase::busy(1, 8e6, 0.001)];
    let workload = Workload {
        handler_density: 0.0,
        ..sampled(&phases, Sampling::Frequency(3000))
    };
    let mut random = Random::with_seed(1);
    let ratio = |run: Run| (weight(&run, 0) + weight(&run, 1)) / run.truth.iter().sum::<f64>();
    let ratios = (0..200).map(|_| ratio(workload.run(&mut random)));
    within("weights / events", ratios.sum::<f64>() / 200.0, 1.0, 2.0)
}

/// Work of half a millisecond in each 80, and a job of 5 us in each 10.
fn short_jobs() -> Result {
    let job = [Phase::busy(1, 5e3, 1.0), Phase::idle(1e7)];
    let phases = [&[Phase::busy(0, 5e5, 1.0)], &job.repeat(8)[..]].concat();
    let workload = Workload {
        phases,
        length_ns: 1e10,
        jitter: 0.1,
        ..Workload::steady(Sampling::Frequency(4000))
    };
    let mut random = Random::with_seed(1);
    let runs = Vec::from_iter((0..200).map(|_| workload.run(&mut random)));
    let ratio = |run: &Run| weight(run, 1) / run.truth[1];
    within(
        "the job's weight / its events",
        runs.iter().map(ratio).sum::<f64>() / 200.0,
        1.0,
        5.0,
    )
}

/// A program whose cycle is a whole number of intervals never drifts against the samples.
fn in_step() -> Result {
    cases(20, |random| {
        let cycle = 1e6 * (1 + random.below(3)) as f64;
        let workload = Workload {
            phases: vec![
                Phase::busy(0, 0.75 * cycle, 1.0),
                Phase::busy(1, 0.25 * cycle, 1.0),
            ],
            length_ns: 8e9,
            ..Workload::steady(Sampling::Frequency(1000))
        };
        let share = shares(&[workload.run(random)])[0].found;
        check(
            (share - 0.75).abs() < 0.02,
            format_args!("3/4 is shown as {share}"),
        )
    })
}
