// SPDX-License-Identifier: GPL-2.0

//! What an event of `cs_etm` can ask for.

use crate::{
    pace::Windows,
    ptm::{Model, Settings},
};
use kernel::{bitfield, device::Device, prelude::*};
use rust_pmu::{
    api::{log, trace},
    Attr,
};

pub(crate) const FORMAT: &[(&str, &str)] = &[
    ("branch_broadcast", "config:8"),
    ("cycacc", "config:12"),
    ("retstack", "config:29"),
    // The PTM has no timestamps that perf could use. But perf sets this term by default if it has a
    // bit, and then refuses its own command. A range of no bits lets `timestamp=0` be written.
    ("timestamp", "config:29-28"),
    ("one_in", "config1:0-15"),
    ("sinkid", "config2:0-31"),
];

/// The `sinkid` of the only sink. 0 asks for the default.
pub(crate) const SINK_ID: u64 = 1;

bitfield! {
    /// perf gives `config` to its decoder as the PTM's control register.
    struct Config(u64) {
        /// Only allows a shorter form of returns, so a trace without it decodes all the same.
        29:29 return_stack => bool;
        12:12 cycle_accurate => bool;
        8:8 branch_broadcast => bool;
    }
}

/// Returns what to trace, and when if not always. Logs the reason for a refusal.
pub(crate) fn parse(
    device: &Device,
    model: Model,
    attr: &Attr,
) -> Result<(Settings, Option<Windows>)> {
    let refuse = |error, reason| Err(log::refuse(device, error, fmt!("{reason}")));
    let config = Config::from_raw(attr.config);
    let unknown = config
        .with_branch_broadcast(false)
        .with_cycle_accurate(false)
        .with_return_stack(false)
        .into_raw();
    let (0, Ok(one_in)) = (unknown, u16::try_from(attr.config1)) else {
        return refuse(
            EINVAL,
            "the options are branch_broadcast, cycacc, retstack and one_in",
        );
    };
    if config.cycle_accurate() && !model.counts_cycles {
        return refuse(EOPNOTSUPP, "this PTM cannot count cycles: leave cycacc out");
    }
    if ![0, SINK_ID].contains(&attr.config2) {
        return refuse(EINVAL, "the only sink is the ETB");
    }
    if attr.branch_stack {
        let reason = "-b is for the CPU's events: leave cs_etm out";
        return refuse(EOPNOTSUPP, reason);
    }

    // The A9's comparators cannot tell modes apart, so addresses stand in for them.
    let boundary = trace::user_address_limit();
    let start = if attr.modes.user { 0 } else { boundary };
    let end = if attr.modes.kernel { !1 } else { boundary };
    let settings = Settings::new(
        start..end,
        config.branch_broadcast(),
        config.cycle_accurate(),
    );
    Ok((settings, Windows::new(one_in)))
}

/// Trace shows all of the kernel's addresses, so `perf_event_paranoid` is not enough to allow it.
pub(crate) fn check_privilege(device: &Device, attr: &Attr) -> Result {
    if attr.modes.kernel && !trace::may_trace_kernel() {
        let reason = fmt!("tracing the kernel needs CAP_PERFMON: use cs_etm//u");
        return Err(log::refuse(device, EACCES, reason));
    }
    Ok(())
}
