// SPDX-License-Identifier: GPL-2.0

//! Finds the waypoints among ARM and Thumb-2 instructions (Arm DDI 0406C, chapters A5 and A6).
//!
//! A waypoint is an instruction that the PTM reports: one that can write the PC, or an `ISB`.

use super::{Kind, Place};

const SP: u32 = 13;
const LR: u32 = 14;
const PC: u32 = 15;

/// The condition code of an instruction that is always executed.
const ALWAYS: u32 = 0xe;

/// Where a waypoint leads when it is executed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// To a place that the instruction itself names.
    Direct(Kind, Place),
    /// To an address from a register or from memory.
    Indirect(Kind),
    /// To the next instruction.
    Barrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Waypoint {
    pub(crate) flow: Flow,
    /// Whether the instruction has a condition of its own. An `IT` block can give it one too.
    pub(crate) conditional: bool,
}

/// Returns bits `high` to `low` of `word`.
#[inline(always)]
fn bits(word: u32, high: u32, low: u32) -> u32 {
    (word << (31 - high)) >> (31 - high + low)
}

/// Adds `offset`, which is a signed number of `width` bits, to `base`.
#[inline(always)]
fn displace(base: u32, offset: u32, width: u32) -> u32 {
    base.wrapping_add_signed((offset << (32 - width)) as i32 >> (32 - width))
}

/// A branch is a return if it goes to the link register, or takes its target from the stack.
fn return_if(is_return: bool) -> Flow {
    Flow::Indirect(if is_return {
        Kind::Return
    } else {
        Kind::IndirectJump
    })
}

/// Returns false for most ARM instructions, and for no waypoint. A waypoint has the PC as its
/// destination or in its list, which sets bit 15, or is in the half of the map that has `B`.
#[inline(always)]
pub(crate) fn may_be_arm_waypoint(word: u32) -> bool {
    word & ((1 << 27) | (1 << 15)) != 0
}

/// Decodes the ARM instruction at `address`.
#[inline(always)]
pub(crate) fn arm(word: u32, address: u32) -> Option<Waypoint> {
    let (condition, base) = (bits(word, 31, 28), bits(word, 19, 16));
    let writes_pc = bits(word, 15, 12) == PC;
    // The same bit makes a transfer a load, and makes arithmetic set the flags.
    let loads = bits(word, 20, 20) == 1;
    let target = || displace(address.wrapping_add(8), word << 2, 26);

    let flow = match (condition > ALWAYS, bits(word, 27, 25)) {
        // B, BL, and BLX with a label.
        (false, 0b101) if bits(word, 24, 24) == 0 => Flow::Direct(Kind::Jump, Place::arm(target())),
        (false, 0b101) => Flow::Direct(Kind::Call, Place::arm(target())),
        (true, 0b101) => Flow::Direct(
            Kind::Call,
            Place::thumb(target() | (bits(word, 24, 24) << 1)),
        ),
        // LDM, whose bit 22 also restores the CPSR, and RFE.
        (false, 0b100) if loads && bits(word, 15, 15) == 1 => match bits(word, 22, 22) {
            0 => return_if(base == SP),
            _ => Flow::Indirect(Kind::ExceptionReturn),
        },
        (true, 0b100) if loads && bits(word, 22, 22) == 0 => Flow::Indirect(Kind::ExceptionReturn),
        // LDR of a word. With a register as the offset, bit 4 marks the media instructions.
        (false, 0b011) if bits(word, 4, 4) == 1 => return None,
        (false, 0b010 | 0b011) if writes_pc && loads && bits(word, 22, 22) == 0 => {
            return_if(base == SP)
        }
        (false, 0b000 | 0b001) if writes_pc => arm_arithmetic(word)?,
        // ISB, and its older form as a write to CP15.
        (true, 0b010) if word >> 4 == 0xf57_ff06 => Flow::Barrier,
        (false, 0b111) if word & 0x0fff_0fff == 0x0e07_0f95 => Flow::Barrier,
        _ => return None,
    };
    let conditional = condition < ALWAYS;
    Some(Waypoint { flow, conditional })
}

/// Decodes an instruction of ARM's data-processing group that has 15 in its destination field.
#[inline(always)]
fn arm_arithmetic(word: u32) -> Option<Flow> {
    let (has_immediate, source) = (bits(word, 25, 25) == 1, bits(word, 3, 0));
    Some(match bits(word, 27, 4) {
        // BX, BXJ, BLX and MOV.
        0x12_fff1 | 0x1a_0f00 => return_if(source == LR),
        0x12_fff2 => Flow::Indirect(Kind::IndirectJump),
        0x12_fff3 => Flow::Indirect(Kind::IndirectCall),
        // The comparisons write no register, and MSR and the hints share their codes.
        _ if bits(word, 24, 23) == 0b10 => return None,
        // Multiplications, the extra loads and shifts by a register cannot write the PC.
        _ if !has_immediate && bits(word, 4, 4) == 1 => return None,
        _ if bits(word, 20, 20) == 1 => Flow::Indirect(Kind::ExceptionReturn),
        _ => Flow::Indirect(Kind::IndirectJump),
    })
}

/// Returns whether a Thumb instruction that begins with `half` has a second halfword.
#[inline(always)]
pub(crate) fn is_wide(half: u32) -> bool {
    half >= 0xe800
}

