// SPDX-License-Identifier: GPL-2.0

//! Program trace on the Cortex-A9, as the PMU `cs_etm`, and as branch stacks for the CPU's own PMU.
//!
//! Limits of the hardware:
//!
//! - All cores share one buffer of a few KiB, the ETB. It has no interrupt, and can be read only
//!   while it is stopped.
//! - A PTM knows addresses, but neither tasks nor processor modes.

mod caveats;
mod component;
mod decode;
mod etb;
mod formatter;
mod funnel;
mod hardware;
mod lease;
mod losses;
mod options;
mod pace;
mod path;
mod ptm;
mod recorder;
mod records;
mod ring;
mod stacks;
mod topology;
mod tpiu;
mod turns;

use hardware::Hardware;
use kernel::{
    device_id::IdTable,
    driver,
    prelude::*,
    str::CString,
    sync::atomic::{Acquire, Atomic, Release},
    ModuleMetadata,
};
use path::Path;
use recorder::Recorder;
use rust_pmu::{
    api::{amba, branch, Features, Instance, Registration},
    Sysfs,
};
use stacks::Stacks;
use topology::Topology;

/// The trace bus's clock.
const BUS_CLOCK: &CStr = c"atclk";

fn refuse_beside_c_drivers() -> Result {
    if amba::coresight_is_loaded() {
        pr_err!("the C drivers hold cs_etm and its devices: rmmod them and coresight first\n");
        return Err(EBUSY);
    }
    Ok(())
}

/// The right to the name `cs_etm`, which is the only one that perf knows.
struct Name(());

static NAME_IS_TAKEN: Atomic<bool> = Atomic::new(false);

impl Name {
    fn take(etb: amba::Device<'_>) -> Result<Self> {
        refuse_beside_c_drivers()?;
        if NAME_IS_TAKEN.xchg(true, Acquire) {
            dev_err!(etb.device(), "unsupported topology: a second ETB\n");
            return Err(EBUSY);
        }
        Ok(Self(()))
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        NAME_IS_TAKEN.store(false, Release);
    }
}

struct CsEtm<'bound> {
    _stacks: branch::Registration<'bound>,
    _pmu: Registration<Recorder<'bound>>,
    _name: Name,
}

/// Binds the ETB, and makes the PMU of it and of what is upstream.
struct SinkDriver;

kernel::module_device_table!("amba", amba::DeviceId, SINK_TABLE, @none, [etb::ID]);

impl amba::Driver for SinkDriver {
    type Data<'bound> = CsEtm<'bound>;

    const ID_TABLE: &'static dyn IdTable<amba::DeviceId, ()> = &SINK_TABLE;

    const POWER_ON_DEMAND: bool = true;

    fn probe(etb: amba::Device<'_>) -> Result<CsEtm<'_>> {
        let name = Name::take(etb)?;
        etb.enable_optional_clock(BUS_CLOCK)?;
        let (device, hardware) = (etb.device(), Hardware::new(Path::to(etb)?)?);

        let mut sysfs = Sysfs::default();
        sysfs.format(options::FORMAT)?;
        let sink = options::SINK_ID;
        sysfs.add(Some(c"sinks"), fmt!("{}", device.name()), fmt!("{sink:#x}"))?;

        let recorder = Recorder::new(hardware.clone());
        // SAFETY: Only the registration keeps it. That is in the device's data, which is dropped
        // on unbinding.
        let recorder = unsafe { Instance::new(device, recorder) }?;
        let module = kernel::module::this_module::<LocalModule>();
        let pmu_name = CString::try_from(c"cs_etm")?;
        let pmu = recorder.register(module, pmu_name, Features::TRACE, sysfs)?;
        let path = &hardware.path;
        for (cpu, ptm) in path.ptms() {
            pmu.link(fmt!("cpu{}", cpu.as_u32()), ptm)?;
        }

        let stacks = Stacks::new(hardware.clone())?;
        // SAFETY: The result is in the device's data too.
        let stacks = unsafe { branch::Registration::new(stacks) }?;

        let (ptms, bytes) = (path.ptms().count(), path.etb().size());
        dev_info!(device, "cs_etm: {ptms} PTM(s), {bytes} bytes of buffer\n");
        Ok(CsEtm {
            _stacks: stacks,
            _pmu: pmu,
            _name: name,
        })
    }
}

/// Binds the other components of a path, so that [`SinkDriver`] can have them powered and clocked.
struct PathDriver;

kernel::module_device_table!(
    "amba", amba::DeviceId, PATH_TABLE, @none, [ptm::ID, funnel::ID, tpiu::ID]
);

impl amba::Driver for PathDriver {
    type Data<'bound> = ();

    const ID_TABLE: &'static dyn IdTable<amba::DeviceId, ()> = &PATH_TABLE;

    // Unbinding one of these would unbind the ETB, and binding it again would not undo that.
    const BIND_FILES: bool = false;

    const POWER_ON_DEMAND: bool = true;

    fn probe(device: amba::Device<'_>) -> Result {
        // Many chips have these parts in other arrangements, which are for the C drivers.
        if !Topology::any_has(device.device().fwnode().ok_or(ENODEV)?)? {
            dev_info!(
                device.device(),
                "left alone: on no supported path to an ETB\n"
            );
            return Err(ENODEV);
        }
        device.enable_optional_clock(BUS_CLOCK)
    }
}

#[pin_data]
struct ArmPtmModule {
    #[pin]
    _sink: driver::Registration<amba::Adapter<SinkDriver>>,
    #[pin]
    _path: driver::Registration<amba::Adapter<PathDriver>>,
}

impl kernel::InPlaceModule for ArmPtmModule {
    fn init(module: &'static ThisModule) -> impl PinInit<Self, Error> {
        // In this order the ETB's probe is not deferred, and the PMU is there after `insmod`.
        try_pin_init!(Self {
            _: { refuse_beside_c_drivers()? },
            _path <- driver::Registration::new(c"arm_ptm_rust_path", module),
            _sink <- driver::Registration::new(Self::NAME, module),
        })
    }
}

module! {
    type: ArmPtmModule,
    name: "arm_ptm_rust",
    description: "Cortex-A9 program trace driver",
    license: "GPL",
}
