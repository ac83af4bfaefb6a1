/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the rest of QEMU calls of the Zynq's program trace. */

#ifndef HW_ARM_ZYNQ_TRACE_H
#define HW_ARM_ZYNQ_TRACE_H

#include "target/arm/cpu-qom.h"

struct TranslatorOps;

void zynq_trace_create(ARMCPU **cpus, unsigned count);

/* Returns @ops itself, unless @tb is for a core whose PTM is running. */
const struct TranslatorOps *ptm_translator_ops(const TranslationBlock *tb,
                                               const struct TranslatorOps *ops);

#endif
