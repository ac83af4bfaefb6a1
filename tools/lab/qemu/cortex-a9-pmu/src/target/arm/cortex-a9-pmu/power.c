/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Cortex-A9 PMU: a PSCI CPU_SUSPEND that takes the core's power away. QEMU's
 * own only waits for an interrupt, and loses nothing.
 */

#include "qemu/osdep.h"
#include "pmu.h"

#define PSCI_STATE_POWER_DOWN BIT(16)

/* Resets the core, and leaves it waiting for an interrupt at its way back. */
static void lose_state(CPUState *cs, run_on_cpu_data data)
{
    A9Pmu *pmu = data.host_ptr;
    CPUARMState *env = cpu_env(cs);
    uint32_t requests, lines;

    /* The interrupt controller keeps its power, and its outputs. */
    a9_pmu_reset(pmu);
    requests = cs->interrupt_request;
    lines = env->irq_line_state;
    cpu_reset(cs);
    cs->interrupt_request = requests;
    env->irq_line_state = lines;

    arm_emulate_firmware_reset(cs, 1);
    env->regs[0] = pmu->resume_context;
    cpu_set_pc(cs, pmu->resume_entry);
    arm_rebuild_hflags(env);
    pmu->cpu->power_state = PSCI_ON;
    cs->halted = 1;
}

bool a9_pmu_power_down(CPUState *cs, uint32_t state, uint32_t entry,
                       uint32_t context)
{
    A9Pmu *pmu = a9_pmu_of(cs);

    if (!pmu || !pmu->power_down || !(state & PSCI_STATE_POWER_DOWN)) {
        return false;
    }
    pmu->resume_entry = entry;
    pmu->resume_context = context;
    /* A reset in the middle of a turn would upset the instruction count. */
    async_run_on_cpu(cs, lose_state, RUN_ON_CPU_HOST_PTR(pmu));
    /* An interrupt taken on the way there would be lost with the core. */
    cpu_env(cs)->daif |= CPSR_I | CPSR_F;
    return true;
}
