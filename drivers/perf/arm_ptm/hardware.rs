// SPDX-License-Identifier: GPL-2.0

//! What `cs_etm` and the branch stacks share.

use crate::{lease::Lease, path::Path, turns::Turns};
use kernel::{prelude::*, sync::Arc};

pub(crate) struct Hardware<'a> {
    pub(crate) path: Path<'a>,
    /// Only the events that hold this touch `path`.
    pub(crate) lease: Lease,
    /// Among those, only the core whose turn it is touches the funnel and the ETB.
    pub(crate) turns: Turns,
}

impl<'a> Hardware<'a> {
    pub(crate) fn new(path: Path<'a>) -> Result<Arc<Self>> {
        let (lease, turns) = (Lease::new()?, Turns::new());
        Ok(Arc::new(Self { path, lease, turns }, GFP_KERNEL)?)
    }
}
