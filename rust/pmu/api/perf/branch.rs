// SPDX-License-Identifier: GPL-2.0

//! Lets one driver give branch stacks to the samples of another.
//!
//! A CPU with no branch records can have a trace unit, which is another device and has another
//! module. That driver registers a [`BranchSource`], and the CPU's events use it if it is there.

use super::{attr::Sampling, irqs_off::IrqsOff, new_event::NewEvent, pmu::Pmu, shared::Shared};
use crate::api::services::log;
#[cfg(CONFIG_ARM)]
use crate::api::services::task::{TaskNotifier, TaskObserver};
use core::{marker::PhantomData, mem};
use kernel::{cpu::CpuId, device::Device, prelude::*, revocable::Revocable, sync::Arc};

pub use super::branch_stack::{Branch, Filter, Kind, Stack, DEPTH};

/// Hardware that knows the last branches of each CPU.
///
/// The functions that take an [`IrqsOff`] are about the current CPU. They must not sleep, and only
/// [`read`](Self::read) is outside the scheduler's locks.
pub trait BranchSource: Send + Sync {
    /// Returns whether it has the branches of `cpu`.
    fn covers(&self, cpu: CpuId) -> bool;

    /// Gets ready for the first event that wants branches. It logs why it cannot, and may sleep.
    fn open(&self) -> Result;

    /// Undoes [`open`](Self::open) after the last event. A source whose device goes away is
    /// dropped without this call.
    fn close(&self);

