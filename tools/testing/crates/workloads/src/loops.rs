// SPDX-License-Identifier: GPL-2.0

//! Loops in assembly, so that what one turn executes is known.
//!
//! The counts hold on 32-bit ARM. On other architectures a loop only passes time.

use std::ops::Range;
use std::time::{Duration, Instant};

/// What one turn of a loop executes.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub instructions: u32,
    /// Of every kind, taken or not.
    pub branches: u32,
    pub taken_branches: u32,
    pub loads: u32,
    pub stores: u32,
}

/// A function that is one loop. Profiles show it as `workload_` and its name.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub name: &'static str,
    pub per_turn: Counts,
    entry: extern "C" fn(turns: u32, scratch: &mut u32),
    end: extern "C" fn(turns: u32, scratch: &mut u32),
}

impl Loop {
    pub fn run(&self, turns: u32) {
        if turns > 0 {
            (self.entry)(turns, &mut 0);
        }
    }

    /// Runs for a time, and returns the number of turns.
    pub fn run_for(&self, duration: Duration) -> u64 {
        self.run_until(Instant::now() + duration)
    }

    /// Runs until a moment, and returns the number of turns.
    ///
    /// Reading the clock is a system call on many boards, so each stretch aims to
    /// cover half of the time that is left.
    pub fn run_until(&self, deadline: Instant) -> u64 {
        let shortest = 1000 / self.per_turn.instructions;
        let start = Instant::now();
        let (mut now, mut turns, mut total) = (start, shortest, 0);
        while now < deadline {
            self.run(turns);
            total += u64::from(turns);
            now = Instant::now();
            let left = (deadline - now).as_secs_f64() / (now - start).as_secs_f64().max(1e-6);
            turns = ((total as f64 * (left / 2.0).min(8.0)) as u32).max(shortest);
        }
        total
    }

    /// Whether a sample's address is in this function.
    pub fn contains(&self, address: u64) -> bool {
        self.addresses().contains(&address)
    }

    fn addresses(&self) -> Range<u64> {
        let without_thumb_bit = |function: usize| function as u64 & !1;
        without_thumb_bit(self.entry as usize)..without_thumb_bit(self.end as usize)
    }
}

