//! Work on top of whole runs: testing skills, and checking a set-up.

pub mod doctor;
pub mod scenario;
