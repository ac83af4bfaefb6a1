// SPDX-License-Identifier: GPL-2.0

//! An event in `event_init`.

use super::{attr::Attr, event_data::EventData, instance::Instance, pmu::Pmu};
use crate::bindings;
use core::{
    mem::{offset_of, MaybeUninit},
    ptr::NonNull,
};
use kernel::{cpu::CpuId, interop::list::CList, prelude::*, types::Opaque};

type Siblings =
    CList<Opaque<bindings::perf_event>, { offset_of!(bindings::perf_event, sibling_list) }>;

/// An event that is being opened, and that nothing else can reach yet.
///
/// # Invariants
///
/// `raw` is the argument of a running `event_init` of `instance`.
pub struct NewEvent<'a, P: Pmu> {
    raw: NonNull<bindings::perf_event>,
    instance: &'a Instance<P>,
    attr: Attr,
    cpu: Option<CpuId>,
}

/// Returns whether `event` is a sibling that stays off until an `ioctl` enables it.
///
/// # Safety
///
/// `event` must be alive, and its group must not change during the call.
unsafe fn is_optional(event: *mut bindings::perf_event) -> bool {
    // SAFETY: By the caller's promise. The state can change on the event's CPU, so is read once.
    unsafe {
        (*event).group_leader != event
            && (&raw const (*event).state).read_volatile()
                <= bindings::perf_event_state_PERF_EVENT_STATE_OFF
            && (*event).attr.enable_on_exec() == 0
    }
}

impl<'a, P: Pmu> NewEvent<'a, P> {
    /// Returns `None` if the event is not meant for this PMU.
    ///
    /// # Safety
    ///
    /// `raw` must be the argument of an `event_init` of `instance` that lasts for `'a`.
    pub(super) unsafe fn new(
        raw: *mut bindings::perf_event,
        instance: &'a Instance<P>,
    ) -> Option<Self> {
        // SAFETY: The event is not shared yet, and a PMU's type is fixed once it is registered.
        let (attr, cpu) = unsafe {
            let own_type = (*instance.as_raw()).type_ as u32;
            (Attr::new(&(*raw).attr, own_type)?, (*raw).cpu)
        };
        Some(Self {
            raw: NonNull::new(raw)?,
            instance,
            attr,
            cpu: CpuId::from_i32(cpu),
        })
    }

    pub(super) fn as_raw(&self) -> *mut bindings::perf_event {
        self.raw.as_ptr()
    }

    /// Returns what the user asked for.
    pub fn attr(&self) -> &Attr {
        &self.attr
    }

    /// Returns the CPU that the event is confined to, if any.
    pub fn cpu(&self) -> Option<CpuId> {
        self.cpu
    }

    /// Moves a CPU-wide event to `cpu`, if it is accepted.
    pub fn move_to(&mut self, cpu: CpuId) {
        self.cpu = Some(cpu);
    }

    /// Returns whether the event follows a task.
    pub fn is_per_task(&self) -> bool {
        // SAFETY: By the invariant.
        unsafe { (*self.raw.as_ptr()).attach_state & bindings::PERF_ATTACH_TASK != 0 }
    }

    /// Returns whether this is a copy of an event, for a new task. It is closed before that event.
    pub fn is_inherited(&self) -> bool {
        // SAFETY: The event is being opened, and the core has set its parent.
        !unsafe { (*self.as_raw()).parent }.is_null()
    }

    /// Returns the configuration of the event that this one is copied from, if it is.
    pub(crate) fn parent_config(&self) -> Option<&P::Config> {
        // SAFETY: The core has set the parent, and keeps it while it makes the copy. An event that
        // has our PMU was accepted by it, and unregistering waits for `event_init`.
        unsafe {
            let parent = (*self.as_raw()).parent;
            (!parent.is_null() && (*parent).pmu == self.instance.as_raw())
                .then(|| &EventData::<P>::of(parent).config)
        }
    }

    /// Returns whether the event's group must always be on a counter, and so never takes turns.
    pub fn is_pinned(&self) -> bool {
        // SAFETY: The core keeps the leader while the event is being opened.
        unsafe { bindings::perf_event_attr::pinned_raw(&raw const (*self.leader()).attr) != 0 }
    }

    fn leader(&self) -> *mut bindings::perf_event {
        // SAFETY: By the invariant.
        unsafe { (*self.raw.as_ptr()).group_leader }
    }

    /// Returns whether the event joins a group. The core then holds the mutex of its context.
    pub fn has_leader(&self) -> bool {
        self.leader() != self.raw.as_ptr()
    }

    /// Returns whether the event joins its group disabled, so that the group can count without it.
    pub(crate) fn is_optional(&self) -> bool {
        // SAFETY: By the invariant.
        unsafe { is_optional(self.raw.as_ptr()) }
    }

    /// Visits this PMU's events in the group that the event joins, in the order in which they are
    /// scheduled, and tells which are optional. Fails with `EINVAL` if the group has events of
    /// other hardware.
    pub(crate) fn visit_members(
        &self,
        mut visit: impl FnMut(&P::Config, bool) -> Result,
    ) -> Result {
        if !self.has_leader() {
            return Ok(());
        }
        let mut member = |event: *mut bindings::perf_event| {
            // SAFETY: The core holds the group's context mutex, so its members stay. An event that
            // has our PMU was accepted by it, and unregistering waits for `event_init`. `config`
            // is `Sync`.
            unsafe {
                if (*event).pmu == self.instance.as_raw() {
                    visit(&EventData::<P>::of(event).config, is_optional(event))
                } else if (*event).event_caps & bindings::RUST_PMU_EV_CAP_SOFTWARE != 0 {
                    Ok(())
                } else {
                    Err(EINVAL)
                }
            }
        };

        let leader = self.leader();
        // SAFETY: The context mutex keeps the list still. It is the head of a list of siblings
        // only if the leader leads, which the core checks after this call.
        unsafe {
            if (*leader).group_leader != leader {
                return Err(EINVAL);
            }
            member(leader)?;
            let siblings = Siblings::from_raw(&raw mut (*leader).sibling_list);
            siblings.iter().try_for_each(|event| member(event.get()))
        }
    }

    /// Makes the event ours. Until now nothing has been written to it.
    ///
    /// `destroy` must take the box back from `pmu_private`.
    pub(super) fn accept(
        self,
        memory: KBox<MaybeUninit<EventData<P>>>,
        (config, state): (P::Config, P::State),
        destroy: unsafe extern "C" fn(*mut bindings::perf_event),
    ) {
        let raw = self.raw.as_ptr();
        // SAFETY: By the invariant the event is being opened on a `P`, and we may write to it.
        unsafe {
            let data = memory.write(EventData::new(self.raw, self.instance, config, state));
            (*raw).pmu_private = KBox::into_raw(data).cast();
            (*raw).destroy = Some(destroy);
            if let (Some(cpu), false) = (self.cpu, self.is_per_task()) {
                (*raw).cpu = cpu.into();
            }
        }
    }
}
