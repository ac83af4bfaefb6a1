// SPDX-License-Identifier: GPL-2.0

//! The ports and endpoints by which a device tree connects trace components.

use crate::bindings;
use core::{
    iter,
    mem::{offset_of, ManuallyDrop},
    ptr::{self, NonNull},
};
use kernel::{
    cpu::CpuId, device::property::FwNode, error::from_err_ptr, prelude::*, sync::aref::ARef,
};

/// Returns the C node. The kernel crate keeps its own accessor private.
pub(crate) fn raw_node(node: &FwNode) -> *const bindings::fwnode_handle {
    // `FwNode` is a transparent wrapper of an `Opaque<fwnode_handle>`.
    ptr::from_ref(node).cast()
}

/// A connection into a component.
pub struct Input {
    /// The number of the component's port.
    pub port: u32,
    /// The component at the other end.
    pub source: ARef<FwNode>,
}

/// Returns the device tree's node behind `node`, or null if it is of other firmware.
fn of_node(node: &FwNode) -> *mut bindings::device_node {
    match node.is_of_node() {
        // SAFETY: Such a node is that field of a `device_node`.
        true => unsafe {
            kernel::container_of!(raw_node(node).cast_mut(), bindings::device_node, fwnode)
        },
        false => ptr::null_mut(),
    }
}

/// # Safety
///
/// `node` must be null, or the caller must own a reference to it, which it gives up.
unsafe fn adopt(node: *mut bindings::device_node) -> Option<ARef<FwNode>> {
    let node = NonNull::new(node)?;
    // SAFETY: By the caller's promise. A node shares its references with its `fwnode`, of which
    // `FwNode` is a transparent wrapper.
    Some(unsafe {
        ARef::from_raw(
            node.byte_add(offset_of!(bindings::device_node, fwnode))
                .cast(),
        )
    })
}

fn is_enabled(node: &FwNode) -> bool {
    // SAFETY: The node is valid.
    unsafe { bindings::fwnode_device_is_available(raw_node(node)) }
}

/// Returns the component at the other end of `port`, unless that is disabled.
fn remote(port: &FwNode) -> Option<ARef<FwNode>> {
    let endpoint = port.get_child_by_name(c"endpoint")?;
    // SAFETY: The node is valid or null, and the function takes a reference to its result.
    let remote = unsafe {
        adopt(bindings::of_graph_get_remote_port_parent(of_node(
            &endpoint,
        )))
    };
    remote.filter(|remote| is_enabled(remote))
}

/// Returns those `in-ports` of `node` that lead to a component that is not disabled.
pub fn inputs(node: &FwNode) -> Result<KVec<Input>> {
    let mut inputs = KVec::new();
    let ports = node.get_child_by_name(c"in-ports");
    for port in ports.iter().flat_map(|ports| ports.children()) {
        if let Some(source) = remote(&port) {
            let port = port.property_read(c"reg").or(0);
            inputs.push(Input { port, source }, GFP_KERNEL)?;
        }
    }
    Ok(inputs)
}

/// Returns the components that the `out-ports` of `node` lead to, and that are not disabled.
pub fn outputs(node: &FwNode) -> Result<KVec<ARef<FwNode>>> {
    let mut outputs = KVec::new();
    let ports = node.get_child_by_name(c"out-ports");
    let ports = ports.iter().flat_map(|ports| ports.children());
    for sink in ports.filter_map(|port| remote(&port)) {
        outputs.push(sink, GFP_KERNEL)?;
    }
    Ok(outputs)
}

/// Returns the first node after `node`, or of all, that is compatible with `name` and not disabled.
pub fn next_compatible(node: Option<&FwNode>, name: &CStr) -> Option<ARef<FwNode>> {
    let after = |node: Option<ARef<FwNode>>| {
        let from = node.map_or(ptr::null_mut(), |node| of_node(&ManuallyDrop::new(node)));
        // SAFETY: The search gives up the reference that we pass, and takes one to its result.
        unsafe {
            adopt(bindings::of_find_compatible_node(
                from,
                ptr::null(),
                name.as_char_ptr(),
            ))
        }
    };
    iter::successors(after(node.map(ARef::from)), |node| {
        after(Some(node.clone()))
    })
    .find(|node| is_enabled(node))
}

/// Returns the CPU that the `cpu` property of `node` names, if the system has it.
pub fn cpu_of(node: &FwNode) -> Option<CpuId> {
    // SAFETY: The node is valid, and the search takes a reference to its result.
    unsafe {
        let cpu = bindings::fwnode_find_reference(raw_node(node), c"cpu".as_char_ptr(), 0);
        let cpu = ARef::<FwNode>::from_raw(NonNull::new(from_err_ptr(cpu).ok()?)?.cast());
        CpuId::from_i32(bindings::of_cpu_node_to_id(of_node(&cpu)))
    }
}

/// Returns whether `node` lists `name` as compatible.
pub fn is_compatible(node: &FwNode, name: &CStr) -> bool {
    node.property_match_string(c"compatible", name).is_ok()
}
