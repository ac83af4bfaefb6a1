// SPDX-License-Identifier: GPL-2.0

//! The program that is traced: walks, and what happens between them.

use crate::walk::{Branch, Walk, MAX_PADDING};
use perf_event::{software, system, Attr, Target};
use std::{
    env,
    ffi::c_int,
    fs, io,
    os::unix::process::{parent_id, CommandExt},
    process::Command,
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

pub const TAKEN_BRANCHES: u64 = 0x0c;
pub const WIND: &str = "/sys/module/aux_wind/parameters/bytes";
pub const RESET: &str = "/sys/module/ptm_reset/parameters/address";
pub const FIRST_PTM: &str = "0xf889c000";

const STEPS: &str = "\
A step is one of:
  TURNSxPADDING  walk; a turn takes about 7 branches in 20 + PADDING instructions
  burst          take a branch at every second instruction, outside the walk
  sleep          let perf catch up
  hop            move to the next CPU
  interrupts     take an interrupt every 10 us from here on
  fork           have a child process walk too, in turns with this one
  threads        have two more threads walk 15000x100 at once, each on its own CPU
  sleeper        start a thread that does nothing
  wait           wait for a line of input
  exec           go on with the next steps as a new program
  freeze, thaw   stop and continue the parent, so that its buffer fills
  wind=BYTES     have aux_wind.ko move the AUX buffer's position
  reset          have ptm_reset.ko reset the PTM of CPU 0
  spawn          run another program
  count          count taken branches from here on
  report         print the nanoseconds spent walking, and that count";

#[derive(Clone, Copy)]
enum Step {
    Walk { turns: u32, padding: u32 },
    Burst,
    Sleep,
    Hop,
    Interrupts,
    Fork,
    Threads,
    Sleeper,
    Wait,
    Exec,
    SignalParent(c_int),
    Wind(u64),
    Reset,
    Spawn,
    Count,
    Report,
}

fn parse_step(word: &str) -> Option<Step> {
    Some(match word {
        "burst" => Step::Burst,
        "sleep" => Step::Sleep,
        "hop" => Step::Hop,
        "interrupts" => Step::Interrupts,
        "fork" => Step::Fork,
        "threads" => Step::Threads,
        "sleeper" => Step::Sleeper,
        "wait" => Step::Wait,
        "exec" => Step::Exec,
        "freeze" => Step::SignalParent(libc::SIGSTOP),
        "thaw" => Step::SignalParent(libc::SIGCONT),
        "reset" => Step::Reset,
        "spawn" => Step::Spawn,
        "count" => Step::Count,
        "report" => Step::Report,
        _ if word.starts_with("wind=") => Step::Wind(word.split_once('=')?.1.parse().ok()?),
        _ => {
            let (turns, padding) = word.split_once('x')?;
            Step::Walk {
                turns: turns.parse().ok()?,
                padding: padding.parse().ok().filter(|&p| p <= MAX_PADDING)?,
            }
        }
    })
}

/// On one CPU, the perf core passes events between the two without stopping them.
fn take_turns_with_child() -> io::Result<()> {
    // SAFETY: This process has one thread, and yielding and exiting have no requirements.
    unsafe {
        let child = libc::fork();
        if child < 0 {
            return Err(io::Error::last_os_error());
        }
        if child == 0 {
            for _ in 0..3 {
                Walk::new().run(6000, 100);
                libc::sched_yield();
            }
            libc::_exit(0);
        }
        libc::waitpid(child, std::ptr::null_mut(), 0);
    }
    Ok(())
}

/// The turns and the padding of each thread of the step `threads`.
pub const THREAD_WALK: (u32, u32) = (15_000, 100);

fn walk_in_threads(cpus: &[usize]) -> io::Result<()> {
    let together = Barrier::new(2);
    let walk = |cpu| {
        system::pin_to(cpu)?;
        together.wait();
        Walk::new().run(THREAD_WALK.0, THREAD_WALK.1);
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [cpus[0], cpus[cpus.len() - 1]].map(|cpu| scope.spawn(move || walk(cpu)));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("a walk does not panic"))
    })
}

/// The steps, and the word for each.
pub struct Program(Vec<Step>, Vec<String>);

impl Program {
    pub fn parse(text: &str) -> io::Result<Self> {
        let step = |word| {
            parse_step(word).ok_or_else(|| {
                io::Error::other(format!(
                    "{word:?} is no step, or pads with more than {MAX_PADDING}. {STEPS}"
                ))
            })
        };
        let steps: io::Result<_> = text.split_whitespace().map(step).collect();
        Ok(Self(
            steps?,
            text.split_whitespace().map(String::from).collect(),
        ))
    }

    /// Every branch that the walks take, in order.
    pub fn history(&self) -> Vec<Branch> {
        let mut walk = Walk::new();
        let mut history = Vec::new();
        for step in &self.0 {
            if let Step::Walk { turns, padding } = *step {
                let entries = walk.predict(turns, padding).concat();
                history.extend(entries.iter().map(|entry| Branch {
                    from: entry.from as u32,
                    to: entry.to as u32,
                }));
            }
        }
        history
    }

    /// Runs the steps and ends the process. It returns only if a step fails.
    pub fn run(&self) -> io::Result<()> {
        let cpus = system::online_cpus()?;
        let mut next_cpu = cpus.iter().cycle();
        let mut walk = Walk::new();
        let mut walking = Duration::ZERO;
        let (mut _timer, mut counter) = (None, None);
        for (number, step) in self.0.iter().enumerate() {
            match *step {
                Step::Walk { turns, padding } => {
                    let start = Instant::now();
                    walk.run(turns, padding);
                    walking += start.elapsed();
                }
                Step::Burst => workloads::EMPTY.run(20_000),
                Step::Sleep => thread::sleep(Duration::from_millis(20)),
                Step::Hop => system::pin_to(*next_cpu.next().expect("a CPU is online"))?,
                Step::Interrupts => {
                    let clock = Attr::software(software::CPU_CLOCK).period(10_000);
                    _timer = Some(clock.open(Target::ThisThread)?);
                }
                Step::Fork => take_turns_with_child()?,
                Step::Threads => walk_in_threads(&cpus)?,
                Step::Sleeper => _ = thread::spawn(|| thread::sleep(Duration::MAX)),
                Step::Wait => _ = io::stdin().read_line(&mut String::new())?,
                Step::Exec => {
                    let mut program = Command::new(env::current_exe()?);
                    return Err(program.arg("walk").args(&self.1[number + 1..]).exec());
                }
                Step::SignalParent(signal) => {
                    // SAFETY: The call takes only numbers.
                    if unsafe { libc::kill(parent_id() as libc::pid_t, signal) } != 0 {
                        return Err(io::Error::last_os_error());
                    }
                }
                Step::Wind(bytes) => fs::write(WIND, bytes.to_string())?,
                Step::Reset => fs::write(RESET, FIRST_PTM)?,
                Step::Spawn => _ = Command::new("true").status()?,
                Step::Count => counter = Some(Attr::raw(TAKEN_BRANCHES).open(Target::ThisThread)?),
                Step::Report => {
                    let count = counter.as_ref().map_or(Ok(0), |event| event.count())?;
                    println!("{} {count}", walking.as_nanos());
                }
            }
        }
        // The usual way out would push the walk out of a 4 KiB buffer.
        // SAFETY: It ends the process.
        unsafe { libc::_exit(0) }
    }
}
