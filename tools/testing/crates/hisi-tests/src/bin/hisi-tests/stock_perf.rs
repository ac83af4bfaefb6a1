// SPDX-License-Identifier: GPL-2.0

//! Debian's `perf`, with the disk's real transfers and with injected packets.

use crate::equal;
use hisi_tests::model::{Kind, Packet};
use hisi_tests::{counts, Device};
use std::process::{Child, Command, Stdio};
use std::{collections::BTreeMap, io, thread::sleep, time::Duration};

pub const TESTS: &[tap::Test] = &[
    ("perf: an empty port beside a busy one", two_ports),
    ("perf: writes to the disk, by bdf", disk_writes),
    ("perf: the commands of the kernel's manual", manual),
    ("perf: list", list),
    ("perf: hisi-iostat, for every root port", iostat),
    ("iostat: its status and its errors", iostat_errors),
];

const READ_DISK: &str = "dd if=/dev/nvme0n1 of=/dev/null bs=1M count=64 iflag=direct";
const WRITE_DISK: &str = "dd if=/dev/zero of=/dev/nvme0n1 bs=1M count=4 oflag=direct";
const WORDS_PER_MIB: f64 = (1 << 18) as f64;

fn spawn(command: &str) -> io::Result<Child> {
    Command::new("sh")
        .args(["-c", &format!("exec {command} 2>&1")])
        .stdout(Stdio::piped())
        .spawn()
}

fn output(child: Child) -> tap::Result<String> {
    let output = child.wait_with_output()?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    // An interrupted `perf stat` ends by the signal, and so has no code.
    tap::check(output.status.code().unwrap_or(0) == 0, &text)?;
    Ok(text)
}

/// The numbers that `perf stat` printed for our events.
fn figures(output: &str) -> Vec<f64> {
    let lines = output.lines().filter(|line| line.contains("hisi_pcie"));
    let first_words = lines.filter_map(|line| line.split_whitespace().next());
    first_words.filter_map(|word| word.parse().ok()).collect()
}

/// Reads the disk under a group of core0's events.
pub fn stat_disk<const N: usize>(events: [&str; N]) -> tap::Result<([f64; N], String)> {
    let group = events.map(|terms| format!("hisi_pcie0_core0/{terms}/"));
    let command = format!("perf stat -e '{{{}}}' {READ_DISK}", group.join(","));
    let text = output(spawn(&command)?)?;
    match figures(&text).try_into() {
        Ok(figures) => Ok((figures, text)),
        Err(_) => Err(tap::Stop::Fail(text)),
    }
}

fn two_ports() -> tap::Result {
    let (empty, busy) = ("event=0x0104,port=0x4", "event=0x0104,port=0x1");
    let ([empty_first, busy_second], _) = stat_disk([empty, busy])?;
    let ([busy_first, empty_second], _) = stat_disk([busy, empty])?;
    let ([payload], _) = stat_disk(["event=0x0104,port=0x1,len_mode=1"])?;

    equal("the empty port", [empty_first, empty_second], [0.0; 2])?;
    tap::within("MiB of payload", payload / WORDS_PER_MIB, 64.0, 1.0)?;
    // The model puts a header of 4 words on each 64 words.
    for words in [busy_first, busy_second] {
        tap::within("MiB with headers", words / WORDS_PER_MIB, 68.0, 1.0)?;
    }
    Ok(())
}

fn disk_writes() -> tap::Result {
    let events = Device::core(0)?.group(&[
        "tx_cpl_flux,bdf=0x3900,len_mode=1",
        "rx_mrd_flux,bdf=0x3900,len_mode=1",
        "rx_mrd_flux,bdf=0x3900",
    ])?;
    let other_pmu = Device::core(1)?.open("rx_mrd_flux,port=0xffff")?;
    output(spawn(WRITE_DISK)?)?;
    let words = counts(&events)?;
    // The disk also reads its commands and their lists of pages.
    let mebibytes = |words| words as f64 / WORDS_PER_MIB;
    tap::within("MiB in completions", mebibytes(words[0]), 4.0, 2.0)?;
    equal("payload of the requests", words[1], 0)?;
    // The model has a header of 16 bytes for each 512 that are asked for.
    tap::within("MiB of requests", mebibytes(words[2]), 4.0 / 32.0, 2.0)?;
    equal("the other PMU", other_pmu.count()?, 0)
}

/// The arguments of each `perf stat -e` in `admin-guide/perf/hisi-pcie-pmu.rst`, and its figures.
const MANUAL: &[(&str, &[f64])] = &[
    ("@rx_mwr_latency,port=0xffff/", &[200.0]),
    ("@rx_mwr_cnt,port=0xffff/", &[2.0]),
    (
        "\"{@rx_mwr_latency,port=0xffff/,@rx_mwr_cnt,port=0xffff/}\"",
        &[200.0, 2.0],
    ),
    ("@rx_mwr_latency,port=0x1/ sleep 5", &[100.0]),
    ("@rx_mrd_flux,bdf=0x3900/ sleep 5", &[8.0]),
    (
        "@rx_mrd_flux,port=0xffff,trig_len=0x4,trig_mode=1/ sleep 5",
        &[8.0],
    ),
    (
        "@rx_mrd_flux,port=0xffff,thr_len=0x4,thr_mode=1/ sleep 5",
        &[4.0],
    ),
    ("@rx_mrd_flux,port=0xffff,len_mode=0x1/ sleep 5", &[0.0]),
];

