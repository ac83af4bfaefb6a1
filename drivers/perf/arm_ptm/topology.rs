// SPDX-License-Identifier: GPL-2.0

//! Finds the components that feed an ETB, without touching any.
//!
//! ```text
//! PTM --+-- funnel --[ replicator ]--+-- ETB
//! PTM --'                            `-- [ TPIU ]
//! ```

use crate::{
    funnel::{self, Port},
    ptm, tpiu,
};
use core::{iter, ptr};
use kernel::{cpu::CpuId, device::property::FwNode, prelude::*, sync::aref::ARef};
use rust_pmu::api::{amba, graph};

/// The second is the older name of the first. Neither has registers.
const REPLICATORS: [&CStr; 2] = [
    c"arm,coresight-static-replicator",
    c"arm,coresight-replicator",
];

pub(crate) const MAX_PTMS: usize = 4;

/// Why there is no [`Topology`].
pub(crate) enum Refusal {
    /// The node that is at fault, and what is wrong with it.
    Unsupported(ARef<FwNode>, &'static str),
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

fn unsupported<T>(node: &FwNode, reason: &'static str) -> Result<T, Refusal> {
    Err(Refusal::Unsupported(node.into(), reason))
}

fn only_input(node: &FwNode) -> Result<ARef<FwNode>, Refusal> {
    match &graph::inputs(node)?[..] {
        [input] => Ok(input.source.clone()),
        _ => unsupported(node, "must have exactly one input"),
    }
}

/// Takes the PTMs among the funnel's inputs. Other sources stay switched off at the funnel.
fn find_ptms(funnel: &FwNode) -> Result<KVec<(ARef<FwNode>, CpuId, Port)>, Refusal> {
    let mut ptms = KVec::new();
    for graph::Input { port, source: node } in graph::inputs(funnel)? {
        let is_tracer = graph::is_compatible(&node, c"arm,coresight-etm3x");
        let (true, Some(cpu)) = (is_tracer, graph::cpu_of(&node)) else {
            continue;
        };
        let Some(port) = Port::new(port) else {
            return unsupported(&node, "is at a port that no funnel has");
        };
        if ptms.iter().any(|&(_, other, _)| other == cpu) {
            return unsupported(&node, "is the second PTM of its CPU");
        }
        if ptms.len() == MAX_PTMS {
            return unsupported(&node, "is of a fifth core, which no Cortex-A9 has");
        }
        if !amba::has_id(&node, ptm::ID)? {
            return unsupported(&node, "is not a Cortex-A9's PTM");
        }
        ptms.push((node, cpu, port), GFP_KERNEL)?;
    }
    if ptms.is_empty() {
        return unsupported(funnel, "has no CPU's PTM as an input");
    }
    Ok(ptms)
}

fn find_tpiu(replicator: &FwNode) -> Result<Option<ARef<FwNode>>> {
    for node in graph::outputs(replicator)? {
        if graph::is_compatible(&node, c"arm,coresight-tpiu") && amba::has_id(&node, tpiu::ID)? {
            return Ok(Some(node));
        }
    }
    Ok(None)
}

/// The device-tree nodes of a path that this driver can use.
pub(crate) struct Topology {
    ptms: KVec<(ARef<FwNode>, CpuId, Port)>,
    funnel: ARef<FwNode>,
    tpiu: Option<ARef<FwNode>>,
}

impl Topology {
    /// Follows the device tree upstream from an ETB.
    pub(crate) fn of(etb: &FwNode) -> Result<Self, Refusal> {
        let (mut node, mut tpiu) = (only_input(etb)?, None);
        if REPLICATORS.iter().any(|r| graph::is_compatible(&node, r)) {
            tpiu = find_tpiu(&node)?;
            node = only_input(&node)?;
        }
        // The ID decides, for the Zynq's tree calls its programmable funnel static.
        if !amba::has_id(&node, funnel::ID)? {
            return unsupported(&node, "is not a programmable funnel");
        }
        Ok(Self {
            ptms: find_ptms(&node)?,
            funnel: node,
            tpiu,
        })
    }

    /// Returns whether `node` is in the topology of any ETB.
    pub(crate) fn any_has(node: &FwNode) -> Result<bool> {
        let next = |etb: Option<&FwNode>| graph::next_compatible(etb, c"arm,coresight-etb10");
        for etb in iter::successors(next(None), |etb| next(Some(etb))) {
            match Self::of(&etb) {
                Ok(topology) if topology.has(node) => return Ok(true),
                Err(Refusal::Failed(error)) => return Err(error),
                _ => {}
            }
        }
        Ok(false)
    }

    fn has(&self, node: &FwNode) -> bool {
        let is_it = |member: &FwNode| ptr::eq(member, node);
        is_it(&self.funnel)
            || self.tpiu().is_some_and(is_it)
            || self.ptms().any(|(ptm, ..)| is_it(ptm))
    }

    /// Returns each PTM, with its CPU and its port of the funnel.
    pub(crate) fn ptms(&self) -> impl Iterator<Item = (&FwNode, CpuId, Port)> {
        self.ptms
            .iter()
            .map(|(ptm, cpu, port)| (&**ptm, *cpu, *port))
    }

    pub(crate) fn funnel(&self) -> &FwNode {
        &self.funnel
    }

    pub(crate) fn tpiu(&self) -> Option<&FwNode> {
        self.tpiu.as_deref()
    }
}
