// SPDX-License-Identifier: GPL-2.0

//! The owning CPU, and a driver that goes away.

use crate::sharing::PAIR;
use crate::{equal, equal_but_for_c, overflow};
use hisi_tests::model::{Counter, Packet};
use hisi_tests::{counts, Device};
use perf_event::system::{online_cpus, pin_to, set_online, unpin};
use perf_event::{flag, software, Attr, Event, Target};
use std::{fs, io, os::fd::AsRawFd, process::Command, thread, time::Duration};

pub const TESTS: &[tap::Test] = &[
    ("hotplug: the owner is near the device", near),
    ("hotplug: events and interrupt move", moves),
    ("hotplug: traffic during the move", traffic_in_move),
    ("hotplug: the owner returns to the node", returns),
    ("hotplug: events that take turns", multiplexed),
    ("hotplug: another CPU changes nothing", bystander),
    ("hotplug: an overflow during the move", overflow_in_move),
    ("hotplug: disabled events stay so", stay_disabled),
    (
        "hotplug: so does a cgroup's, or it is refused",
        cgroup_leader,
    ),
    ("unbind: with events open", unbind),
    // Last and under a name of its own, since it crashes the C driver.
    ("race: opening events during the move", open_in_moves),
    ("race: a new event misses nothing", new_events_in_moves),
];

const PACKET: [Packet; 1] = [Packet::write(1)];

/// A PMU in NUMA node 1, which has CPUs 2 and 3. Dropping this brings all CPUs back.
struct FarNode(Device);

impl FarNode {
    fn new() -> tap::Result<Self> {
        tap::require(online_cpus()?.len() == 4, "SMP=4")?;
        let this = Self(Device::core(0)?);
        this.move_to("1")?;
        Ok(this)
    }

    fn move_to(&self, node: &str) -> io::Result<()> {
        let file = self.0.function.join("numa_node");
        self.0.unbound(|| fs::write(file, node))?
    }
}

impl Drop for FarNode {
    fn drop(&mut self) {
        (0..4).try_for_each(|cpu| set_online(cpu, true)).unwrap();
        self.move_to("-1").unwrap();
        unpin().unwrap();
    }
}

/// Checks that the owner is one of `cpus` and has the interrupt, and returns it.
fn owner_among(device: &Device, cpus: [usize; 2]) -> tap::Result<usize> {
    let owner = device.owner()?;
    let fault = format!("the owner is CPU {owner}, not one of {cpus:?}");
    tap::check(cpus.contains(&owner), fault)?;
    equal("the interrupt's CPU", device.irq_cpu()?, owner)?;
    Ok(owner)
}

fn near() -> tap::Result {
    let node = FarNode::new()?;
    owner_among(&node.0, [2, 3])?;
    node.move_to("0")?;
    owner_among(&node.0, [0, 1]).map(drop)
}

fn moves() -> tap::Result {
    let FarNode(device) = &FarNode::new()?;
    let pair = device.group(&PAIR)?;
    let mut owner = device.owner()?;
    for next in [[2, 3], [0, 1], [0, 1]] {
        device.model.inject(&PACKET);
        set_online(owner, false)?;
        owner = owner_among(device, next)?;
    }
    device.model.inject(&PACKET);
    equal("slots", device.model.running().len(), 1)?;
    equal("counts", counts(&pair)?, vec![400, 4])?;
    drop(pair);

    let event = device.open(PAIR[0])?;
    let added = overflow::wrap(device, Counter::Main)?;
    equal("count across an overflow", event.count()?, added + 300)
}

fn traffic_in_move() -> tap::Result {
    let FarNode(device) = &FarNode::new()?;
    let groups = [device.group(&PAIR)?, device.group(&PAIR[1..])?];
    let events: Vec<Event> = groups.into_iter().flatten().collect();
    let old = device.owner()?;
    pin_to(0)?;
    let offline = thread::spawn(move || set_online(old, false));
    let mut sent = 0;
    while !offline.is_finished() {
        device.model.inject(&PACKET);
        sent += 1;
        thread::sleep(Duration::from_millis(1));
    }
    offline.join().expect("the thread does not panic")?;
    let found = counts(&events)?;
    println!("# {sent} packets gave {found:?}");
    let whole = found == [100 * sent, sent, sent];
    equal_but_for_c(device, "nothing is lost", whole, true, false)
}