/// Returns false for most 16-bit Thumb instructions, and for no waypoint, `IT` or wide one.
#[inline(always)]
pub(crate) fn may_be_narrow_waypoint(half: u32) -> bool {
    half >= 0xb100 || half >> 10 == 0b01_0001
}

/// The most bytes of code that an `IT` block can cover.
pub(crate) const LONGEST_IT_BLOCK: u32 = 4 * 4;

/// Returns how many instructions `half` makes conditional, if it is an `IT`.
#[inline(always)]
pub(crate) fn it_block(half: u32) -> Option<u32> {
    let mask = bits(half, 3, 0);
    (half >> 8 == 0xbf && mask != 0 && bits(half, 7, 4) != ALWAYS)
        .then(|| 4 - mask.trailing_zeros())
}

/// Decodes the 16-bit Thumb instruction at `address`.
#[inline(always)]
pub(crate) fn narrow_thumb(half: u32, address: u32) -> Option<Waypoint> {
    let (pc, source) = (address.wrapping_add(4), bits(half, 6, 3));
    let jump = |target| Flow::Direct(Kind::Jump, Place::thumb(target));
    let to_pc = half & 0x87 == 0x87;

    let (flow, conditional) = match half >> 8 {
        // B. The last two conditions are UDF and SVC.
        0xd0..=0xdd => (jump(displace(pc, half << 1, 9)), true),
        0xe0..=0xe7 => (jump(displace(pc, half << 1, 12)), false),
        // CBZ and CBNZ.
        0xb1 | 0xb3 | 0xb9 | 0xbb => {
            let offset = (bits(half, 9, 9) << 6) | (bits(half, 7, 3) << 1);
            (jump(pc.wrapping_add(offset)), true)
        }
        // POP, BLX, BX, MOV and ADD.
        0xbd => (Flow::Indirect(Kind::Return), false),
        0x47 if bits(half, 7, 7) == 1 => (Flow::Indirect(Kind::IndirectCall), false),
        0x47 => (return_if(source == LR), false),
        0x46 if to_pc => (return_if(source == LR), false),
        0x44 if to_pc => (Flow::Indirect(Kind::IndirectJump), false),
        _ => return None,
    };
    Some(Waypoint { flow, conditional })
}

/// Decodes the 32-bit Thumb instruction at `address`.
#[inline(always)]
pub(crate) fn wide_thumb(first: u32, second: u32, address: u32) -> Option<Waypoint> {
    let flow = if bits(second, 15, 15) == 0 {
        // Every other waypoint has that bit.
        (first == 0xee07 && bits(second, 11, 0) == 0xf95).then_some(Flow::Barrier)?
    } else if first >> 11 == 0b11110 {
        return wide_branch(first, second, address);
    } else {
        let (base, to_pc) = (bits(first, 3, 0), second >> 12 == PC);
        match first >> 4 {
            // LDM and LDMDB, then RFEDB and RFE, each with and without write-back.
            0xe89 | 0xe8b | 0xe91 | 0xe93 => return_if(base == SP),
            0xe81 | 0xe83 | 0xe99 | 0xe9b => Flow::Indirect(Kind::ExceptionReturn),
            // TBB and TBH.
            0xe8d if second >> 5 == 0xf000 >> 5 => Flow::Indirect(Kind::IndirectJump),
            // LDR of a word.
            0xf85 | 0xf8d if to_pc => return_if(base == SP),
            0xee0 if base == 7 && bits(second, 11, 0) == 0xf95 => Flow::Barrier,
            _ => return None,
        }
    };
    let conditional = false;
    Some(Waypoint { flow, conditional })
}

/// Decodes an instruction of Thumb's group "branches and miscellaneous control".
#[inline(always)]
fn wide_branch(first: u32, second: u32, address: u32) -> Option<Waypoint> {
    let pc = address.wrapping_add(4);
    let (sign, j1, j2) = (
        bits(first, 10, 10),
        bits(second, 13, 13),
        bits(second, 11, 11),
    );
    let low = bits(second, 10, 0) << 1;
    let far = |base| {
        let high = (sign << 2) | ((1 ^ j1 ^ sign) << 1) | (1 ^ j2 ^ sign);
        displace(base, (high << 22) | (bits(first, 9, 0) << 12) | low, 25)
    };

    let mut conditional = false;
    let flow = match (bits(second, 14, 14), bits(second, 12, 12)) {
        // BL, BLX and B.
        (1, 1) => Flow::Direct(Kind::Call, Place::thumb(far(pc))),
        (1, _) => Flow::Direct(Kind::Call, Place::arm(far(pc & !3) & !3)),
        (_, 1) => Flow::Direct(Kind::Jump, Place::thumb(far(pc))),
        _ if bits(first, 9, 6) < ALWAYS => {
            conditional = true;
            let offset = (sign << 20) | (j2 << 19) | (j1 << 18) | (bits(first, 5, 0) << 12) | low;
            Flow::Direct(Kind::Jump, Place::thumb(displace(pc, offset, 21)))
        }
        // ISB, BXJ and SUBS PC, LR.
        _ => match first >> 4 {
            0xf3b if bits(second, 7, 4) == 0b0110 => Flow::Barrier,
            0xf3c => Flow::Indirect(Kind::IndirectJump),
            0xf3d => Flow::Indirect(Kind::ExceptionReturn),
            _ => return None,
        },
    };
    Some(Waypoint { flow, conditional })
}
