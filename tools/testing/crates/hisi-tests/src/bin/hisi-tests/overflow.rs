// SPDX-License-Identifier: GPL-2.0

//! Counters that wrap.

use crate::sharing::PAIR;
use crate::{equal, equal_but_for_c};
use hisi_tests::model::{Counter, Packet};
use hisi_tests::{counts, Device};
use std::{thread::sleep, time::Duration};

pub const TESTS: &[tap::Test] = &[
    ("overflow: of an event on its own", alone),
    ("overflow: of the time counter", time),
    ("overflow: of a pair's main counter", main_of_pair),
    ("overflow: of a pair's extension counter", extension_of_pair),
];

/// Runs `wrap`, which must lead to one interrupt that the driver acknowledges.
fn interrupted<T>(device: &Device, wrap: impl FnOnce() -> T) -> tap::Result<T> {
    let before = device.interrupts()?;
    let result = wrap();
    sleep(Duration::from_millis(50));
    equal("interrupts", device.interrupts()? - before, 1)?;
    equal("unacknowledged slots", device.model.overflowed(), vec![])?;
    Ok(result)
}

/// Sends three packets, of which the second wraps the counter. Returns what else was counted.
pub fn wrap(device: &Device, counter: Counter) -> tap::Result<u64> {
    let model = &device.model;
    model.inject(&[Packet::write(1)]);
    let added = model.approach_overflow(model.running()[0], counter, 1);
    interrupted(device, || model.inject(&[Packet::write(1)]))?;
    model.inject(&[Packet::write(1)]);
    Ok(added)
}

fn alone() -> tap::Result {
    let device = Device::core(0)?;
    // In the last slot, so that a handler has to look for it.
    let _others = [(); 7].map(|()| device.open("event=0x7777,port=0x1"));
    for (terms, counter, counted) in [
        (PAIR[0], Counter::Main, 300),
        (PAIR[1], Counter::Extension, 3),
    ] {
        let event = device.open(terms)?;
        let mut expected = 0u64;
        for _ in 0..2 {
            expected = expected.wrapping_add(wrap(&device, counter)? + counted);
            equal(terms, event.count()?, expected)?;
        }
    }
    Ok(())
}

fn time() -> tap::Result {
    let device = Device::core(0)?;
    let event = device.open("rx_mwr_time,port=0x1")?;
    let slot = device.model.running()[0];
    let added = interrupted(&device, || {
        let model = &device.model;
        model.approach_overflow(slot, Counter::Extension, 10_000_000)
    })?;
    let reading = event.read()?;
    let cycles = reading.count.wrapping_sub(added) as f64;
    tap::within("cycles at 1 GHz", cycles, reading.time_running as f64, 1.0)
}

fn main_of_pair() -> tap::Result {
    let device = Device::core(0)?;
    let events = device.group(&PAIR)?;
    let cycles = wrap(&device, Counter::Main)? + 300;
    let found = counts(&events)?;
    equal_but_for_c(&device, "counts", found, vec![cycles, 3], vec![cycles, 1])
}

fn extension_of_pair() -> tap::Result {
    let device = Device::core(0)?;
    let events = device.group(&PAIR)?;
    let packets = wrap(&device, Counter::Extension)? + 3;
    let found = counts(&events)?;
    equal_but_for_c(&device, "counts", found, vec![300, packets], vec![300, 1])
}