/// Defines a function of the turns in `r0` and a scratch word's address in `r1`.
macro_rules! function {
    ($(#[$doc:meta])* $constant:ident, $name:literal, $mode:literal, $counts:expr, $($code:expr),+) => {
        #[cfg(target_arch = "arm")]
        std::arch::global_asm!(
            ".pushsection .text",
            ".balign 4",
            // Data can come just before a function, and this ends like a system call.
            ".word 0xdfffffff",
            $mode,
            concat!(".global workload_", $name, ", workload_", $name, "_end"),
            concat!(".type workload_", $name, ", %function"),
            concat!("workload_", $name, ":"),
            $($code,)+
            concat!(".size workload_", $name, ", . - workload_", $name),
            concat!("workload_", $name, "_end:"),
            // Keeps the label apart from the next function, which perf would give its name.
            "udf #0",
            ".popsection",
            options(raw)
        );

        $(#[$doc])*
        pub const $constant: Loop = {
            #[cfg(target_arch = "arm")]
            unsafe extern "C" {
                #[link_name = concat!("workload_", $name)]
                safe fn entry(turns: u32, scratch: &mut u32);
                #[link_name = concat!("workload_", $name, "_end")]
                safe fn end(turns: u32, scratch: &mut u32);
            }
            #[cfg(not(target_arch = "arm"))]
            use {pass_time as entry, pass_time as end};
            Loop { name: $name, per_turn: $counts, entry, end }
        };
    };
}

#[cfg(not(target_arch = "arm"))]
extern "C" fn pass_time(turns: u32, scratch: &mut u32) {
    (0..turns).for_each(|turn| *scratch = std::hint::black_box(turn));
}

/// Defines a loop around a body, which adds two instructions to each turn.
macro_rules! counted_loop {
    ($(#[$doc:meta])* $constant:ident, $name:literal, $mode:literal, $counts:expr, $body:literal) => {
        function!($(#[$doc])* $constant, $name, $mode, $counts,
            "1:", $body, "subs r0, r0, #1; bne 1b; bx lr");
    };
}

/// Defines a loop of one load in so many hundred instructions, and four more.
///
/// It ends with no load for longer than an interrupt takes to come, so its samples stay inside.
macro_rules! one_load_in {
    ($(#[$doc:meta])* $constant:ident, $name:literal, $hundreds:literal) => {
        function!($(#[$doc])* $constant, $name, ".arm",
            Counts {
                branches: $hundreds + 1,
                taken_branches: $hundreds,
                loads: 1,
                ..plain(100 * $hundreds + 4)
            },
            concat!("1: ldr r2, [r1]; mov r3, #", $hundreds),
            "2: .rept 98; mov r2, r0; .endr; subs r3, r3, #1; bne 2b",
            "subs r0, r0, #1; bne 1b; bx lr");
    };
}

/// Defines a function with the APCS frame that the kernel follows for a call chain.
macro_rules! framed {
    ($(#[$doc:meta])* $constant:ident, $name:literal, $body:literal) => {
        function!($(#[$doc])* $constant, $name, ".arm", plain(100),
            "mov ip, sp; push {fp, ip, lr}; mov fp, ip", $body,
            "pop {fp, ip, lr}; bx lr");
    };
}

const fn plain(instructions: u32) -> Counts {
    Counts {
        instructions,
        branches: 1,
        taken_branches: 1,
        loads: 0,
        stores: 0,
    }
}

const THREE_BRANCHES: Counts = Counts {
    branches: 3,
    taken_branches: 2,
    ..plain(5)
};

const THREE_ACCESSES: Counts = Counts {
    loads: 2,
    stores: 1,
    ..plain(5)
};

counted_loop! {
    /// One branch in 100 instructions. An emulator runs this one fastest.
    SPIN, "spin", ".arm", plain(100), ".rept 98; mov r2, r0; .endr"
}
counted_loop! {
    /// A copy of [`SPIN`], for the larger part of a profile.
    HEAVY, "heavy", ".arm", plain(100), ".rept 98; mov r2, r0; .endr"
}
counted_loop! {
    /// A copy of [`SPIN`], for the smaller part of a profile.
    LIGHT, "light", ".arm", plain(100), ".rept 98; mov r2, r0; .endr"
}
counted_loop! {
    /// Ten times the branch rate of [`SPIN`].
    TIGHT, "tight", ".arm", plain(10), ".rept 8; mov r2, r0; .endr"
}
counted_loop! {
    /// The highest branch rate that a counted loop can have.
    EMPTY, "empty", ".arm", plain(2), ""
}
counted_loop! {
    /// Three branches, of which one is never taken.
    BRANCHES, "branches", ".arm", THREE_BRANCHES, "cmp r0, #0; beq 2f; b 3f; 2: udf #0; 3:"
}
counted_loop! {
    /// [`BRANCHES`] in Thumb code.
    BRANCHES_THUMB, "branches_thumb", ".thumb", THREE_BRANCHES,
    "cmp r0, #0; beq 2f; b 3f; 2: udf #0; 3:"
}
counted_loop! {
    /// Four indirect branches, each of which goes elsewhere than it did the last time.
    INDIRECT, "indirect", ".arm", Counts { branches: 5, taken_branches: 5, ..plain(11) },
    "and r2, r0, #1; lsl r2, r2, #2; eor r3, r2, #4
    .rept 2; add pc, pc, r2; udf #0; nop; add pc, pc, r3; udf #0; nop; .endr"
}
function! {
    /// A call through a pointer that changes at each turn, and its return.
    CALLS, "calls", ".arm", Counts { branches: 3, taken_branches: 3, ..plain(6) },
    "push {r4, lr}; adr r4, 2f",
    "1: and r2, r0, #3; add r2, r4, r2, lsl #2; blx r2; subs r0, r0, #1; bne 1b",
    "pop {r4, pc}",
    "2: .rept 4; bx lr; .endr"
}
counted_loop! {
    /// Two loads and a store.
    MEMORY, "memory", ".arm", THREE_ACCESSES, "ldr r2, [r1]; ldr r3, [r1]; str r0, [r1]"
}
counted_loop! {
    /// [`MEMORY`] in Thumb code.
    MEMORY_THUMB, "memory_thumb", ".thumb", THREE_ACCESSES,
    "ldr r2, [r1]; ldr r3, [r1]; str r0, [r1]"
}
function! {
    /// Eight loads in ten instructions. It too ends with a stretch that has none.
    DENSE, "dense", ".arm", Counts { loads: 8, ..plain(10) },
    "1: .rept 8; ldr r2, [r1]; .endr; subs r0, r0, #1; bne 1b",
    ".rept 64; mov r2, r0; .endr; bx lr"
}
one_load_in! {
    /// About a hundredth of the loads of [`DENSE`].
    THIN, "thin", 1
}
one_load_in! {
    /// One load in 1,804 instructions.
    SPARSE, "sparse", 18
}
one_load_in! {
    /// A ten-thousandth of the loads of [`DENSE`].
    RARE, "rare", 125
}
function! {
    /// Calls `getppid(2)` in each turn.
    GETPPID, "getppid", ".arm", plain(4),
    "mov r3, r0; mov ip, r7",
    "1: mov r7, #64; svc #0; subs r3, r3, #1; bne 1b",
    "mov r7, ip; bx lr"
}
framed! {
    /// Calls [`MIDDLE`].
    OUTER, "outer", "bl workload_middle"
}
framed! {
    /// Calls [`INNER`].
    MIDDLE, "middle", "bl workload_inner"
}
framed! {
    /// Loops as [`SPIN`] does.
    INNER, "inner", "1: .rept 98; mov r2, r0; .endr; subs r0, r0, #1; bne 1b"
}

/// The loops that differ in what they execute.
pub const LOOPS: [Loop; 8] = [
    SPIN,
    TIGHT,
    BRANCHES,
    BRANCHES_THUMB,
    INDIRECT,
    CALLS,
    MEMORY,
    MEMORY_THUMB,
];
