// SPDX-License-Identifier: GPL-2.0

//! A random program, of ARM and Thumb-2 code. LLVM assembles it, so no encoding here is ours.

use crate::decode::{code::Memory, Kind};
use fastrand::Rng;
use std::{env, fmt::Write, fs, ops::Range};
use tap::Result;

/// Where the image is. It spans the point at which an address's top bits all change.
pub const BASE: u32 = 0x3fc0_0000;

/// Stretches of code, ARM and Thumb in turn, and the bytes before each. The gaps exercise the
/// upper bits of branches' offsets and of the packets' addresses.
const GAPS: [usize; 6] = [0, 0, 300, 70_000, 3 << 20, 6 << 20];
const STRETCH: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    None,
    Barrier,
    SystemCall,
    /// To the instruction of that number.
    Direct(Kind, usize),
    Indirect(Kind),
}

/// An instruction, with the `IT` block that ends in it.
pub struct Instruction {
    pub address: u32,
    /// That of the instruction itself.
    pub own_address: u32,
    pub thumb: bool,
    pub effect: Effect,
    pub conditional: bool,
}

pub struct Program {
    pub instructions: Vec<Instruction>,
    pub image: Vec<u8>,
}

const PLAIN: &[&str] = &[
    "add r0, r1, r2",
    "movs r3, #7",
    "ldr r8, [r1, #4]",
    "str lr, [sp, #-4]!",
    "ldr r0, [pc, #8]",
    "push {r4, lr}",
    "pop {r4, r5}",
    "ldm r0, {r1, lr}",
    "mov r8, pc",
    "add r0, pc",
    "cmp r8, lr",
    "pld [r0]",
    "dmb ish",
    "dsb sy",
    "nop",
    "msr apsr_nzcvq, r0",
    "mul r8, r9, r10",
    "uxtb r8, r9",
    "smmul r8, r9, r10",
    "movw r8, #0xf00f",
    "vadd.f32 s0, s1, s2",
    "vmrs apsr_nzcv, fpscr",
    "mrc p15, 0, r8, c13, c0, 3",
    "strex r8, r9, [r0]",
    "clrex",
];

const INDIRECT: &[(&str, &str, Kind)] = &[
    ("bx", "lr", Kind::Return),
    ("mov", "pc, lr", Kind::Return),
    ("pop", "{r4, pc}", Kind::Return),
    ("pop", "{r8, pc}", Kind::Return),
    ("ldr", "pc, [sp], #4", Kind::Return),
    ("blx", "r3", Kind::IndirectCall),
    ("blx", "lr", Kind::IndirectCall),
    ("bx", "r3", Kind::IndirectJump),
    ("mov", "pc, r3", Kind::IndirectJump),
    ("add", "pc, r3", Kind::IndirectJump),
    ("ldr", "pc, [r3, r2, lsl #2]", Kind::IndirectJump),
    ("ldr", "pc, [pc, #-8]", Kind::IndirectJump),
    ("ldmdb", "r3, {r4, pc}", Kind::IndirectJump),
];

