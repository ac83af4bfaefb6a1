// SPDX-License-Identifier: GPL-2.0

//! The performance monitor's registers in coprocessor 15 (ARM DDI 0406, chapter C12).
//!
//! They are the current CPU's, and some go in pairs, so each access takes an [`IrqsOff`].
//! The kernel's `register!` does not fit, since it is for registers at offsets in a mapping.

use core::arch::asm;
use rust_pmu::IrqsOff;

/// The register in `c9` with the given `CRm` and `opc2`.
#[derive(Clone, Copy)]
pub(crate) struct Register<const CRM: u8, const OPC2: u8>(());

pub(crate) const PMCR: Register<12, 0> = Register(());
pub(crate) const PMCNTENSET: Register<12, 1> = Register(());
pub(crate) const PMCNTENCLR: Register<12, 2> = Register(());
pub(crate) const PMOVSR: Register<12, 3> = Register(());
pub(crate) const PMSELR: Register<12, 5> = Register(());
pub(crate) const PMCCNTR: Register<13, 0> = Register(());
pub(crate) const PMXEVTYPER: Register<13, 1> = Register(());
pub(crate) const PMXEVCNTR: Register<13, 2> = Register(());
pub(crate) const PMUSERENR: Register<14, 0> = Register(());
pub(crate) const PMINTENSET: Register<14, 1> = Register(());
pub(crate) const PMINTENCLR: Register<14, 2> = Register(());

impl<const CRM: u8, const OPC2: u8> Register<CRM, OPC2> {
    #[inline(always)]
    pub(crate) fn read(self, _: IrqsOff<'_>) -> u32 {
        let value;
        // SAFETY: Every core that this driver binds to has the register. It touches no memory.
        unsafe {
            asm!("mrc p15, 0, {}, c9, c{}, {}", out(reg) value, const CRM, const OPC2,
                 options(nomem, nostack, preserves_flags));
        }
        value
    }

    #[inline(always)]
    pub(crate) fn write(self, _: IrqsOff<'_>, value: u32) {
        // SAFETY: Every core that this driver binds to has the register. It touches no memory.
        unsafe {
            asm!("mcr p15, 0, {}, c9, c{}, {}", in(reg) value, const CRM, const OPC2,
                 options(nomem, nostack, preserves_flags));
        }
    }

    /// Writes the register, and returns its value before.
    #[inline(always)]
    pub(crate) fn replace(self, irqs: IrqsOff<'_>, value: u32) -> u32 {
        let before = self.read(irqs);
        self.write(irqs, value);
        before
    }

    /// Subtracts from the register in three instructions, and returns its value before.
    #[inline(always)]
    pub(crate) fn subtract(self, _: IrqsOff<'_>, amount: u32) -> u32 {
        let before;
        // SAFETY: Every core that this driver binds to has the register. It touches no memory.
        unsafe {
            asm!(
                "mrc p15, 0, {before}, c9, c{crm}, {opc2}",
                "sub {amount}, {before}, {amount}",
                "mcr p15, 0, {amount}, c9, c{crm}, {opc2}",
                before = out(reg) before,
                amount = inout(reg) amount => _,
                crm = const CRM,
                opc2 = const OPC2,
                options(nomem, nostack, preserves_flags),
            );
        }
        before
    }
}

/// Returns `MIDR`, which says what core this is.
pub(crate) fn main_id(_: IrqsOff<'_>) -> u32 {
    let value;
    // SAFETY: Every ARM core has the register, and reading it has no effect.
    unsafe {
        asm!("mrc p15, 0, {}, c0, c0, 0", out(reg) value, options(nomem, nostack, preserves_flags));
    }
    value
}

/// Makes the register writes before it take effect for the instructions after it.
#[inline(always)]
pub(crate) fn isb() {
    // SAFETY: Every core that this driver binds to is an ARMv7, although rustc builds for ARMv6.
    unsafe {
        asm!(
            ".arch armv7-a",
            "isb",
            options(nomem, nostack, preserves_flags)
        )
    };
}

/// The device tree's word that the kernel runs in the secure state.
#[derive(Clone, Copy)]
pub(crate) struct SecureAccess(());

impl SecureAccess {
    pub(crate) fn of(device: &kernel::device::Device) -> Option<Self> {
        let node = device.fwnode()?;
        node.property_read_bool(c"secure-reg-access")
            .then_some(Self(()))
    }

    /// Sets `SDER.SUNIDEN`, which lets the event counters run in secure user mode.
    pub(crate) fn permit_counting(self, _: IrqsOff<'_>) {
        // SAFETY: The access traps only outside the secure state, which `self` rules out.
        unsafe {
            asm!(
                "mrc p15, 0, {sder}, c1, c1, 1",
                "orr {sder}, {sder}, #2",
                "mcr p15, 0, {sder}, c1, c1, 1",
                sder = out(reg) _,
                options(nomem, nostack, preserves_flags),
            );
        }
    }
}
