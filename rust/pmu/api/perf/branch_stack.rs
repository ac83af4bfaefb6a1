// SPDX-License-Identifier: GPL-2.0

//! A sample's last branches, and the filter that chooses them.

use crate::bindings;
use core::ops::BitOr;

/// How many branches a full stack has.
pub const DEPTH: usize = 16;

/// What has made a CPU branch.
#[derive(Clone, Copy)]
pub enum Kind {
    /// To an address that the instruction names.
    Jump,
    /// To an address from a register or from memory.
    IndirectJump,
    /// A call of a function that the instruction names.
    Call,
    /// A call through a pointer.
    IndirectCall,
    /// A return from a function.
    Return,
    /// A return from any exception.
    ExceptionReturn,
    /// A system call.
    SystemCall,
    /// An interrupt.
    Interrupt,
    /// A fault in fetching an instruction.
    InstructionFault,
    /// A fault in a load or store.
    DataFault,
    /// Any other exception.
    Trap,
}

/// A branch that was taken.
#[derive(Clone, Copy)]
pub struct Branch {
    /// The address of its instruction, or of the one that an exception has kept from running.
    pub from: usize,
    /// Its target.
    pub to: usize,
    /// What it is.
    pub kind: Kind,
    /// Whether it might not have been taken.
    pub conditional: bool,
}

const USER: u32 = bindings::perf_branch_sample_type_PERF_SAMPLE_BRANCH_USER;
const KERNEL: u32 = bindings::perf_branch_sample_type_PERF_SAMPLE_BRANCH_KERNEL;
const ANY: u32 = bindings::perf_branch_sample_type_PERF_SAMPLE_BRANCH_ANY;
const ANY_CALL: u32 = bindings::perf_branch_sample_type_PERF_SAMPLE_BRANCH_ANY_CALL;
const ANY_RETURN: u32 = bindings::perf_branch_sample_type_PERF_SAMPLE_BRANCH_ANY_RETURN;
const IND_CALL: u32 = bindings::perf_branch_sample_type_PERF_SAMPLE_BRANCH_IND_CALL;
const COND: u32 = bindings::perf_branch_sample_type_PERF_SAMPLE_BRANCH_COND;

const MODES: u32 = USER | KERNEL;
const KINDS: u32 = ANY | ANY_CALL | ANY_RETURN | IND_CALL | COND;

/// These ask for nothing that a stack would not be anyway. The core adds the hypervisor by default.
const WITHOUT_EFFECT: u32 = bindings::perf_branch_sample_type_PERF_SAMPLE_BRANCH_HV
    | bindings::perf_branch_sample_type_PERF_SAMPLE_BRANCH_NO_FLAGS
    | bindings::perf_branch_sample_type_PERF_SAMPLE_BRANCH_NO_CYCLES
    | bindings::perf_branch_sample_type_PERF_SAMPLE_BRANCH_TYPE_SAVE;

impl Kind {
    /// Returns the filters besides `any` that let it through, and its types in perf's terms
    /// without a condition and with one. Exceptions count as calls, so each return has one.
    #[inline(always)]
    fn facts(self) -> (u32, u32, u32) {
        use bindings::{
            PERF_BR_CALL, PERF_BR_COND, PERF_BR_COND_CALL, PERF_BR_COND_RET, PERF_BR_ERET,
            PERF_BR_EXTEND_ABI, PERF_BR_IND, PERF_BR_IND_CALL, PERF_BR_IRQ, PERF_BR_RET,
            PERF_BR_SYSCALL, PERF_BR_UNCOND, PERF_BR_UNKNOWN,
        };
        match self {
            Self::Jump => (0, PERF_BR_UNCOND, PERF_BR_COND),
            Self::IndirectJump => (0, PERF_BR_IND, PERF_BR_IND),
            Self::Call => (ANY_CALL, PERF_BR_CALL, PERF_BR_COND_CALL),
            Self::IndirectCall => (ANY_CALL | IND_CALL, PERF_BR_IND_CALL, PERF_BR_COND_CALL),
            Self::Return => (ANY_RETURN, PERF_BR_RET, PERF_BR_COND_RET),
            Self::ExceptionReturn => (ANY_RETURN, PERF_BR_ERET, PERF_BR_ERET),
            Self::SystemCall => (ANY_CALL, PERF_BR_SYSCALL, PERF_BR_SYSCALL),
            Self::Interrupt => (ANY_CALL, PERF_BR_IRQ, PERF_BR_IRQ),
            Self::InstructionFault | Self::DataFault => {
                (ANY_CALL, PERF_BR_EXTEND_ABI, PERF_BR_EXTEND_ABI)
            }
            Self::Trap => (ANY_CALL, PERF_BR_UNKNOWN, PERF_BR_UNKNOWN),
        }
    }
}

