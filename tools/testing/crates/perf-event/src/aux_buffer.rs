// SPDX-License-Identifier: GPL-2.0

//! An event's AUX buffer, which holds trace.

use crate::ring::{READ_WRITE, SHARED};
use crate::{sys, Event, Record, Ring};
use std::ffi::c_long;
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering;
use std::{io, ptr};

const READ_ONLY: i32 = 1;
const RECORD_AUX: u32 = 11;
const FLAG_PARTIAL: u64 = 4;

/// Offsets in `struct perf_event_mmap_page`.
const AUX_HEAD: usize = 1056;
const AUX_TAIL: usize = 1064;
const AUX_OFFSET: usize = 1072;
const AUX_SIZE: usize = 1080;

/// What a `PERF_RECORD_AUX` says.
#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    pub bytes: u64,
    /// Whether trace was lost.
    pub partial: bool,
}

/// A mapped AUX buffer, with the ring that describes it.
#[derive(Debug)]
pub struct Aux {
    ring: Ring,
    address: usize,
    size: usize,
}

impl Event {
    /// Maps a ring and an AUX buffer, each of `pages`. With `overwrite`, old trace makes way for new.
    pub fn map_aux(&self, pages: usize, overwrite: bool) -> io::Result<Aux> {
        let ring = self.map(pages)?;
        let page = sys::getpagesize() as usize;
        let (offset, size) = ((1 + pages) * page, pages * page);
        for (field, value) in [(AUX_OFFSET, offset), (AUX_SIZE, size)] {
            ring.control(field).store(value as u64, Ordering::Relaxed);
        }
        let access = if overwrite { READ_ONLY } else { READ_WRITE };
        let (fd, offset) = (self.as_raw_fd(), offset as c_long);
        // SAFETY: The kernel picks the address, so no memory in use is replaced.
        let address = unsafe { sys::mmap(ptr::null_mut(), size, access, SHARED, fd, offset) };
        if address as isize == -1 {
            return Err(io::Error::last_os_error());
        }
        let address = address as usize;
        Ok(Aux {
            ring,
            address,
            size,
        })
    }
}

impl Aux {
    /// Returns the chunks that were written since the last call, and gives their room back.
    pub fn chunks(&mut self) -> Vec<Chunk> {
        let head = self.ring.control(AUX_HEAD).load(Ordering::Acquire);
        self.ring.control(AUX_TAIL).store(head, Ordering::Release);
        let chunk = |record| match record {
            Record::Other {
                kind: RECORD_AUX,
                body,
            } => {
                let field = |at: usize| body[at..].first_chunk().copied().map(u64::from_ne_bytes);
                Some(Chunk {
                    bytes: field(8)?,
                    partial: field(16)? & FLAG_PARTIAL != 0,
                })
            }
            _ => None,
        };
        self.ring.records().into_iter().filter_map(chunk).collect()
    }
}

impl Drop for Aux {
    fn drop(&mut self) {
        // SAFETY: This is the mapping that `map_aux` made, and nothing borrows from it.
        unsafe { sys::munmap(self.address as *mut _, self.size) };
    }
}
