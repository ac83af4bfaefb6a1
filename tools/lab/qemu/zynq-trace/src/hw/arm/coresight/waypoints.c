/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Wraps the AArch32 translator, to tell the PTM of each waypoint. */

#include "qemu/osdep.h"
#include "hw/arm/zynq-trace.h"
#include "target/arm/tcg/translate.h"
#include "target/arm/tcg/translate-a32.h"
#include "ptm.h"

#define HELPER_H "hw/arm/coresight/helpers.h"
#include "exec/helper-proto.h.inc"
#include "exec/helper-gen.h.inc"
#include "exec/helper-info.c.inc"
#undef HELPER_H

#define ALWAYS 0xe

typedef struct Encoding {
    uint32_t mask;
    uint32_t value;
    Waypoint waypoint;
} Encoding;

/* In each table the first match counts, and the last entry matches all. */
static const Encoding arm_encodings[] = {
    { 0xfe000000, 0xfa000000, WAYPOINT_DIRECT },    /* BLX label */
    { 0xfe500000, 0xf8100000, WAYPOINT_INDIRECT },  /* RFE */
    { 0xfffffff0, 0xf57ff060, WAYPOINT_BARRIER },   /* ISB */
    { 0xf0000000, 0xf0000000, WAYPOINT_NONE },
    { 0x0fff0fff, 0x0e070f95, WAYPOINT_BARRIER },   /* ISB through CP15 */
    { 0x0e000000, 0x0a000000, WAYPOINT_DIRECT },    /* B, BL */
    { 0x0fffffd0, 0x012fff10, WAYPOINT_INDIRECT },  /* BX, BLX */
    { 0x0ffffff0, 0x012fff20, WAYPOINT_INDIRECT },  /* BXJ */
    { 0x0e108000, 0x08108000, WAYPOINT_INDIRECT },  /* LDM with PC */
    { 0x0e000010, 0x06000010, WAYPOINT_NONE },      /* media */
    { 0x0c50f000, 0x0410f000, WAYPOINT_INDIRECT },  /* LDR PC */
    { 0x0d800000, 0x01000000, WAYPOINT_NONE },      /* tests, MSR, hints */
    { 0x0e000010, 0x00000010, WAYPOINT_NONE },      /* multiplies and others */
    { 0x0c00f000, 0x0000f000, WAYPOINT_INDIRECT },  /* arithmetic into PC */
    { 0, 0, WAYPOINT_NONE },
};

static const Encoding narrow_thumb_encodings[] = {
    { 0xfe00, 0xde00, WAYPOINT_NONE },              /* UDF, SVC */
    { 0xf000, 0xd000, WAYPOINT_DIRECT },            /* B<cond> */
    { 0xf800, 0xe000, WAYPOINT_DIRECT },            /* B */
    { 0xf500, 0xb100, WAYPOINT_DIRECT },            /* CBZ, CBNZ */
    { 0xff00, 0x4700, WAYPOINT_INDIRECT },          /* BX, BLX */
    { 0xff00, 0xbd00, WAYPOINT_INDIRECT },          /* POP with PC */
    { 0xfd87, 0x4487, WAYPOINT_INDIRECT },          /* ADD PC, MOV PC */
    { 0, 0, WAYPOINT_NONE },
};

static const Encoding wide_thumb_encodings[] = {
    { 0xfffffff0, 0xf3bf8f60, WAYPOINT_BARRIER },   /* ISB */
    { 0xffff0fff, 0xee070f95, WAYPOINT_BARRIER },   /* ISB through CP15 */
    { 0xffe0d000, 0xf3c08000, WAYPOINT_INDIRECT },  /* BXJ, SUBS PC */
    { 0xfb80d000, 0xf3808000, WAYPOINT_NONE },      /* MSR, hints and others */
    { 0xf8008000, 0xf0008000, WAYPOINT_DIRECT },    /* B, BL, BLX */
    { 0xfff0ffe0, 0xe8d0f000, WAYPOINT_INDIRECT },  /* TBB, TBH */
    { 0xfe508000, 0xe8108000, WAYPOINT_INDIRECT },  /* LDM with PC, RFE */
    { 0xff70f000, 0xf850f000, WAYPOINT_INDIRECT },  /* LDR PC */
    { 0, 0, WAYPOINT_NONE },
};

