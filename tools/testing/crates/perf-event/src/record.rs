// SPDX-License-Identifier: GPL-2.0

//! The records of a ring buffer.

use crate::{sample, Attr, Reading};

const LOST: u32 = 2;
const THROTTLE: u32 = 5;
const UNTHROTTLE: u32 = 6;
const SAMPLE: u32 = 9;

const CPU_MODE: u16 = 7;
const KERNEL_MODE: u16 = 1;
const USER_MODE: u16 = 2;

/// A record of a ring buffer. Times are in nanoseconds.
#[derive(Clone, Debug)]
pub enum Record {
    Sample(Sample),
    Throttle { time: u64 },
    Unthrottle { time: u64 },
    Lost { records: u64 },
    Other { kind: u32, body: Vec<u8> },
}

/// A sample. What the event's sample type leaves out is zero or empty.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub misc: u16,
    pub ip: u64,
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    pub addr: u64,
    pub id: u64,
    pub cpu: u32,
    pub period: u64,
    pub readings: Vec<Reading>,
    /// Addresses, innermost first, among the markers of their context.
    pub callchain: Vec<u64>,
    /// The newest first.
    pub branches: Vec<BranchEntry>,
    pub regs_user: Vec<u64>,
    pub regs_intr: Vec<u64>,
}

/// An entry of a branch stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BranchEntry {
    pub from: u64,
    pub to: u64,
    /// One of [`branch_type`](crate::branch_type).
    pub kind: u32,
}

impl Sample {
    /// In a call chain, comes before the kernel's addresses.
    pub const CONTEXT_KERNEL: u64 = -128i64 as u64;
    /// In a call chain, comes before user space's addresses.
    pub const CONTEXT_USER: u64 = -512i64 as u64;

    pub fn in_user(&self) -> bool {
        self.misc & CPU_MODE == USER_MODE
    }

    pub fn in_kernel(&self) -> bool {
        self.misc & CPU_MODE == KERNEL_MODE
    }

    fn parse(misc: u16, words: &mut Words<'_>, attr: &Attr) -> Self {
        let has = |field| attr.sample_type & field;

        let identifier = words.next_if(has(sample::IDENTIFIER));
        let ip = words.next_if(has(sample::IP));
        let task = words.next_if(has(sample::TID));
        let time = words.next_if(has(sample::TIME));
        let addr = words.next_if(has(sample::ADDR));
        let id = words.next_if(has(sample::ID)) | identifier;
        words.next_if(has(sample::STREAM_ID));
        let cpu = words.next_if(has(sample::CPU)) as u32;
        let period = words.next_if(has(sample::PERIOD));
        let readings = match has(sample::READ) {
            0 => Vec::new(),
            _ => Reading::parse(words, attr.read_format),
        };
        let depth = words.next_if(has(sample::CALLCHAIN));
        let callchain = words.take(depth);
        if has(sample::RAW) != 0 {
            // The size and the first four bytes share a word.
            let size = words.next() as u32;
            words.take(u64::from(size) / 8);
        }
        let count = words.next_if(has(sample::BRANCH_STACK));
        let branches = Vec::from_iter((0..count).map(|_| BranchEntry {
            from: words.next(),
            to: words.next(),
            kind: ((words.next() >> 20) & 0xf) as u32,
        }));
        let regs_user = words.registers(has(sample::REGS_USER), attr.sample_regs_user);
        let stack = words.next_if(has(sample::STACK_USER));
        words.0 = &words.0[stack as usize..];
        // The bytes of the stack that are in use.
        words.next_if(stack);
        for field in [sample::WEIGHT, sample::DATA_SRC, sample::TRANSACTION] {
            words.next_if(has(field));
        }
        let regs_intr = words.registers(has(sample::REGS_INTR), attr.sample_regs_intr);
        Self {
            misc,
            ip,
            pid: task as u32,
            tid: (task >> 32) as u32,
            time,
            addr,
            id,
            cpu,
            period,
            readings,
            callchain,
            branches,
            regs_user,
            regs_intr,
        }
    }
}

impl Record {
    /// Takes the first record off `bytes`.
    pub(crate) fn parse(bytes: &mut &[u8], attr: &Attr) -> Self {
        let header = Words(bytes).next();
        let (kind, misc, size) = (header as u32, (header >> 32) as u16, header >> 48);
        let (record, rest) = bytes.split_at(size as usize);
        *bytes = rest;
        let mut words = Words(&record[size_of::<u64>()..]);
        match kind {
            SAMPLE => Self::Sample(Sample::parse(misc, &mut words, attr)),
            THROTTLE => Self::Throttle { time: words.next() },
            UNTHROTTLE => Self::Unthrottle { time: words.next() },
            LOST => Self::Lost {
                records: words.take(2)[1],
            },
            _ => Self::Other {
                kind,
                body: words.0.to_vec(),
            },
        }
    }
}

/// A cursor over the 64-bit words that the kernel wrote.
pub(crate) struct Words<'a>(pub &'a [u8]);

impl Words<'_> {
    pub fn next(&mut self) -> u64 {
        let (word, rest) = self.0.split_first_chunk().expect("a record is cut short");
        self.0 = rest;
        u64::from_le_bytes(*word)
    }

    /// The next word if any bit of `present` is set, or else zero.
    pub fn next_if(&mut self, present: u64) -> u64 {
        match present {
            0 => 0,
            _ => self.next(),
        }
    }

    fn take(&mut self, count: u64) -> Vec<u64> {
        (0..count).map(|_| self.next()).collect()
    }

    fn registers(&mut self, present: u64, mask: u64) -> Vec<u64> {
        // The first word names the ABI, and is zero when no registers follow.
        match self.next_if(present) {
            0 => Vec::new(),
            _ => self.take(mask.count_ones().into()),
        }
    }
}
