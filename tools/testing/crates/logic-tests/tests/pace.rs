// SPDX-License-Identifier: GPL-2.0

//! The pace at which the trace driver empties a simulated ETB.

use crate::{
    ptm_pace::{Pace, FULL},
    random::cases,
};
use tap::{check, Result, Test};

pub const TESTS: &[Test] = &[
    ("pace/steady-trace-is-kept-cheaply", steady),
    ("pace/rate-may-nearly-double", step),
    ("pace/burst-overflows-thrice-at-most", burst),
    ("pace/system-call-is-no-calm", system_call),
    ("pace/task-always-gets-time", extreme_input),
];

const ETB_BYTES: f64 = 4096.0;
const COST_NS: u32 = 5000;

struct Etb {
    pace: Pace,
    interval_ns: u32,
}

impl Etb {
    fn new() -> Self {
        let mut pace = Pace::new();
        let interval_ns = pace.resumed();
        Self { pace, interval_ns }
    }

    /// Returns how full each of so many drains found it, at `rate` bytes a nanosecond.
    fn run(&mut self, rate: f64, drains: usize) -> Vec<f64> {
        let mut drain = || {
            let fill = (rate * f64::from(self.interval_ns) / ETB_BYTES).min(1.0);
            self.interval_ns = self
                .pace
                .drained((fill * f64::from(FULL)) as u32, COST_NS, false);
            fill
        };
        (0..drains).map(|_| drain()).collect()
    }
}

fn overflows(fills: &[f64]) -> usize {
    fills.iter().filter(|&&fill| fill >= 1.0).count()
}

fn steady() -> Result {
    cases(1000, |random| {
        let rate = random.magnitude(0.005, 0.4);
        let fills = Etb::new().run(rate, 100);
        check(overflows(&fills) == 0, format!("{rate} overflows"))?;
        check(
            fills[40..].iter().all(|&fill| fill > 0.45),
            format!("{rate} is drained too often"),
        )
    })
}

fn step() -> Result {
    cases(1000, |random| {
        let (mut etb, mut rate) = (Etb::new(), 0.05);
        for _ in 0..100 {
            let fills = etb.run(rate, 1 + random.below(20) as usize);
            check(overflows(&fills) == 0, format!("{rate} overflows"))?;
            rate = (rate * random.magnitude(0.5, 1.9)).min(0.5);
        }
        Ok(())
    })
}

fn burst() -> Result {
    cases(1000, |random| {
        let mut etb = Etb::new();
        etb.run(0.0, random.below(200) as usize);
        let rate = random.magnitude(0.001, 2.0);
        let fills = etb.run(rate, 50);
        check(overflows(&fills[3..]) == 0, format!("{rate} overflows"))
    })
}

fn system_call() -> Result {
    cases(1000, |random| {
        let (mut etb, rate) = (Etb::new(), random.magnitude(0.01, 0.08));
        etb.run(rate, 50);
        for _ in 0..random.below(200) {
            etb.interval_ns = etb.pace.drained(0, COST_NS, true);
        }
        check(
            overflows(&etb.run(rate, 5)) == 0,
            format!("{rate} overflows"),
        )
    })
}

fn extreme_input() -> Result {
    cases(1000, |random| {
        let mut pace = Pace::new();
        for _ in 0..200 {
            let fill = (random.next() as u32) >> random.below(32).max(20);
            let cost_ns = (random.next() as u32) >> random.below(32);
            let interval_ns = pace.drained(fill, cost_ns, random.below(2) == 0);
            check(
                (cost_ns.min(1_000_000) / 4..=20_000_000).contains(&interval_ns),
                format!("{interval_ns} ns after a drain of {cost_ns} ns"),
            )?;
        }
        Ok(())
    })
}
