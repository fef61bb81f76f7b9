//! Taking up a stored run: to go on with it, take it back, or move it.

mod ask;
mod recover;
pub(super) mod reply;
pub(super) mod resume;
mod reverts;
pub(super) mod rewind;
pub(super) mod run;
mod skill_edits;
pub(super) mod sources;
pub(super) mod transfer;
mod undo;
