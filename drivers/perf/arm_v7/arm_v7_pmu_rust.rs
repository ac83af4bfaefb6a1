// SPDX-License-Identifier: GPL-2.0

//! The PMU of the ARMv7 Cortex-A cores.
//!
//! Limits of the hardware:
//!
//! - A CPU has a cycle counter and up to six event counters, all of 32 bits, which only that CPU
//!   can reach.
//! - The Cortex-A5, A8 and A9 count user and kernel mode alike.
//! - The Cortex-A8 and A9 can overflow without a flag or an interrupt.
//! - The secure world can switch the event counters off, and nothing says that it has.

mod cores;
mod counters;
mod cp15;
mod decode;
mod probe;

use cores::*;
use counters::{Counters, Gate};
use kernel::{device, driver, of, platform, prelude::*, str::CString, ModuleMetadata};
use rust_pmu::{
    api::{
        self,
        platform::{PowerReference, RuntimePm, Wiring},
    },
    engine::{CpuDescription, CpuPmu, Identity},
    Sysfs,
};

kernel::of_device_table!(
    OF_TABLE,
    &'static Core,
    [
        (of::DeviceId::new(c"arm,cortex-a5-pmu"), &CORTEX_A5),
        (of::DeviceId::new(c"arm,cortex-a7-pmu"), &CORTEX_A7),
        (of::DeviceId::new(c"arm,cortex-a8-pmu"), &CORTEX_A8),
        (of::DeviceId::new(c"arm,cortex-a9-pmu"), &CORTEX_A9),
        (of::DeviceId::new(c"arm,cortex-a12-pmu"), &CORTEX_A12),
        (of::DeviceId::new(c"arm,cortex-a15-pmu"), &CORTEX_A15),
        (of::DeviceId::new(c"arm,cortex-a17-pmu"), &CORTEX_A17),
    ]
);

/// The PMU has the name of the `claimed` core, as under the C driver.
fn identity(claimed: &Core, counters: &Counters) -> Result<Identity> {
    let usable = counters.event_slots().iter().count();
    let mut sysfs = Sysfs::default();
    sysfs.format(&[("event", "config:0-7")])?;
    sysfs.capability("event_counters", fmt!("{usable}"))?;
    let modes = if counters.gate() == Gate::UserOnly {
        "user"
    } else {
        "user kernel"
    };
    sysfs.capability("event_modes", fmt!("{modes}"))?;
    for (name, code) in counters.processor.events() {
        if usable != 0 || code == CPU_CYCLES {
            sysfs.event(fmt!("{name}"), fmt!("event=0x{code:02X}"))?;
        }
    }
    Ok(Identity {
        module: kernel::module::this_module::<LocalModule>(),
        name: CString::try_from(claimed.name)?,
        sysfs,
    })
}

struct ArmV7Pmu {
    // This uses the hardware, so it is dropped first.
    _pmu: CpuPmu<Counters>,
    _runtime_pm: RuntimePm,
}

struct ArmV7Driver;

impl platform::Driver for ArmV7Driver {
    type IdInfo = &'static Core;
    type Data<'bound> = ArmV7Pmu;

    const OF_ID_TABLE: Option<of::IdTable<Self::IdInfo>> = Some(&OF_TABLE);

    fn probe<'bound>(
        pdev: &'bound platform::Device<device::Core<'_>>,
        core: Option<&'bound Self::IdInfo>,
    ) -> impl PinInit<Self::Data<'bound>, Error> + 'bound {
        let core = *core.ok_or(ENODEV)?;
        let wiring = Wiring::of(pdev)?;
        let runtime_pm = RuntimePm::new(pdev.as_ref());
        // After the probe, the engine has the PMU powered while it is in use.
        let _power = PowerReference::new(pdev.as_ref())?;
        let counters = probe::counters(pdev.as_ref(), core, wiring.cpus())?;
        let identity = identity(core, &counters)?;
        let core = counters.processor.kind;
        let description = CpuDescription {
            wiring,
            mode_filter: core.is_pmu_v2,
            unreliable: core.loses_overflows,
        };
        Ok(ArmV7Pmu {
            // SAFETY: It is in the device's data, which is dropped on unbinding.
            _pmu: unsafe { CpuPmu::register(pdev.as_ref(), identity, counters, description) }?,
            _runtime_pm: runtime_pm,
        })
    }
}

#[pin_data]
struct ArmV7Module {
    #[pin]
    _driver: driver::Registration<platform::Adapter<ArmV7Driver>>,
}

impl kernel::InPlaceModule for ArmV7Module {
    fn init(module: &'static ThisModule) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            // A device that is taken is never probed, so loading would seem to have worked.
            _: {
                if api::platform::driver_is_bound(c"armv7-pmu") {
                    pr_err!(
                        "the C driver holds the PMU, and cannot be unbound. Boot with \
                         initcall_blacklist=armv7_pmu_driver_init, or build with \
                         CONFIG_ARM_V7_PMU=n if the kernel offers that choice\n"
                    );
                    Err(EBUSY)?
                }
            },
            _driver <- driver::Registration::new(Self::NAME, module),
        })
    }
}

module! {
    type: ArmV7Module,
    name: "arm_v7_pmu_rust",
    description: "ARMv7 Cortex-A PMU driver",
    license: "GPL",
}
