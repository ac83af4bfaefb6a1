// SPDX-License-Identifier: GPL-2.0

//! The sysctl `kernel.perf_user_access`, which all CPU PMUs share.

use super::shared::Packed;
use crate::bindings;
use core::ptr;
use kernel::{
    error::{from_result, to_result},
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
    types::Opaque,
};

/// Whether the kernel can tell a program, in an event's page, that it may read the counter.
pub(crate) const PER_EVENT: bool = cfg!(CONFIG_ARM_PMU_USER_READ);

/// A value of the sysctl.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Setting {
    #[default]
    Off = 0,
    /// A task may read the counters while an event of its own that asks for that is on one.
    PerEvent = 1,
    /// The cycle counter runs freely, and any program may read it.
    CycleCounter = 2,
}

impl Packed for Setting {
    #[inline]
    fn pack(self) -> u32 {
        self as u32
    }

    #[inline]
    fn unpack(bits: u32) -> Self {
        match bits {
            0 => Self::Off,
            2 => Self::CycleCounter,
            _ => Self::PerEvent,
        }
    }
}

/// It changes only under `LISTENERS`.
static SETTING: Atomic<u32> = Atomic::new(Setting::Off as u32);

/// The number of open events that may use the cycle counter, or [`GIVEN_AWAY`].
static CLAIMS: Atomic<i32> = Atomic::new(0);
const GIVEN_AWAY: i32 = -1;

/// The PMUs that follow the setting.
struct Listeners(bindings::raw_notifier_head);

// SAFETY: A chain does not care which thread uses it.
unsafe impl Send for Listeners {}

kernel::sync::global_lock! {
    // SAFETY: `init` initialises it, before any driver can load.
    unsafe(uninit) static LISTENERS: Mutex<Listeners> =
        Listeners(bindings::raw_notifier_head { head: ptr::null_mut() });
}

// Removing the file waits for its handler, which takes `LISTENERS`. So this is a lock of its own.
kernel::sync::global_lock! {
    // SAFETY: `init` initialises it, before any driver can load.
    unsafe(uninit) static FILE: Mutex<Option<File>> = None;
}

/// # Safety
///
/// Call this once, before anything else here.
pub(crate) unsafe fn init() {
    // SAFETY: By the caller's promise.
    unsafe {
        LISTENERS.init();
        FILE.init();
    }
}

pub(crate) fn setting() -> Setting {
    Setting::unpack(SETTING.load(Relaxed))
}

/// Returns once every CPU has applied the `new` setting.
fn change_setting(new: Setting) -> Result {
    let mut listeners = LISTENERS.lock();
    let old = setting();
    if new == old {
        return Ok(());
    }
    // Only the administrator can cause these messages, so they need no rate limit.
    if new == Setting::CycleCounter && CLAIMS.cmpxchg(0, GIVEN_AWAY, Relaxed).is_err() {
        pr_warn!(
            "perf_user_access=2 needs the cycle counter: close the events that count cycles\n"
        );
        return Err(EBUSY);
    }
    if new == Setting::PerEvent && !PER_EVENT {
        pr_warn!("perf_user_access=1 needs CONFIG_ARM_PMU_USER_READ: programs will use read()\n");
    }

    SETTING.store(new.pack(), Relaxed);
    #[cfg(CONFIG_ARM_PMU_USER_READ)]
    // SAFETY: It has no requirements.
    unsafe {
        bindings::arm_pmu_user_read_offer(new == Setting::PerEvent)
    };
    // SAFETY: The lock protects the chain.
    unsafe { bindings::raw_notifier_call_chain(&raw mut listeners.0, 0, ptr::null_mut()) };
    if old == Setting::CycleCounter {
        CLAIMS.store(0, Relaxed);
    }
    Ok(())
}

/// Keeps the sysctl from giving the cycle counter away, for an event that may use it.
pub(crate) struct CycleCounterClaim(());

impl CycleCounterClaim {
    /// Returns `None` if user space has the cycle counter.
    pub(crate) fn new() -> Option<Self> {
        let mut claims = CLAIMS.load(Relaxed);
        while claims != GIVEN_AWAY {
            match CLAIMS.cmpxchg(claims, claims + 1, Relaxed) {
                Ok(_) => return Some(Self(())),
                Err(found) => claims = found,
            }
        }
        None
    }
}

