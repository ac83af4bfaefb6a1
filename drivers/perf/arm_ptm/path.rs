// SPDX-License-Identifier: GPL-2.0

//! The components from the PTMs to the ETB, started and stopped as one.

use crate::{
    etb::{Capture, Etb},
    formatter::FRAME_WORDS,
    funnel::{self, Funnel, Port},
    losses::Loss,
    ptm::{self, Model, Permission, Ptm, Settings},
    topology::{Refusal, Topology},
    tpiu::{self, Tpiu},
};
use kernel::{
    cpu::CpuId,
    device::{property::FwNode, Bound, Device},
    prelude::*,
};
use rust_pmu::api::{amba, log, platform::PowerReference, IrqsOff};

/// The PTM of one CPU.
pub(crate) struct Source<'a> {
    pub(crate) ptm: Ptm<'a>,
    /// Its place among the path's sources.
    pub(crate) index: u8,
    port: Port,
}

pub(crate) struct Path<'a> {
    sources: KVec<Source<'a>>,
    model: Model,
    funnel: Funnel<'a>,
    tpiu: Option<Tpiu<'a>>,
    etb: Etb<'a>,
    /// The ETB's device. The others have power whenever it has.
    device: &'a Device<Bound>,
}

impl<'a> Path<'a> {
    /// Claims the ETB and what feeds it.
    pub(crate) fn to(etb: amba::Device<'a>) -> Result<Self> {
        let device = etb.device();
        let topology = match Topology::of(device.fwnode().ok_or(ENODEV)?) {
            Ok(topology) => topology,
            Err(Refusal::Failed(error)) => return Err(error),
            Err(Refusal::Unsupported(node, reason)) => {
                dev_err!(device, "unsupported topology: {} {reason}\n", &*node);
                return Err(ENODEV);
            }
        };
        let supplier = |node: &FwNode, id| {
            etb.supplier(node, id)
                .inspect_err(|_| dev_info!(device, "{node} has no driver\n"))
        };

        let (mut sources, mut devices, mut model) = (KVec::new(), KVec::new(), None);
        for (index, (node, cpu, port)) in (0..).zip(topology.ptms()) {
            let device = supplier(node, ptm::ID)?;
            let ptm = Ptm::new(device, cpu)?;
            model = ptm.on_own_cpu(|| ptm.probe()).transpose()?.or(model);
            sources.push(Source { ptm, index, port }, GFP_KERNEL)?;
            devices.push(device, GFP_KERNEL)?;
        }
        let Some(model) = model else {
            dev_err!(device, "every CPU that has a PTM is offline\n");
            return Err(ENODEV);
        };
        devices.into_iter().try_for_each(|ptm| model.publish(ptm))?;
        let tpiu = |node| Tpiu::new(supplier(node, tpiu::ID)?);
        Ok(Self {
            sources,
            model,
            funnel: Funnel::new(supplier(topology.funnel(), funnel::ID)?)?,
            tpiu: topology.tpiu().map(tpiu).transpose()?,
            etb: Etb::new(etb)?,
            device,
        })
    }

    pub(crate) fn device(&self) -> &'a Device<Bound> {
        self.device
    }

    pub(crate) fn model(&self) -> Model {
        self.model
    }

    #[inline]
    pub(crate) fn etb(&self) -> &Etb<'a> {
        &self.etb
    }

    /// Returns each CPU that has a PTM, and the PTM's device.
    pub(crate) fn ptms(&self) -> impl Iterator<Item = (CpuId, &'a Device<Bound>)> + use<'a, '_> {
        self.sources.iter().map(|s| (s.ptm.cpu(), s.ptm.device()))
    }

    pub(crate) fn covers(&self, cpu: CpuId) -> bool {
        self.ptms().any(|(other, _)| other == cpu)
    }

    /// Returns the PTM of the current CPU.
    #[inline]
    pub(crate) fn local(&self, _: IrqsOff<'_>) -> Option<&Source<'a>> {
        let cpu = CpuId::current();
        self.sources.iter().find(|source| source.ptm.cpu() == cpu)
    }

    /// Makes the path ready for a recording, for as long as the result is kept. May sleep.
    pub(crate) fn power_up(&self) -> Result<PowerReference> {
        let power = PowerReference::new(self.device)?;
        self.etb.claim()?;
        self.funnel.claim()?;
        self.tpiu.iter().try_for_each(Tpiu::claim_and_stop)?;
        for source in &self.sources {
            let Some(claimed) = source.ptm.on_own_cpu(|| source.ptm.claim()) else {
                continue;
            };
            let reason = match claimed? {
                Permission::Nothing => "the chip forbids trace (NIDEN is low)",
                Permission::NonSecure if self.sees_nothing(source) => {
                    "the chip forbids trace in Secure state (SPNIDEN is low), where Linux runs"
                }
                _ => continue,
            };
            return Err(log::refuse(source.ptm.device(), EPERM, fmt!("{reason}")));
        }
        Ok(power)
    }

    /// Linux cannot ask which security state it is in, so this tries to trace a few of its
    /// branches. A CPU that is offline, or a path that does not answer, proves nothing.
    fn sees_nothing(&self, source: &Source<'_>) -> bool {
        let everything = Settings::new(0..!1, true, false);
        let trial = source.ptm.on_own_cpu(|| {
            let started = self.start(source, &everything);
            let (capture, loss) = self.stop(source);
            // One frame can hold a synchronisation and nothing else.
            started.is_ok() && loss.is_none() && capture.words() <= FRAME_WORDS
        });
        trial == Some(true)
    }

    /// Traces the current CPU, whose PTM is `source`, into an empty ETB. [`Self::stop`] must
    /// follow, even if this fails.
    pub(crate) fn start(&self, source: &Source<'_>, settings: &Settings) -> Result<(), Loss> {
        self.etb.start();
        self.funnel.select(Some(source.port));
        // The ID is what perf assumes unless it is told otherwise.
        let id = 0x10 + 2 * source.ptm.cpu().as_u32();
        source
            .ptm
            .start(settings, id as u8)
            .or(Err(Loss::PtmDidNotStart))
    }

    /// Stops the trace. Returns what the ETB holds of it, and why that is not all.
    pub(crate) fn stop(&self, Source { ptm, .. }: &Source<'_>) -> (Capture, Option<Loss>) {
        let (stopped, capture) = (ptm.stop(), self.etb.stop());
        ptm.power_down();
        self.funnel.select(None);
        match (stopped, capture) {
            // Such trace may end in the middle of a packet.
            (Err(error), _) if error == ENXIO => (Capture::EMPTY, Some(Loss::PtmWasReset)),
            (Err(_), _) => (Capture::EMPTY, Some(Loss::PtmDidNotStop)),
            (_, Err(_)) => (Capture::EMPTY, Some(Loss::EtbDidNotFlush)),
            (_, Ok(capture)) if capture.has_wrapped() => (capture, Some(Loss::EtbFull)),
            (Ok(overflow), Ok(capture)) => (capture, overflow.then_some(Loss::FifoFull)),
        }
    }

    /// Lets only the trace of the source with this `index` reach the ETB.
    pub(crate) fn select(&self, index: u32) {
        let source = self.sources.get(index as usize);
        self.funnel.select(source.map(|source| source.port));
    }

    /// Stops the ETB, whichever cores have traced into it, and switches the PTMs off. May sleep.
    pub(crate) fn stop_ring(&self) {
        for Source { ptm, .. } in &self.sources {
            ptm.on_own_cpu(|| ptm.switch_off());
        }
        self.funnel.select(None);
        // What it holds is of no use.
        let _ = self.etb.stop();
    }
}
