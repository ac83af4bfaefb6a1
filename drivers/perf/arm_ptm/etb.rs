// SPDX-License-Identifier: GPL-2.0

//! The Embedded Trace Buffer (Arm DDI 0314H).

use crate::{
    component::Claimed,
    decode::frames::Frame,
    formatter::{self, FRAME_WORDS},
};
use kernel::{
    io::{register, register::Register, Io},
    prelude::*,
};
use rust_pmu::api::{amba, trace::Output};

pub(crate) const ID: amba::DeviceId = amba::DeviceId::new(0xb_b907);

// The depth and the pointers count words.
register! {
    DEPTH(u32) @ 0x004 {}
    STATUS(u32) @ 0x00c {
        0:0 wrapped => bool;
    }
    READ_DATA(u32) @ 0x010 {}
    READ_POINTER(u32) @ 0x014 {}
    WRITE_POINTER(u32) @ 0x018 {}
    TRIGGER_COUNT(u32) @ 0x01c {}
    CONTROL(u32) @ 0x020 {
        0:0 capture => bool;
    }
}

/// 1 KiB to 1 MiB.
const DEPTHS: core::ops::RangeInclusive<u32> = 1 << 8..=1 << 18;

/// What a stopped ETB holds.
#[derive(Clone, Copy)]
pub(crate) struct Capture {
    /// Where its first word is.
    oldest: u32,
    words: u32,
    wrapped: bool,
}

impl Capture {
    pub(crate) const EMPTY: Self = Self {
        oldest: 0,
        words: 0,
        wrapped: false,
    };

    /// Returns its length, which is a whole number of frames.
    pub(crate) fn words(self) -> usize {
        self.words as usize
    }

    pub(crate) fn frames(self) -> usize {
        self.words() / FRAME_WORDS
    }

    /// Returns whether its beginning has been overwritten.
    pub(crate) fn has_wrapped(self) -> bool {
        self.wrapped
    }
}

pub(crate) struct Etb<'a> {
    component: Claimed<'a>,
    words: u32,
}

impl<'a> Etb<'a> {
    pub(crate) fn new(device: amba::Device<'a>) -> Result<Self> {
        let component = Claimed::new(device)?;
        let words = component.io().read(DEPTH).into_raw();
        if !words.is_power_of_two() || !DEPTHS.contains(&words) {
            dev_err!(
                device.device(),
                "a depth of {words} words is not supported\n"
            );
            return Err(ENODEV);
        }
        component.io().write_reg(CONTROL::zeroed());
        Ok(Self { component, words })
    }

    pub(crate) fn claim(&self) -> Result {
        self.component.claim()
    }

    /// Returns the buffer's size in bytes.
    pub(crate) fn size(&self) -> u32 {
        4 * self.words
    }

    /// Begins to capture into an empty buffer.
    pub(crate) fn start(&self) {
        self.component.unlock().write_reg(TRIGGER_COUNT::zeroed());
        self.restart();
    }

    /// The same, for an ETB that has been started before and has had power since.
    #[inline]
    pub(crate) fn restart(&self) {
        let io = self.component.io();
        io.write_reg(WRITE_POINTER::zeroed());
        formatter::prepare(io);
        io.write_reg(CONTROL::zeroed().with_capture(true));
    }

    /// Returns how many bytes it holds. The capture goes on.
    pub(crate) fn fill(&self) -> u32 {
        let io = self.component.io();
        // In this order, a wrap between the two reads is seen.
        let end = io.read(WRITE_POINTER).into_raw();
        match io.read(STATUS).wrapped() {
            true => self.size(),
            false => 4 * end.min(self.words),
        }
    }

    /// Takes in what is on its way, and stops.
    pub(crate) fn stop(&self) -> Result<Capture> {
        let io = self.component.io();
        let flushed = formatter::flush_and_stop(io);
        io.write_reg(CONTROL::zeroed());
        flushed?;

        let end = io.read(WRITE_POINTER).into_raw();
        if end >= self.words || end as usize % FRAME_WORDS != 0 {
            return Err(EIO);
        }
        let wrapped = io.read(STATUS).wrapped();
        let (oldest, words) = if wrapped { (end, self.words) } else { (0, end) };
        Ok(Capture {
            oldest,
            words,
            wrapped,
        })
    }

    /// Reads `frames` of what [`Self::stop`] has found, from number `first` on. The oldest is 0.
    #[inline]
    pub(crate) fn read(&self, capture: Capture, first: usize, frames: &mut [Frame]) {
        let io = self.component.io();
        let start = capture.oldest + (first * FRAME_WORDS) as u32;
        io.write_reg(READ_POINTER::from_raw(start & (self.words - 1)));
        let word = || io.read(READ_DATA).into_raw();
        frames.fill_with(|| [word(), word(), word(), word()]);
    }

    /// Moves what [`Self::stop`] has found to `output`.
    pub(crate) fn copy_out(&self, capture: Capture, output: &mut Output<'_>) {
        const FIFO: usize = <READ_DATA as Register>::OFFSET;
        self.component
            .io()
            .write_reg(READ_POINTER::from_raw(capture.oldest));
        self.component.copy_out::<FIFO>(output, capture.words());
    }
}
