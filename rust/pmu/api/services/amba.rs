// SPDX-License-Identifier: GPL-2.0

//! As much of the AMBA bus as a trace driver needs.
//!
//! C header: [`include/linux/amba/bus.h`](srctree/include/linux/amba/bus.h)

use super::{
    device::raw_device,
    graph::raw_node,
    sysfs::{Groups, Sysfs},
};
use crate::bindings;
use core::{marker::PhantomData, mem::offset_of, ptr};
use kernel::{
    clk::OptionalClk,
    device::{self, property::FwNode, Bound},
    device_id::{IdTable, RawDeviceId},
    devres, driver,
    error::{from_err_ptr, from_result, to_result},
    io::{Mmio, MmioRaw, Region},
    prelude::*,
    sync::aref::ARef,
    types::Opaque,
};

/// Returns whether the C CoreSight framework is there. Each of its drivers needs it.
pub fn coresight_is_loaded() -> bool {
    // SAFETY: It has no requirements.
    unsafe { bindings::rust_pmu_coresight_is_loaded() }
}

/// A peripheral ID: a `struct amba_id` without data.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DeviceId {
    id: u32,
    mask: u32,
    data: usize,
}

kernel::static_assert!(size_of::<DeviceId>() == size_of::<bindings::amba_id>());
kernel::static_assert!(offset_of!(DeviceId, mask) == offset_of!(bindings::amba_id, mask));

// SAFETY: It is its own raw type.
unsafe impl RawDeviceId for DeviceId {
    type RawType = Self;
}

impl DeviceId {
    /// Matches every revision of the part with this designer and number.
    pub const fn new(id: u32) -> Self {
        let mask = 0xf_ffff;
        Self {
            id: id & mask,
            mask,
            data: 0,
        }
    }
}

/// A reference to a device on the bus.
struct OnBus(ARef<device::Device>);

impl OnBus {
    fn at(node: &FwNode) -> Option<Self> {
        // SAFETY: The node is valid, and is what that function matches. The search takes a
        // reference to its result, and `Device` is a transparent wrapper of the C struct.
        unsafe {
            let found = bindings::bus_find_device(
                &raw const bindings::amba_bustype,
                ptr::null_mut(),
                raw_node(node).cast(),
                Some(bindings::device_match_fwnode),
            );
            ptr::NonNull::new(found).map(|found| Self(ARef::from_raw(found.cast())))
        }
    }

    fn as_raw(&self) -> *mut bindings::amba_device {
        // SAFETY: Each device on the bus is that field of an AMBA device.
        unsafe { kernel::container_of!(raw_device(&self.0), bindings::amba_device, dev) }
    }

    fn has_id(&self, id: DeviceId) -> Result<bool> {
        // SAFETY: We hold the device.
        match unsafe { (&raw const (*self.as_raw()).periphid).read_volatile() } {
            // The bus reads an ID once the device's clock and power domain have drivers.
            0 => Err(EPROBE_DEFER),
            found => Ok(found & id.mask == id.id),
        }
    }

    fn is_bound(&self) -> bool {
        // SAFETY: We hold the device.
        let status = unsafe { (&raw const (*raw_device(&self.0)).links.status).read_volatile() };
        status == bindings::dl_dev_state_DL_DEV_DRIVER_BOUND
    }
}

/// Returns whether `node` is an AMBA device with this ID. Fails with `EPROBE_DEFER` if the bus
/// cannot tell yet.
pub fn has_id(node: &FwNode, id: DeviceId) -> Result<bool> {
    OnBus::at(node).map_or(Ok(false), |device| device.has_id(id))
}

/// A clock that has been prepared and enabled.
struct RunningClock(OptionalClk);

impl Drop for RunningClock {
    fn drop(&mut self) {
        self.0.disable_unprepare();
    }
}

/// An AMBA device that is in the hands of one driver for `'bound`.
///
/// # Invariants
///
/// `raw` stays bound for as long as `owner`, which is the device itself or its consumer.
#[derive(Clone, Copy)]
pub struct Device<'bound> {
    raw: *mut bindings::amba_device,
    owner: &'bound device::Device<Bound>,
}

