// SPDX-License-Identifier: GPL-2.0

//! Runs stock `perf`, and reads what it prints.

use crate::{program::Program, walk::Branch};
use std::{
    env, fs,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tap::{check, Result, Stop};

pub const USER_TRACE: [&str; 3] = ["--per-thread", "-e", "cs_etm//u"];

/// Runs the command, and returns its output if it succeeds.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    check(
        output.status.success(),
        format_args!("{command:?}: {}", errors.trim().replace('\n', " ")),
    )?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// `perf record`, without the work that only costs time here.
pub fn perf_record(file: &Path, options: &[&str]) -> Command {
    let mut perf = Command::new("perf");
    perf.args(["record", "-B", "-N", "--no-bpf-event", "-o"]);
    perf.arg(file).args(options).arg("--");
    perf
}

/// A synthesized instruction sample.
pub struct Sample {
    pub address: u32,
    /// The newest branch is last.
    pub stack: Vec<Branch>,
    /// How many of its segment's branches perf had printed before it.
    pub after: usize,
}

/// Trace that perf holds to be unbroken.
#[derive(Default)]
pub struct Segment {
    pub branches: Vec<Branch>,
    /// The last instruction. If that is a branch, perf does not know its target.
    pub end: Option<u32>,
    pub samples: Vec<Sample>,
}

/// What the step `report` printed.
pub struct Report {
    pub nanoseconds: f64,
    pub branches: usize,
}

impl Report {
    pub fn parse(output: &str) -> Result<Self> {
        let (nanoseconds, branches) = output.trim().split_once(' ').unwrap_or_default();
        Ok(Self {
            nanoseconds: nanoseconds.parse()?,
            branches: branches.parse()?,
        })
    }
}

pub struct Recording {
    file: PathBuf,
    /// What the program printed.
    pub output: String,
    /// The branches that the program really took.
    pub history: Vec<Branch>,
}

fn hex(text: &str) -> Result<u32> {
    Ok(u32::from_str_radix(text.trim_start_matches("0x"), 16)?)
}

pub fn parse_stack_entry(entry: &str) -> Result<Branch> {
    let mut fields = entry.split('/').map(hex);
    match (fields.next(), fields.next()) {
        (Some(from), Some(to)) => Ok(Branch {
            from: from?,
            to: to?,
        }),
        _ => Err(Stop::Fail(format!("perf printed {entry:?} in a stack"))),
    }
}

impl Recording {
    /// Traces the user code of a program with these steps.
    pub fn of(steps: &str) -> Result<Self> {
        Self::with(&USER_TRACE, steps)
    }

    fn empty(steps: &str) -> Result<Self> {
        Ok(Self {
            file: env::temp_dir().join(format!("trace-{}.data", std::process::id())),
            output: String::new(),
            history: Program::parse(steps)?.history(),
        })
    }

    /// Records with `-p` a program that has come to its step `wait`.
    pub fn of_running(options: &[&str], steps: &str) -> Result<Self> {
        let recording = Self::empty(steps)?;
        let mut program = Command::new(env::current_exe()?);
        let mut program = program
            .args(["walk", steps])
            .stdin(Stdio::piped())
            .spawn()?;
        let id = program.id().to_string();
        // perf runs its command once it is recording. That lets the program go on. When the program
        // has ended, perf ends the command and then itself with SIGTERM.
        let mut perf = perf_record(&recording.file, &[options, &["-p", &id]].concat());
        perf.args(["sh", "-c", "echo; exec sleep 100"])
            .stdout(program.stdin.take().expect("it is piped"));
        let ended = perf.output()?;
        check(
            ended.status.signal() == Some(libc::SIGTERM),
            format_args!("{ended:?}"),
        )?;
        program.wait()?;
        Ok(recording)
    }

    /// The same as [`Self::of`], with any options.
    pub fn with(options: &[&str], steps: &str) -> Result<Self> {
        let mut recording = Self::empty(steps)?;
        let mut perf = perf_record(&recording.file, options);
        perf.arg(env::current_exe()?).args(["walk", steps]);
        recording.output = output_of(&mut perf)?;
        Ok(recording)
    }

    pub fn bytes(&self) -> Result<u64> {
        Ok(fs::metadata(&self.file)?.len())
    }

    pub fn script(&self, options: &[&str]) -> Result<String> {
        let mut perf = Command::new("perf");
        perf.args(["script", "-f", "-i"]).arg(&self.file);
        output_of(perf.args(options))
    }

    /// Returns whether perf warns that the recording is not whole.
    pub fn is_marked(&self) -> Result<bool> {
        let mut perf = Command::new("perf");
        let output = perf
            .args(["report", "--stdio", "--itrace=i100000i", "-f", "-i"])
            .arg(&self.file)
            .output()?;
        Ok(String::from_utf8_lossy(&output.stderr).contains("AUX data had gaps"))
    }

    /// OpenCSD's listing of the packets, which needs no image of the code.
    pub fn packets(&self) -> Result<String> {
        self.script(&["-D"])
    }

    /// Decodes the branches, and instruction samples too if `samples` asks for them.
    pub fn decode(&self, samples: Option<&str>) -> Result<Vec<Segment>> {
        let itrace = format!("--itrace=b{}", samples.unwrap_or_default());
        let fields = samples.map_or("ip,addr", |_| "ip,addr,brstack");
        let mut segments = Vec::new();
        let mut segment = Segment::default();
        for line in self.script(&[&itrace, "-F", fields])?.lines() {
            match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
                // Where the trace begins.
                ["0", "=>", _] => {}
                [from, "=>", "0"] => {
                    segment.end = Some(hex(from)?);
                    segments.push(std::mem::take(&mut segment));
                }
                [from, "=>", to] => segment.branches.push(Branch {
                    from: hex(from)?,
                    to: hex(to)?,
                }),
                ["0", address, ref stack @ ..] => segment.samples.push(Sample {
                    address: hex(address)?,
                    stack: Result::from_iter(stack.iter().rev().copied().map(parse_stack_entry))?,
                    after: segment.branches.len(),
                }),
                _ => return Err(Stop::Fail(format!("perf printed {line:?}"))),
            }
        }
        segments.push(segment);
        Ok(segments)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // There is no file if perf refused to record.
        let _ = fs::remove_file(&self.file);
    }
}
