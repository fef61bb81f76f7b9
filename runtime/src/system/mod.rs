//! The machine's side of a run: processes, the sandbox, the network, git and snapshots.

pub(crate) mod blocking;
pub(crate) mod net;
pub mod process;
pub mod sandbox;
pub mod workspace;
