// SPDX-License-Identifier: GPL-2.0

//! The Embedded Trace Buffer (Arm DDI 0314H).

use crate::{component::Component, pace};
use kernel::prelude::*;
use rust_pmu::api::{amba, trace::Output};

pub(crate) const ID: amba::DeviceId = amba::DeviceId::new(0xb_b907);

/// The formatter's unit. A decoder takes only whole frames.
pub(crate) const FRAME_WORDS: usize = 4;

const DEPTH: usize = 0x004;
const STATUS: usize = 0x00c;
const READ_DATA: usize = 0x010;
const READ_POINTER: usize = 0x014;
const WRITE_POINTER: usize = 0x018;
const TRIGGER_COUNT: usize = 0x01c;
const CONTROL: usize = 0x020;
const FORMATTER_STATUS: usize = 0x300;
const FORMATTER_CONTROL: usize = 0x304;

const STATUS_WRAPPED: u32 = 1 << 0;
const CONTROL_CAPTURE: u32 = 1 << 0;
const FORMATTER_STOPPED: u32 = 1 << 1;
const FORMATTER_FRAMES: u32 = 1 << 0;
const FORMATTER_FLUSH: u32 = 1 << 6;
const FORMATTER_STOP_AFTER_FLUSH: u32 = 1 << 12;
const FORMATTER_SETTINGS: u32 = FORMATTER_FRAMES | FORMATTER_STOP_AFTER_FLUSH;

/// 1 KiB to 1 MiB.
const DEPTHS: core::ops::RangeInclusive<usize> = 1 << 8..=1 << 18;

/// What a stopped ETB holds.
#[derive(Clone, Copy)]
pub(crate) struct Capture {
    /// A whole number of frames.
    pub(crate) words: usize,
    /// Whether trace was lost before these words.
    pub(crate) after_gap: bool,
}

impl Capture {
    pub(crate) const LOST: Self = Self {
        words: 0,
        after_gap: true,
    };
}

pub(crate) struct Etb<'a> {
    registers: Component<'a>,
    /// A power of two.
    pub(crate) words: usize,
}

impl<'a> Etb<'a> {
    pub(crate) fn new(device: amba::Device<'a>) -> Result<Self> {
        let registers = Component::claim(device)?;
        let words = registers.read(DEPTH) as usize;
        if !words.is_power_of_two() || !DEPTHS.contains(&words) {
            dev_err!(
                device.device(),
                "a depth of {words} words is not supported\n"
            );
            return Err(ENODEV);
        }
        registers.write(CONTROL, 0);
        Ok(Self { registers, words })
    }

    /// Begins to capture into an empty buffer.
    pub(crate) fn start(&self) {
        let registers = &self.registers;
        registers.unlock();
        registers.write(WRITE_POINTER, 0);
        registers.write(TRIGGER_COUNT, 0);
        registers.write(FORMATTER_CONTROL, FORMATTER_SETTINGS);
        registers.write(CONTROL, CONTROL_CAPTURE);
    }

    /// Takes in what is on its way, and stops with the oldest word next to be read.
    ///
    /// Returns `None` if the flush does not end.
    pub(crate) fn stop(&self) -> Option<Capture> {
        let registers = &self.registers;
        registers.write(FORMATTER_CONTROL, FORMATTER_SETTINGS | FORMATTER_FLUSH);
        let flushed = registers.wait_for(FORMATTER_STATUS, FORMATTER_STOPPED, true);
        registers.write(CONTROL, 0);

        let end = registers.read(WRITE_POINTER) as usize;
        let wrapped = registers.read(STATUS) & STATUS_WRAPPED != 0;
        registers.write(READ_POINTER, if wrapped { end as u32 } else { 0 });
        (flushed && end < self.words && end % FRAME_WORDS == 0).then_some(Capture {
            words: if wrapped { self.words } else { end },
            after_gap: wrapped,
        })
    }

    /// Moves the oldest `words` of a stopped buffer to `output`.
    pub(crate) fn copy_out(&self, output: &mut Output<'_>, words: usize) {
        self.registers.copy_out::<READ_DATA>(output, words);
    }

    /// Returns how full the buffer was, out of [`pace::FULL`].
    pub(crate) fn fill(&self, capture: Capture) -> u32 {
        (capture.words as u32 * pace::FULL) >> self.words.trailing_zeros()
    }
}