impl<'bound> Device<'bound> {
    /// Returns the generic device.
    pub fn device(self) -> &'bound device::Device<Bound> {
        // SAFETY: By the invariant, it is valid and bound for `'bound`.
        unsafe { device::Device::from_raw(&raw mut (*self.raw).dev) }
    }

    /// Reserves and maps the registers. Fails with `EBUSY` if a driver has done so already.
    pub fn map<const SIZE: usize>(self) -> Result<Mmio<'bound, Region<SIZE>>> {
        // SAFETY: By the invariant. A device's resource does not change.
        let resource = unsafe { &(*self.raw).res };
        let size = (resource.end - resource.start + 1).try_into()?;
        // SAFETY: The owner is bound, and the resource is valid.
        let base = from_err_ptr(unsafe {
            bindings::devm_ioremap_resource(raw_device(self.owner), resource)
        })?;
        let region = MmioRaw::new_region(base.addr(), size)?;
        // SAFETY: The mapping has that size, and lasts until the owner is unbound.
        Ok(unsafe { Mmio::from_raw(region) })
    }

    /// Keeps the clock called `name` running while the device is bound, if it has one.
    pub fn enable_optional_clock(self, name: &CStr) -> Result {
        let clock = OptionalClk::get(self.device(), Some(name))?;
        clock.prepare_enable()?;
        devres::register(self.device(), RunningClock(clock), GFP_KERNEL)
    }

    /// Adds files to the device's directory, for as long as it is in the driver's hands.
    pub fn add_files(self, files: Sysfs) -> Result {
        let (device, mut groups) = (self.device(), files.into_groups()?);
        // SAFETY: The device is in sysfs. The groups are on the heap, and stay until removed.
        to_result(unsafe { bindings::device_add_groups(raw_device(device), groups.as_raw()) })?;
        // INVARIANT: They were just added, and the device stays bound for longer than its owner.
        let files = Files {
            device: device.into(),
            groups,
        };
        devres::register(self.owner, files, GFP_KERNEL)
    }

    /// Returns the device at `node`. From now on, unbinding that unbinds this one first, and it
    /// has power whenever this one has.
    ///
    /// Fails with `ENODEV` if it is no `id`, and with `EPROBE_DEFER` if it has no driver yet or if
    /// this is not called from [`Driver::probe`].
    pub fn supplier(self, node: &FwNode, id: DeviceId) -> Result<Self> {
        let supplier = OnBus::at(node).ok_or(ENODEV)?;
        if !supplier.has_id(id)? {
            return Err(ENODEV);
        } else if !supplier.is_bound() {
            return Err(EPROBE_DEFER);
        }
        // SAFETY: Both devices are valid. The link stays until the consumer's probe has ended.
        let status = unsafe {
            let link = bindings::device_link_add(
                raw_device(self.owner),
                raw_device(&supplier.0),
                bindings::RUST_PMU_DL_FLAGS_POWERED_SUPPLIER,
            );
            let link = ptr::NonNull::new(link).ok_or(EINVAL)?;
            (&raw const (*link.as_ptr()).status).read_volatile()
        };
        // The supplier may have begun to unbind meanwhile.
        if status != bindings::device_link_state_DL_STATE_CONSUMER_PROBE || !supplier.is_bound() {
            return Err(EPROBE_DEFER);
        }
        // INVARIANT: The link holds the supplier, and keeps it bound while the owner is.
        let raw = supplier.as_raw();
        Ok(Self { raw, ..self })
    }
}

/// # Invariants
///
/// `groups` have been added to `device`, which is still in sysfs.
struct Files {
    device: ARef<device::Device>,
    groups: Groups,
}

impl Drop for Files {
    fn drop(&mut self) {
        // SAFETY: By the invariant. It waits for those who are reading the files.
        unsafe { bindings::device_remove_groups(raw_device(&self.device), self.groups.as_raw()) };
    }
}

/// A driver for AMBA devices. Register it as a [`driver::Registration`] of its [`Adapter`].
pub trait Driver {
    /// What is kept for a device. It is dropped while the registers can still be reached.
    type Data<'bound>: Send + 'bound;

