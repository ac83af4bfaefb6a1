// SPDX-License-Identifier: GPL-2.0

//! Random groups of events. Most members are valid, so that a group gets as far as counting.

use crate::board::{Board, MODE_BITS, PCIE_CODES};
use fastrand::Rng;
use hisi_tests::model::DISK;
use perf_event::{flag, kind, read_format, sample, software, Attr, Target};

/// The flags that a driver acts on.
const DRIVER_FLAGS: [u64; 7] = [
    flag::DISABLED,
    flag::EXCLUDE_USER,
    flag::EXCLUDE_KERNEL,
    flag::EXCLUDE_HV,
    flag::EXCLUDE_IDLE,
    flag::EXCLUDE_HOST,
    flag::EXCLUDE_GUEST,
];

pub struct Case {
    /// The work runs on CPU 0.
    pub target: Target,
    /// The first that opens leads those after it.
    pub members: Vec<Attr>,
    /// Whether the members that were opened disabled are enabled with their leader.
    pub enable_all: bool,
}

struct Generator<'a> {
    board: &'a Board,
    rng: Rng,
}

pub fn generate(board: &Board, seed: u64) -> impl Iterator<Item = Case> + '_ {
    let rng = Rng::with_seed(seed);
    let mut generator = Generator { board, rng };
    std::iter::repeat_with(move || generator.case())
}

