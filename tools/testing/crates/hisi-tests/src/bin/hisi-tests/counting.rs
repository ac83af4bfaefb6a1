// SPDX-License-Identifier: GPL-2.0

//! Each event and each filter, on packets whose sums are known.

use crate::equal;
use hisi_tests::model::{Kind, Packet};
use hisi_tests::{counts, Device};
use perf_event::Target;
use std::{thread::sleep, time::Duration};

pub const TESTS: &[tap::Test] = &[
    ("counting: each event sees its own packets", each_event),
    ("counting: a bandwidth event's time", time),
    ("counting: every filter", every_filter),
    ("counting: the two PMUs are apart", two_pmus),
    ("counting: disable, enable and reset", control),
    ("counting: an event opened on another CPU", other_cpu),
    ("counting: 12 events take turns in 8 slots", multiplexing),
];

/// On the first port, 92 words in four packets. The model's header for a write is 4 words.
pub const TRAFFIC: [Packet; 5] = [
    Packet::write(16),
    Packet::write(4),
    Packet {
        endpoint: 0x3901,
        ..Packet::write(64)
    },
    Packet::write(8),
    Packet {
        port: 1,
        endpoint: 0x0048,
        ..Packet::write(32)
    },
];

/// What the kernel's manual says that `rx_mwr_flux` makes of [`TRAFFIC`].
pub const FILTERS: &[(&str, u64)] = &[
    ("port=0x1,len_mode=1", 92),
    ("port=0x1,len_mode=2", 16),
    ("port=0x1,len_mode=3", 108),
    ("port=0x1", 108),
    ("port=0x4,len_mode=1", 32),
    ("port=0x2,len_mode=1", 0),
    ("port=0x5,len_mode=1", 124),
    ("port=0x48,len_mode=1", 0),
    ("port=0xffff,len_mode=1", 124),
    ("bdf=0x3900,len_mode=1", 28),
    ("bdf=0x48,len_mode=1", 32),
    ("port=0x1,len_mode=1,thr_len=4", 80),
    ("port=0x1,len_mode=1,thr_len=3", 88),
    ("port=0x1,len_mode=1,thr_len=4,thr_mode=1", 12),
    ("port=0x1,len_mode=1,thr_len=10,thr_mode=1", 92),
    ("port=0x1,len_mode=1,trig_len=4", 72),
    ("port=0x1,len_mode=1,trig_len=10", 0),
    ("port=0x1,len_mode=1,trig_len=4,trig_mode=1", 76),
    ("port=0x1,len_mode=1,trig_len=4,thr_len=4,thr_mode=1", 8),
];

/// One packet of each kind. The nth is n words long and takes 100 n cycles.
pub fn each_kind() -> Vec<Packet> {
    use Kind::*;
    let kinds = [RxWrite, RxRead, RxCompletion, TxWrite, TxRead, TxCompletion];
    let packet = |(kind, length)| Packet {
        kind,
        latency: 100 * length,
        ..Packet::write(length)
    };
    kinds.into_iter().zip(1..).map(packet).collect()
}

fn each_event() -> tap::Result {
    let device = Device::core(0)?;
    for (name, expected) in [
        ("rx_mwr_flux", 1),
        ("rx_mrd_flux", 0),
        ("rx_cpl_flux", 3),
        ("tx_mwr_flux", 4),
        ("tx_mrd_flux", 0),
        ("tx_cpl_flux", 6),
        ("rx_mwr_latency", 100),
        ("rx_mrd_latency", 200),
        ("tx_mrd_latency", 500),
        ("rx_mwr_cnt", 1),
        ("rx_mrd_cnt", 1),
        ("tx_mrd_cnt", 1),
    ] {
        let event = device.open(&format!("{name},port=0x1,len_mode=1"))?;
        device.model.inject(&each_kind());
        equal(name, event.count()?, expected)?;
    }
    // A read request is all header.
    for name in ["rx_mrd_flux", "tx_mrd_flux"] {
        let event = device.open(&format!("{name},port=0x1"))?;
        device.model.inject(&each_kind());
        equal(name, event.count()?, 4)?;
    }
    Ok(())
}

fn time() -> tap::Result {
    let event = Device::core(0)?.open("rx_mwr_time,port=0x1")?;
    sleep(Duration::from_secs(1));
    let reading = event.read()?;
    let nanoseconds = reading.time_running as f64;
    tap::within("cycles at 1 GHz", reading.count as f64, nanoseconds, 0.1)
}

fn every_filter() -> tap::Result {
    let device = Device::core(0)?;
    for &(filter, expected) in FILTERS {
        let event = device.open(&format!("rx_mwr_flux,{filter}"))?;
        device.model.inject(&TRAFFIC);
        equal(filter, event.count()?, expected)?;
    }
    Ok(())
}

fn two_pmus() -> tap::Result {
    let (first, second) = (Device::core(0)?, Device::core(1)?);
    let terms = "rx_mwr_flux,port=0x1,len_mode=1";
    let events = [first.open(terms)?, second.open(terms)?];
    first.model.inject(&[Packet::write(3)]);
    second.model.inject(&[Packet::write(5)]);
    equal("counts", counts(&events)?, vec![3, 5])
}

fn control() -> tap::Result {
    let device = Device::core(0)?;
    let event = device.open("rx_mwr_flux,port=0x1,len_mode=1")?;
    device.model.inject(&[Packet::write(1)]);
    event.disable()?;
    equal("running slots", device.model.running(), vec![])?;
    device.model.inject(&[Packet::write(2)]);
    event.enable()?;
    device.model.inject(&[Packet::write(4)]);
    equal("count", event.count()?, 5)?;
    device.model.inject(&[Packet::write(8)]);
    event.reset()?;
    device.model.inject(&[Packet::write(16)]);
    equal("count after a reset", event.count()?, 16)
}

fn other_cpu() -> tap::Result {
    let device = Device::core(0)?;
    let owner = device.owner()?;
    let attr = device.attr("rx_mwr_cnt,port=0x1")?;
    let (event, accesses) = device.model.watch(|| attr.open(Target::Cpu(owner ^ 1)))?;
    device.model.inject(&TRAFFIC);
    let on_owner = accesses.iter().all(|access| access.cpu == owner);
    tap::check(on_owner, "another CPU than the owner touched the PMU")?;
    equal("count", event.count()?, 4)
}

fn multiplexing() -> tap::Result {
    const PACKETS: u32 = 1200;
    let device = Device::core(0)?;
    let events = [(); 12].map(|()| device.open("rx_mwr_cnt,port=0x1"));
    for _ in 0..PACKETS {
        device.model.inject(&[Packet::write(1)]);
        sleep(Duration::from_millis(2));
    }
    let readings: Vec<_> = events.iter().flatten().flat_map(|e| e.read()).collect();
    equal("events read", readings.len(), events.len())?;
    for reading in &readings {
        tap::within("scaled count", reading.scaled(), PACKETS.into(), 3.0)?;
    }
    let counted: u64 = readings.iter().map(|reading| reading.count).sum();
    tap::within("slots in use", counted as f64 / PACKETS as f64, 8.0, 1.0)
}