    /// The parts that it drives.
    const ID_TABLE: &'static dyn IdTable<DeviceId, ()>;

    /// Whether sysfs has the files `bind` and `unbind` for it.
    const BIND_FILES: bool = true;

    /// Whether a device has power only while it is probed and removed, and while there is a
    /// `PowerReference` of it or of a consumer. Otherwise it has power for as long as it is bound.
    const POWER_ON_DEMAND: bool = false;

    /// Takes a device.
    fn probe(device: Device<'_>) -> Result<Self::Data<'_>>;
}

/// Connects a [`Driver`] to the driver core.
pub struct Adapter<T>(PhantomData<T>);

/// A `struct amba_driver`.
#[repr(transparent)]
pub struct RawDriver(Opaque<bindings::amba_driver>);

impl Default for RawDriver {
    fn default() -> Self {
        Self(Opaque::zeroed())
    }
}

// SAFETY: `RawDriver` is a C struct with a `struct device_driver` at that offset. The data is taken
// back in `remove`, so the kernel crate never finds any.
unsafe impl<T: Driver> driver::DriverLayout for Adapter<T> {
    type DriverType = RawDriver;
    type DriverData<'bound> = T::Data<'bound>;
    const DEVICE_DRIVER_OFFSET: usize = offset_of!(bindings::amba_driver, drv);
}

// SAFETY: `unregister` undoes a successful `register`.
unsafe impl<T: Driver> driver::RegistrationOps for Adapter<T> {
    unsafe fn register(
        driver: &Opaque<RawDriver>,
        name: &'static CStr,
        module: &'static ThisModule,
    ) -> Result {
        let driver = driver.get().cast::<bindings::amba_driver>();
        // SAFETY: The struct is pinned and not shared yet, and all that it is given is static.
        to_result(unsafe {
            (*driver).drv.name = name.as_char_ptr();
            (*driver).drv.suppress_bind_attrs = !T::BIND_FILES;
            (*driver).probe = Some(Self::probe);
            (*driver).remove = Some(Self::remove);
            (*driver).id_table = T::ID_TABLE.as_ptr().cast();
            bindings::__amba_driver_register(driver, module.as_ptr())
        })
    }

    unsafe fn unregister(driver: &Opaque<RawDriver>) {
        // SAFETY: By the caller's promise, it is registered.
        unsafe { bindings::amba_driver_unregister(driver.get().cast()) };
    }
}

impl<T: Driver> Adapter<T> {
    /// # Safety
    ///
    /// Only the bus may call this, to bind `raw`.
    unsafe extern "C" fn probe(
        raw: *mut bindings::amba_device,
        _: *const bindings::amba_id,
    ) -> c_int {
        from_result(|| {
            // SAFETY: The device is bound until after `remove` has dropped all that borrows it.
            let owner = unsafe { device::Device::from_raw(&raw mut (*raw).dev) };
            // INVARIANT: The owner is the device.
            let data = KBox::new(T::probe(Device { raw, owner })?, GFP_KERNEL)?;
            // SAFETY: The field is the bound driver's.
            unsafe { (*raw).dev.driver_data = KBox::into_raw(data).cast() };
            if T::POWER_ON_DEMAND {
                // SAFETY: The bus has taken a reference for the driver, which `remove` restores.
                unsafe { bindings::rust_pmu_power_put(&raw mut (*raw).dev) };
            }
            Ok(0)
        })
    }

    /// The bus stops the device's clock when this returns, so the data cannot wait until later.
    ///
    /// # Safety
    ///
    /// Only the bus may call this, to unbind `raw`.
    unsafe extern "C" fn remove(raw: *mut bindings::amba_device) {
        if T::POWER_ON_DEMAND {
            // SAFETY: The device is valid. The bus has resumed it, and drops this reference.
            unsafe { bindings::rust_pmu_power_get_noresume(&raw mut (*raw).dev) };
        }
        // SAFETY: This follows a successful `probe`, which left the box there.
        drop(unsafe {
            let data = ptr::replace(&raw mut (*raw).dev.driver_data, ptr::null_mut());
            KBox::<T::Data<'_>>::from_raw(data.cast())
        });
    }
}