impl Drop for CycleCounterClaim {
    fn drop(&mut self) {
        CLAIMS.add(-1, Relaxed);
    }
}

/// The file in `/proc/sys`. Dropping it closes access.
///
/// # Invariants
///
/// `on_reboot` is registered. So is `table`, unless `header` is null.
struct File {
    header: *mut bindings::ctl_table_header,
    _table: Pin<KBox<Opaque<bindings::ctl_table>>>,
    on_reboot: Pin<KBox<Opaque<bindings::notifier_block>>>,
}

// SAFETY: Any thread may unregister these.
unsafe impl Send for File {}

impl File {
    fn new() -> Result<Self> {
        let table = bindings::ctl_table {
            procname: c"perf_user_access".as_char_ptr(),
            mode: 0o644,
            proc_handler: Some(Self::access),
            ..Default::default()
        };
        let on_reboot = bindings::notifier_block {
            notifier_call: Some(Self::on_reboot),
            ..Default::default()
        };
        let table = KBox::pin(Opaque::new(table), GFP_KERNEL)?;
        let on_reboot = KBox::pin(Opaque::new(on_reboot), GFP_KERNEL)?;
        // SAFETY: Both are pinned, and `drop` unregisters them. If the table is refused, the kernel
        // says why, and the PMU works without it.
        let header = unsafe {
            bindings::register_reboot_notifier(on_reboot.get());
            bindings::rust_pmu_register_sysctl(c"kernel".as_char_ptr(), table.get())
        };
        // INVARIANT: They have just been registered.
        Ok(Self {
            header,
            _table: table,
            on_reboot,
        })
    }

    /// # Safety
    ///
    /// Only the sysctl code may call this.
    unsafe extern "C" fn access(
        _: *const bindings::ctl_table,
        write: c_int,
        buffer: *mut c_void,
        length: *mut usize,
        position: *mut bindings::loff_t,
    ) -> c_int {
        let (mut value, mut most) = (setting().pack(), Setting::CycleCounter.pack());
        let number = bindings::ctl_table {
            data: (&raw mut value).cast(),
            maxlen: size_of::<u32>() as c_int,
            extra2: (&raw mut most).cast(),
            ..Default::default()
        };
        from_result(|| {
            // SAFETY: The table describes `value`, and the other arguments are a handler's.
            to_result(unsafe {
                bindings::proc_douintvec_minmax(&number, write, buffer, length, position)
            })?;
            if write != 0 {
                change_setting(Setting::unpack(value))?;
            }
            Ok(0)
        })
    }

    /// A kernel that kexec starts would not know that access is open.
    extern "C" fn on_reboot(_: *mut bindings::notifier_block, _: c_ulong, _: *mut c_void) -> c_int {
        // Closing cannot fail.
        let _ = change_setting(Setting::Off);
        bindings::NOTIFY_OK as c_int
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: By the invariant. A null header is ignored.
        unsafe {
            bindings::rust_pmu_unregister_sysctl(self.header);
            bindings::unregister_reboot_notifier(self.on_reboot.get());
        }
        // Closing cannot fail.
        let _ = change_setting(Setting::Off);
    }
}

/// Has `block` called after each change of the setting. The first listener makes the file appear.
///
/// # Safety
///
/// `block` must stay valid until it is [unregistered](unregister).
pub(super) unsafe extern "C" fn register(block: *mut bindings::notifier_block) -> c_int {
    from_result(|| {
        let mut file = FILE.lock();
        if file.is_none() {
            *file = Some(File::new()?);
        }
        let mut listeners = LISTENERS.lock();
        // SAFETY: The lock protects the chain, and the caller keeps the block.
        Ok(unsafe { bindings::raw_notifier_chain_register(&raw mut listeners.0, block) })
    })
}

/// The file goes with the last listener.
///
/// # Safety
///
/// `block` must be [registered](register).
pub(super) unsafe extern "C" fn unregister(block: *mut bindings::notifier_block) {
    let mut file = FILE.lock();
    let mut listeners = LISTENERS.lock();
    // SAFETY: The lock protects the chain, which has the block.
    unsafe { bindings::raw_notifier_chain_unregister(&raw mut listeners.0, block) };
    if listeners.0.head.is_null() {
        drop(listeners);
        *file = None;
    }
}
