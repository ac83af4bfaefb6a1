/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checks the Cortex-A9 PMU model's registers on vexpress-a9 with no operating
 * system: what no driver shows. Prints TAP results.
 */

#define PMCR		c12, 0
#define PMCNTENSET	c12, 1
#define PMCNTENCLR	c12, 2
#define PMOVSR		c12, 3
#define PMSWINC		c12, 4
#define PMSELR		c12, 5
#define PMCEID0		c12, 6
#define PMCCNTR		c13, 0
#define PMXEVTYPER	c13, 1
#define PMXEVCNTR	c13, 2
#define PMUSERENR	c14, 0
#define PMINTENSET	c14, 1
#define PMINTENCLR	c14, 2

#define UART		0x10009000
#define SYS_CFGCTRL	0x100000a4
#define SHUT_DOWN	0xc0800000
#define GIC_CPU		0x1e000100
#define GIC_DIST	0x1e001000
/* SPI 60 is interrupt 92: this bit of the third word. */
#define PMU_IRQ		(1 << 28)

.macro	put crm, opc2, value
	mov32	r0, \value
	mcr	p15, 0, r0, c9, \crm, \opc2
.endm

.macro	get crm, opc2
	mrc	p15, 0, r0, c9, \crm, \opc2
.endm

.macro	mov32 reg, value
	movw	\reg, #(\value) & 0xffff
	movt	\reg, #((\value) >> 16) & 0xffff
.endm

.macro	store address, value
	mov32	r1, \address
	mov32	r0, \value
	str	r0, [r1]
.endm

.macro	get_interrupt
	mov32	r0, GIC_DIST + 0x208
	ldr	r0, [r0]
.endm

/* Passes if r0 is from low to high. */
.macro	between low, high, name
	mov32	r1, \low
	mov32	r2, (\high) - (\low)
	sub	r0, r0, r1
	cmp	r0, r2
	adrhi	r0, 8f
	adrls	r0, 8f + 4
	bl	print
	b	9f
8:	.asciz	"not ok - registers: \name\n"
	.balign	4
9:
.endm

.macro	expect value, name
	between	\value, \value, "\name"
.endm

/* Counts instructions in r4, and branches in a loop, until the interrupt. */
.macro	run_to_overflow event
	put	PMCR, 0
	put	PMOVSR, -1
	put	PMXEVTYPER, \event
	put	PMXEVCNTR, -100000
	mov	r4, #0
	cpsie	i
	put	PMCR, 1
1:	add	r4, r4, #1
	b	1b
.endm

	.global	_start
_start:	b	main
	b	undefined
	b	resume
	.space	12
	b	resume

/* Skips the instruction, and says so in r0. */
undefined:
	mov	r0, #-1
	movs	pc, lr

/* A supervisor call or an interrupt goes on from r5, with interrupts off. */
resume:	cps	#0x13
	bx	r5

print:	mov32	r1, UART
1:	ldrb	r2, [r0], #1
	cmp	r2, #0
	bxeq	lr
	str	r2, [r1]
	b	1b

main:	adr	r0, _start
	mcr	p15, 0, r0, c12, c0, 0
	store	UART + 0x30, 0x101

	get	PMCR
	expect	0x41093000, "PMCR names a Cortex-A9 with six counters"
	put	PMCNTENSET, -1
	get	PMCNTENCLR
	expect	0x8000003f, "only those can be enabled"
	put	PMCNTENCLR, ~1
	put	PMSELR, 0
	put	PMXEVTYPER, 0xc0000068
	get	PMXEVTYPER
	expect	0x68, "there are no filter bits"
	get	PMCEID0
	expect	-1, "PMCEID0 is undefined"
	mov	r0, #0
	mrc	p15, 0, r0, c1, c1, 1
	expect	-1, "SDER is undefined"

	put	PMCNTENSET, 1 << 31
	put	PMCR, 7
	put	PMCR, 0
	get	PMXEVCNTR
	expect	3, "PMCR.E starts and stops at the instruction"
	get	PMCCNTR
	expect	6, "an instruction takes two cycles"
	put	PMCR, 1
	put	PMXEVCNTR, 100
	put	PMCNTENCLR, 1
	get	PMXEVCNTR
	expect	103, "so do a write to a counter and its enable"
	put	PMCR, 0xd
	.rept	317
	nop
	.endr
	put	PMCR, 8
	get	PMCCNTR
	expect	10, "PMCR.D divides by 64"

	put	PMCR, 1
	put	PMXEVTYPER, 0
	put	PMXEVCNTR, -2
	put	PMSWINC, 1
	put	PMCNTENSET, 1
	put	PMSWINC, 1
	get	PMXEVCNTR
	expect	-1, "a software increment needs the counter enabled"
	get	PMOVSR
	expect	0, "no flag before the wrap"
	put	PMSWINC, 1
	get	PMOVSR
	expect	1, "a flag at the wrap"
	get_interrupt
	expect	0, "no interrupt until it is enabled"
	put	PMINTENSET, 1
	get_interrupt
	expect	PMU_IRQ, "the interrupt follows the flag"
	put	PMCR, 0
	get_interrupt
	expect	0, "PMCR.E masks the interrupt"

	store	GIC_DIST + 0x108, PMU_IRQ
	store	GIC_DIST + 0x85c, 1
	store	GIC_DIST, 1
	store	GIC_CPU + 4, 0xff
	store	GIC_CPU, 1
	adr	r5, 2f
	run_to_overflow 0x68
2:	mov	r0, r4
	expect	50000, "instructions interrupt at the overflow"
	adr	r5, 2f
	run_to_overflow 0x11
2:	mov	r0, r4
	expect	25000, "cycles interrupt at the overflow"
	adr	r5, 2f
	run_to_overflow 0x0d
2:	mov	r0, r4
	between	100000, 100008, "branches interrupt within 16 instructions"

	put	PMCR, 0
	.irp	n, 0, 1, 2, 3, 4
	mrc	p15, 7, r4, c15, c15, \n
	get	PMCR
	isb
	mcr	p15, 0, r0, c7, c5, 4
	dsb	sy
	dsb	ishst
	mcr	p15, 0, r0, c7, c10, 4
	dmb	sy
	dmb	ish
	dmb	ishst
	mcr	p15, 0, r0, c7, c10, 5
	mrc	p15, 7, r0, c15, c15, \n
	sub	r0, r0, r4
	.if	\n
	expect	\n, "meter register \n"
	.else
	expect	11, "meter register 0"
	.endif
	.endr

	.irp	allowed, 0, 1
	put	PMUSERENR, \allowed
	adr	r5, 2f
	cps	#0x10
	get	PMSELR
	svc	#0
2:	expect	(\allowed-1), "user access with PMUSERENR at \allowed"
	.endr

	store	SYS_CFGCTRL, SHUT_DOWN
	b	.
