// SPDX-License-Identifier: GPL-2.0

//! The decoder finds the same waypoints and targets as LLVM's disassembler, in any encoding.

use crate::{
    cases,
    decode::instruction::{self, Flow, Waypoint},
    random,
};
use std::{env, fmt::Write, fs};
use tap::{check, Result, Test};

pub const TESTS: &[Test] = &[
    ("instructions/ARM", arm),
    ("instructions/every 16-bit Thumb", narrow_thumb),
    ("instructions/32-bit Thumb", wide_thumb),
];

const CONDITIONS: [&str; 15] = [
    "", "eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le",
];

/// What ARM can do with the PC as its destination. Anything else is unpredictable with that.
const WRITES_PC: [&str; 19] = [
    "ldr", "mov", "mvn", "add", "adc", "sub", "sbc", "rsb", "rsc", "and", "orr", "eor", "bic",
    "lsl", "lsr", "asr", "ror", "rrx", "adr",
];

#[derive(Debug, PartialEq)]
enum Class {
    Plain,
    Barrier,
    Direct(u32),
    Indirect,
}

/// Returns the class of an instruction as LLVM prints it, or `None` if the manual leaves that open.
fn class_of_text(mnemonic: &str, operands: &str) -> Option<Class> {
    let mnemonic = mnemonic.trim_end_matches(".w");
    let is = |names: &[&str]| {
        let rests = names.iter().filter_map(|name| mnemonic.strip_prefix(name));
        rests
            .map(|rest| rest.strip_prefix('s').unwrap_or(rest))
            .any(|rest| CONDITIONS.contains(&rest))
    };
    let target = operands.split(' ').find_map(|word| word.strip_prefix("0x"));
    Some(match target {
        _ if mnemonic == "<unknown>" => return None,
        Some(target) if is(&["b", "bl", "blx", "cbz", "cbnz"]) => {
            Class::Direct(u64::from_str_radix(target, 16).ok()? as u32)
        }
        _ if is(&["bx", "bxj", "blx", "tbb", "tbh"]) || mnemonic.starts_with("rfe") => {
            Class::Indirect
        }
        _ if is(&["isb"])
            || (is(&["mcr"])
                && operands.starts_with("p15, #0x0")
                && operands.ends_with("c7, c5, #0x4")) =>
        {
            Class::Barrier
        }
        _ if (is(&["pop"]) || mnemonic.starts_with("ldm")) && operands.contains("pc}") => {
            Class::Indirect
        }
        _ if !operands.starts_with("pc,") => Class::Plain,
        _ if is(&["cmp", "cmn", "tst", "teq"])
            || mnemonic.starts_with("st")
            || mnemonic.starts_with("ldm") =>
        {
            Class::Plain
        }
        _ if is(&WRITES_PC) => Class::Indirect,
        _ => return None,
    })
}

