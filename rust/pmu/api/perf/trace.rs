// SPDX-License-Identifier: GPL-2.0

//! Trace: the AUX buffer that takes it to user space, and the address filters that limit it.
//!
//! This is for a PMU that is registered with [`Features::TRACE`](crate::api::Features::TRACE), and
//! whose driver copies the trace itself.

use super::{event::Event, new_event::NewEvent, perf_core, pmu::Pmu};
use crate::bindings;
use core::{
    mem::{offset_of, MaybeUninit},
    ops::Range,
    ptr,
};
use kernel::{
    interop::list::CList,
    io::{IoBackend, Mmio, MmioBackend, Region},
    page::PAGE_SIZE,
    prelude::*,
    sync::barrier::{smp_mb, Write},
    task::Task,
    types::Opaque,
};

/// The most address ranges that an event can have.
pub const MAX_RANGES: usize = 4;

const WORD: usize = size_of::<u32>();
const PAGE_WORDS: usize = PAGE_SIZE / WORD;

/// Returns the lowest address that user space cannot map.
pub fn user_address_limit() -> usize {
    // SAFETY: It has no requirements.
    unsafe { bindings::rust_pmu_user_address_limit() }
}

/// Returns whether the current task has `CAP_PERFMON` or `CAP_SYS_ADMIN`.
pub fn may_trace_kernel() -> bool {
    // SAFETY: It has no requirements.
    unsafe { bindings::rust_pmu_perfmon_capable() }
}

/// A thread, as far as that is needed to tell it from another that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Thread(usize);

impl Thread {
    /// Returns the thread that runs on this CPU, or that an interrupt has stopped here.
    #[inline]
    pub fn current() -> Self {
        Self(Task::current_raw().addr())
    }
}

/// A process, as far as that is needed to tell it from another that exists. An `exec` keeps it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Process(usize);

impl Process {
    /// Returns the process of the current thread.
    #[inline]
    pub fn current() -> Self {
        // SAFETY: A task that runs is alive, and its `signal` does not change.
        Self(unsafe { (*Task::current_raw()).signal }.addr())
    }

    /// Returns how many threads that has.
    #[inline]
    pub fn current_threads() -> u32 {
        // SAFETY: A task that runs is alive.
        unsafe { threads_of(Task::current_raw()) }
    }

    /// Returns a number for its memory, which an `exec` replaces, or `None` if it has none.
    #[inline]
    pub fn current_address_space() -> Option<usize> {
        // SAFETY: A task that runs is alive, and only it changes its `mm`.
        Some(unsafe { (*Task::current_raw()).mm }.addr()).filter(|&mm| mm != 0)
    }
}

/// # Safety
///
/// `task` must be alive.
#[inline]
unsafe fn threads_of(task: *mut bindings::task_struct) -> u32 {
    // SAFETY: A task keeps its `signal`. Other CPUs change the number, so it is read once.
    unsafe { (&raw const (*(*task).signal).nr_threads).read_volatile() as u32 }
}

impl<P: Pmu> NewEvent<'_, P> {
    /// Returns the thread that the event follows. The event keeps its identity from being reused.
    pub fn thread(&self) -> Option<Thread> {
        self.target().map(|task| Thread(task.addr()))
    }

    /// Returns that thread's process. The task of an inherited event still has its parent's.
    pub fn process(&self) -> Option<Process> {
        let task = self.target()?;
        // SAFETY: The event keeps its task alive.
        Some(Process(unsafe { (*task).signal }.addr()))
    }

    /// Returns how many threads that process has.
    pub fn threads(&self) -> Option<u32> {
        // SAFETY: The event keeps its task alive.
        self.target().map(|task| unsafe { threads_of(task) })
    }

    fn target(&self) -> Option<*mut bindings::task_struct> {
        // SAFETY: The event is being opened, and the core has set its target.
        Some(unsafe { (*self.as_raw()).hw.target }).filter(|task| !task.is_null())
    }
}

/// The private data of an AUX buffer.
///
/// # Invariants
///
/// `pages` lists `count` pages, a power of two. They last while a handle of the buffer is open.
pub(super) struct Buffer {
    pages: *const *mut u32,
    count: usize,
    overwrite: bool,
}

impl Buffer {
    /// # Safety
    ///
    /// The arguments must be those of `setup_aux`.
    pub(super) unsafe fn new(pages: *mut *mut c_void, count: c_int, overwrite: bool) -> Self {
        // INVARIANT: The core maps only a power of two of pages.
        Self {
            pages: pages.cast(),
            count: count as usize,
            overwrite,
        }
    }
}

