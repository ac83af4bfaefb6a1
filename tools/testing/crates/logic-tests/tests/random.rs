// SPDX-License-Identifier: GPL-2.0

//! Seeded cases.

use tap::{Result, Stop};

pub struct Random(fastrand::Rng);

impl Random {
    pub fn with_seed(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn next(&mut self) -> u64 {
        self.0.u64(..)
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.0.u64(..limit)
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.f64()
    }

    /// Returns a number of which each order of magnitude is as likely as any other.
    pub fn magnitude(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }
}

/// Checks a property on `count` cases, from the seed in `SEED` on.
pub fn cases(count: u64, property: impl Fn(&mut Random) -> Result) -> Result {
    let first: u64 = std::env::var("SEED").map_or(Ok(1), |seed| seed.parse())?;
    let case = |seed| property(&mut Random::with_seed(seed));
    (first..first + count).try_for_each(|seed| match case(seed) {
        Err(Stop::Fail(reason)) => Err(Stop::Fail(format!("SEED={seed}: {reason}"))),
        outcome => outcome,
    })
}
