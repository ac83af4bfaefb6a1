// SPDX-License-Identifier: GPL-2.0

//! `struct perf_event_attr` and its constants.

/// Values of [`Attr::kind`] that every kernel has.
pub mod kind {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const HW_CACHE: u32 = 3;
    pub const RAW: u32 = 4;
}

/// The generic hardware events.
pub mod hardware {
    pub const CYCLES: u64 = 0;
    pub const INSTRUCTIONS: u64 = 1;
    pub const CACHE_REFERENCES: u64 = 2;
    pub const CACHE_MISSES: u64 = 3;
    pub const BRANCHES: u64 = 4;
    pub const BRANCH_MISSES: u64 = 5;
    pub const BUS_CYCLES: u64 = 6;
    pub const STALLED_CYCLES_FRONTEND: u64 = 7;
    pub const STALLED_CYCLES_BACKEND: u64 = 8;
    pub const REF_CYCLES: u64 = 9;
}

/// The software events.
pub mod software {
    pub const CPU_CLOCK: u64 = 0;
    pub const TASK_CLOCK: u64 = 1;
    pub const PAGE_FAULTS: u64 = 2;
    pub const CONTEXT_SWITCHES: u64 = 3;
    pub const CPU_MIGRATIONS: u64 = 4;
    pub const DUMMY: u64 = 9;
}

/// Bits of [`Attr::flags`].
pub mod flag {
    pub const DISABLED: u64 = 1 << 0;
    pub const INHERIT: u64 = 1 << 1;
    pub const PINNED: u64 = 1 << 2;
    pub const EXCLUSIVE: u64 = 1 << 3;
    pub const EXCLUDE_USER: u64 = 1 << 4;
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const EXCLUDE_HV: u64 = 1 << 6;
    pub const EXCLUDE_IDLE: u64 = 1 << 7;
    pub const MMAP: u64 = 1 << 8;
    pub const COMM: u64 = 1 << 9;
    pub const FREQ: u64 = 1 << 10;
    pub const INHERIT_STAT: u64 = 1 << 11;
    pub const ENABLE_ON_EXEC: u64 = 1 << 12;
    pub const TASK: u64 = 1 << 13;
    pub const WATERMARK: u64 = 1 << 14;
    pub const PRECISE_IP_1: u64 = 1 << 15;
    pub const PRECISE_IP_2: u64 = 1 << 16;
    pub const MMAP_DATA: u64 = 1 << 17;
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub const EXCLUDE_HOST: u64 = 1 << 19;
    pub const EXCLUDE_GUEST: u64 = 1 << 20;
    pub const EXCLUDE_CALLCHAIN_KERNEL: u64 = 1 << 21;
    pub const EXCLUDE_CALLCHAIN_USER: u64 = 1 << 22;
    pub const MMAP2: u64 = 1 << 23;
    pub const COMM_EXEC: u64 = 1 << 24;
    pub const USE_CLOCKID: u64 = 1 << 25;
    pub const CONTEXT_SWITCH: u64 = 1 << 26;
    pub const WRITE_BACKWARD: u64 = 1 << 27;
    pub const NAMESPACES: u64 = 1 << 28;
    pub const KSYMBOL: u64 = 1 << 29;
    pub const BPF_EVENT: u64 = 1 << 30;
    pub const AUX_OUTPUT: u64 = 1 << 31;
    pub const CGROUP: u64 = 1 << 32;
    pub const TEXT_POKE: u64 = 1 << 33;
    pub const BUILD_ID: u64 = 1 << 34;
    pub const INHERIT_THREAD: u64 = 1 << 35;
    pub const REMOVE_ON_EXEC: u64 = 1 << 36;
    pub const SIGTRAP: u64 = 1 << 37;
    pub const DEFER_CALLCHAIN: u64 = 1 << 38;
    pub const DEFER_OUTPUT: u64 = 1 << 39;
}

/// Bits of [`Attr::sample_type`].
pub mod sample {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const WEIGHT: u64 = 1 << 14;
    pub const DATA_SRC: u64 = 1 << 15;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const TRANSACTION: u64 = 1 << 17;
    pub const REGS_INTR: u64 = 1 << 18;
}

