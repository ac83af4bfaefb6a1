// SPDX-License-Identifier: GPL-2.0

//! Sampling loses no events and no overflows.

use crate::board::{self, code};
use crate::measure::*;
use perf_event::{flag, sample, Attr};
use tap::{check, within, Result, Test};
use workloads::SPIN;

pub const TESTS: &[Test] = &[
    ("lossless/busy", busy),
    ("lossless/ping-pong", ping_pong),
    ("lossless/pending-overflow", pending_overflow),
    ("lossless/counting-twin", counting_twin),
];

const PERIOD: u64 = 200_003;

fn both_modes(attr: Attr) -> [(&'static str, Attr); 2] {
    [
        ("a fixed period", attr.period(PERIOD)),
        ("F=4000", attr.frequency(4000)),
    ]
}

/// Fixed periods add up to the event's count. At a frequency the interrupts are billed to no code,
/// so the periods add up to what the work counts when it is not sampled. A timer that stands in for
/// the interrupt cannot tell all of its own events from the program's, and gives a sum in between.
fn periods_add_up(work: impl Fn()) -> Result {
    each(sampled_kinds(), |(name, attr)| {
        let unsampled = count(attr, &work)?;
        each(both_modes(attr), |(mode, attr)| {
            let profile = Profile::of(attr, &work)?;
            let counted = profile.reading.count as f64;
            let count = match (attr.flags & flag::FREQ, board::lacks_interrupt()) {
                (0, _) => counted,
                (_, false) => unsampled,
                (_, true) => profile.weight().max(unsampled).min(counted),
            };
            let longest = profile.samples.iter().map(|sample| sample.period).max();
            // One long period must not excuse much.
            let one_period = (100.0 * longest.unwrap_or(0) as f64 / count).min(2.0);
            let what = format!("{name} at {mode}: periods / count");
            within(what, profile.weight() / count, 1.0, 0.5 + one_period)
        })
    })
}

fn busy() -> Result {
    periods_add_up(|| spin(150_000_000))
}

fn ping_pong() -> Result {
    periods_add_up(|| workloads::ping_pong(5000, 50).expect("pipes work"))
}

/// Stops the event ever closer to its first overflow, until the overflow falls
/// between the kernel masking interrupts and the counter stopping.
fn pending_overflow() -> Result {
    const PERIOD: u32 = 100_000;
    board::need_interrupts()?;
    board::need_sampled_events()?;
    let (mut pending, mut delivered) = (0, 0);
    // The stretch with interrupts off is short, and one sweep can step over it.
    let sweep = |shift: u32| (PERIOD * 3 / 4 + 10 * shift..PERIOD).step_by(100);
    for work in (0..20).flat_map(sweep) {
        if pending == 3 {
            break;
        }
        let event = open(instructions().period(PERIOD.into()))?;
        let mut ring = event.map(1)?;
        let count = during(&event, || spin(work))?.count;
        if count > PERIOD.into() && ring.samples()?.is_empty() {
            // A long tick can bring the second overflow about, which would prove nothing.
            if during(&event, || spin(PERIOD / 4))?.count < 2 * u64::from(PERIOD) {
                pending += 1;
                delivered += ring.samples()?.len();
            }
        }
    }
    check(pending > 0, "no overflow was ever left pending")?;
    within(
        "delivered after a restart",
        delivered as f64,
        pending.into(),
        0.0,
    )
}

fn counting_twin() -> Result {
    board::need_event_counters()?;
    let pairs = [
        ("cycles", cycles(), Attr::raw(code::CYCLES)),
        ("instructions", instructions(), instructions()),
    ];
    each(pairs, |(name, attr, twin)| {
        each(both_modes(attr), |(mode, attr)| {
            // In no group, so that the two cannot share a counter.
            let (sampler, twin) = (open(attr.sampling(sample::IP))?, open(twin)?);
            let _ring = sampler.map(RING_PAGES)?;
            twin.enable()?;
            let sampled = during(&sampler, || _ = SPIN.run_for(millis(500)))?.count;
            let ratio = sampled as f64 / twin.count()? as f64;
            within(format_args!("{name} at {mode} / twin"), ratio, 1.0, 0.1)
        })
    })
}