static __thread const TranslatorOps *plain_ops;

void HELPER(ptm_enter_tb)(CPUARMState *env)
{
    ptm_enter_tb(env_cpu(env));
}

void HELPER(ptm_waypoint)(CPUARMState *env, uint32_t waypoint,
                          uint32_t tb_offset, uint32_t passed)
{
    ptm_begin_waypoint(env_cpu(env), waypoint, tb_offset, passed);
}

static Waypoint classify(DisasContext *dc)
{
    const Encoding *encoding = !dc->thumb ? arm_encodings :
                               curr_insn_len(dc) == 2 ? narrow_thumb_encodings :
                               wide_thumb_encodings;

    while ((dc->insn & encoding->mask) != encoding->value) {
        encoding++;
    }
    return encoding->waypoint;
}

/* Whether the waypoint will pass its test, given the IT block's @condition. */
static TCGv_i32 gen_passes(DisasContext *dc, int condition)
{
    TCGv_i32 passes = tcg_temp_new_i32();
    uint32_t insn = dc->insn;
    DisasCompare test;

    if (!dc->thumb) {
        condition = extract32(insn, 28, 4);
    } else if ((insn & 0xfffff000) == 0xd000) {
        condition = extract32(insn, 8, 4);
    } else if ((insn & 0xf800d000) == 0xf0008000 &&
               extract32(insn, 22, 4) < ALWAYS) {
        condition = extract32(insn, 22, 4);
    } else if ((insn & 0xfffff500) == 0xb100) {
        tcg_gen_setcondi_i32(insn & BIT(11) ? TCG_COND_NE : TCG_COND_EQ, passes,
                             load_reg(dc, insn & 7), 0);
        return passes;
    }
    arm_test_cc(&test, condition);
    tcg_gen_setcondi_i32(test.cond, passes, test.value, 0);
    return passes;
}

static void traced_tb_start(DisasContextBase *base, CPUState *cpu)
{
    gen_helper_ptm_enter_tb(tcg_env);
    plain_ops->tb_start(base, cpu);
}

static void traced_translate_insn(DisasContextBase *base, CPUState *cpu)
{
    DisasContext *dc = container_of(base, DisasContext, base);
    int it_condition = dc->condexec_mask ? dc->condexec_cond : ALWAYS;
    uint32_t tb_offset = base->pc_next - base->pc_first;
    TCGOp *before = tcg_last_op();
    Waypoint waypoint;

    plain_ops->translate_insn(base, cpu);
    waypoint = classify(dc);
    if (waypoint == WAYPOINT_NONE) {
        return;
    }

    /* The instruction's own code may leave the block, so ours goes first. */
    tcg_ctx->emit_before_op = QTAILQ_NEXT(before, link);
    gen_helper_ptm_waypoint(tcg_env, tcg_constant_i32(waypoint),
                            tcg_constant_i32(tb_offset),
                            gen_passes(dc, it_condition));
    tcg_ctx->emit_before_op = NULL;

    /* The start of the next translation block is what gives the target. */
    if (base->is_jmp == DISAS_NEXT) {
        base->is_jmp = DISAS_TOO_MANY;
    }
}

const TranslatorOps *ptm_translator_ops(const TranslationBlock *tb,
                                        const TranslatorOps *ops)
{
    static __thread TranslatorOps traced_ops;

    if (!(tb_cflags(tb) & CF_PTM)) {
        return ops;
    }
    plain_ops = ops;
    traced_ops = *ops;
    traced_ops.tb_start = traced_tb_start;
    traced_ops.translate_insn = traced_translate_insn;
    return &traced_ops;
}
