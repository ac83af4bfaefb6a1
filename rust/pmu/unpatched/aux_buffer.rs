// SPDX-License-Identifier: GPL-2.0

//! Stands in for the patches that concern AUX buffers.
//!
//! - The core holds no module for a buffer, so the kernel's own code must free its private data.
//! - By way of a third event, an event can be given a buffer that another PMU has set up. So our
//!   private data names its PMU.
//! - A 32-bit core misreports its place in the buffer from 2 GiB on.

use super::users;
use crate::{api::perf::trace::Buffer, bindings};
use core::ptr;
use kernel::prelude::*;

/// The greatest position in an AUX buffer, in bytes, that the core reports rightly.
pub(in crate::api::perf) const AUX_POSITION_LIMIT: Option<usize> = Some(isize::MAX as usize);

#[repr(C)]
struct Tagged {
    pmu: *mut bindings::pmu,
    buffer: Buffer,
}

kernel::static_assert!(!core::mem::needs_drop::<Tagged>());

/// Replaces the AUX callbacks of `pmu`, if it has them.
pub(super) fn install(pmu: &mut bindings::pmu) {
    if pmu.setup_aux.is_some() {
        pmu.setup_aux = Some(setup);
        // This is `kfree`, with the prototype that control-flow integrity asks for.
        pmu.free_aux = Some(bindings::kfree_link);
    }
}

/// # Safety
///
/// Only the core may call this, as `setup_aux`.
unsafe extern "C" fn setup(
    event: *mut bindings::perf_event,
    pages: *mut *mut c_void,
    count: c_int,
    overwrite: bool,
) -> *mut c_void {
    // SAFETY: The arguments are those of `setup_aux`, and the event keeps its PMU.
    let tagged = unsafe {
        Tagged {
            pmu: (*event).pmu,
            buffer: Buffer::new(pages, count, overwrite),
        }
    };
    KBox::new(tagged, GFP_KERNEL).map_or(ptr::null_mut(), |tagged| KBox::into_raw(tagged).cast())
}

/// Opens `handle` and returns its [`Buffer`], or returns null.
///
/// # Safety
///
/// As for the core's function of this name.
pub(in crate::api::perf) unsafe fn perf_aux_output_begin(
    handle: *mut bindings::perf_output_handle,
    event: *mut bindings::perf_event,
) -> *mut c_void {
    // SAFETY: By the caller's promise. Data that begins with the event's PMU came from `setup`.
    unsafe {
        let private = bindings::perf_aux_output_begin(handle, event);
        if private.is_null() {
            ptr::null_mut()
        } else if users::peek_pmu(private) == (*event).pmu {
            (&raw mut (*private.cast::<Tagged>()).buffer).cast()
        } else {
            bindings::perf_aux_output_end(handle, 0);
            ptr::null_mut()
        }
    }
}