impl Generator<'_> {
    fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// One of the lowest `bits` bits once in so many times, and otherwise zero.
    fn stray_bit(&mut self, times: u32, bits: u32) -> u64 {
        u64::from(self.one_in(times)) << self.rng.u32(..bits)
    }

    fn case(&mut self) -> Case {
        let is_pcie = matches!(self.board, Board::Pcie(_));
        let target = match self.rng.u32(..20) {
            0 => Target::Cpu(1),
            1 => self.pick(&[Target::ThisThreadOn(1), Target::Cpu(99)]),
            2 => Target::Task(std::process::id()),
            _ if is_pcie => Target::Cpu(0),
            3..=7 => Target::Cpu(0),
            8..=10 => Target::ThisThreadOn(0),
            _ => Target::ThisThread,
        };
        let size = match self.rng.u32(..10) {
            0..=4 => 1,
            5..=7 => self.rng.usize(2..=4),
            _ => self.rng.usize(5..=if is_pcie { 18 } else { 10 }),
        };
        // The core wants a group to agree on this.
        let inherit = if self.one_in(8) { flag::INHERIT } else { 0 };
        let mut members = Vec::new();
        for _ in 0..size {
            let mut attr = self.event(&members).with(inherit);
            // A large group seldom fills the PMU if each member is odd.
            if size <= 4 || self.one_in(6) {
                self.vary(&mut attr);
            } else if self.one_in(8) {
                attr.flags |= flag::DISABLED;
            }
            members.push(attr);
        }
        members[0].flags |= self.pick(&[0, flag::DISABLED]);
        members[0].flags |= self.pick(&[0, 0, 0, 0, flag::PINNED, flag::EXCLUSIVE]);
        members[0].read_format |= self.pick(&[0, read_format::GROUP]);
        Case {
            target,
            members,
            enable_all: self.rng.bool(),
        }
    }

    fn event(&mut self, earlier: &[Attr]) -> Attr {
        if self.one_in(10) {
            let events = [software::DUMMY, software::TASK_CLOCK, software::PAGE_FAULTS];
            return Attr::software(self.pick(&events));
        }
        let board = self.board;
        match *board {
            Board::Cpu(ref core) => self.cpu_event(core.kind),
            Board::Pcie([own, _]) if self.one_in(30) => self.generic_event(own),
            Board::Pcie([_, other]) if self.one_in(30) => self.pcie_event(other),
            Board::Pcie([own, _]) => match earlier.last() {
                // The other counter of the same slot.
                Some(last) if last.kind == own && self.one_in(3) => Attr {
                    config1: last.config1,
                    config2: last.config2,
                    ..Attr::new(own, last.config ^ (1 << 16))
                },
                _ => self.pcie_event(own),
            },
        }
    }

    /// A generic or cache event, which may name its PMU.
    fn generic_event(&mut self, own: u32) -> Attr {
        let mut attr = match self.rng.u32(..8) {
            0..=4 => Attr::hardware(self.pick(&[0, 1, 1, 4])),
            5 => Attr::hardware(self.rng.u64(..12)),
            _ => {
                let (cache, operation) = (self.rng.u64(..7), self.pick(&[0, 0, 1, 2]));
                let result = self.rng.u64(..2);
                let config = cache | (operation << 8) | (result << 16);
                Attr::new(kind::HW_CACHE, config | self.stray_bit(4, 32))
            }
        };
        let pmu = match self.rng.u32(..20) {
            0 => self.pick(&[kind::RAW, kind::SOFTWARE, 999]),
            1..=5 => own,
            _ => 0,
        };
        attr.config |= u64::from(pmu) << 32;
        attr
    }

    fn cpu_event(&mut self, own: u32) -> Attr {
        if self.rng.bool() {
            return self.generic_event(own);
        }
        let mut code = match self.one_in(4) {
            true => self.rng.u64(..=0xff),
            false => self.pick(&[0x06, 0x07, 0x08, 0x08, 0x0c, 0x0d, 0x11, 0x68, 0xff]),
        };
        if self.one_in(4) {
            code |= self.rng.u64(..) & MODE_BITS;
        }
        Attr::new(self.pick(&[kind::RAW, own]), code | self.stray_bit(25, 64))
    }

    fn pcie_event(&mut self, pmu: u32) -> Attr {
        let named = self.pick(&PCIE_CODES);
        let code = named | self.pick(&[0, 1 << 16]) | self.stray_bit(10, 64);
        // A latency takes no filter but `port`, and nothing takes both that and `bdf`.
        let is_sensible = !self.one_in(12);
        let by_port_only = is_sensible && PCIE_CODES[..3].contains(&named);
        let filters = match self.rng.u32(..6) {
            _ if by_port_only => 0,
            0 => self.rng.u64(..1 << 12),
            1 | 2 => {
                let [threshold, trigger] =
                    [(); 2].map(|()| self.rng.u64(u64::from(is_sensible)..=10));
                threshold | (trigger << 5) | (self.rng.u64(..) & 0xe10)
            }
            _ => 0,
        };
        // The disk, a root port, the host bridge, a PMU and an absent device.
        let bdf = self.pick(&[DISK, DISK, DISK, DISK, 0x40, 0, 0x80, DISK + 1]);
        let any_ports = self.rng.u64(..1 << 16);
        let ports = self.pick(&[0, 0, 1, 1, 1, 2, 4, 0x15, any_ports]);
        let (ports, bdf) = match ports {
            0 if by_port_only => (1, 0),
            1.. if is_sensible => (ports, 0),
            _ => (ports, bdf),
        };
        Attr {
            config1: filters | self.stray_bit(10, 64),
            config2: ports | (u64::from(bdf) << 16) | self.stray_bit(10, 64),
            ..Attr::new(pmu, code)
        }
    }

    /// Changes all that is not the choice of the event.
    fn vary(&mut self, attr: &mut Attr) {
        // The PCIe PMU refuses every mode filter and all sampling.
        let (rarity, is_pcie) = match self.board {
            Board::Cpu(core) if core.has_mode_filter => (2, false),
            Board::Cpu(_) => (4, false),
            Board::Pcie(_) => (12, true),
        };
        for bit in DRIVER_FLAGS {
            if self.one_in(4 * rarity) {
                attr.flags |= bit;
            }
        }
        attr.flags |= self.stray_bit(2, 41) | self.stray_bit(4, 41);
        if self.one_in(30) {
            attr.flags |= flag::SIGTRAP | flag::REMOVE_ON_EXEC;
        }
        if self.one_in(if is_pcie { 20 } else { 3 }) {
            // Shorter periods are throttled, by each driver in its own way.
            let periods = [1 << 20, 3 << 20, 1 << 31, (1 << 32) + 1, 1 << 62, 1 << 63];
            *attr = match self.one_in(3) {
                true => attr.frequency(self.pick(&[0, 1, 100, 1000, 1 << 40])),
                false => attr.period(self.pick(&periods)),
            };
        }
        attr.read_format |= self.pick(&[0, 0, read_format::ID, read_format::LOST]);
        attr.sample_type = self.stray_bit(2, 26) | self.stray_bit(2, 26);
        if self.one_in(40) {
            attr.sample_type |= sample::BRANCH_STACK;
        }
        attr.branch_sample_type = self.stray_bit(1, 12);
        attr.sample_regs_user = self.stray_bit(1, 17);
        attr.sample_regs_intr = self.stray_bit(1, 17);
        attr.sample_stack_user = self.pick(&[0, 512]);
        attr.sample_max_stack = self.pick(&[0, 16]);
        attr.wakeup_events = self.stray_bit(4, 32) as u32;
        attr.bp_type = self.stray_bit(8, 32) as u32;
        attr.clockid = self.pick(&[libc::CLOCK_MONOTONIC, libc::CLOCK_REALTIME]);
        attr.aux_watermark = self.stray_bit(8, 32) as u32;
        attr.aux_sample_size = self.stray_bit(80, 12) as u32;
        attr.aux_action = self.stray_bit(40, 3) as u32;
        attr.sig_data = self.stray_bit(4, 64);
        attr.config3 = self.stray_bit(8, 64);
        if !is_pcie {
            attr.config1 = self.stray_bit(8, 64);
            attr.config2 = self.stray_bit(8, 64);
        }
    }
}
