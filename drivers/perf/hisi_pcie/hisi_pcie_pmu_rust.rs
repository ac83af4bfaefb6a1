// SPDX-License-Identifier: GPL-2.0

//! The PMU of a HiSilicon PCIe core.
//!
//! Limits of the hardware:
//!
//! - It has eight slots. Each has one event code and one set of filters, and two 64-bit counters
//!   for related figures, such as a total latency and the number of packets.
//! - It cannot sample, or tell which task caused traffic.
//! - Which events a version supports shows only once one is programmed.

mod config;
mod counters;
mod root_ports;

use config::{EXTENSION, LATENCY};
use counters::Counters;
use kernel::{
    device::Core,
    driver,
    irq::IrqRequest,
    pci::{self, IrqType, IrqTypes},
    prelude::*,
    str::CString,
    ModuleMetadata,
};
use rust_pmu::{
    api,
    engine::{Identity, UncorePmu},
    Sysfs,
};

/// Events whose counters are a number of 4-byte words and a time.
const BANDWIDTH: &[(&str, u64)] = &[
    ("rx_mwr", 0x0104),
    ("rx_mrd", 0x0804),
    ("rx_cpl", 0x2004),
    ("tx_mwr", 0x0105),
    ("tx_mrd", 0x0405),
    ("tx_cpl", 0x1005),
];

/// 4 / 2^20, exactly.
const MIB_PER_WORD: &str = "3.814697265625e-6";

fn add_events(sysfs: &mut Sysfs) -> Result {
    for (events, first, second) in [(LATENCY, "latency", "cnt"), (BANDWIDTH, "flux", "time")] {
        for &(name, code) in events {
            sysfs.event(fmt!("{name}_{first}"), fmt!("config={code:#x}"))?;
            sysfs.event(
                fmt!("{name}_{second}"),
                fmt!("config={:#x}", code | EXTENSION),
            )?;
        }
    }
    for &(name, code) in BANDWIDTH {
        sysfs.event(fmt!("{name}_flux_mib"), fmt!("config={code:#x}"))?;
        sysfs.event(fmt!("{name}_flux_mib.scale"), fmt!("{MIB_PER_WORD}"))?;
        sysfs.event(fmt!("{name}_flux_mib.unit"), fmt!("MiB"))?;
    }
    Ok(())
}

fn identity(counters: &Counters<'_>) -> Result<Identity> {
    let mut sysfs = Sysfs::default();
    sysfs.format(config::FORMAT)?;
    add_events(&mut sysfs)?;
    sysfs.file("identifier", fmt!("{:#x}", counters.version()))?;
    counters.root_ports().add_files(&mut sysfs)?;

    let (core, cluster) = counters.location();
    Ok(Identity {
        module: kernel::module::this_module::<LocalModule>(),
        name: CString::try_from_fmt(fmt!("hisi_pcie{cluster}_core{core}"))?,
        sysfs,
    })
}

struct HisiPciePmu<'bound> {
    // This holds the interrupt, so it is dropped first.
    _pmu: UncorePmu<Counters<'bound>>,
    _vectors: pci::IrqVectorRegistration<'bound>,
}

struct HisiPcieDriver;

kernel::pci_device_table!(
    PCI_TABLE,
    (),
    [(pci::DeviceId::from_id(pci::Vendor::HUAWEI, 0xa12d), ())]
);

impl pci::Driver for HisiPcieDriver {
    type IdInfo = ();
    type Data<'bound> = HisiPciePmu<'bound>;

    const ID_TABLE: pci::IdTable<()> = &PCI_TABLE;

    fn probe<'bound>(
        pdev: &'bound pci::Device<Core<'_>>,
        _: Option<&'bound ()>,
    ) -> impl PinInit<Self::Data<'bound>, Error> + 'bound {
        pdev.enable_device_mem()?;
        pdev.set_master();
        let counters = Counters::new(pdev)?;
        let identity = identity(&counters)?;
        let vectors = pdev.alloc_irq_vectors(1, 1, IrqTypes::default().with(IrqType::Msi))?;
        let irq = IrqRequest::from(vectors.index(0)?).irq();
        Ok(HisiPciePmu {
            // SAFETY: It is in the device's data, which is dropped on unbinding, before `_vectors`.
            _pmu: unsafe { UncorePmu::register(pdev.as_ref(), identity, counters, irq) }?,
            _vectors: vectors,
        })
    }
}

#[pin_data]
struct HisiPcieModule {
    #[pin]
    _driver: driver::Registration<pci::Adapter<HisiPcieDriver>>,
}

impl kernel::InPlaceModule for HisiPcieModule {
    fn init(module: &'static ThisModule) -> impl PinInit<Self, Error> {
        if api::pci::driver_is_bound(c"hisi_pcie_pmu") {
            pr_warn!("the C driver keeps the PMUs that it holds: rmmod hisi_pcie_pmu first\n");
        }
        try_pin_init!(Self {
            _driver <- driver::Registration::new(Self::NAME, module),
        })
    }
}

module! {
    type: HisiPcieModule,
    name: "hisi_pcie_pmu_rust",
    description: "HiSilicon PCIe PMU driver",
    license: "GPL",
}
