// SPDX-License-Identifier: GPL-2.0

//! Counters that count only on a condition.

use crate::measure::*;
use perf_event::{system, Attr, Target};
use std::fs;
use tap::{check, within, Result};
use workloads::{meter, SPIN};

/// What an event counts of a million user instructions and 4 million or more in the kernel.
fn count_of_both_modes(attr: Attr) -> Result<(f64, f64)> {
    let event = attr.open(Target::ThisThread)?;
    let all_cycles = meter::cycles_during(|| {
        SPIN.run(10_000);
        workloads::time_in_kernel(20);
    });
    Ok((event.count()? as f64, all_cycles.into()))
}

/// The C driver passes user mode's share off as the total.
pub fn user_mode_only() -> Result {
    system::pin_to(0)?;
    let (instructions, _) = count_of_both_modes(Attr::raw(INSTRUCTIONS))?;
    within("instructions", instructions, 1e6, 0.5)?;
    let (found, all) = count_of_both_modes(cycles())?;
    within("the cycle counter", found, all, 0.5)?;
    let (found, all) = count_of_both_modes(Attr::raw(0x11))?;
    println!("# event 0x11's share of all cycles: {:.4}", found / all);
    check(found > 0.0 && found < all / 4.0, "0x11 is not user mode's")
}

/// The C driver takes no runtime-PM reference, so the administrator has to.
pub fn unclocked() -> Result {
    const CONTROL: &str = "/sys/devices/platform/debug-bus/power/control";
    for (control, expected) in [("auto", 0.0), ("on", 1.0), ("auto", 0.0)] {
        fs::write(CONTROL, control)?;
        // A worker takes the power away.
        std::thread::sleep(std::time::Duration::from_millis(100));
        for attr in [cycles(), Attr::raw(0x11)] {
            let event = attr.open(Target::ThisThread)?;
            SPIN.run(100_000);
            let what = format!("GHz with the bus's power {control}");
            within(what, gigahertz(&event)?, expected, 0.5)?;
        }
    }
    Ok(())
}
