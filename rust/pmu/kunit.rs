// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of the safe API, against the real perf core and with no hardware.

use crate::{
    api::{
        cpus, Attr, Cpu, CpusLocked, Event, Features, Hotplug, HotplugHandler, Instance, IrqsOff,
        NewEvent, Pmu, Registration, Shared, Source, Sysfs,
    },
    bindings,
    engine::{Hardware, Identity, Request, Slot, Slots, UncoreHardware, UncorePmu},
};
use core::ptr;
use kernel::{
    cpu::CpuId,
    error::from_err_ptr,
    faux,
    prelude::*,
    str::CString,
    sync::Arc,
    time::{delay::fsleep, Delta, Instant, Monotonic},
};

/// A PMU whose events grow by their `config` at each read, and that tallies its callbacks.
#[derive(Default)]
struct Tally {
    open: Shared<u32>,
    scheduled: Shared<u32>,
    firsts: Shared<u32>,
    lasts: Shared<u32>,
}

fn bump(number: &Shared<u32>, by: i32) {
    number.set(number.get().wrapping_add_signed(by));
}

impl Pmu for Tally {
    type Config = u64;
    type State = ();
    /// How often the timer has run.
    type PerCpu = Shared<u32>;

    fn open(this: &Instance<Self>, event: &mut NewEvent<'_, Self>) -> Result<(u64, ())> {
        match (event.attr().source, event.attr().config) {
            (Source::Native, 0) => Err(ERANGE),
            (Source::Native, step) => {
                bump(&this.open, 1);
                Ok((step, ()))
            }
            _ => Err(ENOENT),
        }
    }

    fn close(this: &Instance<Self>, _: &u64) {
        bump(&this.open, -1);
    }

    fn place(_: Cpu<'_, Self>, _: Event<'_, Self>) -> Option<Slot> {
        Some(Slot::new(5))
    }

    fn add(cpu: Cpu<'_, Self>, _: Event<'_, Self>, first: bool) {
        cpu.pmu().scheduled.set(cpu.all_events().count() as u32);
        bump(&cpu.pmu().firsts, first.into());
    }

    fn del(cpu: Cpu<'_, Self>, _: Event<'_, Self>, last: bool) {
        cpu.pmu().scheduled.set(cpu.all_events().count() as u32);
        bump(&cpu.pmu().lasts, last.into());
    }

    fn start(_: Cpu<'_, Self>, _: Event<'_, Self>) {}

    fn stop(_: Event<'_, Self>) {}

    fn read(event: Event<'_, Self>) {
        // The inner loan must be refused, or the count would come out double.
        event.with_state(|()| {
            event.add_to_count(*event.config());
            event.with_state(|()| event.add_to_count(*event.config()));
        });
    }

    fn timer(cpu: Cpu<'_, Self>) {
        bump(cpu.data(), 1);
    }
}

struct Fixture {
    registration: Option<Registration<Tally>>,
    pmu: Arc<Instance<Tally>>,
    cpu: CpuId,
    _device: faux::Registration,
}

impl Fixture {
    fn new() -> Result<Self> {
        let device = faux::Registration::new(c"rust_pmu_kunit", None)?;
        // SAFETY: Each test drops its fixture.
        let unregistered = unsafe { Instance::new(device.as_ref().as_ref(), Tally::default()) }?;
        let pmu = unregistered.clone();
        let registration = unregistered.register(
            kernel::module::this_module::<crate::LocalModule>(),
            CString::try_from(c"rust_pmu_kunit")?,
            Features::UNCORE,
            Sysfs::default(),
        )?;
        Ok(Self {
            registration: Some(registration),
            pmu,
            cpu: cpus::online().last().ok_or(ENODEV)?,
            _device: device,
        })
    }

    fn open(&self, config: u64) -> Result<Counter> {
        Counter::open(self.pmu.event_type(), config, self.cpu)
    }
}

struct Counter(*mut bindings::perf_event);

impl Counter {
    fn open(kind: u32, config: u64, cpu: CpuId) -> Result<Self> {
        // SAFETY: All zeroes are valid attributes.
        let mut attr: bindings::perf_event_attr = unsafe { core::mem::zeroed() };
        (attr.type_, attr.config) = (kind, config);
        let (task, context) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: The attributes are valid, and a CPU-wide counter needs no task or handler.
        let event = unsafe {
            bindings::perf_event_create_kernel_counter(
                &raw mut attr,
                cpu.into(),
                task,
                None,
                context,
            )
        };
        from_err_ptr(event).map(Self)
    }

    fn read(&self) -> u64 {
        let (mut enabled, mut running) = (0, 0);
        // SAFETY: The event is ours until `drop`.
        unsafe { bindings::perf_event_read_value(self.0, &raw mut enabled, &raw mut running) }
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        // SAFETY: The event is ours.
        unsafe { bindings::perf_event_release_kernel(self.0) };
    }
}

/// A device with no interrupt, whose one counter has the nanoseconds in 26 bits.
struct Stopwatch;

impl Hardware for Stopwatch {
    type SlotConfig = ();
    const COUNTER_BITS: u32 = 26;

