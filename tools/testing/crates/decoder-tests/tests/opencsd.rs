// SPDX-License-Identifier: GPL-2.0

//! Arm's own decoder, OpenCSD, finds the same branches in the same frames.

use crate::{
    cases,
    decode::Decoder,
    hardware::{format, interleave, with_id, Core},
    program::{Program, BASE},
    random,
    stacks::{decode, trace_of, DEPTH, ID},
};
use std::{env, fs};
use tap::{check, require, Result, Test};

pub const TESTS: &[Test] = &[(
    "opencsd/the same branches from the same frames",
    same_branches,
)];

/// Describes a Cortex-A9 with branch broadcast, as a debugger's snapshot does.
fn write_snapshot(program: &Program) -> Result {
    let files = [
        ("snapshot", "[snapshot]\nversion=1.0\n[device_list]\ndevice0=cpu.ini\ndevice1=ptm.ini\n[trace]\nmetadata=trace.ini".into()),
        ("cpu", format!("[device]\nname=cpu\nclass=core\ntype=Cortex-A9\n[dump]\nfile=image\naddress={BASE:#x}\nlength={:#x}", program.image.len())),
        ("ptm", format!("[device]\nname=ptm\nclass=trace_source\ntype=PTM1.0\n[regs]\nETMCR=0x100\nETMIDR=0x411cf301\nETMCCER=0\nETMTRACEIDR={ID:#x}")),
        ("trace", "[trace_buffers]\nbuffers=buffer0\n[buffer0]\nname=etb\nfile=frames\nformat=coresight\n[source_buffers]\nptm=etb\n[core_trace_sources]\ncpu=ptm".into()),
    ];
    for (name, text) in files {
        fs::write(env::temp_dir().join(format!("{name}.ini")), text + "\n")?;
    }
    Ok(fs::write(env::temp_dir().join("image"), &program.image)?)
}

/// Returns the source of each branch that OpenCSD lists as taken, and where the next range begins.
fn listed_branches(listing: &str) -> Result<Vec<(u32, Option<u32>)>> {
    let number = |line: &str, after: &str| -> Result<u32> {
        let rest = line.split_once(after).unwrap_or_default().1;
        let digits = rest.split(|c: char| !c.is_ascii_hexdigit()).next();
        Ok(u32::from_str_radix(digits.unwrap_or_default(), 16)?)
    };
    let (mut branches, mut after_branch) = (Vec::<(u32, Option<u32>)>::new(), false);
    for line in listing
        .lines()
        .filter(|line| line.contains("OCSD_GEN_TRC_ELEM_INSTR_RANGE"))
    {
        if let (true, Some((_, target))) = (after_branch, branches.last_mut()) {
            *target = Some(number(line, "range=0x")?);
        }
        after_branch = line.contains(" E BR") || line.contains(" E iBR");
        if after_branch {
            branches.push((number(line, ":[0x")? - number(line, "last_sz(")?, None));
        }
    }
    Ok(branches)
}

fn same_branches() -> Result {
    require(
        crate::run("command -v trc_pkt_lister").is_ok(),
        "OpenCSD's trc_pkt_lister",
    )?;
    let mut random = random();
    let program = Program::new(&mut random)?;
    write_snapshot(&program)?;
    let mut compared = 0;
    for _ in 0..cases(20) {
        let streams = [ID, 0x23].map(|id| {
            let mut core = Core::new(&program, &mut random, false);
            core.run(60, true);
            with_id(id, &core.trace).collect()
        });
        let frames = format(interleave(&mut random, streams));
        let bytes = Vec::from_iter(frames.iter().flatten().flat_map(|word| word.to_le_bytes()));
        fs::write(env::temp_dir().join("frames"), bytes)?;
        let listed = listed_branches(&crate::run("trc_pkt_lister -ss_dir . -decode -logstdout")?)?;

        let (stack, _) = decode(&mut Decoder::new(), &trace_of(&frames), &frames, &program);
        check(
            stack.len() == DEPTH && listed.len() >= 60,
            "there are too few branches",
        )?;
        for (ours, &(from, to)) in stack.iter().zip(listed.iter().rev()) {
            check(
                ours.from == from && to.is_none_or(|to| ours.to == to),
                format_args!("ours is {ours:x?}, and OpenCSD's from {from:x} to {to:x?}"),
            )?;
        }
        compared += stack.len();
    }
    println!("# {compared} branches are the same");
    Ok(())
}