fn manual() -> tap::Result {
    let device = Device::core(0)?;
    let read = |packet| Packet {
        kind: Kind::RxRead,
        ..packet
    };
    let neighbour = Packet {
        port: 1,
        endpoint: 0x7100,
        ..Packet::write(64)
    };
    let writes = [Packet::write(32), neighbour];
    let reads = [Packet::write(32), Packet::write(8), neighbour].map(read);

    for &(arguments, expected) in MANUAL {
        let arguments = arguments.replace('@', "hisi_pcie0_core0/");
        let mut perf = spawn(&format!("perf stat -e {arguments}"))?;
        while device.model.running().is_empty() && perf.try_wait()?.is_none() {
            sleep(Duration::from_millis(100));
        }
        sleep(Duration::from_secs(1));
        device.model.inject(&writes);
        device.model.inject(&reads);
        if !arguments.contains("sleep") {
            let id = perf.id().to_string();
            Command::new("kill").args(["-INT", &id]).status()?;
        }
        equal(&arguments, &figures(&output(perf)?)[..], expected)?;
    }
    Ok(())
}

fn iostat() -> tap::Result {
    if Device::core(0)?.has_c_driver() {
        let refusal = spawn("hisi-iostat true")?.wait_with_output()?;
        let text = String::from_utf8_lossy(&refusal.stdout);
        let explained = text.contains("load hisi_pcie_pmu_rust");
        return tap::check(!refusal.status.success() && explained, text);
    }
    let command = format!("hisi-iostat sh -c '{READ_DISK}; sleep 1; {WRITE_DISK}; sleep 1.5'");
    let text = output(spawn(&command)?)?;

    // For each port: the time of its last row, and the MiB to and from memory.
    let mut totals = BTreeMap::<&str, [f64; 3]>::new();
    for row in text.lines().filter(|line| line.contains("0000:")) {
        let words: Vec<_> = row.split_whitespace().collect();
        let [time, port, inbound, outbound, latency, ref devices @ ..] = words[..] else {
            return Err(tap::Stop::Fail(format!("a row is {row:?}")));
        };
        let has_disk = port == "0000:00:08.0";
        let disk = has_disk.then_some("0000:39:00.0(nvme0)");
        equal("devices", devices, disk.as_slice())?;
        // Each of the disk's reads takes the model 700 cycles, and a busy disk reads its commands.
        let is_busy = inbound != "0.0" || outbound != "0.0";
        let is_right = (latency == "700.0" && has_disk) || (latency == "-" && !is_busy);
        tap::check(is_right, format_args!("a wrong latency in {row:?}"))?;
        let [last, to_memory, from_memory] = totals.entry(port).or_default();
        let seconds = time.parse::<f64>()? - *last;
        *last += seconds;
        *to_memory += seconds * inbound.parse::<f64>()?;
        *from_memory += seconds * outbound.parse::<f64>()?;
    }
    let [_, read, written] = totals.remove("0000:00:08.0").unwrap_or_default();
    tap::within("MiB to memory", read, 64.0, 1.0)?;
    // For each 512 KiB of the 68 MiB, QEMU's disk reads a page of addresses. Rates are rounded.
    tap::within("MiB from memory", written, 4.0 + 68.0 / 128.0, 3.0)?;
    let others = Vec::from_iter(totals.iter().map(|(&port, &[_, a, b])| (port, a + b)));
    let idle = vec![("0000:00:01.0", 0.0), ("0000:00:09.0", 0.0)];
    equal("the other ports", others, idle)
}

fn iostat_errors() -> tap::Result {
    tap::require(!Device::core(0)?.has_c_driver(), "the Rust driver")?;
    for (command, status, words) in [
        ("hisi-iostat --help", 0, "usage: hisi-iostat"),
        ("hisi-iostat --hlep", 2, "try --help"),
        ("hisi-iostat sh -c 'echo a b; exit 7'", 7, "a b\n"),
        ("hisi-iostat sh -c 'kill -TERM $$'", 143, "root port"),
        ("hisi-iostat slepe 1", 127, "slepe: command not found"),
        ("hisi-iostat /proc/version", 126, "not an executable"),
        ("su user -c '/usr/local/bin/hisi-iostat true'", 1, "as root"),
    ] {
        let output = spawn(command)?.wait_with_output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        tap::check(
            output.status.code() == Some(status) && text.contains(words),
            format_args!("{command}: {}: {text}", output.status),
        )?;
    }
    Ok(())
}

fn list() -> tap::Result {
    let text = output(spawn("perf list")?)?;
    for name in Device::core(0)?.pmu()?.list("events")? {
        let listed = name.contains('.') || text.contains(&format!("hisi_pcie0_core0/{name}/"));
        tap::check(listed, format_args!("{name} is not listed"))?;
    }
    Ok(())
}
