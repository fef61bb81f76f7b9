//! Work on top of whole runs: delivering their changes, batches, testing skills, attaching to hosts, and checking a set-up.

pub mod attach;
pub mod batch;
pub mod delivery;
pub mod doctor;
pub mod scenario;