fn returns() -> tap::Result {
    let FarNode(device) = &FarNode::new()?;
    let pair = device.group(&PAIR)?;
    for (cpu, online) in [(2, false), (3, false), (3, true)] {
        set_online(cpu, online)?;
        device.model.inject(&PACKET);
    }
    equal("counts", counts(&pair)?, vec![300, 3])?;
    equal("the interrupt's CPU", device.irq_cpu()?, device.owner()?)?;
    equal_but_for_c(device, "the owner", device.owner()?, 3, 0)
}

fn multiplexed() -> tap::Result {
    let FarNode(device) = &FarNode::new()?;
    let events = (0..12).map(|_| device.open(PAIR[1]));
    let events = events.collect::<io::Result<Vec<_>>>()?;
    set_online(device.owner()?, false)?;
    // Those that lost their turn in the move wait for the next rotation.
    thread::sleep(Duration::from_millis(20));
    for _ in 0..120 {
        device.model.inject(&PACKET);
        thread::sleep(Duration::from_millis(2));
    }
    let found = counts(&events)?;
    tap::check(!found.contains(&0), format_args!("one starves: {found:?}"))?;
    let slots = found.iter().sum::<u64>() as f64 / 120.0;
    tap::within("slots in use", slots, 8.0, 2.0)
}

fn bystander() -> tap::Result {
    let FarNode(device) = &FarNode::new()?;
    let owner = device.owner()?;
    let pair = device.group(&PAIR)?;
    for online in [false, true] {
        set_online(owner ^ 1, online)?;
        device.model.inject(&PACKET);
        owner_among(device, [owner; 2])?;
    }
    equal("counts", counts(&pair)?, vec![200, 2])
}

/// Each way in which an event can be off. They move twice, to a far CPU and back.
fn stay_disabled() -> tap::Result {
    let FarNode(device) = &FarNode::new()?;
    let (on, cpu) = (device.attr(PAIR[1])?, Target::Cpu(device.owner()?));
    let (off, clock) = (on.with(flag::DISABLED), Attr::software(software::CPU_CLOCK));
    // Each has a slot of its own, since the C driver's sharers stop each other.
    let apart = |attr| Attr { config2: 5, ..attr };
    let (never, stopped) = (off.open(cpu)?, on.open(cpu)?);
    stopped.disable()?;
    let (running, idle_clock) = (on.open(cpu)?, clock.with(flag::DISABLED).open(cpu)?);
    let sibling = apart(off).open_in(&running)?;
    let (follower, clocked) = (apart(on).open_in(&never)?, on.open_in(&idle_clock)?);
    let events = [never, stopped, sibling, follower, clocked, running];

    for (cpu, online) in [(3, false), (2, false), (3, true)] {
        set_online(cpu, online)?;
        device.model.inject(&PACKET);
    }
    let (found, right) = (counts(&events)?, vec![0, 0, 0, 0, 0, 3]);
    equal_but_for_c(device, "counts", found, right, vec![2, 2, 2, 2, 2, 3])?;
    if device.has_c_driver() {
        return Ok(());
    }
    equal("time enabled", events[0].read()?.time_enabled, 0)?;
    idle_clock.enable()?;
    events[..3].iter().try_for_each(Event::enable)?;
    device.model.inject(&PACKET);
    equal("once enabled", counts(&events)?, vec![1, 1, 1, 1, 1, 4])
}

/// Only a software event can bring a cgroup into the group of a device's event.
fn cgroup_leader() -> tap::Result {
    let FarNode(device) = &FarNode::new()?;
    let mount = ["-t", "cgroup2", "none", "/sys/fs/cgroup"];
    Command::new("mount").args(mount).status()?;
    let (root, owner) = (fs::File::open("/sys/fs/cgroup")?, device.owner()?);
    let clock = Attr::software(software::CPU_CLOCK).with(flag::DISABLED);
    let leader = clock.open(Target::CgroupOn(root.as_raw_fd(), owner))?;
    let event = match device.attr(PAIR[1])?.open_for(Target::Cpu(owner), &leader) {
        Ok(event) => event,
        Err(error) => return equal("errno", error.raw_os_error(), Some(libc::EINVAL)),
    };
    set_online(owner, false)?;
    device.model.inject(&PACKET);
    equal_but_for_c(device, "count", event.count()?, 0, 1)
}

