// SPDX-License-Identifier: GPL-2.0

//! What the user asked for: a copy of the parts of `struct perf_event_attr` that drivers need.

use crate::bindings;

/// The numbering that an event's `config` follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The PMU's own, as its `format` directory describes.
    Native,
    /// `PERF_TYPE_RAW`: the CPU PMU's own, whichever PMU that is.
    Raw,
    /// `PERF_TYPE_HARDWARE`: the generic events, such as `cycles`.
    Generic,
    /// `PERF_TYPE_HW_CACHE`: the generic cache events.
    Cache,
}

/// When an event takes samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampling {
    /// It only counts.
    Never,
    /// Once in this many events.
    Period(u64),
    /// This many times a second.
    Frequency(u64),
}

impl Sampling {
    pub(super) fn new(value: u64, frequency: bool) -> Self {
        match value {
            0 => Self::Never,
            _ if frequency => Self::Frequency(value),
            _ => Self::Period(value),
        }
    }
}

/// The processor modes in which an event counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Modes {
    /// User space.
    pub user: bool,
    /// The kernel.
    pub kernel: bool,
    /// The hypervisor.
    pub hypervisor: bool,
    /// The idle task.
    pub idle: bool,
    /// Outside virtual machines.
    pub host: bool,
}

/// An event's attributes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Attr {
    /// How to read `config`.
    pub source: Source,
    /// The event.
    pub config: u64,
    /// Its first extension.
    pub config1: u64,
    /// Its second extension.
    pub config2: u64,
    /// When to take samples.
    pub sampling: Sampling,
    /// What `read()` returns besides the count: `PERF_FORMAT_*`.
    pub read_format: u64,
    /// Where to count.
    pub modes: Modes,
    /// Whether new tasks get a copy of the event.
    pub inherit: bool,
    /// Whether samples must hold a branch stack.
    pub branch_stack: bool,
    /// Whether a sample should show the code that has caused it, and not what ran a little later.
    pub precise: bool,
    /// Whether a sample must raise a signal, or pause or resume a trace.
    pub side_effects: bool,
}

impl Attr {
    /// Returns `None` for an event that is meant for another PMU than the one of type `own_type`.
    pub(super) fn new(attr: &bindings::perf_event_attr, own_type: u32) -> Option<Self> {
        let source = match attr.type_ {
            bindings::perf_type_id_PERF_TYPE_HARDWARE => Source::Generic,
            bindings::perf_type_id_PERF_TYPE_HW_CACHE => Source::Cache,
            bindings::perf_type_id_PERF_TYPE_RAW => Source::Raw,
            other if other == own_type => Source::Native,
            _ => return None,
        };
        // SAFETY: Each of these members is an integer, and the core fills in the whole struct.
        let (period, config1, config2, aux_action) = unsafe {
            (
                *attr.__bindgen_anon_1.sample_period,
                *attr.__bindgen_anon_3.config1,
                *attr.__bindgen_anon_4.config2,
                *attr.__bindgen_anon_5.aux_action,
            )
        };
        let branch_stack = bindings::perf_event_sample_format_PERF_SAMPLE_BRANCH_STACK;
        Some(Self {
            source,
            config: attr.config,
            config1,
            config2,
            sampling: Sampling::new(period, attr.freq() != 0),
            read_format: attr.read_format,
            modes: Modes {
                user: attr.exclude_user() == 0,
                kernel: attr.exclude_kernel() == 0,
                hypervisor: attr.exclude_hv() == 0,
                idle: attr.exclude_idle() == 0,
                host: attr.exclude_host() == 0,
            },
            inherit: attr.inherit() != 0,
            branch_stack: attr.sample_type & u64::from(branch_stack) != 0,
            precise: attr.precise_ip() != 0,
            side_effects: attr.sigtrap() != 0 || aux_action != 0,
        })
    }
}
