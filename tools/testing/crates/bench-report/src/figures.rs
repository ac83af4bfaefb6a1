// SPDX-License-Identifier: GPL-2.0

//! The figures that the guests printed.

use std::collections::HashMap;

/// Places in a line of the meter's figures.
pub const INSTRUCTIONS: usize = 0;
pub const CP15: usize = 1;
pub const ISB: usize = 2;
pub const DSB: usize = 3;
pub const DMB: usize = 4;
pub const ALLOCATIONS: usize = 5;
pub const BYTES: usize = 6;

/// Numbers by contender (`c`, `floor`, `plain` or `integrated`) and by name.
pub struct Figures<'a>(HashMap<(&'a str, &'a str), Vec<f64>>);

impl<'a> Figures<'a> {
    /// Reads lines of a contender, a name and numbers.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let entry = |line: &'a str| {
            let mut words = line.split_whitespace();
            let key = (words.next()?, words.next()?);
            Some((
                key,
                words.map(|word| word.parse().ok()).collect::<Option<_>>()?,
            ))
        };
        text.lines()
            .map(|line| entry(line).ok_or(format!("this line holds no figures: {line}")))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn get(&self, contender: &str, name: &str, place: usize) -> Option<f64> {
        self.0.get(&(contender, name))?.get(place).copied()
    }

    /// The contender's figure over the C driver's.
    pub fn ratio(&self, contender: &str, name: &str, place: usize) -> Option<f64> {
        Some(self.get(contender, name, place)? / self.get("c", name, place)?)
    }
}