/// The counter wraps just as the events start on their new CPU.
fn overflow_in_move() -> tap::Result {
    const STATUS: u16 = 0x150;
    let FarNode(device) = &FarNode::new()?;
    let (model, old) = (&device.model, device.owner()?);
    let event = device.open(PAIR[0])?;
    model.inject(&PACKET);
    let (added, accesses) = model.watch(|| model.wrap_at_start(|| set_online(old, false)))?;
    model.inject(&PACKET);
    equal("count", event.count()?, added + 200)?;

    let acknowledgements = accesses
        .iter()
        .filter(|a| a.write && a.register() == STATUS);
    let handlers = acknowledgements.map(|access| access.cpu).collect();
    let new = device.owner()?;
    equal_but_for_c(device, "the handler's CPU", handlers, vec![new], vec![old])
}

fn unbind() -> tap::Result {
    let device = Device::core(0)?;
    let old = device.group(&PAIR)?;
    let other = Device::core(1)?;
    let bystander = other.open(PAIR[1])?;
    device.unbound(|| {
        tap::check(device.pmu().is_err(), "the PMU is still registered")?;
        // A kernel with our patches refuses this.
        _ = old[0].enable();
        equal("running slots", device.model.running(), vec![])
    })??;

    let new = device.group(&PAIR)?;
    drop(old);
    device.model.inject(&PACKET);
    other.model.inject(&PACKET);
    equal("counts after binding again", counts(&new)?, vec![100, 1])?;
    equal("the other PMU's count", bystander.count()?, 1)
}

/// Opens pairs without a pause while the owner changes, and has each count one packet.
fn new_events_in_moves() -> tap::Result {
    const MOVES: usize = 40;
    let FarNode(device) = &FarNode::new()?;
    let attrs = [device.attr(PAIR[0])?, device.attr(PAIR[1])?];
    set_online(3, false)?;
    pin_to(0)?;
    let mover = thread::spawn(|| {
        pin_to(1)?;
        (0..MOVES).try_for_each(|step| set_online(2, step % 2 == 1))
    });
    let (mut pairs, mut wrong) = (0, 0);
    while !mover.is_finished() {
        // Every other pair starts as those of `perf` do.
        let waits = pairs % 2 == 1;
        let first = attrs[0].with(if waits { flag::DISABLED } else { 0 });
        let leader = first.open(Target::Cpu(0))?;
        let sibling = attrs[1].open_in(&leader)?;
        if waits {
            device.model.inject(&PACKET);
            leader.enable()?;
        }
        device.model.inject(&PACKET);
        let found = counts(&[sibling, leader])?;
        if found != [1, 100] {
            println!("# pair {pairs} counts {found:?}");
            wrong += 1;
        }
        pairs += 1;
    }
    mover.join().expect("the thread does not panic")?;
    println!("# {pairs} pairs in {MOVES} moves");
    tap::check(pairs > MOVES, "too few pairs to meet the moves")?;
    equal("pairs with wrong counts", wrong, 0)
}

/// A move can fall between two opens, so one proves little.
fn open_in_moves() -> tap::Result {
    (0..10).try_for_each(|_| open_in_move())
}

fn open_in_move() -> tap::Result {
    let FarNode(device) = &FarNode::new()?;
    let (attr, old) = (device.attr(PAIR[1])?, device.owner()?);
    // With an event to move, the move waits for a grace period.
    let _moved = device.open(PAIR[0])?;
    pin_to(0)?;
    let offline = thread::spawn(move || set_online(old, false));
    // The newest are those that met the move.
    let mut events: Vec<Event> = Vec::new();
    while !offline.is_finished() {
        if events.len() == 7 {
            events.remove(0);
        }
        events.push(attr.open(Target::Cpu(0))?);
        let owner = device.owner()?;
        tap::check(owner >= 2, format_args!("the owner is CPU {owner}"))?;
        thread::sleep(Duration::from_millis(1));
    }
    offline.join().expect("the thread does not panic")?;
    device.model.inject(&PACKET);
    equal("counts", counts(&events)?, vec![1; events.len()])
}
