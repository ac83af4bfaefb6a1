// SPDX-License-Identifier: GPL-2.0

//! Finds out by experiment what a PMU's event counters count, and logs what is amiss.

use crate::{
    cores::*,
    counters::{Counters, Gate},
    cp15,
};
use kernel::{cpu::CpuId, device::Device, prelude::*};
use rust_pmu::{
    api::{cpus, machine},
    engine::{CpuHardware, Hardware, Slot},
    IrqsOff,
};

/// Returns whether the event `code` occurs about once for each untaken branch of a loop, or more
/// often. The last few events may not have reached the counter when it is read.
fn keeps_up(counters: &Counters, irqs: IrqsOff<'_>, code: u8) -> bool {
    let slot = Slot::new(0);
    counters.reset(irqs);
    counters.program(irqs, slot, code.into());
    counters.preset(irqs, slot, 0);
    counters.run(irqs);
    cp15::isb();
    cpus::run_untaken_branches();
    let count = counters.read(irqs, slot, 0);
    counters.reset(irqs);
    count >= (cpus::UNTAKEN_BRANCHES * 3 / 4).into()
}

/// Returns the kind of core that `cpus` have.
fn identify(device: &Device, claimed: &'static Core, cpus: &[CpuId]) -> Result<Processor> {
    let ids = cpus
        .iter()
        .filter_map(|&cpu| cpus::run_on(cpu, cp15::main_id).ok());
    // Among revisions of one core, the earliest has the fewest events.
    let id = ids.min().ok_or(ENXIO)?;
    let processor = Processor::identify(claimed, MainId(id));
    if !processor.is_known() {
        dev_info!(
            device,
            "MIDR {id:#010x} is no core that this driver knows, so only the architecture's \
             events have names\n"
        );
    } else if processor.kind.parts != claimed.parts {
        dev_info!(
            device,
            "MIDR {id:#010x} is not the device tree's core, so using the events of {:?}\n",
            processor.kind.name
        );
    }
    Ok(processor)
}

fn explain_gate(device: &Device, gate: Gate) {
    match gate {
        Gate::Open => return,
        Gate::UserOnly => dev_warn!(
            device,
            "event counters count only in user mode, so events but cycles need :u: that is all \
             that secure-reg-access allows. Have the boot loader enable secure non-invasive debug\n"
        ),
        Gate::Closed => dev_warn!(
            device,
            "event counters do not count, so only cycles are offered: secure non-invasive debug \
             is probably off. Enable it in the boot loader, or, if Linux runs in the secure \
             state, add secure-reg-access to the device tree\n"
        ),
    }
    let imx6 = [c"fsl,imx6q", c"fsl,imx6qp", c"fsl,imx6dl", c"fsl,imx6sl"];
    if imx6.into_iter().any(machine::is_compatible) {
        dev_warn!(
            device,
            "on an i.MX6, suspect erratum ERR006259 first: the PMU stays off until JTAG_TCK has \
             had 4 clocks after power-on. Attach a JTAG probe, or wire a clock or a GPIO to that \
             pin, and bind this driver again\n"
        );
    }
}

/// Returns the counters of `cpus`, whose cores the device tree calls `claimed`.
pub(crate) fn counters(
    device: &Device,
    claimed: &'static Core,
    cpus: &[CpuId],
) -> Result<Counters> {
    let mut counters = Counters::new(device, identify(device, claimed, cpus)?, cpus)?;
    if counters.event_slots().is_empty() {
        return Ok(counters);
    }
    let counts = |counters: &Counters, code| {
        let on = |&cpu| cpus::run_on(cpu, |irqs| keeps_up(counters, irqs, code)).ok();
        cpus.iter().filter_map(on).all(|kept_up| kept_up)
    };

    // The event counters stand still while the secure world forbids non-invasive debug.
    if !counts(&counters, CPU_CYCLES) {
        counters.close_gate();
        explain_gate(device, counters.gate());
        return Ok(counters);
    }
    // A core that resembles the Cortex-A9 need not share its lack of this event.
    if !counters.processor.is_known() && counts(&counters, INST_RETIRED) {
        counters.processor.instructions = Some(INST_RETIRED);
    }
    // The architecture lets a core choose which branches it calls predictable.
    if counters.processor.branches_are_predictable_ones() && !counts(&counters, BR_PRED) {
        if counts(&counters, BR_IMMED_RETIRED) {
            counters.processor.branches = Some(BR_IMMED_RETIRED);
            dev_warn!(
                device,
                "event 0x12 misses untaken branches, so branches is event 0x0d, which leaves out \
                 returns and other indirect branches\n"
            );
        } else {
            dev_warn!(
                device,
                "no event counts untaken branches, so branches is too low\n"
            );
        }
    }
    Ok(counters)
}