/// Not inlined, so that the core gets the library's functions, and no copy in a driver's module.
#[inline(never)]
pub(super) fn install(pmu: &mut bindings::pmu) {
    pmu.setup_aux = Some(setup_aux);
    pmu.free_aux = Some(free_aux);
    pmu.nr_addr_filters = MAX_RANGES as c_uint;
    pmu.addr_filters_validate = Some(validate_filters);
}

/// # Safety
///
/// Only the core may call this, as `setup_aux`.
unsafe extern "C" fn setup_aux(
    _: *mut bindings::perf_event,
    pages: *mut *mut c_void,
    count: c_int,
    overwrite: bool,
) -> *mut c_void {
    // SAFETY: This is `setup_aux`.
    let buffer = unsafe { Buffer::new(pages, count, overwrite) };
    KBox::new(buffer, GFP_KERNEL).map_or(ptr::null_mut(), |buffer| KBox::into_raw(buffer).cast())
}

/// # Safety
///
/// Only the core may call this, as `free_aux`.
unsafe extern "C" fn free_aux(buffer: *mut c_void) {
    // SAFETY: The core hands back what `setup_aux` has returned.
    drop(unsafe { KBox::<Buffer>::from_raw(buffer.cast()) });
}

type Filters =
    CList<Opaque<bindings::perf_addr_filter>, { offset_of!(bindings::perf_addr_filter, entry) }>;

/// The core leaves it to us to refuse more filters than it has made room for.
///
/// # Safety
///
/// `filters` must head a list of filters that does not change meanwhile.
unsafe extern "C" fn validate_filters(filters: *mut bindings::list_head) -> c_int {
    const FILTER: bindings::perf_addr_filter_action_t =
        bindings::perf_addr_filter_action_t_PERF_ADDR_FILTER_ACTION_FILTER;
    // SAFETY: By the caller's promise.
    let supported = unsafe {
        let mut filters = Filters::from_raw(filters).iter().enumerate();
        filters.all(|(index, filter)| index < MAX_RANGES && (*filter.get()).action == FILTER)
    };
    match supported {
        true => 0,
        false => EOPNOTSUPP.to_errno(),
    }
}

/// What a record says of the trace that is not in it.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Flag {
    /// Trace was lost. The event goes on.
    Partial = bindings::PERF_AUX_FLAG_PARTIAL,
    /// The buffer was full. The core disables the event, until user space enables it again.
    Truncated = bindings::PERF_AUX_FLAG_TRUNCATED,
}

/// One `PERF_RECORD_AUX`, while it is being written.
///
/// # Invariants
///
/// - `handle` is open, and `buffer` is its buffer.
/// - The `room` words from `next` on, which count round the buffer, are not user space's to read.
pub struct Output<'a> {
    handle: &'a mut bindings::perf_output_handle,
    buffer: &'a Buffer,
    next: usize,
    room: usize,
    written: usize,
}

impl Output<'_> {
    /// Returns how many more words fit.
    #[inline]
    pub fn room(&self) -> usize {
        self.room
    }

    /// Returns how many words the record has.
    #[inline]
    pub fn written(&self) -> usize {
        self.written
    }

    /// Returns whether new trace overwrites old, as for a snapshot.
    #[inline]
    pub fn overwrites(&self) -> bool {
        self.buffer.overwrite
    }

    /// Returns how many more words the buffer can ever take. A 32-bit core that keeps its position
    /// in a `long` misreports it from 2 GiB on, and perf then cannot find the records.
    #[inline]
    pub fn reach(&self) -> usize {
        let reach = |limit: usize| (limit / WORD).saturating_sub(self.next);
        perf_core::AUX_POSITION_LIMIT.map_or(usize::MAX, reach)
    }

    /// Leaves the record's words in the buffer, but out of the record, and returns their number.
    /// No more fit. The next record can begin with them by a [`skip`](Self::skip).
    #[inline]
    pub fn postpone(&mut self) -> usize {
        self.room = 0;
        core::mem::take(&mut self.written)
    }

    /// Appends `count` words, or as many as fit, as they are in the buffer.
    #[inline]
    pub fn skip(&mut self, count: usize) {
        let count = count.min(self.room);
        self.next += count;
        self.room -= count;
        self.written += count;
    }

    /// Takes room for `count` words, or as many as fit. Calls `fill` with each piece of that which
    /// lies in one page. User space can reach those pages too, so no reference is made.
    #[inline]
    fn append(&mut self, count: usize, mut fill: impl FnMut(*mut u32, usize)) {
        let mut left = count.min(self.room);
        while left != 0 {
            let page = (self.next / PAGE_WORDS) & (self.buffer.count - 1);
            let first = self.next % PAGE_WORDS;
            let words = left.min(PAGE_WORDS - first);
            // SAFETY: By the invariants, the page is in the list and the open handle keeps it.
            fill(unsafe { (*self.buffer.pages.add(page)).add(first) }, words);
            self.skip(words);
            left -= words;
        }
    }

    /// Appends `words`, or as many as fit.
    #[inline]
    pub fn write(&mut self, words: &[u32]) {
        let mut source = words.iter();
        self.append(words.len(), |piece, count| {
            for (index, word) in (0..count).zip(&mut source) {
                // SAFETY: The piece has `count` words.
                unsafe { piece.add(index).write_volatile(*word) };
            }
        });
    }

    /// Appends what `count` reads of the 32-bit register at `OFFSET` give, or as many as fit.
    #[inline]
    pub fn write_from_fifo<const OFFSET: usize, const SIZE: usize>(
        &mut self,
        registers: Mmio<'_, Region<SIZE>>,
        count: usize,
    ) {
        const { assert!(OFFSET % WORD == 0 && OFFSET + WORD <= SIZE) };
        let fifo = MmioBackend::as_ptr(registers)
            .cast::<c_void>()
            .wrapping_byte_add(OFFSET);
        // SAFETY: The register is in the mapping and aligned, and the piece has `count` words.
        self.append(count, |piece, count| unsafe {
            bindings::rust_pmu_read_fifo(fifo, piece, count)
        });
    }

    /// Sets a flag in the record. With one, even an empty record is sent.
    #[inline]
    pub fn flag(&mut self, flag: Flag) {
        // SAFETY: By the invariant.
        unsafe { bindings::perf_aux_output_flag(self.handle, (flag as u32).into()) };
    }
}