/// Bits of [`Attr::branch_sample_type`].
pub mod branch {
    pub const USER: u64 = 1 << 0;
    pub const KERNEL: u64 = 1 << 1;
    pub const HV: u64 = 1 << 2;
    pub const ANY: u64 = 1 << 3;
    pub const ANY_CALL: u64 = 1 << 4;
    pub const ANY_RETURN: u64 = 1 << 5;
    pub const IND_CALL: u64 = 1 << 6;
    pub const COND: u64 = 1 << 10;
}

/// What an entry of a branch stack is.
pub mod branch_type {
    pub const COND: u32 = 1;
    pub const UNCOND: u32 = 2;
    pub const IND: u32 = 3;
    pub const CALL: u32 = 4;
    pub const IND_CALL: u32 = 5;
    pub const RET: u32 = 6;
    pub const SYSCALL: u32 = 7;
    pub const COND_RET: u32 = 10;
    pub const ERET: u32 = 11;
    pub const IRQ: u32 = 12;
}

/// Bits of [`Attr::read_format`].
pub mod read_format {
    pub const TIME_ENABLED: u64 = 1 << 0;
    pub const TIME_RUNNING: u64 = 1 << 1;
    pub const ID: u64 = 1 << 2;
    pub const GROUP: u64 = 1 << 3;
    pub const LOST: u64 = 1 << 4;
}

/// `struct perf_event_attr`, as far as `config3`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Attr {
    /// The `type` field: one of [`kind`], or a PMU's own number.
    pub kind: u32,
    /// Filled in when the event is opened.
    pub size: u32,
    pub config: u64,
    /// The frequency instead, with [`flag::FREQ`].
    pub sample_period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub flags: u64,
    /// A number of bytes instead, with [`flag::WATERMARK`].
    pub wakeup_events: u32,
    pub bp_type: u32,
    pub config1: u64,
    pub config2: u64,
    pub branch_sample_type: u64,
    pub sample_regs_user: u64,
    pub sample_stack_user: u32,
    pub clockid: i32,
    pub sample_regs_intr: u64,
    pub aux_watermark: u32,
    pub sample_max_stack: u16,
    pub reserved: u16,
    pub aux_sample_size: u32,
    pub aux_action: u32,
    pub sig_data: u64,
    pub config3: u64,
}

const _: () = assert!(size_of::<Attr>() == 136, "PERF_ATTR_SIZE_VER8");

impl Attr {
    /// A counting event that starts when it is opened, and reports its times when it is read.
    pub fn new(kind: u32, config: u64) -> Self {
        Self {
            kind,
            config,
            read_format: read_format::TIME_ENABLED | read_format::TIME_RUNNING,
            ..Self::default()
        }
    }

    /// One of [`hardware`].
    pub fn hardware(config: u64) -> Self {
        Self::new(kind::HARDWARE, config)
    }

    /// One of [`software`].
    pub fn software(config: u64) -> Self {
        Self::new(kind::SOFTWARE, config)
    }

    /// An event by the number that the CPU's manual gives it.
    pub fn raw(config: u64) -> Self {
        Self::new(kind::RAW, config)
    }

    /// Adds bits of [`flag`].
    pub fn with(mut self, flags: u64) -> Self {
        self.flags |= flags;
        self
    }

    /// Adds bits of [`read_format`].
    pub fn reading(mut self, format: u64) -> Self {
        self.read_format |= format;
        self
    }

    /// Adds bits of [`sample`].
    pub fn sampling(mut self, fields: u64) -> Self {
        self.sample_type |= fields;
        self
    }

    /// Samples once in so many events.
    pub fn period(mut self, events: u64) -> Self {
        self.sample_period = events;
        self.flags &= !flag::FREQ;
        self
    }

    /// Samples so many times a second.
    pub fn frequency(self, hertz: u64) -> Self {
        self.period(hertz).with(flag::FREQ)
    }
}
