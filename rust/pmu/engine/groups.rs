// SPDX-License-Identifier: GPL-2.0

//! Gives events their slots, and refuses a group that could never get them.

use super::{
    common::{Engine, SlotConfig},
    hardware::Request,
};
use crate::{
    api::{log, Cpu, Event, Instance, NewEvent},
    logic::allocation::{self, DryRun, SharingKey},
    slot::{Slot, Slots},
};
use kernel::prelude::*;

#[inline]
fn key<E: Engine>(group: usize, config: SlotConfig<E>) -> Option<SharingKey<SlotConfig<E>>> {
    E::SHARES_SLOTS.then_some(SharingKey { group, config })
}

/// Refuses an event whose group could not be scheduled even on an idle PMU. With `ignore_disabled`,
/// a group that fits only without its disabled siblings opens, with a warning.
pub(super) fn validate<E: Engine>(
    this: &Instance<E>,
    event: &NewEvent<'_, E>,
    request: &Request<SlotConfig<E>>,
    ignore_disabled: bool,
) -> Result {
    let fits = |with_optional: bool| -> Result<bool> {
        let (mut dry_run, mut fits) = (DryRun::default(), true);
        let mut place = |request: &Request<SlotConfig<E>>, optional: bool| {
            let key = key::<E>(0, request.config);
            fits &= (optional && !with_optional) || dry_run.place(request.slots, key).is_some();
            Ok(())
        };
        event.visit_members(|member, optional| place(E::request(member), optional))?;
        place(request, event.is_optional()).map(|()| fits)
    };
    if !fits(true)? {
        if !ignore_disabled || !fits(false)? {
            let reason = fmt!("its group needs more counters than there are");
            return Err(log::refuse(this.device(), EINVAL, reason));
        }
        log::warn(
            this.device(),
            fmt!("a group has too many events to count while all of them are enabled"),
        );
    }
    Ok(())
}

/// Chooses one of the `available` slots for an event that is being scheduled.
#[inline]
pub(super) fn place<E: Engine>(
    cpu: Cpu<'_, E>,
    event: Event<'_, E>,
    available: Slots,
) -> Option<Slot> {
    let key_of = |event: Event<'_, E>| key::<E>(event.group(), E::request(event.config()).config);
    let allowed = E::request(event.config()).slots.among(available);
    allocation::choose(allowed, cpu.occupied(), key_of(event), |slot| {
        cpu.events(slot).next().and_then(key_of)
    })
}
