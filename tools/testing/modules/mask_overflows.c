// SPDX-License-Identifier: GPL-2.0
/*
 * Loading this module disables all overflow interrupts, as do the home-made
 * modules that open the cycle counter to user mode.
 */

#include <linux/module.h>
#include <linux/smp.h>
#include <asm/cp15.h>

#define PMINTENCLR	__ACCESS_CP15(c9, 0, c14, 2)

static void mask(void *unused)
{
	write_sysreg(~0, PMINTENCLR);
	isb();
}

static int __init mask_overflows_init(void)
{
	on_each_cpu(mask, NULL, true);
	return 0;
}
module_init(mask_overflows_init);

static void __exit mask_overflows_exit(void)
{
}
module_exit(mask_overflows_exit);

MODULE_DESCRIPTION("Disables the PMU's interrupts behind its driver's back");
MODULE_LICENSE("GPL");
