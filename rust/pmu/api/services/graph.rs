// SPDX-License-Identifier: GPL-2.0

//! The ports and endpoints by which a device tree connects trace components.

use crate::bindings;
use core::ptr::{self, NonNull};
use kernel::{cpu::CpuId, device::property::FwNode, prelude::*, sync::aref::ARef};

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

/// # Safety
///
/// `node` must be null, or the caller must own a reference to it, which it gives up.
unsafe fn adopt(node: *mut bindings::fwnode_handle) -> Option<ARef<FwNode>> {
    // SAFETY: By the caller's promise, and `FwNode` is a transparent wrapper of the C node.
    NonNull::new(node).map(|node| unsafe { ARef::from_raw(node.cast()) })
}

/// Returns the component at the other end of `port`, unless that is disabled.
fn remote(port: &FwNode) -> Option<ARef<FwNode>> {
    let endpoint = port.get_child_by_name(c"endpoint")?;
    // SAFETY: The node is valid, and the shim takes a reference to its result.
    unsafe { adopt(bindings::rust_pmu_graph_remote(raw_node(&endpoint))) }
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
    let node = node.map_or(ptr::null(), raw_node);
    // SAFETY: The node is valid or null, the name is a C string, and the shim takes a reference to
    // its result.
    unsafe { adopt(bindings::rust_pmu_next_compatible(node, name.as_char_ptr())) }
}

/// Returns the CPU that the `cpu` property of `node` names, if the system has it.
pub fn cpu_of(node: &FwNode) -> Option<CpuId> {
    // SAFETY: The node is valid.
    CpuId::from_i32(unsafe { bindings::rust_pmu_node_cpu(raw_node(node)) })
}

/// Returns whether `node` lists `name` as compatible.
pub fn is_compatible(node: &FwNode, name: &CStr) -> bool {
    node.property_match_string(c"compatible", name).is_ok()
}
