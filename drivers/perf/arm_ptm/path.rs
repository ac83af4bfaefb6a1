// SPDX-License-Identifier: GPL-2.0

//! The way from the PTMs through a funnel, and perhaps a replicator, to the ETB.

use crate::{
    component::Component,
    etb::{Capture, Etb},
    ptm::{self, Ptm, Settings},
};
use kernel::{
    cpu::CpuId,
    device::{property::FwNode, Bound, Device},
    prelude::*,
    sync::aref::ARef,
};
use rust_pmu::api::{amba, graph};

pub(crate) const FUNNEL_ID: amba::DeviceId = amba::DeviceId::new(0xb_b908);

const FUNNEL_CONTROL: usize = 0x000;
/// As at reset. The low bits enable the inputs.
const FUNNEL_HOLD_TIME: u32 = 3 << 8;
const FUNNEL_PORTS: u32 = 8;

/// The PTM of one CPU.
pub(crate) struct Source<'a> {
    pub(crate) cpu: CpuId,
    pub(crate) device: &'a Device<Bound>,
    pub(crate) ptm: Ptm<'a>,
    port: u32,
}

pub(crate) struct Path<'a> {
    pub(crate) sources: KVec<Source<'a>>,
    funnel: Component<'a>,
    pub(crate) etb: Etb<'a>,
}

fn unsupported(etb: amba::Device<'_>, node: &FwNode, reason: &str) -> Error {
    dev_err!(etb.device(), "unsupported topology: {node} {reason}\n");
    ENODEV
}

fn only_input(etb: amba::Device<'_>, node: &FwNode) -> Result<ARef<FwNode>> {
    match &graph::inputs(node)?[..] {
        [input] => Ok(input.source.clone()),
        _ => Err(unsupported(etb, node, "must have exactly one input")),
    }
}

fn supplier<'a>(
    etb: amba::Device<'a>,
    node: &FwNode,
    id: amba::DeviceId,
    mismatch: &str,
) -> Result<amba::Device<'a>> {
    etb.supplier(node, id).map_err(|error| {
        if error == ENODEV {
            return unsupported(etb, node, mismatch);
        }
        dev_info!(etb.device(), "{node} has no driver\n");
        error
    })
}

/// Takes the PTMs among the funnel's inputs. Other sources stay switched off at the funnel.
fn find_sources<'a>(etb: amba::Device<'a>, funnel: &FwNode) -> Result<KVec<Source<'a>>> {
    let mut sources = KVec::<Source<'a>>::new();
    for graph::Input { port, source: node } in graph::inputs(funnel)? {
        let is_tracer = graph::is_compatible(&node, c"arm,coresight-etm3x");
        let (true, Some(cpu)) = (is_tracer, graph::cpu_of(&node)) else {
            continue;
        };
        if port >= FUNNEL_PORTS {
            return Err(unsupported(etb, &node, "is at a port that no funnel has"));
        }
        if sources.iter().any(|other| other.cpu == cpu) {
            return Err(unsupported(etb, &node, "is the second PTM of its CPU"));
        }
        let device = supplier(etb, &node, ptm::ID, "is not a Cortex-A9's PTM")?;
        let source = Source {
            cpu,
            device: device.device(),
            ptm: Ptm::new(device, cpu)?,
            port,
        };
        sources.push(source, GFP_KERNEL)?;
    }
    if sources.is_empty() {
        return Err(unsupported(etb, funnel, "has no CPU's PTM as an input"));
    }
    Ok(sources)
}

impl<'a> Path<'a> {
    /// Follows the device tree upstream from the ETB, and claims what it finds.
    pub(crate) fn to(etb: amba::Device<'a>) -> Result<Self> {
        let mut node = only_input(etb, etb.device().fwnode().ok_or(ENODEV)?)?;
        // The second is the older name of the first. Neither has registers.
        let replicators = [
            c"arm,coresight-static-replicator",
            c"arm,coresight-replicator",
        ];
        if replicators.iter().any(|r| graph::is_compatible(&node, r)) {
            node = only_input(etb, &node)?;
        }
        // The ID decides, for the Zynq's tree calls its programmable funnel static.
        let funnel = supplier(etb, &node, FUNNEL_ID, "is not a programmable funnel")?;
        Ok(Self {
            sources: find_sources(etb, &node)?,
            funnel: Component::claim(funnel)?,
            etb: Etb::new(etb)?,
        })
    }

    pub(crate) fn source(&self, cpu: CpuId) -> Option<&Source<'a>> {
        self.sources.iter().find(|source| source.cpu == cpu)
    }

    /// Traces `source` into an empty ETB. Returns whether the PTM has answered.
    pub(crate) fn start(&self, source: &Source<'_>, settings: &Settings) -> bool {
        self.etb.start();
        self.funnel.unlock();
        let input = 1 << source.port;
        self.funnel.write(FUNNEL_CONTROL, FUNNEL_HOLD_TIME | input);
        source.ptm.start(settings)
    }

    /// Stops the trace, and leaves it in the ETB. Returns `None` if the hardware has not answered.
    pub(crate) fn stop(&self, source: &Source<'_>) -> Option<Capture> {
        let emptied = source.ptm.stop();
        let capture = self.etb.stop();
        source.ptm.power_down();
        self.funnel.write(FUNNEL_CONTROL, FUNNEL_HOLD_TIME);
        capture.filter(|_| emptied)
    }
}
