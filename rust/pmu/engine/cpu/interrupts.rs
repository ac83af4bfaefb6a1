// SPDX-License-Identifier: GPL-2.0

//! Requests a CPU PMU's interrupts, follows CPU hotplug, and tests that the interrupts arrive.

use super::{scope::Bank, CpuEngine, CpuHardware};
use crate::{
    api::{
        irq::{Line, PerCpuLine},
        platform::Interrupts,
        power::PowerHandler,
        relay::{RelayHandler, SharedLine},
        Cpu, CpusLocked, HotplugHandler, Instance, Pmu,
    },
    engine::{counting::Engine, Slots},
};
use kernel::{
    cpu::CpuId,
    prelude::*,
    sync::Arc,
    time::{delay::fsleep, Delta},
};

/// How many milliseconds a provoked overflow gets to interrupt.
const TRIAL_ROUNDS: u32 = 100;

enum Requested<H: CpuHardware> {
    None,
    PerCpu(PerCpuLine<CpuEngine<H>>),
    Lines(KVec<(CpuId, Line<CpuEngine<H>>)>),
    Shared(#[expect(dead_code, reason = "kept for its drop")] SharedLine<CpuEngine<H>>),
}

/// Readies the PMU and the interrupt of each CPU that comes online.
pub(super) struct Routing<H: CpuHardware> {
    instance: Arc<Instance<CpuEngine<H>>>,
    requested: Requested<H>,
}

impl<H: CpuHardware> Routing<H> {
    pub(super) fn new(
        instance: Arc<Instance<CpuEngine<H>>>,
        interrupts: &Interrupts,
    ) -> Result<Self> {
        let requested = match *interrupts {
            Interrupts::None => {
                use_timer(&instance);
                Requested::None
            }
            Interrupts::PerCpu(irq) => Requested::PerCpu(PerCpuLine::new(&instance, irq)?),
            Interrupts::Shared(irq) => {
                // The line is live at once, so what a boot loader has left must be silenced first.
                on_each_cpu(&instance, silence);
                Requested::Shared(SharedLine::new(instance.clone(), irq)?)
            }
            Interrupts::Lines(ref wired) => {
                let mut lines = KVec::new();
                for &(cpu, irq) in wired {
                    lines.push((cpu, Line::new(instance.clone(), irq, true)?), GFP_KERNEL)?;
                }
                Requested::Lines(lines)
            }
        };
        Ok(Self {
            instance,
            requested,
        })
    }

    /// Returns the text of `caps/overflow`.
    pub(super) fn name(&self) -> &'static str {
        match self.requested {
            Requested::None => "timer",
            Requested::Shared(_) => "shared-interrupt",
            Requested::PerCpu(_) | Requested::Lines(_) => "interrupt",
        }
    }

    fn line_of(&self, cpu: CpuId) -> Option<&Line<CpuEngine<H>>> {
        match &self.requested {
            Requested::Lines(lines) => lines.iter().find(|line| line.0 == cpu).map(|line| &line.1),
            _ => None,
        }
    }
}

// These run on the CPU in question, so `run_on` cannot fail.
impl<H: CpuHardware> HotplugHandler for Routing<H> {
    fn online(&self, id: CpuId, _: CpusLocked<'_>) {
        if !self.instance.covers(id) {
            return;
        }
        let _ = self.instance.run_on(id, |cpu| {
            cpu.data().watch.forget();
            restart(cpu);
            if let Requested::PerCpu(line) = &self.requested {
                line.enable(cpu.irqs());
            }
        });
        if let Some(line) = self.line_of(id) {
            line.route(id);
            line.enable();
        }
    }

    fn offline(&self, id: CpuId, _: CpusLocked<'_>, _: bool) {
        if !self.instance.covers(id) {
            return;
        }
        if let Some(line) = self.line_of(id) {
            line.disable();
        }
        let _ = self.instance.run_on(id, |cpu| {
            // Events may count for a moment yet. Nothing would clear a shared line for them.
            cpu.cancel_timer();
            cpu.data().watch.forget();
            cpu.pmu().hardware.allow_interrupts(cpu.irqs(), false);
            if let Requested::PerCpu(line) = &self.requested {
                line.disable(cpu.irqs());
            }
        });
    }
}

impl<H: CpuHardware> RelayHandler for CpuEngine<H> {
    fn expects_interrupt(bank: &Bank) -> bool {
        bank.on_trial.get() != 0
    }
}

/// Runs `work` on each of the PMU's CPUs that is online.
fn on_each_cpu<H: CpuHardware>(instance: &Instance<CpuEngine<H>>, work: fn(Cpu<'_, CpuEngine<H>>)) {
    for (id, _) in instance.per_cpu().filter(|cpu| instance.covers(cpu.0)) {
        let _ = instance.run_on(id, work);
    }
}

fn silence<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) {
    cpu.pmu().hardware.reset(cpu.irqs());
}

/// Resets the hardware under any events that it has.
fn restart<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) {
    Engine::power_down(cpu);
    Engine::power_up(cpu);
}

fn use_timer<H: CpuHardware>(instance: &Instance<CpuEngine<H>>) {
    instance.scope.timer_only.set(1);
    instance.scope.unreliable.set(Slots::ALL.0);
}

/// Returns whether an overflow on `id` interrupts it. An offline CPU gets the benefit of the doubt.
fn passes_trial<H: CpuHardware>(instance: &Instance<CpuEngine<H>>, id: CpuId, bank: &Bank) -> bool {
    bank.on_trial.set(1);
    let passed = (0..TRIAL_ROUNDS).any(|_| {
        // Once is not enough: the CPU may power down in idle, and lose the overflow.
        let online = instance.run_on(id, |cpu| {
            restart(cpu);
            bank.governor.time_next_interrupt();
            cpu.pmu().hardware.provoke_overflow(cpu.irqs());
        });
        if bank.on_trial.get() != 0 {
            fsleep(Delta::from_millis(1));
        }
        online.is_err() || bank.on_trial.get() == 0
    });
    let _ = instance.run_on(id, restart);
    bank.on_trial.set(0);
    passed
}

/// Returns whether overflows interrupt on all CPUs. If not, timers take over on all.
pub(super) fn test<H: CpuHardware>(instance: &Instance<CpuEngine<H>>) -> bool {
    if instance.scope.timer_only.get() != 0 {
        dev_info!(
            instance.device(),
            "no overflow interrupt, so sampling by timer\n"
        );
        return false;
    }
    let mut banks = instance.per_cpu().filter(|cpu| instance.covers(cpu.0));
    let Some((deaf, _)) = banks.find(|(id, bank)| !passes_trial(instance, *id, bank)) else {
        return true;
    };
    dev_warn!(
        instance.device(),
        "the overflow interrupt of CPU {} never arrives, so sampling by timer; \
         check the device tree\n",
        deaf.as_u32()
    );
    use_timer(instance);
    on_each_cpu(instance, restart);
    false
}
