// SPDX-License-Identifier: GPL-2.0

//! From an event's attributes to the value of `PMXEVTYPER`, and the counters that can take it.

use crate::cores::{Processor, CPU_CYCLES, CYCLE_COUNTER, CYCLE_SLOT};
use kernel::{device::Device, prelude::*};
use rust_pmu::{
    api::{log, Source},
    engine::{Request, Slots},
    Attr,
};

const TYPE_EXCLUDE_KERNEL: u32 = 1 << 31;
const TYPE_EXCLUDE_USER: u32 = 1 << 30;
const TYPE_INCLUDE_HYPERVISOR: u32 = 1 << 27;

/// Returns the event number in a raw code.
///
/// libpfm4 before 4.12 puts the mode filter into the code as well as into the attributes. Only the
/// attributes hold, since they are what the perf core has checked the user's privilege against.
fn raw_code(device: &Device, core: &Processor, config: u64) -> Result<u8> {
    let filter = TYPE_EXCLUDE_KERNEL | TYPE_EXCLUDE_USER | TYPE_INCLUDE_HYPERVISOR;
    let Ok(code) = u8::try_from(config & !u64::from(filter)) else {
        return Err(log::refuse(
            device,
            EINVAL,
            fmt!("event {config:#x} is above 0xff"),
        ));
    };
    // It opens all the same: a core can have events that its manual leaves out.
    if core.is_known() && code != CYCLE_COUNTER && !core.events().any(|event| event.1 == code) {
        log::warn(
            device,
            fmt!("this core's manual has no event {code:#04x}, so it may read 0"),
        );
    }
    Ok(code)
}

fn event_code(device: &Device, core: &Processor, attr: &Attr) -> Result<u8> {
    match attr.source {
        Source::Generic => core.generic_event(attr.config),
        Source::Cache => core.kind.cache_event(attr.config),
        Source::Raw | Source::Native => raw_code(device, core, attr.config),
    }
}

/// Translates an event for a `core` whose working event counters are `event_slots`.
pub(crate) fn request(
    device: &Device,
    core: &Processor,
    event_slots: Slots,
    attr: &Attr,
) -> Result<Request<u32>> {
    let cycle_slot = Slots::only(CYCLE_SLOT);
    let (code, slots) = match event_code(device, core, attr)? {
        // An event counter can count cycles too, if the cycle counter is taken.
        CYCLE_COUNTER => (CPU_CYCLES, event_slots.with(cycle_slot)),
        CPU_CYCLES if event_slots.is_empty() => (CPU_CYCLES, cycle_slot),
        code => (code, event_slots),
    };
    if slots.is_empty() {
        let reason = fmt!("only cycles can be counted: the event counters are switched off");
        return Err(log::refuse(device, EOPNOTSUPP, reason));
    }

    let mut config = u32::from(code);
    if core.kind.is_pmu_v2 {
        let bit = |set, bit| if set { bit } else { 0 };
        config |= bit(!attr.modes.kernel, TYPE_EXCLUDE_KERNEL)
            | bit(!attr.modes.user, TYPE_EXCLUDE_USER)
            | bit(attr.modes.hypervisor, TYPE_INCLUDE_HYPERVISOR);
    }
    Ok(Request {
        config,
        slots,
        counter: 0,
    })
}
