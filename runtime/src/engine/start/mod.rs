//! From a request to a live run.

pub(super) mod inputs;
pub(super) mod launch;
pub(super) mod pick;
pub(super) mod plan;
pub(super) mod preflight;
pub(super) mod survey;
