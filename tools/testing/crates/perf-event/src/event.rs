// SPDX-License-Identifier: GPL-2.0

//! Opening, controlling and reading an event.

use crate::record::Words;
use crate::sys::checked;
use crate::{read_format, Attr, Ring};
use std::ffi::{c_int, c_ulong, CStr};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, RawFd};

// From `<linux/perf_event.h>`, which the `libc` crate does not cover.
const PID_CGROUP: c_ulong = 1 << 2;
const FD_CLOEXEC: c_ulong = 1 << 3;

const ENABLE: c_ulong = 0x2400;
const DISABLE: c_ulong = 0x2401;
const REFRESH: c_ulong = 0x2402;
const RESET: c_ulong = 0x2403;
const PERIOD: c_ulong = 0x4008_2404;
const SET_OUTPUT: c_ulong = 0x2405;
const SET_FILTER: c_ulong = 0x4000_2406 | ((size_of::<usize>() as c_ulong) << 16);
const SET_BPF: c_ulong = 0x4004_2408;
const WHOLE_GROUP: c_ulong = 1;

/// What an event watches.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// The calling thread, wherever it runs.
    ThisThread,
    /// The calling thread, while it runs on this CPU.
    ThisThreadOn(usize),
    /// The thread or process with this ID.
    Task(u32),
    /// All that runs on this CPU.
    Cpu(usize),
    /// The tasks of the cgroup whose directory has this descriptor, while they run on this CPU.
    CgroupOn(RawFd, usize),
}

/// An event's value. What its read format leaves out is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    pub count: u64,
    /// In nanoseconds.
    pub time_enabled: u64,
    /// In nanoseconds.
    pub time_running: u64,
    pub id: u64,
    pub lost: u64,
}

impl Reading {
    /// The estimate of the count, had the event never been multiplexed out.
    pub fn scaled(&self) -> f64 {
        self.count as f64 * self.time_enabled as f64 / self.time_running as f64
    }

    pub(crate) fn parse(words: &mut Words<'_>, format: u64) -> Vec<Self> {
        let grouped = format & read_format::GROUP != 0;
        let first = words.next();
        let time_enabled = words.next_if(format & read_format::TIME_ENABLED);
        let time_running = words.next_if(format & read_format::TIME_RUNNING);
        (0..if grouped { first } else { 1 })
            .map(|_| Self {
                count: if grouped { words.next() } else { first },
                time_enabled,
                time_running,
                id: words.next_if(format & read_format::ID),
                lost: words.next_if(format & read_format::LOST),
            })
            .collect()
    }
}

/// An open event. Dropping it closes it.
#[derive(Debug)]
pub struct Event {
    file: File,
    attr: Attr,
    target: Target,
}

impl Attr {
    /// Opens the event on its own, or as the leader of a group.
    pub fn open(self, target: Target) -> io::Result<Event> {
        self.open_with(target, -1)
    }

    /// Opens the event as a member of `leader`'s group.
    pub fn open_in(self, leader: &Event) -> io::Result<Event> {
        self.open_for(leader.target, leader)
    }

    /// The same, for another `target` than the leader's.
    pub fn open_for(self, target: Target, leader: &Event) -> io::Result<Event> {
        self.open_with(target, leader.as_raw_fd())
    }

    fn open_with(mut self, target: Target, group: RawFd) -> io::Result<Event> {
        let (pid, cpu): (c_int, c_int) = match target {
            Target::ThisThread => (0, -1),
            Target::ThisThreadOn(cpu) => (0, cpu as c_int),
            Target::Task(id) => (id as c_int, -1),
            Target::Cpu(cpu) => (-1, cpu as c_int),
            Target::CgroupOn(directory, cpu) => (directory, cpu as c_int),
        };
        let flags = match target {
            Target::CgroupOn(..) => FD_CLOEXEC | PID_CGROUP,
            _ => FD_CLOEXEC,
        };
        self.size = size_of::<Self>() as u32;
        let call = libc::SYS_perf_event_open;
        // SAFETY: The kernel touches no more than `size` bytes of `self`.
        let result = unsafe { libc::syscall(call, &raw mut self, pid, cpu, group, flags) };
        let fd = checked(result)?;
        Ok(Event {
            // SAFETY: The descriptor is new, so nothing else owns it.
            file: unsafe { File::from_raw_fd(fd as RawFd) },
            attr: self,
            target,
        })
    }
}

