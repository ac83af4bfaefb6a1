// SPDX-License-Identifier: GPL-2.0

//! Performance monitoring units for the perf subsystem.
//!
//! C header: [`include/linux/perf_event.h`](srctree/include/linux/perf_event.h)
//!
//! | Here | In C |
//! |---|---|
//! | [`api::Pmu`] | the callbacks of `struct pmu` |
//! | [`api::Instance`], [`api::Registration`] | the `struct pmu`, and `perf_pmu_register` |
//! | [`api::NewEvent`], [`api::Event`] | a `struct perf_event` in `event_init`, and on a CPU |
//! | [`engine::CpuHardware`] | the callbacks of `struct arm_pmu` |
//!
//! Each layer calls only those below it:
//!
//! - A driver knows registers and event numbers.
//! - The [`engine`] knows events, groups, slots, overflows and samples.
//! - `logic` is the engine's arithmetic, and [`api`] makes `struct pmu` and the kernel's services
//!   safe to use. Neither knows of the other.
//!
//! # Examples
//!
//! A whole driver, for a bus monitor with four 32-bit counters and no interrupt:
//!
//! ```no_run
//! use kernel::{
//!     device::Core,
//!     io::{mem::IoMem, Io},
//!     of, platform,
//!     prelude::*,
//!     str::CString,
//! };
//! use rust_pmu::{
//!     engine::{Hardware, Identity, Request, Slot, Slots, UncoreHardware, UncorePmu},
//!     Attr, IrqsOff, Sysfs,
//! };
//!
//! const CONTROL: usize = 0x00;
//! const SELECT: usize = 0x10;
//! const COUNT: usize = 0x20;
//!
//! struct Monitor<'a>(IoMem<'a, 0x30>);
//!
//! impl Hardware for Monitor<'_> {
//!     type SlotConfig = u8;
//!     const COUNTER_BITS: u32 = 32;
//!
//!     fn decode(&self, attr: &Attr) -> Result<Request<u8>> {
//!         let config = attr.config.try_into()?;
//!         Ok(Request { config, slots: Slots::below(4), counter: 0 })
//!     }
//!
//!     fn program(&self, _: IrqsOff<'_>, slot: Slot, event: u8) -> bool {
//!         self.0.write32(event.into(), SELECT + 4 * (slot.index() % 4));
//!         true
//!     }
//!
//!     fn release(&self, irqs: IrqsOff<'_>, slot: Slot) {
//!         self.program(irqs, slot, 0);
//!     }
//!
//!     fn read(&self, _: IrqsOff<'_>, slot: Slot, _counter: u8) -> u64 {
//!         self.0.read32(COUNT + 4 * (slot.index() % 4)).into()
//!     }
//!
//!     fn run(&self, _: IrqsOff<'_>) {
//!         self.0.write32(1, CONTROL);
//!     }
//!
//!     fn freeze(&self, _: IrqsOff<'_>) {
//!         self.0.write32(0, CONTROL);
//!     }
//! }
//!
//! impl UncoreHardware for Monitor<'_> {}
//!
//! struct Driver;
//!
//! kernel::of_device_table!(OF_TABLE, (), [(of::DeviceId::new(c"example,bus-monitor"), ())]);
//!
//! impl platform::Driver for Driver {
//!     type IdInfo = ();
//!     type Data<'bound> = UncorePmu<Monitor<'bound>>;
//!     const OF_ID_TABLE: Option<of::IdTable<()>> = Some(&OF_TABLE);
//!
//!     fn probe<'bound>(
//!         pdev: &'bound platform::Device<Core<'_>>,
//!         _: Option<&'bound ()>,
//!     ) -> impl PinInit<Self::Data<'bound>, Error> + 'bound {
//!         let monitor = Monitor(pdev.io_request_by_index(0).ok_or(ENODEV)?.iomap_sized()?);
//!
//!         let mut sysfs = Sysfs::default();
//!         sysfs.format(&[("event", "config:0-7")])?;
//!         for (name, code) in [("reads", 1), ("writes", 2)] {
//!             sysfs.event(fmt!("{name}"), fmt!("event={code}"))?;
//!         }
//!         let identity = Identity {
//!             module: kernel::module::this_module::<LocalModule>(),
//!             name: CString::try_from(c"bus_monitor")?,
//!             sysfs,
//!         };
//!         // SAFETY: The result is the device's data, which is dropped on unbinding.
//!         unsafe { UncorePmu::register_without_interrupt(pdev.as_ref(), identity, monitor) }
//!     }
//! }
//!
//! kernel::module_platform_driver! {
//!     type: Driver,
//!     name: "bus_monitor",
//!     description: "An example PMU",
//!     license: "GPL",
//! }
//! # fn main() {}
//! ```

pub mod api;
mod bindings;
pub mod engine;
#[cfg(kunit_tests)]
mod kunit;
mod logic;
mod slot;

pub use api::{Attr, IrqsOff, Sysfs};

use kernel::prelude::*;

module! {
    type: Library,
    name: "rust_pmu",
    description: "Library for PMU drivers in Rust",
    license: "GPL",
}

struct Library {
    #[cfg(CONFIG_ARM_PMU_ENTRY_HOOK)]
    _entry_hook: api::entry_hook::Lingering,
    _hotplug: api::hotplug::State,
    #[cfg(unpatched)]
    _reaper: api::Reaper,
}

impl kernel::Module for Library {
    fn init(_: &'static ThisModule) -> Result<Self> {
        // SAFETY: The drivers come after the library, which is initialised once.
        unsafe { api::branch::init() };
        pr_info!(
            "{} sample delivery, with: {}\n",
            api::sample::DELIVERY,
            api::sample::ACTIONS
        );
        // SAFETY: A module is initialised once, and before the drivers that use it.
        unsafe { api::user_access::init() };
        Ok(Self {
            #[cfg(CONFIG_ARM_PMU_ENTRY_HOOK)]
            // SAFETY: As above.
            _entry_hook: unsafe { api::entry_hook::Lingering::new() },
            _hotplug: api::hotplug::State::new()?,
            #[cfg(unpatched)]
            _reaper: api::Reaper::new()?,
        })
    }
}