/// Which branches are wanted: an event's `branch_sample_type`.
#[derive(Clone, Copy)]
pub struct Filter {
    kinds: u32,
    /// The addresses of the modes that are wanted.
    first: usize,
    last: usize,
}

impl Filter {
    /// Lets nothing through.
    pub const NONE: Self = Self {
        kinds: 0,
        first: 0,
        last: 0,
    };

    /// Returns `None` if `bits` ask for anything else than is supported.
    pub(super) fn new(bits: u64) -> Option<Self> {
        let bits = u32::try_from(bits).ok()? & !WITHOUT_EFFECT;
        let user_limit = super::trace::user_address_limit();
        let (first, last) = match bits & !KINDS {
            USER => (0, user_limit - 1),
            KERNEL => (user_limit, usize::MAX),
            MODES => (0, usize::MAX),
            _ => return None,
        };
        let kinds = bits & KINDS;
        (kinds != 0).then_some(Self { kinds, first, last })
    }

    /// Returns the first and the last address of the code whose branches it lets through.
    #[inline]
    pub fn addresses(self) -> (usize, usize) {
        (self.first, self.last)
    }

    /// Returns whether `branch` is wanted. Both of its ends must be, so that a user who may not see
    /// the kernel gets none of its addresses.
    #[inline(always)]
    pub fn admits(&self, branch: &Branch) -> bool {
        let filters = || branch.kind.facts().0 | if branch.conditional { COND } else { 0 };
        self.spans(branch) && (self.kinds & ANY != 0 || self.kinds & filters() != 0)
    }

    #[inline(always)]
    fn spans(&self, branch: &Branch) -> bool {
        let has = |address| self.first <= address && address <= self.last;
        has(branch.from) && has(branch.to)
    }

    /// Returns whether it lets none of the kernel's branches through.
    #[inline]
    pub fn is_user_only(self) -> bool {
        self.last < super::trace::user_address_limit()
    }
}

/// A filter that lets through at least what either does.
impl BitOr for Filter {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            kinds: self.kinds | other.kinds,
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }
}

/// A `struct perf_branch_stack` with room for its entries, which a driver fills.
#[repr(C)]
pub struct Stack {
    header: bindings::rust_pmu_branches,
    entries: [bindings::perf_branch_entry; DEPTH],
    filter: Filter,
    /// How many of the next branches are later than the sample.
    skid: u32,
}

impl Stack {
    /// Returns an empty stack, for a sample that was due `skid` branches before its interrupt.
    #[inline]
    pub(super) fn new(filter: Filter, skid: u32) -> Self {
        // SAFETY: All zeroes are valid for these integers, and make an empty stack.
        let empty: Self = unsafe { core::mem::zeroed() };
        Self {
            filter,
            skid,
            ..empty
        }
    }

    #[inline]
    pub(super) fn as_raw(&mut self) -> *mut bindings::rust_pmu_branches {
        core::ptr::from_mut(self).cast()
    }

    /// Returns whether it can take more branches.
    #[inline]
    pub fn has_room(&self) -> bool {
        (self.header.stack.nr as usize) < DEPTH
    }

    /// Adds a branch that is older than those before, if the event wants it and there is room.
    /// Returns whether it has.
    #[inline(always)]
    pub fn push(&mut self, branch: &Branch) -> bool {
        if self.skid != 0 {
            if self.filter.spans(branch) {
                (self.skid, self.header.ip) = (self.skid - 1, branch.from as u64);
            }
            return false;
        }
        let number = self.header.stack.nr as usize;
        if number >= DEPTH || !self.filter.admits(branch) {
            return false;
        }
        self.header.stack.nr = number as u64 + 1;
        let entry = &mut self.entries[number];
        (entry.from, entry.to) = (branch.from as u64, branch.to as u64);
        let (_, plain, conditional) = branch.kind.facts();
        entry.set_type(
            if branch.conditional {
                conditional
            } else {
                plain
            }
            .into(),
        );
        match branch.kind {
            Kind::InstructionFault => entry.set_new_type(bindings::PERF_BR_NEW_FAULT_INST.into()),
            Kind::DataFault => entry.set_new_type(bindings::PERF_BR_NEW_FAULT_DATA.into()),
            _ => {}
        }
        true
    }
}
