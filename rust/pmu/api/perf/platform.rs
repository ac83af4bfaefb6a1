// SPDX-License-Identifier: GPL-2.0

//! What a device tree says of a CPU PMU: which CPUs have it, and how they interrupt.

use super::{cpus, device::raw_device, irq};
use crate::bindings;
use core::ptr;
use kernel::{
    cpu::CpuId,
    cpumask::Cpumask,
    device::{Bound, Device},
    error::to_result,
    platform,
    prelude::*,
    sync::aref::ARef,
};

/// Returns whether the platform driver called `name` holds any device.
pub fn driver_is_bound(name: &CStr) -> bool {
    // SAFETY: The bus is registered before any driver is.
    unsafe { super::device::driver_is_bound(&raw const bindings::platform_bus_type, name) }
}

/// How the CPUs' overflow interrupts reach the kernel.
pub(crate) enum Interrupts {
    None,
    /// One per-CPU interrupt.
    PerCpu(u32),
    /// A line for each CPU.
    Lines(KVec<(CpuId, u32)>),
    /// One line for all of them.
    Shared(u32),
}

impl Interrupts {
    pub(crate) fn are_edge_triggered(&self) -> bool {
        match self {
            Self::None => false,
            Self::PerCpu(irq) | Self::Shared(irq) => irq::is_edge_triggered(*irq),
            Self::Lines(lines) => lines.iter().any(|line| irq::is_edge_triggered(line.1)),
        }
    }
}

/// The CPUs of a PMU, and their interrupts.
pub struct Wiring {
    /// A list, since the kernel's `Cpumask` can be neither iterated nor sent between threads.
    cpus: KVec<CpuId>,
    interrupts: Interrupts,
}

fn collect<T>(items: impl Iterator<Item = T>) -> Result<KVec<T>> {
    let mut vector = KVec::new();
    for item in items {
        vector.push(item, GFP_KERNEL)?;
    }
    Ok(vector)
}

/// Returns whether all CPUs are of one kind, and only one PMU of the device tree names any.
#[cfg(CONFIG_OF)]
fn is_only_pmu() -> bool {
    let kind = |cpu| {
        // SAFETY: The CPUs of a device tree are never removed.
        let device = unsafe { kernel::cpu::from_cpu(cpu) }.ok()?;
        device
            .fwnode()?
            .property_read::<kernel::str::CString>(c"compatible")
            .optional()
    };
    let first = cpus::possible().next().and_then(kind);
    let is_alike = |cpu| kind(cpu).as_deref() == first.as_deref();
    let next = |node| {
        // SAFETY: The node is null, or the last result. The call drops that one's reference, and
        // the walk below goes on to the end.
        let next = unsafe {
            bindings::of_find_node_with_property(node, c"interrupt-affinity".as_char_ptr())
        };
        (!next.is_null()).then_some(next)
    };
    let pmus = core::iter::successors(next(ptr::null_mut()), |&node| next(node)).count();
    pmus == 1 && cpus::possible().all(is_alike)
}

#[cfg(not(CONFIG_OF))]
fn is_only_pmu() -> bool {
    false
}

