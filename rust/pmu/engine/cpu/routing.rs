// SPDX-License-Identifier: GPL-2.0

//! Requests a CPU PMU's interrupts, and readies each CPU that comes online.
//!
//! Device trees are often wrong about these interrupts. So a CPU gets one only after an overflow
//! has been seen to raise it, which is tested when the CPU first comes online.

use super::{engine::CpuEngine, hardware::CpuHardware, interrupt, power};
use crate::{
    api::{
        irq::{Line, PerCpuLine},
        platform::{Interrupts, PowerReference},
        relay::SharedLine,
        CpusLocked, HotplugHandler, Instance, Pmu, Shared,
    },
    logic::units::Nanos,
    slot::Slots,
};
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::Arc,
    time::{delay::fsleep, Delta},
};

/// How many milliseconds an overflow gets to interrupt.
const TIMEOUT_MILLIS: u32 = 100;

/// An interrupt line of one CPU.
struct OwnLine<H: CpuHardware> {
    irq: u32,
    line: Line<CpuEngine<H>>,
    /// The CPU that the device tree names, and the one that has been seen to raise it.
    listed: CpuId,
    owner: Shared<Option<CpuId>>,
}

pub(super) struct Routing<H: CpuHardware> {
    instance: Arc<Instance<CpuEngine<H>>>,
    /// For each of the PMU's CPUs, whether it has an interrupt that works, once that is known.
    tested: KVec<(CpuId, Shared<bool>, Shared<bool>)>,
    // The interrupts are of one of these three kinds.
    lines: KVec<OwnLine<H>>,
    per_cpu: Option<PerCpuLine<CpuEngine<H>>>,
    shared: Option<SharedLine<CpuEngine<H>>>,
}

impl<H: CpuHardware> Routing<H> {
    pub(super) fn new(
        instance: &Arc<Instance<CpuEngine<H>>>,
        interrupts: &Interrupts,
    ) -> Result<Self> {
        let mut this = Self {
            instance: instance.clone(),
            tested: KVec::new(),
            lines: KVec::new(),
            per_cpu: None,
            shared: None,
        };
        for &id in &instance.cpus {
            this.tested
                .push((id, Shared::new(false), Shared::new(false)), GFP_KERNEL)?;
            // What a boot loader has left could hold a line high.
            let _ = instance.run_on(id, |cpu| cpu.pmu().hardware.reset(cpu.irqs()));
        }
        match *interrupts {
            Interrupts::None => {
                dev_info!(
                    instance.device(),
                    "no overflow interrupt, so sampling by timer\n"
                );
                this.tested.clear();
            }
            Interrupts::PerCpu(irq) => {
                this.per_cpu = Some(PerCpuLine::new(instance, irq, &instance.cpus)?)
            }
            Interrupts::Shared(irq) => this.shared = Some(SharedLine::new(instance.clone(), irq)?),
            Interrupts::Lines(ref lines) => {
                for &(listed, irq) in lines {
                    let line = OwnLine {
                        irq,
                        line: Line::new(instance, irq, true)?,
                        listed,
                        owner: Shared::new(None),
                    };
                    this.lines.push(line, GFP_KERNEL)?;
                }
            }
        }
        Ok(this)
    }

    fn line_of(&self, id: CpuId) -> Option<&Line<CpuEngine<H>>> {
        let own = self.lines.iter().find(|own| own.owner.get() == Some(id))?;
        Some(&own.line)
    }

    /// Returns whether an overflow on the CPU raises an interrupt that is enabled.
    fn overflow_interrupts(&self, id: CpuId) -> bool {
        let provoke = |first: bool| {
            self.instance.run_on(id, |cpu| {
                let (hardware, awaits) = (&cpu.pmu().hardware, &cpu.data().awaits_interrupt);
                awaits.set(first || awaits.get());
                // An event can arrive before the CPU is quite online, and must not be disturbed.
                if awaits.get() && cpu.occupied().is_empty() {
                    hardware.reset(cpu.irqs());
                    hardware.allow_interrupts(cpu.irqs(), Slots::ALL);
                    hardware.provoke_overflow(cpu.irqs());
                }
                awaits.get()
            })
        };
        // One overflow is not enough: the CPU may power down in idle, and lose it.
        let has_come = (0..=TIMEOUT_MILLIS).any(|round| {
            let awaits = provoke(round == 0) == Ok(true);
            if awaits {
                fsleep(Delta::from_millis(1));
            }
            !awaits
        });
        let _ = self.instance.run_on(id, |cpu| {
            cpu.data().awaits_interrupt.set(false);
            power::restart(cpu);
        });
        has_come
    }

