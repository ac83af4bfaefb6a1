// SPDX-License-Identifier: GPL-2.0

//! A PMU's read-only files in sysfs.

use super::shared::{Packed, Shared};
use crate::bindings;
use core::ptr;
use kernel::{cpu::CpuId, fmt, prelude::*, str::CString, sync::Arc, types::Opaque};

enum Content {
    Text(CString),
    Cpu(Arc<Shared<Option<CpuId>>>),
}

#[repr(C)]
struct File {
    /// First, so that `show` can find the rest.
    attribute: Opaque<bindings::device_attribute>,
    directory: Option<&'static CStr>,
    name: CString,
    content: Content,
}

// SAFETY: `attribute` points only into the `File`'s own allocations, and is not written once sysfs
// has it.
unsafe impl Send for File {}
// SAFETY: As above.
unsafe impl Sync for File {}

impl File {
    /// # Safety
    ///
    /// Only sysfs may call this, for the attribute of a `File`.
    unsafe extern "C" fn show(
        _: *mut bindings::device,
        attribute: *mut bindings::device_attribute,
        page: *mut c_char,
    ) -> isize {
        // SAFETY: The attribute is the start of a `File`, which outlives its place in sysfs. The
        // page is sysfs's own, and each format matches its argument.
        unsafe {
            match &(*attribute.cast::<File>()).content {
                Content::Text(text) => {
                    bindings::sysfs_emit(page, c"%s\n".as_char_ptr(), text.as_char_ptr())
                }
                Content::Cpu(cpu) => {
                    bindings::sysfs_emit(page, c"%u\n".as_char_ptr(), cpu.get().pack())
                }
            }
            .try_into()
            .unwrap_or(0)
        }
    }
}

/// The files of a PMU, while they are being listed. Each gets a newline after its text.
#[derive(Default)]
pub struct Sysfs {
    files: KVec<File>,
}

impl Sysfs {
    fn push(
        &mut self,
        directory: Option<&'static CStr>,
        name: fmt::Arguments<'_>,
        content: Content,
    ) -> Result {
        let file = File {
            attribute: Opaque::zeroed(),
            directory,
            name: CString::try_from_fmt(name)?,
            content,
        };
        Ok(self.files.push(file, GFP_KERNEL)?)
    }

    /// Adds a file in `directory`, or in the PMU's own.
    pub fn add(
        &mut self,
        directory: Option<&'static CStr>,
        name: fmt::Arguments<'_>,
        text: fmt::Arguments<'_>,
    ) -> Result {
        self.push(directory, name, Content::Text(CString::try_from_fmt(text)?))
    }

    /// Adds a file in the PMU's own directory.
    pub fn file(&mut self, name: &str, text: fmt::Arguments<'_>) -> Result {
        self.add(None, fmt!("{name}"), text)
    }

    /// Adds a file in the PMU's own directory that shows the current value of `cpu`, which must be
    /// set before the PMU is registered.
    pub(crate) fn live_cpu(&mut self, name: &str, cpu: Arc<Shared<Option<CpuId>>>) -> Result {
        self.push(None, fmt!("{name}"), Content::Cpu(cpu))
    }

    /// Adds a file in `events`: an event's name, and the terms that it stands for.
    pub fn event(&mut self, name: fmt::Arguments<'_>, terms: fmt::Arguments<'_>) -> Result {
        self.add(Some(c"events"), name, terms)
    }

    /// Adds `format`, from a table of terms and their bits, such as `("event", "config:0-7")`.
    pub fn format(&mut self, fields: &[(&str, &str)]) -> Result {
        fields
            .iter()
            .try_for_each(|&(name, bits)| self.add(Some(c"format"), fmt!("{name}"), fmt!("{bits}")))
    }

    /// Adds a file in `caps`.
    pub fn capability(&mut self, name: &str, text: fmt::Arguments<'_>) -> Result {
        self.add(Some(c"caps"), fmt!("{name}"), text)
    }

    pub(crate) fn into_groups(self) -> Result<Groups> {
        let files = self.files;
        let directories = || {
            let is_first = |&(index, file): &(usize, &File)| {
                files.iter().position(|f| f.directory == file.directory) == Some(index)
            };
            let firsts = files.iter().enumerate().filter(is_first);
            firsts.map(|(_, file)| file.directory)
        };

        // With their whole capacity from the start, the vectors never move what is pointed to.
        let count = directories().count();
        let mut attributes = KVec::with_capacity(files.len() + count, GFP_KERNEL)?;
        let mut groups = KVec::<bindings::attribute_group>::with_capacity(count, GFP_KERNEL)?;
        let mut list = KVec::with_capacity(count + 1, GFP_KERNEL)?;
        for directory in directories() {
            let start = attributes.len();
            for file in files.iter().filter(|file| file.directory == directory) {
                let attribute = file.attribute.get();
                // SAFETY: The attribute is ours, and its name lives as long as it does.
                unsafe {
                    bindings::rust_pmu_attr_init(
                        attribute,
                        file.name.as_char_ptr(),
                        Some(File::show),
                    );
                    attributes.push(&raw mut (*attribute).attr, GFP_KERNEL)?;
                }
            }
            attributes.push(ptr::null_mut(), GFP_KERNEL)?;

            let mut group = bindings::attribute_group::default();
            let name = directory.map_or(ptr::null(), |name| name.as_char_ptr());
            let members = attributes.as_mut_ptr().wrapping_add(start);
            // SAFETY: It only stores the pointers in `group`.
            unsafe { bindings::rust_pmu_group_init(&raw mut group, name, members) };
            list.push(groups.as_ptr().wrapping_add(groups.len()), GFP_KERNEL)?;
            groups.push(group, GFP_KERNEL)?;
        }
        list.push(ptr::null(), GFP_KERNEL)?;
        Ok(Groups {
            list,
            _groups: groups,
            _attributes: attributes,
            _files: files,
        })
    }
}

/// The files in the form that the driver core reads. Each vector points into the next.
pub(crate) struct Groups {
    list: KVec<*const bindings::attribute_group>,
    _groups: KVec<bindings::attribute_group>,
    _attributes: KVec<*mut bindings::attribute>,
    _files: KVec<File>,
}

// SAFETY: It owns all that its pointers lead to, and none of that is written any more.
unsafe impl Send for Groups {}
// SAFETY: As above.
unsafe impl Sync for Groups {}

impl Groups {
    pub(crate) fn as_raw(&mut self) -> *mut *const bindings::attribute_group {
        self.list.as_mut_ptr()
    }
}