/// Returns the text of instruction `number`, its effect and whether that is conditional.
fn choose(random: &mut Rng, number: usize) -> (String, Effect, bool) {
    let (stretch, place) = (number / STRETCH, number % STRETCH);
    let (thumb, own) = (stretch % 2 == 1, stretch * STRETCH..(stretch + 1) * STRETCH);
    let near =
        |reach: Range<usize>, random: &mut Rng| random.usize(reach).clamp(own.start, own.end - 1);
    let far = |random: &mut Rng, other_set: bool| {
        let stretch = 2 * random.usize(..GAPS.len() / 2) + usize::from(thumb != other_set);
        stretch * STRETCH + random.usize(..STRETCH)
    };
    let conditional = random.bool();
    // In Thumb, most instructions get their condition from an `IT`, which may cover others too.
    let with_condition = |random: &mut Rng, name: &str, operands: &str| match (conditional, thumb) {
        (false, _) => format!("{name} {operands}"),
        (true, false) => format!("{name}ne {operands}"),
        (true, true) if random.bool() => format!("it ne; {name}ne {operands}"),
        (true, true) => format!("itte eq; moveq r0, r1; moveq r8, #1; {name}ne {operands}"),
    };
    let jump = |target| Effect::Direct(Kind::Jump, target);
    let call = |target| Effect::Direct(Kind::Call, target);

    match random.u8(..40) {
        _ if place == STRETCH - 1 => ("bx r0".into(), Effect::Indirect(Kind::IndirectJump), false),
        0..=3 => {
            let target = near(number.saturating_sub(15)..number + 15, random);
            (format!("bne i{target}"), jump(target), true)
        }
        4 => {
            let target = near(own.clone(), random);
            (format!("bgt i{target}"), jump(target), true)
        }
        5 => {
            let target = near(number.saturating_sub(50)..number + 50, random);
            (format!("b i{target}"), jump(target), false)
        }
        6 | 7 => {
            let (target, is_call) = (far(random, false), random.bool());
            let name = if is_call { "bl" } else { "b" };
            let text = with_condition(random, name, &format!("i{target}"));
            (
                text,
                if is_call { call(target) } else { jump(target) },
                conditional,
            )
        }
        8 => {
            let target = far(random, true);
            (format!("blx i{target}"), call(target), false)
        }
        9 if thumb && place + 12 < STRETCH => {
            let target = number + random.usize(2..10);
            (format!("cbnz r1, i{target}"), jump(target), true)
        }
        10 if thumb => (
            "tbh [pc, r0, lsl #1]".into(),
            Effect::Indirect(Kind::IndirectJump),
            false,
        ),
        10 => (
            "subs pc, lr, #4".into(),
            Effect::Indirect(Kind::ExceptionReturn),
            false,
        ),
        11..=14 => {
            let (name, operands, kind) = INDIRECT[random.usize(..INDIRECT.len())];
            (
                with_condition(random, name, operands),
                Effect::Indirect(kind),
                conditional,
            )
        }
        15 if random.bool() => ("isb sy".into(), Effect::Barrier, false),
        15 => ("svc #0".into(), Effect::SystemCall, false),
        _ => (
            PLAIN[random.usize(..PLAIN.len())].into(),
            Effect::None,
            false,
        ),
    }
}

impl Program {
    pub fn new(random: &mut Rng) -> Result<Self> {
        let mut source = String::from(".syntax unified\n.fpu neon\n");
        let (mut table, mut effects) = (String::from(".balign 4\n"), Vec::new());
        for number in 0..GAPS.len() * STRETCH {
            let (stretch, (text, effect, conditional)) = (number / STRETCH, choose(random, number));
            if number % STRETCH == 0 {
                let set = ["arm", "thumb"][stretch % 2];
                writeln!(source, ".space {}\n.balign 4\n.{set}", GAPS[stretch])?;
            }
            let (before, own) = text.rsplit_once(';').unwrap_or(("", &text));
            writeln!(source, "i{number}: {before}\nown{number}: {own}")?;
            writeln!(table, ".word i{number}, own{number}")?;
            effects.push((stretch % 2 == 1, effect, conditional));
        }
        fs::write(env::temp_dir().join("program.s"), source + &table)?;
        crate::run(&format!(
            "clang --target=armv7a-none-eabi -c program.s
             ld.lld -Ttext={BASE:#x} -e{BASE:#x} program.o -o program
             llvm-objcopy -O binary -j .text program"
        ))?;
        let mut image = fs::read(env::temp_dir().join("program"))?;

        let table = image.split_off(image.len() - 8 * effects.len());
        let word = |bytes: &[u8]| u32::from_le_bytes(bytes.try_into().unwrap()) & !1;
        let instruction = |(entry, (thumb, effect, conditional)): (&[u8], _)| Instruction {
            address: word(&entry[..4]),
            own_address: word(&entry[4..]),
            thumb,
            effect,
            conditional,
        };
        let instructions = table.chunks(8).zip(effects).map(instruction).collect();
        image.resize(image.len().next_multiple_of(4096), 0);
        Ok(Self {
            instructions,
            image,
        })
    }
}

impl Memory for &Program {
    fn read(&mut self, address: u32, words: &mut [u32]) -> bool {
        assert!(address % 4 == 0, "{address:#x} is not aligned");
        let code = self.image.get(address.wrapping_sub(BASE) as usize..);
        let Some(code) = code.and_then(|code| code.get(..4 * words.len())) else {
            return false;
        };
        for (word, bytes) in words.iter_mut().zip(code.chunks(4)) {
            *word = u32::from_le_bytes(bytes.try_into().unwrap());
        }
        true
    }
}
