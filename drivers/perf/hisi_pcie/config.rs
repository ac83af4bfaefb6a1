// SPDX-License-Identifier: GPL-2.0

//! From an event's fields to the value of a slot's control register.
//!
//! This uses no kernel types, not even `bitfield!`, so that the host can test the same file.

/// The largest `thr_len` and `trig_len`: 2^10 words, the longest payload that PCIe has.
pub(crate) const MAX_LENGTH: u64 = 10;

/// Payloads and headers. The hardware leaves mode 0 undefined.
const DEFAULT_LEN_MODE: u64 = 3;

/// The fields as sysfs describes them.
pub(crate) const FORMAT: &[(&str, &str)] = &[
    ("event", "config:0-16"),
    ("thr_len", "config1:0-3"),
    ("thr_mode", "config1:4"),
    ("trig_len", "config1:5-8"),
    ("trig_mode", "config1:9"),
    ("len_mode", "config1:10-11"),
    ("port", "config2:0-15"),
    ("bdf", "config2:16-31"),
];

/// The bit of `event` that picks a slot's second counter.
pub(crate) const EXTENSION: u64 = 1 << 16;

/// Events whose counters are a total latency and a number of packets.
pub(crate) const LATENCY: &[(&str, u64)] =
    &[("rx_mwr", 0x0010), ("rx_mrd", 0x0210), ("tx_mrd", 0x0011)];

const fn bits(value: u64, first: u32, last: u32) -> u64 {
    (value >> first) & ((2 << (last - first)) - 1)
}

/// Whose traffic is counted.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// All below a set of root ports.
    Ports(u16),
    /// One endpoint.
    Requester(u16),
}

/// A comparison with a packet's length, which is off if `length` is zero.
#[derive(Clone, Copy)]
struct LengthFilter {
    length: u64,
    mode: u64,
}

impl LengthFilter {
    /// Returns the filter's bits, given where the control register has its three fields.
    fn encode(self, enable: u32, mode: u32, length: u32) -> u64 {
        match self.length {
            0 => 0,
            _ => (1 << enable) | (self.mode << mode) | (self.length << length),
        }
    }
}

/// What the user asked for.
#[derive(Clone, Copy)]
pub(crate) struct Fields {
    event: u64,
    extension: bool,
    ports: u16,
    bdf: u16,
    threshold: LengthFilter,
    trigger: LengthFilter,
    len_mode: u64,
}

/// The value of a slot's control register: the event code and every filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EventControl(u64);

impl EventControl {
    pub(crate) fn into_raw(self) -> u64 {
        self.0
    }

    pub(crate) fn event(self) -> u64 {
        bits(self.0, 0, 15)
    }
}

impl Fields {
    pub(crate) fn parse(config: u64, config1: u64, config2: u64) -> Self {
        Self {
            event: bits(config, 0, 15),
            extension: config & EXTENSION != 0,
            ports: bits(config2, 0, 15) as u16,
            bdf: bits(config2, 16, 31) as u16,
            threshold: LengthFilter {
                length: bits(config1, 0, 3),
                mode: bits(config1, 4, 4),
            },
            trigger: LengthFilter {
                length: bits(config1, 5, 8),
                mode: bits(config1, 9, 9),
            },
            len_mode: match bits(config1, 10, 11) {
                0 => DEFAULT_LEN_MODE,
                mode => mode,
            },
        }
    }

    /// Returns which of a slot's two counters it reads.
    pub(crate) fn counter(&self) -> u8 {
        self.extension.into()
    }

    pub(crate) fn target(&self) -> Target {
        match self.ports {
            0 => Target::Requester(self.bdf),
            ports => Target::Ports(ports),
        }
    }

    /// Returns what is wrong, and the remedy, if a filter is set that cannot apply to the event.
    pub(crate) fn misplaced_filter(&self) -> Option<&'static str> {
        let is_latency = LATENCY.iter().any(|&(_, code)| code == self.event);
        let (threshold, trigger) = (self.threshold, self.trigger);
        Some(if is_latency && self.bdf != 0 {
            "latency is measured by root port: use port in place of bdf"
        } else if self.ports != 0 && self.bdf != 0 {
            "port and bdf cannot be combined: set only one of them"
        } else if is_latency && (threshold.length != 0 || trigger.length != 0) {
            "latency is measured over all packets: remove thr_len and trig_len"
        } else if threshold.mode != 0 && threshold.length == 0 {
            "thr_mode needs a length: set thr_len too"
        } else if trigger.mode != 0 && trigger.length == 0 {
            "trig_mode needs a length: set trig_len too"
        } else {
            return None;
        })
    }

    /// Returns the name and value of each length filter.
    pub(crate) fn lengths(&self) -> [(&'static str, u64); 2] {
        [
            ("thr_len", self.threshold.length),
            ("trig_len", self.trigger.length),
        ]
    }

    pub(crate) fn control(&self) -> EventControl {
        let target = match self.target() {
            Target::Ports(ports) => u64::from(ports) << 36,
            Target::Requester(bdf) => (u64::from(bdf) << 36) | (1 << 32),
        };
        let threshold = self.threshold.encode(26, 27, 28);
        let trigger = self.trigger.encode(52, 53, 56);
        EventControl(self.event | threshold | (self.len_mode << 34) | target | trigger)
    }
}