    /// Tells of an event with this filter whose sample is near. There can be several.
    fn start(&self, irqs: IrqsOff<'_>, filter: Filter);

    /// Tells of such an event that has had its sample, or has left the CPU.
    fn stop(&self, irqs: IrqsOff<'_>);

    /// Tells of a context switch or an `exec`. No branch before it may be in a later stack.
    fn task_changed(&self, irqs: IrqsOff<'_>);

    /// Fills `stack` with the branches that have led to the instruction at `interrupted`, where the
    /// current interrupt came. It may have too few, but none is missing between them.
    fn read(&self, irqs: IrqsOff<'_>, interrupted: usize, stack: &mut Stack);

    /// Follows each [`read`](Self::read), and any [`stop`](Self::stop) that the sample leads to.
    /// Until then, the source need not record.
    fn resume(&self, irqs: IrqsOff<'_>);
}

/// The way from events to a source, which is cut when the source's device goes away.
#[pin_data]
struct Link {
    #[pin]
    source: Revocable<KBox<dyn BranchSource>>,
}

#[cfg(CONFIG_ARM)]
impl TaskObserver for Link {
    fn task_changed(&self, irqs: IrqsOff<'_>) {
        self.source
            .try_access_with(|source| source.task_changed(irqs));
    }
}

/// # Invariants
///
/// `link` has not been revoked.
struct Registered {
    link: Arc<Link>,
    events: usize,
    /// Only while there are events, so that a context switch costs nothing at other times.
    #[cfg(CONFIG_ARM)]
    notifier: Option<TaskNotifier<Link>>,
}

kernel::sync::global_lock! {
    // SAFETY: `init` initialises it, before any driver can run.
    unsafe(uninit) static REGISTERED: Mutex<Option<Registered>> = None;
}

/// # Safety
///
/// Call this once, before anything else of this module.
pub(crate) unsafe fn init() {
    // SAFETY: By the caller's promise.
    unsafe { REGISTERED.init() };
}

impl Registered {
    fn source(&self) -> &dyn BranchSource {
        // SAFETY: By the invariant, which holds for as long as `self` is borrowed.
        unsafe { &**self.link.source.access() }
    }

    fn add_event(&mut self) -> Result {
        if self.events == 0 {
            #[cfg(CONFIG_ARM)]
            let notifier = TaskNotifier::new(self.link.clone())?;
            self.source().open()?;
            #[cfg(CONFIG_ARM)]
            self.notifier.replace(notifier);
        }
        self.events += 1;
        Ok(())
    }

    fn remove_event(&mut self) {
        self.events -= 1;
        if self.events == 0 {
            #[cfg(CONFIG_ARM)]
            self.notifier.take();
            self.source().close();
        }
    }
}

/// Keeps a [`BranchSource`] registered. Events that outlast it have empty stacks.
pub struct Registration<'a>(PhantomData<&'a ()>);

impl<'a> Registration<'a> {
    /// Registers `source`, or fails with `EBUSY` if there is one.
    ///
    /// # Safety
    ///
    /// The result must be dropped before `'a` ends, and before the source's module goes.
    pub unsafe fn new(source: impl BranchSource + 'a) -> Result<Self> {
        let source = KBox::into_raw(KBox::new(source, GFP_KERNEL)?);
        // SAFETY: That is a box. Only the lifetime changes, and by the caller's promise `drop`
        // frees the source before it ends.
        let source = unsafe {
            KBox::from_raw(mem::transmute::<
                *mut (dyn BranchSource + 'a),
                *mut dyn BranchSource,
            >(source))
        };
        let link = try_pin_init!(Link {
            source <- Revocable::new(Ok::<_, Error>(source)),
        });
        let link = Arc::pin_init(link, GFP_KERNEL)?;

        let mut registered = REGISTERED.lock();
        if registered.is_some() {
            return Err(EBUSY);
        }
        // INVARIANT: The link is new.
        *registered = Some(Registered {
            link,
            events: 0,
            #[cfg(CONFIG_ARM)]
            notifier: None,
        });
        Ok(Self(PhantomData))
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let link = REGISTERED.lock().take().map(|registered| registered.link);
        link.inspect(|link| _ = link.source.revoke());
    }
}

/// An event's use of the source.
pub(crate) struct Branches {
    link: Arc<Link>,
    pub(super) filter: Filter,
    /// Whether the source has been told that a sample is near.
    is_near: Shared<bool>,
    /// How many branches were taken between the current sample's overflow and its interrupt, if
    /// that is known. The sample is moved back to before them.
    pub(crate) skid: Shared<u32>,
}

impl Branches {
    /// Returns `None` for an event that takes no samples with a branch stack. May sleep.
    pub(crate) fn open<P: Pmu>(device: &Device, event: &NewEvent<'_, P>) -> Result<Option<Self>> {
        if !event.attr().branch_stack {
            return Ok(None);
        }
        // SAFETY: The event is being opened. The core has added the modes to its filter, and has
        // checked that the user may see them.
        let filter = unsafe { (*event.as_raw()).attr.branch_sample_type };
        match Self::new(device, filter, event.cpu(), event.attr().sampling) {
            // The source has gone since the parent was opened, and a fork must not fail for that.
            Err(_) if event.is_inherited() => Ok(None),
            result => result,
        }
    }

    fn new(
        device: &Device,
        filter: u64,
        cpu: Option<CpuId>,
        sampling: Sampling,
    ) -> Result<Option<Self>> {
        let refuse = |error, reason: &str| log::refuse(device, error, fmt!("{reason}"));
        let mut registered = REGISTERED.lock();
        let Some(registered) = &mut *registered else {
            let reason = "branch stacks need a Cortex-A9's trace hardware: load arm_ptm_rust";
            return Err(refuse(EOPNOTSUPP, reason));
        };
        let filter = Filter::new(filter).ok_or_else(|| {
            let reason = "the branch filters are u, k, any, any_call, any_ret, ind_call and cond";
            refuse(EOPNOTSUPP, reason)
        })?;
        if cpu.is_some_and(|cpu| !registered.source().covers(cpu)) {
            return Err(refuse(
                ENODEV,
                "that CPU has no trace for branch stacks: leave it out",
            ));
        }
        if sampling == Sampling::Never {
            return Ok(None);
        }

        registered.add_event()?;
        let link = registered.link.clone();
        Ok(Some(Self {
            link,
            filter,
            is_near: Shared::new(false),
            skid: Shared::new(0),
        }))
    }

    /// Says whether the event's next sample on this CPU `is_near`. Call this after each
    /// [`read`](Self::read), and with `false` before the event leaves the CPU.
    #[cold]
    pub(crate) fn expect_sample(&self, irqs: IrqsOff<'_>, is_near: bool) {
        let was_near = self.is_near.get();
        self.is_near.set(is_near);
        self.link.source.try_access_with(|source| {
            match (was_near, is_near) {
                (false, true) => source.start(irqs, self.filter),
                (true, false) => source.stop(irqs),
                _ => {}
            }
            if was_near {
                source.resume(irqs);
            }
        });
    }

    /// Fills `stack` for a sample of the current interrupt, which came at `interrupted`.
    #[inline]
    pub(super) fn read(&self, irqs: IrqsOff<'_>, interrupted: usize, stack: &mut Stack) {
        // With interrupts off for long, a sample can come together with its notice.
        if self.is_near.get() {
            self.link
                .source
                .try_access_with(|source| source.read(irqs, interrupted, stack));
        }
    }
}

impl Drop for Branches {
    fn drop(&mut self) {
        let mut registered = REGISTERED.lock();
        if let Some(registered) = registered
            .as_mut()
            .filter(|r| Arc::ptr_eq(&r.link, &self.link))
        {
            registered.remove_event();
        }
    }
}
