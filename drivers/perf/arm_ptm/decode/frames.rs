// SPDX-License-Identifier: GPL-2.0

//! Takes one core's trace out of the formatter's frames, from the newest frame to the oldest (Arm
//! IHI 0029, "Trace Formatter").
//!
//! A frame has 15 bytes and a byte of flags. An even byte with bit 0 set is a trace ID, which says
//! whose the bytes after it are. Otherwise it is data, whose own bit 0 is among the flags. So when
//! frames are read backwards, a byte's owner becomes known only later.

/// A frame, as the four words that the ETB holds.
pub(crate) type Frame = [u32; 4];

/// The most bytes of trace in a frame.
pub(crate) const FRAME_BYTES: usize = 15;

/// A core takes the next of so many trace IDs for each task that it runs.
pub(crate) const IDS_PER_CORE: u8 = 16;

/// More than the budget of a sample can read.
const CAPACITY: usize = 48 * FRAME_BYTES;

/// The newest trace of one ID. It grows towards the front of `bytes`.
///
/// `start <= known <= CAPACITY`, and the owner of `bytes[start..known]` is not known yet.
#[derive(Clone, Copy)]
pub(crate) struct Stream {
    bytes: [u8; CAPACITY],
    start: usize,
    known: usize,
    id: u8,
    /// Whether the buffer has no trace of any other ID.
    alone: bool,
    ended: bool,
}

impl Stream {
    pub(crate) const fn new() -> Self {
        Self {
            bytes: [0; CAPACITY],
            start: CAPACITY,
            known: CAPACITY,
            id: 0,
            alone: false,
            ended: false,
        }
    }

    /// Empties the stream, to collect the trace of `id`.
    pub(crate) fn restart(&mut self, id: u8, alone: bool) {
        (self.start, self.known) = (CAPACITY, CAPACITY);
        (self.id, self.alone, self.ended) = (id, alone, false);
    }

    /// Returns the trace so far.
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[self.known..]
    }

    /// Returns whether no older frame can add to it: it is full, or has met another task's trace.
    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.ended || self.start < FRAME_BYTES
    }

    /// Takes in the frame that precedes all those that it has had.
    #[inline]
    pub(crate) fn prepend(&mut self, frame: Frame) {
        if self.has_ended() {
            return;
        }
        let flags = frame[3] >> 24;
        if frame.iter().fold(0, |all, word| all | word) & 0x0001_0001 == 0 {
            let restore = |n: usize| {
                let pair = flags >> (2 * n);
                (frame[n] | pair & 1 | ((pair & 2) << 15)).to_le_bytes()
            };
            self.start -= FRAME_BYTES;
            let room = &mut self.bytes[self.start..][..FRAME_BYTES];
            room[0..4].copy_from_slice(&restore(0));
            room[4..8].copy_from_slice(&restore(1));
            room[8..12].copy_from_slice(&restore(2));
            room[12..].copy_from_slice(&restore(3)[..3]);
        } else {
            self.prepend_with_ids(frame, flags);
        }
        if self.alone {
            self.known = self.start;
        }
    }

    #[inline(never)]
    fn prepend_with_ids(&mut self, frame: Frame, flags: u32) {
        for pair in (0..8).rev() {
            let [even, odd, ..] = (frame[pair / 2] >> (16 * (pair % 2))).to_le_bytes();
            let flag = (flags >> pair) as u8 & 1;
            // The flag of an ID says that the byte after it still belongs to the ID before.
            let (is_id, has_odd) = (even & 1 == 1, pair < 7);
            if has_odd && !(is_id && flag == 1) {
                self.push(odd);
            }
            if !is_id {
                self.push(even | flag);
                continue;
            }
            self.settle(even >> 1);
            if self.ended {
                return;
            }
            if has_odd && flag == 1 {
                self.push(odd);
            }
        }
    }

    #[inline(always)]
    fn push(&mut self, byte: u8) {
        self.start -= 1;
        self.bytes[self.start] = byte;
    }

    /// Keeps or drops the bytes whose owner has turned out to be `id`.
    fn settle(&mut self, id: u8) {
        if id == self.id {
            self.known = self.start;
        } else {
            self.start = self.known;
            self.ended = id / IDS_PER_CORE == self.id / IDS_PER_CORE;
        }
    }
}
