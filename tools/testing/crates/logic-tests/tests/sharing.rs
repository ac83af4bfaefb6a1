// SPDX-License-Identifier: GPL-2.0

//! The slot allocator, with the HiSilicon driver's own key.

use crate::{
    hisi_config::{EventControl, Fields},
    logic::allocation::{DryRun, SharingKey},
    random::{cases, Random},
    slot::{Slot, Slots},
};
use std::collections::HashSet;
use tap::{check, Result, Test};

pub const TESTS: &[Test] = &[
    ("sharing/one-field-apart-never-shares", one_field_apart),
    ("sharing/related-pair-shares-in-a-group", related_pair),
    ("sharing/eight-configs-fit", eight_configs_fit),
    ("slots/cycles-fit-in-any-order", cycles_in_any_order),
];

/// Each field's config word, first bit and range, from the kernel's manual page.
const FIELDS: [(&str, usize, u32, u64, u64); 8] = [
    ("event", 0, 0, 0, 0xffff),
    ("thr_len", 1, 0, 1, 10),
    ("thr_mode", 1, 4, 0, 1),
    ("trig_len", 1, 5, 1, 10),
    ("trig_mode", 1, 9, 0, 1),
    ("len_mode", 1, 10, 1, 3),
    ("port", 2, 0, 0, 0xffff),
    ("bdf", 2, 16, 0, 0xffff),
];
const PORT: usize = 6;
const BDF: usize = 7;

type Values = [u64; FIELDS.len()];

fn draw(random: &mut Random, field: usize) -> u64 {
    let (.., low, high) = FIELDS[field];
    low + random.below(high - low + 1)
}

fn any_event(random: &mut Random) -> Values {
    std::array::from_fn(|field| draw(random, field))
}

fn key(values: &Values, extension: u64, group: usize) -> Option<SharingKey<EventControl>> {
    let mut words = [extension << 16, 0, 0];
    for (value, (_, word, shift, ..)) in values.iter().zip(FIELDS) {
        words[word] |= value << shift;
    }
    let config = Fields::parse(words[0], words[1], words[2]).control();
    Some(SharingKey { group, config })
}

fn share(a: Option<SharingKey<EventControl>>, b: Option<SharingKey<EventControl>>) -> bool {
    let mut pmu = DryRun::default();
    pmu.place(Slots::below(8), a) == pmu.place(Slots::below(8), b)
}

fn one_field_apart() -> Result {
    cases(20_000, |random| {
        let field = random.below(FIELDS.len() as u64) as usize;
        let mut first = any_event(random);
        // `port` wins over `bdf`. Equal numbers in the two must still differ.
        if field == BDF {
            first[PORT] = 0;
        }
        let mut second = first;
        if field == PORT && first[BDF] != 0 && random.below(2) == 0 {
            (first[PORT], second[PORT]) = (0, first[BDF]);
        }
        while second[field] == first[field] {
            second[field] = draw(random, field);
        }
        check(
            !share(key(&first, 0, 1), key(&second, random.below(2), 1)),
            format!("{first:x?} and {second:x?} differ in {}", FIELDS[field].0),
        )
    })
}

fn related_pair() -> Result {
    cases(1000, |random| {
        let event = any_event(random);
        check(share(key(&event, 0, 1), key(&event, 1, 1)), "no sharing")?;
        check(!share(key(&event, 0, 1), key(&event, 1, 2)), "two groups")
    })
}

fn eight_configs_fit() -> Result {
    cases(2000, |random| {
        let pool: Vec<Values> = (0..12).map(|_| any_event(random)).collect();
        let (mut pmu, mut seen) = (DryRun::default(), HashSet::new());
        for _ in 0..40 {
            let choice = random.below(12) as usize;
            let fits = seen.contains(&choice) || seen.len() < 8;
            let placed = pmu.place(Slots::below(8), key(&pool[choice], random.below(2), 1));
            check(placed.is_some() == fits, format!("after {seen:?}"))?;
            if fits {
                seen.insert(choice);
            }
        }
        Ok(())
    })
}

/// Cycles may use the cycle counter or any of six others, and the other events only those six.
fn cycles_in_any_order() -> Result {
    cases(2000, |random| {
        let group: Vec<bool> = (0..=random.below(9))
            .map(|_| random.below(3) == 0)
            .collect();
        let room = 6 + usize::from(group.contains(&true));
        let mut pmu = DryRun::<()>::default();
        let fits = group.iter().all(|&cycles| {
            let extra = [Slots::NONE, Slots::only(Slot::new(31))][usize::from(cycles)];
            pmu.place(Slots::below(6).with(extra), None).is_some()
        });
        check(fits == (group.len() <= room), format!("{group:?}"))
    })
}