impl Event {
    /// What the event was opened with.
    pub fn attr(&self) -> &Attr {
        &self.attr
    }

    /// What the event was opened on.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The count alone.
    pub fn count(&self) -> io::Result<u64> {
        Ok(self.read()?.count)
    }

    /// The event's value, or its leader's with [`read_format::GROUP`].
    pub fn read(&self) -> io::Result<Reading> {
        Ok(self.read_group()?[0])
    }

    /// The values of the whole group with [`read_format::GROUP`], the leader's first.
    ///
    /// A pinned event that lost its counter gives [`io::ErrorKind::UnexpectedEof`].
    pub fn read_group(&self) -> io::Result<Vec<Reading>> {
        let mut buffer = [0; 1024];
        match (&self.file).read(&mut buffer)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            length => Ok(Reading::parse(
                &mut Words(&buffer[..length]),
                self.attr.read_format,
            )),
        }
    }

    /// Maps a ring buffer of so many data pages, which must be a power of two.
    pub fn map(&self, pages: usize) -> io::Result<Ring> {
        Ring::new(self, pages)
    }

    pub fn enable(&self) -> io::Result<()> {
        self.control(ENABLE, 0)
    }

    pub fn disable(&self) -> io::Result<()> {
        self.control(DISABLE, 0)
    }

    pub fn reset(&self) -> io::Result<()> {
        self.control(RESET, 0)
    }

    pub fn enable_group(&self) -> io::Result<()> {
        self.control(ENABLE, WHOLE_GROUP)
    }

    pub fn disable_group(&self) -> io::Result<()> {
        self.control(DISABLE, WHOLE_GROUP)
    }

    pub fn reset_group(&self) -> io::Result<()> {
        self.control(RESET, WHOLE_GROUP)
    }

    /// Enables the event for so many more overflows.
    pub fn refresh(&self, overflows: u32) -> io::Result<()> {
        self.control(REFRESH, overflows as c_ulong)
    }

    /// Sends the event's records to `other`'s ring buffer.
    pub fn set_output(&self, other: &Event) -> io::Result<()> {
        self.control(SET_OUTPUT, other.as_raw_fd() as c_ulong)
    }

    /// Attaches a loaded BPF program.
    pub fn set_bpf(&self, program: BorrowedFd<'_>) -> io::Result<()> {
        self.control(SET_BPF, program.as_raw_fd() as c_ulong)
    }

    /// Changes the period, or the frequency of an event that has one.
    pub fn set_period(&self, value: u64) -> io::Result<()> {
        // SAFETY: The request reads one `u64`.
        checked(unsafe { libc::ioctl(self.as_raw_fd(), PERIOD, &raw const value) }).map(drop)
    }

    /// Sets a tracepoint or address filter.
    pub fn set_filter(&self, filter: &CStr) -> io::Result<()> {
        // SAFETY: The request reads one C string.
        checked(unsafe { libc::ioctl(self.as_raw_fd(), SET_FILTER, filter.as_ptr()) }).map(drop)
    }

    fn control(&self, request: c_ulong, number: c_ulong) -> io::Result<()> {
        // SAFETY: The callers' requests take a number, not a pointer.
        checked(unsafe { libc::ioctl(self.as_raw_fd(), request, number) }).map(drop)
    }
}

impl AsFd for Event {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl AsRawFd for Event {
    fn as_raw_fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }
}
