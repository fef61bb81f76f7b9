//! The workspace's files: snapshots of them, what a model may change, and copies to work in.
//!
//! A [`Snapshots`] scans the tree into a store of content. A [`Seal`] is a snapshot together with a
//! [`Protection`], against which the tree is compared later. Everything here blocks.

mod defaults;
mod entry;
mod error;
mod extract;
mod extras;
pub(crate) mod git;
pub mod handoff_file;
mod history;
mod ignores;
mod index;
mod lock;
mod parts;
mod patch;
mod protection;
mod repository;
mod restore;
mod scan;
mod seal;
mod snapshots;
mod stamps;
mod store;
mod sweep;
mod touches;
mod transfer;
mod tree;
mod worktree;

pub use self::{
    error::WorkspaceError,
    lock::Lock,
    protection::{Protection, ProtectionSpec},
    repository::head_commit,
    seal::{Comparison, Seal},
    snapshots::Snapshots,
    touches::ProtectedFiles,
    tree::{Change, ChangeKind, SnapshotId},
    worktree::{Merge, Worktree},
};
pub(crate) use self::{
    repository::Repository,
    store::ObjectId,
    tree::{Edit, split_paths},
};