    fn decode(&self, _: &Attr) -> Result<Request<()>> {
        Ok(Request {
            config: (),
            slots: Slots::below(1),
            counter: 0,
        })
    }

    fn program(&self, _: IrqsOff<'_>, _: Slot, (): ()) -> bool {
        true
    }

    fn release(&self, _: IrqsOff<'_>, _: Slot) {}

    fn read(&self, irqs: IrqsOff<'_>, _: Slot, _: u8) -> u64 {
        irqs.monotonic_clock() & ((1 << Self::COUNTER_BITS) - 1)
    }

    fn run(&self, _: IrqsOff<'_>) {}

    fn freeze(&self, _: IrqsOff<'_>) {}
}

impl UncoreHardware for Stopwatch {
    const POLL_MILLIS: u32 = 20;
}

/// Keeps a bit for each CPU that it has been told is online.
struct Roster(Arc<Shared<u32>>);

impl HotplugHandler for Roster {
    fn online(&self, cpu: CpuId, _: CpusLocked<'_>) {
        self.0.set(self.0.get() | bit(cpu));
    }

    fn offline(&self, cpu: CpuId, _: CpusLocked<'_>, removing: bool) {
        if removing {
            self.0.set(self.0.get() & !bit(cpu));
        }
    }
}

fn bit(cpu: CpuId) -> u32 {
    1 << (cpu.as_u32() % u32::BITS)
}

#[kunit_tests(rust_pmu_api)]
mod tests {
    use super::*;

    #[test]
    fn each_event_has_its_own_data() -> Result {
        let fixture = Fixture::new()?;
        let (small, large) = (fixture.open(3)?, fixture.open(1 << 40)?);
        assert_eq!((small.read(), large.read(), small.read()), (3, 1 << 40, 6));
        Ok(())
    }

    #[test]
    fn a_refusal_keeps_its_errno() -> Result {
        let fixture = Fixture::new()?;
        assert_eq!(fixture.open(0).err(), Some(ERANGE));
        assert_eq!(fixture.pmu.open.get(), 0);
        Ok(())
    }

    #[test]
    fn a_slot_lasts_until_its_last_event_leaves() -> Result {
        let fixture = Fixture::new()?;
        let pmu = &fixture.pmu;
        let in_use = || (pmu.scheduled.get(), pmu.firsts.get() - pmu.lasts.get());
        let (first, second, third) = (fixture.open(1)?, fixture.open(1)?, fixture.open(1)?);
        assert_eq!(in_use(), (3, 1));
        drop(second);
        drop(third);
        assert_eq!(in_use(), (1, 1));
        drop(first);
        assert_eq!(in_use(), (0, 0));
        Ok(())
    }

    #[test]
    fn unregistering_closes_open_events() -> Result {
        let mut fixture = Fixture::new()?;
        let _counter = fixture.open(1)?;
        fixture.registration = None;
        assert_eq!(fixture.pmu.open.get(), 0);
        assert_eq!(fixture.pmu.scheduled.get(), 0);
        Ok(())
    }

    #[test]
    fn a_timer_runs_once_on_its_own_cpu() -> Result {
        let fixture = Fixture::new()?;
        fixture
            .pmu
            .run_on(fixture.cpu, |cpu| cpu.start_timer(1000))?;
        fsleep(Delta::from_millis(100));
        for (cpu, runs) in fixture.pmu.per_cpu() {
            assert_eq!(runs.get(), u32::from(cpu == fixture.cpu));
        }
        Ok(())
    }

    #[test]
    fn a_narrow_counter_is_polled() -> Result {
        let device = faux::Registration::new(c"rust_pmu_kunit", None)?;
        let identity = Identity {
            module: kernel::module::this_module::<crate::LocalModule>(),
            name: CString::try_from(c"rust_pmu_kunit")?,
            sysfs: Sysfs::default(),
        };
        // SAFETY: It is dropped before the device is.
        let pmu = unsafe {
            UncorePmu::register_without_interrupt(device.as_ref().as_ref(), identity, Stopwatch)
        }?;
        let counter = Counter::open(pmu.event_type(), 0, cpus::online().last().ok_or(ENODEV)?)?;
        let (start, first) = (Instant::<Monotonic>::now(), counter.read());
        // The counter goes round four times in this.
        fsleep(Delta::from_millis(300));
        let (last, elapsed) = (counter.read(), start.elapsed());
        assert!((last - first).abs_diff(elapsed.as_nanos() as u64) < 5_000_000);
        Ok(())
    }

    #[test]
    fn hotplug_visits_every_online_cpu() -> Result {
        let roster = Arc::new(Shared::default(), GFP_KERNEL)?;
        // SAFETY: It is dropped below.
        let hotplug = unsafe { Hotplug::new(Roster(roster.clone())) }?;
        let while_installed = roster.get();
        drop(hotplug);
        assert_eq!(
            while_installed,
            cpus::online().fold(0, |all, c| all | bit(c))
        );
        assert_eq!(roster.get(), 0);
        Ok(())
    }
}
