// SPDX-License-Identifier: GPL-2.0

//! Seeded cases.

use tap::{Result, Stop};

pub struct Random(u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 29)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 32)
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Returns a number of which each order of magnitude is as likely as any other.
    pub fn magnitude(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }
}

/// Checks a property on `count` cases, from the seed in `SEED` on.
pub fn cases(count: u64, property: impl Fn(&mut Random) -> Result) -> Result {
    let first: u64 = std::env::var("SEED").map_or(Ok(1), |seed| seed.parse())?;
    (first..first + count).try_for_each(|seed| match property(&mut Random(seed)) {
        Err(Stop::Fail(reason)) => Err(Stop::Fail(format!("SEED={seed}: {reason}"))),
        outcome => outcome,
    })
}
