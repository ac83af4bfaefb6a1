@ SPDX-License-Identifier: GPL-2.0
@
@ A loop that calls one of eight legs at random. Each leg has one path, and
@ lists the branches that it takes in walk_paths, in order. Together they have
@ each kind of waypoint that user code can execute.

	.syntax unified
	.arch armv7-a

	@ The types of branch, as perf numbers them.
	.equ COND, 1
	.equ UNCOND, 2
	.equ IND, 3
	.equ CALL, 4
	.equ IND_CALL, 5
	.equ RET, 6
	.equ COND_RET, 10

	.macro listed type, from, to
	.pushsection .rodata.walk_paths, "a"
	.word \from, \to, \type
	.popsection
	.endm

	@ A branch that is always taken, and always to the same place.
	.macro taken type, to, instruction:vararg
	listed \type, .Lbranch\@, \to
.Lbranch\@:
	\instruction
	.endm

	@ A branch to a function that returns at once.
	.macro called function, instruction:vararg
	taken CALL, \function, \instruction
	listed RET, \function, .Lreturn\@
.Lreturn\@:
	.endm

	.macro function name, set
	.balign 4
	.\set
	.type \name, %function
\name:
	.endm

	.macro leg name, set
	function \name, \set
	listed IND_CALL, walk_call, \name
	.endm

	.global walk, walk_turn, walk_call, walk_back, walk_again, walk_end
	.global walk_paths, walk_paths_end, walk_conditions, walk_conditions_size

	.pushsection .rodata.walk_paths, "a"
	.balign 4
walk_paths:
	.popsection

	.pushsection .text.walk, "ax"

	@ Takes the generator's state, the turns and the padding; returns the state.
	function walk, arm
	push	{r4, r5, r6, lr}
	movw	r4, #:lower16:walk_again
	movt	r4, #:upper16:walk_again
	sub	r2, r4, r2, lsl #2
	adr	r4, .Llegs
	mov	r5, #0
walk_turn:
	subs	r1, r1, #1
	poplo	{r4, r5, r6, pc}
	eor	r0, r0, r0, lsl #13
	eor	r0, r0, r0, lsr #17
	eor	r0, r0, r0, lsl #5
	lsr	r3, r0, #29
	ldr	r3, [r4, r3, lsl #2]
	@ For the legs: r5 is zero, and the flags say "equal".
	cmp	r5, #0
walk_call:
	blx	r3
walk_back:
	bx	r2
.Llegs:
	.word	walk_conditions, walk_calls, walk_exchanges, walk_jumps
	.word	walk_thumb_conditions, walk_thumb_calls, walk_thumb_tables, walk_thumb_far
	.rept	1000
	mov	r3, r3
	.endr
walk_again:
	b	walk_turn
	.size	walk, . - walk

	leg	walk_conditions, arm
	bne	.
	taken	COND, .Lequal, beq .Lequal
	udf	#0
.Lequal:
	bmi	.
	@ Taken, though it leads where it would have led anyway.
	taken	COND, .Lnext, bhs .Lnext
.Lnext:
	bxne	lr
	taken	UNCOND, .Lalways, b .Lalways
	udf	#0
.Lalways:
	taken	COND_RET, walk_back, bxeq lr
.Lconditions_end:
	.size	walk_conditions, . - walk_conditions

	leg	walk_calls, arm
	push	{r4, lr}
	blne	arm_move
	called	arm_move, bl arm_move
	taken	RET, walk_back, pop {r4, pc}

	leg	walk_exchanges, arm
	push	{lr}
	called	thumb_return, blx thumb_return
	isb
	dmb
	taken	RET, walk_back, ldr pc, [sp], #4

	leg	walk_jumps, arm
	taken	IND, .Ladded, add pc, pc, r5
	udf	#0
.Ladded:
	ldrne	pc, [r5]
	taken	IND, .Lloaded, ldr pc, [pc, #-4]
	.word	.Lloaded
.Lloaded:
	taken	RET, walk_back, bx lr

	leg	walk_thumb_conditions, thumb
	bne.n	.
	taken	COND, .Lnarrow, beq.n .Lnarrow
	udf	#0
.Lnarrow:
	cbnz	r5, .Lnever
	taken	COND, .Lzero, cbz r5, .Lzero
	udf	#0
.Lnever:
	udf	#0
.Lzero:
	bne.w	.Lnever
	taken	COND, .Lwide, beq.w .Lwide
	udf	#0
.Lwide:
	taken	UNCOND, .Lthumb_always, b.n .Lthumb_always
	udf	#0
.Lthumb_always:
	taken	RET, walk_back, bx lr

	leg	walk_thumb_calls, thumb
	push	{r4, lr}
	called	thumb_move, bl thumb_move
	isb
	called	arm_return, blx arm_return
	taken	RET, walk_back, pop {r4, pc}

	leg	walk_thumb_tables, thumb
	taken	IND, .Lbyte, tbb [pc, r5]
	.byte	1, 0
.Lbyte:
	taken	IND, .Lhalf, tbh [pc, r5, lsl #1]
	.short	1
.Lhalf:
	it	ne
	bxne	lr
	ite	ne
	movne	r3, r3
	taken	COND, .Lelse, beq.w .Lelse
	udf	#0
.Lelse:
	it	eq
	taken	COND_RET, walk_back, bxeq lr

	leg	walk_thumb_far, thumb
	push.w	{r8, lr}
	movw	r3, #:lower16:thumb_far
	movt	r3, #:upper16:thumb_far
	taken	IND_CALL, thumb_far, blx r3
	listed	RET, .Lfar_return, .Lnear
.Lnear:
	taken	RET, walk_back, pop.w {r8, pc}

	function arm_move, arm
	mov	pc, lr
	function arm_return, arm
	bx	lr
	function thumb_move, thumb
	mov	pc, lr
	function thumb_return, thumb
	bx	lr

	@ Far enough for a longer form of the address packet.
	.space	20000
	function thumb_far, thumb
	push	{lr}
.Lfar_return:
	ldr	pc, [sp], #4
	.balign	4
	.arm
walk_end:
	.popsection

	.pushsection .rodata.walk_paths, "a"
walk_paths_end:
	.popsection

	.pushsection .rodata, "a"
	.balign 4
walk_conditions_size:
	.word	.Lconditions_end - walk_conditions
	.popsection
