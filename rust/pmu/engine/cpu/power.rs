// SPDX-License-Identifier: GPL-2.0

//! Carries events across a CPU's loss of power, and with it of the PMU's registers.

use super::{CpuEngine, CpuHardware};
use crate::{
    api::{power::PowerHandler, Cpu, Pmu},
    engine::counting::Phase,
};

impl<H: CpuHardware> PowerHandler for CpuEngine<H> {
    fn power_down(cpu: Cpu<'_, Self>) {
        Self::disable(cpu);
        for event in cpu.all_events() {
            // An event that the core has throttled must stay stopped.
            event.with_state(|state| state.scope.asleep = state.phase != Phase::Stopped);
            Self::stop(event);
        }
    }

    fn power_up(cpu: Cpu<'_, Self>) {
        let this = cpu.pmu();
        if !this.covers(cpu.id()) {
            return;
        }
        let interrupts = this.scope.timer_only.get() == 0 && !cpu.data().watch.holds_interrupts();
        this.hardware.reset(cpu.irqs());
        this.hardware.allow_interrupts(cpu.irqs(), interrupts);
        for event in cpu.all_events() {
            Self::program(cpu, event);
            if event.with_state(|state| state.scope.asleep) == Some(true) {
                Self::start(cpu, event);
                event.with_state(|state| state.scope.asleep = false);
            }
        }
        Self::enable(cpu);
    }
}
