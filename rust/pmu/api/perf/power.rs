// SPDX-License-Identifier: GPL-2.0

//! Tells a PMU when its CPU is powered down in idle or suspend.

use super::{
    instance::Instance,
    irqs_off::IrqsOff,
    notifier::{Chain, Notifier},
    pmu::Pmu,
    this_cpu::Cpu,
};
use crate::bindings;
use kernel::prelude::*;

/// A PMU whose registers are lost with its CPU's power.
pub(crate) trait PowerHandler: Pmu {
    /// May run again before `power_up` does.
    fn power_down(cpu: Cpu<'_, Self>);

    /// Also runs if powering down failed.
    fn power_up(cpu: Cpu<'_, Self>);
}

/// Keeps a [`PowerHandler`] installed.
pub(crate) type PowerNotifier<P> = Notifier<P, CpuPm>;

pub(crate) struct CpuPm;

impl<P: PowerHandler> Chain<P> for CpuPm {
    const REGISTER: unsafe extern "C" fn(*mut bindings::notifier_block) -> c_int =
        bindings::rust_pmu_cpu_pm_register;
    const UNREGISTER: unsafe extern "C" fn(*mut bindings::notifier_block) =
        bindings::rust_pmu_cpu_pm_unregister;

    unsafe fn notify(instance: &Instance<P>, action: c_ulong) {
        // SAFETY: This chain runs with interrupts off.
        let cpu = instance.cpu(unsafe { IrqsOff::assume() });
        match action as u32 {
            bindings::cpu_pm_event_CPU_PM_ENTER => P::power_down(cpu),
            bindings::cpu_pm_event_CPU_PM_EXIT | bindings::cpu_pm_event_CPU_PM_ENTER_FAILED => {
                P::power_up(cpu)
            }
            _ => {}
        }
    }
}
