// SPDX-License-Identifier: GPL-2.0

//! Carries events across a CPU's loss of power, and with it of the PMU's registers.

use super::{engine::CpuEngine, hardware::CpuHardware};
use crate::api::{
    cpus,
    platform::PowerReference,
    power::PowerHandler,
    user_access::{self, Setting, UserAccessHandler},
    Cpu, CpusLocked, Instance, Pmu,
};

impl<H: CpuHardware> PowerHandler for CpuEngine<H> {
    fn power_down(cpu: Cpu<'_, Self>) {
        cpu.data()
            .user_access
            .close_and_save(&cpu.pmu().hardware, cpu.irqs());
        Self::disable(cpu);
        for event in cpu.all_events() {
            event.with_state(|state| state.suspend(event));
        }
    }

    /// Timers cannot be set yet during a system's resume, so the timer keeps the time that it has.
    fn power_up(cpu: Cpu<'_, Self>) {
        let (this, irqs) = (cpu.pmu(), cpu.irqs());
        if !this.covers(cpu.id()) {
            return;
        }
        let online = cpu.data().online.get();
        let setting = if online {
            user_access::setting()
        } else {
            Setting::Off
        };
        this.hardware.reset(irqs);
        cpu.data()
            .user_access
            .restore(&this.hardware, irqs, setting);
        for event in cpu.all_events() {
            Self::add(cpu, event, true);
            event.with_state(|state| state.resume(event));
        }
        Self::enable(cpu);
    }
}

/// Resets the hardware under any events that it has.
pub(super) fn restart<H: CpuHardware>(cpu: Cpu<'_, CpuEngine<H>>) {
    CpuEngine::power_down(cpu);
    CpuEngine::power_up(cpu);
}

impl<H: CpuHardware> UserAccessHandler for CpuEngine<H> {
    fn setting_changed(this: &Instance<Self>) {
        let mut kept = this.user_power.lock();
        // A cycle counter that runs freely needs its power domain, as an event does.
        let power = PowerReference::new(this.device()).ok();
        CpusLocked::with(|| {
            for id in cpus::online() {
                // A program that had access may have left anything in the registers. The CPU
                // stays online under the lock, so this cannot fail.
                let _ = this.run_on(id, restart);
            }
        });
        *kept = power.filter(|_| user_access::setting() == Setting::CycleCounter);
    }
}