impl<P: Pmu> Event<'_, P> {
    fn has_aux(self) -> bool {
        // SAFETY: The event is scheduled, so its PMU is registered and no longer written.
        unsafe { (*(*self.as_raw()).pmu).setup_aux.is_some() }
    }

    /// Has `work` write one record. Returns `None` if the event has no AUX buffer, or a full one.
    ///
    /// The core warns, and this returns `None`, if `work` begins another record.
    pub fn aux_output<R>(self, work: impl FnOnce(&mut Output<'_>) -> R) -> Option<R> {
        if !self.has_aux() {
            return None;
        }
        // SAFETY: All zeroes are valid for a handle.
        let mut handle: bindings::perf_output_handle = unsafe { core::mem::zeroed() };
        // SAFETY: The event is scheduled here. Interrupts stay off until the handle is closed, so
        // the cross-call that unmapping makes waits for that.
        let buffer = unsafe { perf_core::perf_aux_output_begin(&raw mut handle, self.as_raw()) };
        // SAFETY: The core returns only a buffer that this driver has set up, and the open handle
        // keeps it.
        let buffer = unsafe { buffer.cast::<Buffer>().as_ref() }?;

        // SAFETY: An AUX handle has a head, not an address.
        let head = unsafe { *handle.__bindgen_anon_2.head };
        let room = match buffer.overwrite {
            true => buffer.count * PAGE_WORDS,
            false => handle.size / WORD,
        };
        // INVARIANT: That is the room that the core has granted.
        let mut output = Output {
            handle: &mut handle,
            buffer,
            next: head / WORD,
            room,
            written: 0,
        };
        let result = work(&mut output);
        let bytes = output.written * WORD;

        // The trace must be visible before the new head is.
        smp_mb(Write);
        // SAFETY: The handle is open. The core takes the head from it if the buffer overwrites.
        unsafe {
            *handle.__bindgen_anon_2.head = head.wrapping_add(bytes);
            bindings::perf_aux_output_end(&raw mut handle, bytes);
        }
        Some(result)
    }

    /// Keeps the processes that the event's task starts from now on from getting a copy of it.
    pub fn inherit_to_threads_only(self) {
        // SAFETY: The event is alive, and its context is locked or current here, so no other CPU
        // writes its flags.
        unsafe { bindings::rust_pmu_inherit_to_threads_only(self.as_raw()) };
    }

    /// Returns where the event's filters are in its task's memory, or `None` if it has none.
    ///
    /// A range is empty while its file is not mapped. When they change, the core stops the event
    /// and starts it again.
    pub fn address_ranges(self) -> Option<[Range<usize>; MAX_RANGES]> {
        if !self.has_aux() {
            return None;
        }
        let mut ranges = MaybeUninit::<[bindings::perf_addr_filter_range; MAX_RANGES]>::zeroed();
        let first = ranges.as_mut_ptr().cast();
        // SAFETY: The event is alive, interrupts are off, and both it and we have that many ranges.
        // All zeroes are valid for those that are left.
        let (count, ranges) = unsafe {
            let count = bindings::rust_pmu_address_ranges(self.as_raw(), first, MAX_RANGES as u32);
            (count, ranges.assume_init())
        };
        (count != 0).then(|| ranges.map(|r| r.start..r.start.saturating_add(r.size)))
    }
}