impl Wiring {
    /// Reads `interrupts` and `interrupt-affinity`. CPUs that the system lacks are left out.
    pub fn of(pdev: &platform::Device<Bound>) -> Result<Self> {
        // `platform::Device` is a transparent wrapper of an `Opaque<platform_device>`.
        let raw: *mut bindings::platform_device = ptr::from_ref(pdev).cast_mut().cast();
        let device: &Device = pdev.as_ref();
        // SAFETY: The device is valid.
        let count = unsafe { bindings::platform_irq_count(raw) };
        to_result(count)?;

        let listed = device.fwnode().and_then(|node| {
            let entries = node.property_count_elem::<u32>(c"interrupt-affinity");
            entries.ok()
        });
        // Without a list, the interrupts are in the order of the CPUs.
        let cpu_at = |index: usize| match listed {
            // SAFETY: The device is valid, and any index may be asked for.
            Some(_) => CpuId::from_i32(unsafe {
                bindings::rust_pmu_affinity_cpu(raw_device(device), index as c_int)
            }),
            None => cpus::possible().nth(index),
        };
        let mut cpus = collect((0..listed.unwrap_or(cpus::possible().count())).filter_map(cpu_at))?;

        // Trees such as the i.MX7D's name only the first of the CPUs that share a line.
        if count == 1 && listed == Some(1) && is_only_pmu() {
            cpus = collect(cpus::possible())?;
        }

        let mut lines = KVec::new();
        let mut interrupts = Interrupts::None;
        for index in 0..count as u32 {
            let mut affinity = ptr::null();
            // SAFETY: The device is valid, and so is the place for the result.
            let irq = unsafe { bindings::platform_get_irq_affinity(raw, index, &raw mut affinity) };
            to_result(irq)?;
            let irq = irq as u32;
            if irq::is_per_cpu(irq) {
                if count != 1 {
                    dev_err!(device, "a per-CPU interrupt must be the only one\n");
                    return Err(EINVAL);
                }
                // SAFETY: On success, `affinity` is a mask that the interrupt controller keeps.
                let affinity = unsafe { Cpumask::from_raw(affinity) };
                cpus.retain(|cpu| affinity.test(*cpu));
                interrupts = Interrupts::PerCpu(irq);
            } else if count == 1 && cpus.len() > 1 {
                interrupts = Interrupts::Shared(irq);
            } else if let Some(cpu) = cpu_at(index as usize) {
                lines.push((cpu, irq), GFP_KERNEL)?;
            }
        }
        if count != 0 && matches!(interrupts, Interrupts::None) {
            cpus = collect(lines.iter().map(|line| line.0))?;
            interrupts = Interrupts::Lines(lines);
        }

        cpus.sort_unstable_by_key(CpuId::as_u32);
        if cpus.windows(2).any(|pair| pair[0] == pair[1]) {
            dev_err!(device, "interrupt-affinity names a CPU twice\n");
            return Err(EINVAL);
        }
        if cpus.is_empty() {
            return Err(ENODEV);
        }
        Ok(Self { cpus, interrupts })
    }

    /// Returns the PMU's CPUs, in ascending order.
    pub fn cpus(&self) -> &[CpuId] {
        &self.cpus
    }

    pub(crate) fn interrupts(&self) -> &Interrupts {
        &self.interrupts
    }
}

/// Keeps runtime PM enabled for a device, so that its parents and power domain can go off while
/// nothing has a [`PowerReference`].
pub struct RuntimePm(ARef<Device>);

impl RuntimePm {
    /// Enables runtime PM for `device`.
    pub fn new(device: &Device<Bound>) -> Self {
        // SAFETY: The device is valid.
        unsafe { bindings::rust_pmu_runtime_pm_enable(raw_device(device)) };
        Self(device.into())
    }
}

impl Drop for RuntimePm {
    fn drop(&mut self) {
        // SAFETY: `new` enabled it.
        unsafe { bindings::rust_pmu_runtime_pm_disable(raw_device(&self.0)) };
    }
}

/// A runtime-PM reference, which keeps a device's parents and power domain on. TI's debug
/// subsystem leaves the PMU without a clock otherwise.
pub struct PowerReference(ARef<Device>);

impl PowerReference {
    /// Resumes `device`, unless it has no runtime PM. May sleep, as may dropping the result.
    pub fn new(device: &Device) -> Result<Self> {
        // SAFETY: The device is valid.
        let status = unsafe { bindings::rust_pmu_runtime_pm_get(raw_device(device)) };
        // The reference has been taken even if resuming has failed.
        let this = Self(device.into());
        match to_result(status) {
            Err(error) if error != EACCES => Err(error),
            _ => Ok(this),
        }
    }
}

impl Drop for PowerReference {
    fn drop(&mut self) {
        // SAFETY: `new` took the reference.
        unsafe { bindings::rust_pmu_runtime_pm_put(raw_device(&self.0)) };
    }
}