    /// Finds the line that the CPU raises among those that no other CPU has, and gives it that.
    fn claim_line(&self, id: CpuId) -> bool {
        let free = |listed: bool| {
            let is_free =
                move |own: &&OwnLine<H>| own.owner.get().is_none() && (own.listed == id) == listed;
            self.lines.iter().filter(is_free)
        };
        let Some(own) = Iterator::chain(free(true), free(false)).find(|own| {
            own.line.move_to(id);
            let raises = self.overflow_interrupts(id);
            own.line.set_enabled(false);
            raises
        }) else {
            return false;
        };
        own.owner.set(Some(id));
        if own.listed != id {
            dev_warn!(
                self.instance.device(),
                "CPU {} raises IRQ {}, which is listed for CPU {}; check the device tree\n",
                id.as_u32(),
                own.irq,
                own.listed.as_u32()
            );
        }
        true
    }

    /// Returns whether the CPU has an interrupt that works.
    fn test(&self, id: CpuId) -> bool {
        let Some((_, known, works)) = self.tested.iter().find(|entry| entry.0 == id) else {
            return false;
        };
        if !known.get() {
            let _power = PowerReference::new(self.instance.device());
            works.set(match self.per_cpu.is_some() || self.shared.is_some() {
                true => self.overflow_interrupts(id),
                false => self.claim_line(id),
            });
            known.set(true);
            if !works.get() {
                dev_warn!(
                    self.instance.device(),
                    "the overflow interrupt of CPU {} never arrives, so it samples by timer; \
                     check the device tree\n",
                    id.as_u32()
                );
            }
        }
        works.get()
    }
}

// These run on the CPU in question, so `run_on` cannot fail.
impl<H: CpuHardware> HotplugHandler for Routing<H> {
    fn online(&self, id: CpuId, _: CpusLocked<'_>) {
        if !self.instance.covers(id) {
            return;
        }
        let _ = self.instance.run_on(id, |cpu| {
            // The registers are junk after a reset, and could hold a line high.
            power::restart(cpu);
            self.per_cpu.iter().for_each(|line| line.enable(cpu.irqs()));
        });
        let has_interrupt = self.test(id);
        let _ = self.instance.run_on(id, |cpu| {
            let data = cpu.data();
            // A timer that was set as the CPU went offline has fired elsewhere.
            data.timer.cancel(cpu);
            data.load.muted.set(Slots::NONE);
            data.online.set(true);
            data.has_interrupt.set(has_interrupt);
            power::restart(cpu);
            if !cpu.occupied().is_empty() {
                data.timer.expire_within(cpu, Nanos(0));
            }
        });
        if let Some(line) = self.line_of(id) {
            line.move_to(id);
        }
    }

    fn offline(&self, id: CpuId, _: CpusLocked<'_>, removing: bool) {
        if !self.instance.covers(id) {
            return;
        }
        self.line_of(id).inspect(|line| line.set_enabled(false));
        let _ = self.instance.run_on(id, |cpu| {
            let (data, hardware, irqs) = (cpu.data(), &cpu.pmu().hardware, cpu.irqs());
            data.timer.cancel(cpu);
            data.online.set(false);
            // Events may count for a moment yet. Nothing would clear a shared line for them.
            data.has_interrupt.set(false);
            interrupt::update_enables(cpu);
            self.per_cpu.iter().for_each(|line| line.disable(irqs));
            data.user_access.close_and_save(hardware, irqs);
            if removing {
                hardware.reset(irqs);
            }
        });
    }
}
