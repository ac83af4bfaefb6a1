// SPDX-License-Identifier: GPL-2.0

//! Puts the period into a sample that `sample.c` has sent through the core.
//!
//! On that way, the core takes a fixed period from a number that it also adds to the event's
//! count. The count has those events already, so the number is 0, and the period is set here.

use crate::{api::perf::user_access::counter_fields, bindings};

/// Returns where the core's own overflow handler is kept for `event` and its inherited copies.
///
/// # Safety
///
/// `event` must be alive.
unsafe fn core_handler(event: *mut bindings::perf_event) -> *mut bindings::perf_overflow_handler_t {
    // SAFETY: An event keeps its original alive. The field is the driver's, and holds an address.
    unsafe {
        let parent = (*event).parent;
        let original = if parent.is_null() { event } else { parent };
        (&raw mut (*counter_fields(original)).event_base).cast()
    }
}

/// # Safety
///
/// This may be called only as the overflow handler that [`install`] has given to `event`.
unsafe extern "C" fn record(
    event: *mut bindings::perf_event,
    data: *mut bindings::perf_sample_data,
    regs: *mut bindings::pt_regs,
) {
    // SAFETY: The arguments are those of an overflow handler, and `install` has saved the core's.
    unsafe {
        (*data).period = (*event).hw.__bindgen_anon_2.__bindgen_anon_1.last_period;
        if let Some(handler) = core_handler(event).read() {
            handler(event, data, regs);
        }
    }
}

/// Makes [`record`] the handler of an event whose samples trap, or pause a trace. The core gives
/// the same handler to each inherited copy.
///
/// # Safety
///
/// `event` must be in its `event_init`, and the driver must have opened it.
pub(super) unsafe fn install(event: *mut bindings::perf_event) {
    // SAFETY: Nothing else can reach the event yet. Each member of the union is one integer.
    unsafe {
        let attr = &(*event).attr;
        let has_action = attr.sigtrap() != 0 || *attr.__bindgen_anon_5.aux_action != 0;
        if has_action && (*event).parent.is_null() {
            core_handler(event).write((*event).overflow_handler.replace(record));
        }
    }
}