/// Has LLVM disassemble `words`, and compares. `is_defined` leaves out unpredictable encodings.
fn compare(
    directive: &str,
    words: &[u32],
    decode: fn(u32, u32) -> Option<Waypoint>,
    is_defined: fn(u32, &Class) -> bool,
) -> Result {
    let set = if directive == "inst" { "arm" } else { "thumb" };
    let mut source = format!(".syntax unified\n.{set}\n");
    // LLVM takes an unknown instruction's second half for the first of another, up to a label.
    for (number, word) in words.iter().enumerate() {
        writeln!(source, "w{number}: .{directive} {word:#x}")?;
    }
    fs::write(env::temp_dir().join("words.s"), source)?;
    let listing = crate::run(
        "clang --target=armv7a-none-eabi -c words.s
         llvm-objdump -dz --mcpu=cortex-a9 --no-show-raw-insn words.o",
    )?;

    let size = if directive == "inst.n" { 2 } else { 4 };
    let (mut compared, mut waypoints) = (0, 0);
    for line in listing.lines() {
        let fields = Vec::from_iter(line.split('\t').map(str::trim));
        let address = fields[0]
            .strip_suffix(':')
            .and_then(|a| u32::from_str_radix(a, 16).ok());
        let Some(address) = address.filter(|address| address % size == 0 && fields.len() > 1)
        else {
            continue;
        };
        let word = words[(address / size) as usize];
        let expected = class_of_text(fields[1], fields.get(2).unwrap_or(&""));
        let Some(expected) = expected.filter(|class| is_defined(word, class)) else {
            continue;
        };
        let found = match decode(word, address).map(|waypoint| waypoint.flow) {
            None => Class::Plain,
            Some(Flow::Barrier) => Class::Barrier,
            Some(Flow::Direct(_, target)) => Class::Direct(target.address()),
            Some(Flow::Indirect(_)) => Class::Indirect,
        };
        check(
            found == expected,
            format_args!("{word:#x} is {found:x?}: {line}"),
        )?;
        compared += 1;
        waypoints += usize::from(found != Class::Plain);
    }
    println!(
        "# {compared} of {} are defined, of which {waypoints} are waypoints",
        words.len()
    );
    check(
        compared > words.len() / 4 && waypoints > compared / 20,
        "too few were compared",
    )
}

/// Random words, of which half are a few bits away from one of `waypoints`.
fn words_near(waypoints: &[u32]) -> Vec<u32> {
    let mut random = random();
    let word = |_| match random.bool() {
        true => random.u32(..),
        false => {
            let waypoint = waypoints[random.usize(..waypoints.len())];
            (0..random.u8(..5)).fold(waypoint, |word, _| word ^ (1 << random.u8(..32)))
        }
    };
    (0..cases(30_000)).map(word).collect()
}

fn arm() -> Result {
    // bx, mov, add, ldr, pop, rfe, and both forms of isb.
    let near = [
        0xe12f_ff1e,
        0xe1a0_f00e,
        0xe28f_f004,
        0xe79f_f100,
        0xe8bd_8010,
        0xf8bd_0a00,
        0xf57f_f06f,
        0xee07_0f95,
    ];
    let decode = |word, address| {
        instruction::arm(word, address).filter(|_| instruction::may_be_arm_waypoint(word))
    };
    // A shift by a register cannot write the PC, and BX must have its bits that should be one.
    let is_defined = |word: u32, class: &Class| {
        *class != Class::Indirect || word & 0x0e00_0010 != 0x10 || word & 0x0fff_ffc0 == 0x012f_ff00
    };
    compare("inst", &words_near(&near), decode, is_defined)
}

fn narrow_thumb() -> Result {
    // After an IT, LLVM would print the next instructions with its condition.
    let halves = Vec::from_iter((0..0xe800).filter(|half| half >> 8 != 0xbf));
    let decode = |half, address| {
        instruction::narrow_thumb(half, address)
            .filter(|_| instruction::may_be_narrow_waypoint(half))
    };
    compare("inst.n", &halves, decode, |_, _| true)
}

fn wide_thumb() -> Result {
    // tbb, pop, ldr, rfe, subs pc, bxj, and both forms of isb.
    let near = [
        0xe8df_f000,
        0xe8bd_8100,
        0xf85d_fb04,
        0xe9bd_c000,
        0xf3de_8f04,
        0xf3c3_8f00,
        0xf3bf_8f6f,
        0xee07_0f95,
    ];
    let mut words = words_near(&near);
    words.retain(|word| instruction::is_wide(word >> 16));
    let decode = |word, address| instruction::wide_thumb(word >> 16, word & 0xffff, address);
    // In Thumb, 32-bit arithmetic cannot write the PC.
    let is_defined = |word: u32, class: &Class| {
        *class != Class::Indirect
            || (word >> 25 != 0x75 && word >> 24 != 0xfa && word & 0xf800_8000 != 0xf000_0000)
    };
    compare("inst.w", &words, decode, is_defined)
}
