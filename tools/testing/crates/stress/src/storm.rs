// SPDX-License-Identifier: GPL-2.0

//! Workers at their events, while CPUs, devices and modules come and go under them.

use crate::audit::{self, Resources};
use crate::machine::{self, Binding, Unit};
use crate::random::Random;
use crate::worker::{Shared, Worker};
use crate::{setting, SAMPLE_RATE_LIMIT};
use perf_event::registers;
use perf_event::system::{self, Sysctl};
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io, path::Path, thread, time::Duration};
use tap::{check, Result};

const USER_ACCESS: &str = "/proc/sys/kernel/perf_user_access";
const WORKERS: usize = 3;
/// The workers' operations between two disturbances, at most.
const CALM: usize = 200;
/// In reloads.
const REPORT_EVERY: usize = 10;

/// The thread that pulls things away from under the workers.
struct Disturber {
    random: Random,
    removable_cpus: Vec<usize>,
    hotplugs: usize,
    unbinds: usize,
}

impl Disturber {
    /// Waits for the workers to do so many operations, or to stop.
    fn pause(&mut self, shared: &Shared, most: usize, is_over: &dyn Fn() -> bool) {
        let until = shared.operations.load(Relaxed) + self.random.below(most);
        while shared.operations.load(Relaxed) < until && !is_over() {
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Takes a CPU or a device away, or both, and gives them back in either order.
    fn disturb(&mut self, shared: &Shared, is_over: &dyn Fn() -> bool) -> io::Result<()> {
        let bindings = Binding::all()?;
        let with_device = self.random.one_in(3);
        let binding = with_device.then(|| self.random.pick(&bindings));
        let with_cpu = binding.is_none() || self.random.one_in(2);
        let mut cpu = with_cpu.then(|| *self.random.pick(&self.removable_cpus));
        let bring_back = |cpu| system::set_online(cpu, true);

        if let Some(cpu) = cpu {
            let mut unplugs = shared.unplugs.write().unwrap();
            system::set_online(cpu, false)?;
            *unplugs += 1;
        }
        self.hotplugs += usize::from(with_cpu);
        self.pause(shared, CALM / 4, is_over);
        if let Some(binding) = binding {
            binding.unbind()?;
            self.unbinds += 1;
            if let Some(cpu) = cpu.take_if(|_| self.random.one_in(2)) {
                bring_back(cpu)?;
            }
            binding.bind()?;
            *shared.units.write().unwrap() = machine::units()?;
        }
        if shared.tampering {
            // The driver refuses 2 while cycles are counted.
            _ = fs::write(USER_ACCESS, self.random.pick(&["0", "1", "1", "2", "2"]));
        }
        cpu.map_or(Ok(()), bring_back)
    }
}

fn round(
    shared: &Shared,
    workers: &mut [Worker],
    disturber: &mut Disturber,
    operations: usize,
) -> Result {
    *shared.units.write().unwrap() = machine::units()?;
    shared.threads.write().unwrap().clear();
    if shared.tampering {
        fs::write(USER_ACCESS, "2")?;
    }
    thread::scope(|scope| {
        let threads: Vec<_> = workers
            .iter_mut()
            .map(|worker| scope.spawn(|| worker.run(shared, operations)))
            .collect();
        let is_over = || threads.iter().all(|thread| thread.is_finished());
        disturber.pause(shared, CALM, &is_over);
        while !is_over() {
            disturber.disturb(shared, &is_over)?;
            disturber.pause(shared, CALM, &is_over);
        }
        let join = |thread: thread::ScopedJoinHandle<'_, _>| thread.join().expect("no panic");
        threads.into_iter().try_for_each(join)
    })
}

/// `first_unload` is what the kernel had when the modules were first gone.
fn reload(first_unload: &mut Option<Resources>) -> Result {
    audit::check_references(0)?;
    let mut modules = machine::drivers();
    if machine::library_references()? == 0 {
        modules.insert(0, machine::LIBRARY.into());
    } else {
        // Old events hold it. A patched kernel revokes those.
        check(!machine::is_patched(), "the library is held")?;
    }
    modules.iter().rev().try_for_each(|m| machine::unload(m))?;
    if modules[0] == machine::LIBRARY {
        let now = Resources::now()?;
        first_unload.get_or_insert(now).check_unchanged()?;
    }
    Ok(machine::load(&modules)?)
}

/// Some events send `SIGTRAP`.
fn ignore_traps() {
    // SAFETY: Ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGTRAP, libc::SIG_IGN) };
}

pub fn run() -> Result {
    storm(false)
}

/// The same, while programs have access to the counters and abuse it.
pub fn run_with_tampering() -> Result {
    tap::require(Path::new(USER_ACCESS).exists(), "a CPU PMU")?;
    registers::catch_traps()?;
    storm(true)
}

fn storm(tampering: bool) -> Result {
    let seed = setting("SEED", 1)?;
    let reloads = setting("RELOADS", 2)?;
    let operations = setting("OPERATIONS", 1000)?.div_ceil(reloads * WORKERS);
    let _limit = Sysctl::set("kernel/perf_event_max_sample_rate", SAMPLE_RATE_LIMIT)?;
    ignore_traps();

    let mut random = Random::new(seed as u64);
    let mut workers = [(); WORKERS].map(|()| Worker::new(Random::new(random.bits())));
    let mut cpus = system::online_cpus()?;
    let shared = Shared {
        cpus: cpus.len(),
        tampering,
        ..Shared::default()
    };
    cpus.retain(|cpu| Path::new(&format!("/sys/devices/system/cpu/cpu{cpu}/online")).exists());
    tap::require(!cpus.is_empty(), "a CPU that can go off line")?;
    let mut disturber = Disturber {
        random,
        removable_cpus: cpus,
        hotplugs: 0,
        unbinds: 0,
    };

    let units = machine::units()?.len();
    check(units > 0, "there is no PMU")?;
    let mut first_unload = None;
    for number in 0..reloads {
        round(&shared, &mut workers, &mut disturber, operations)?;
        let bindings = Binding::all()?;
        let keeps_events = number % 2 == 0 && number + 1 < reloads;
        if keeps_events {
            // The workers carry their events and mappings over to the new modules.
            bindings.iter().try_for_each(Binding::unbind)?;
            if machine::is_patched() {
                // There, an AUX buffer holds its driver.
                workers.iter_mut().for_each(Worker::unmap_traces);
            }
        } else {
            workers.iter_mut().for_each(Worker::close_all);
            if tampering {
                fs::write(USER_ACCESS, "0")?;
            }
            audit::check_health()?;
        }
        if !machine::is_built_in() {
            reload(&mut first_unload)?;
        } else if keeps_events {
            bindings.iter().try_for_each(Binding::bind)?;
        }
        check(machine::units()?.len() == units, "a PMU did not come back")?;
        audit::check_no_warning()?;
        if (number + 1) % REPORT_EVERY == 0 || number + 1 == reloads {
            report(&shared, &disturber, number + 1);
        }
    }
    let tampered = shared.tampered.load(Relaxed);
    check(
        tampered > 0 || !tampering,
        "no write to a register was allowed",
    )?;
    let operations_per_event = if has_only_cycles()? { 100 } else { 20 };
    let is_lively =
        shared.opened.into_inner() * operations_per_event > shared.operations.into_inner();
    check(
        is_lively && disturber.hotplugs + disturber.unbinds > 0,
        "the run was too tame to show anything",
    )
}

/// Where the event counters are gated, most events are refused.
fn has_only_cycles() -> io::Result<bool> {
    let lacks_counters = |unit: &Unit| {
        let counters = unit.pmu.read("caps/event_counters");
        counters.is_ok_and(|counters| counters == "0")
    };
    Ok(machine::units()?.iter().all(lacks_counters))
}

fn report(shared: &Shared, disturber: &Disturber, reloads: usize) {
    println!(
        "# {} operations, {} events opened, {} refused, {} records, {} bytes of trace, \
         {} hotplugs, {} unbinds, {reloads} reloads",
        shared.operations.load(Relaxed),
        shared.opened.load(Relaxed),
        shared.refused.load(Relaxed),
        shared.records.load(Relaxed),
        shared.trace_bytes.load(Relaxed),
        disturber.hotplugs,
        disturber.unbinds
    );
}
