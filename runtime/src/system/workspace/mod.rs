//! The workspace's files: snapshots of them, what a model may change, and copies to work in.
//!
//! A [`Snapshots`] scans the tree into a store of content. A [`Seal`] is a snapshot together with a
//! [`Protection`], against which the tree is compared later. Everything here blocks.

mod backup;
mod borrowed;
mod checkout;
mod checkpoint;
mod committed;
mod contents;
mod defaults;
mod entry;
mod error;
mod extract;
mod extras;
pub(crate) mod git;
mod git_tree;
pub(crate) mod git_view;
pub mod handoff_file;
mod history;
mod hook_state;
mod ignores;
mod index;
mod intake;
mod kept;
mod lock;
mod modes;
mod near_miss;
mod pack;
mod parts;
mod patch;
mod protection;
mod repository;
mod restore;
mod saved;
mod scan;
mod scan_cache;
mod seal;
mod snapshots;
mod stamps;
mod store;
mod swap;
mod sweep;
mod touches;
mod transfer;
mod tree;
mod versioned;
mod visitors;
mod walk;
mod worktree;

pub use self::{
    backup::Losses,
    error::WorkspaceError,
    hook_state::HookState,
    lock::Lock,
    near_miss::near_misses,
    protection::{Protection, ProtectionSpec},
    repository::{has_husky_hooks, head_commit},
    saved::{Recovery, SavedSet},
    seal::{Comparison, Seal},
    snapshots::Snapshots,
    touches::ProtectedFiles,
    tree::{Change, ChangeKind, SnapshotId},
    worktree::{Merge, Worktree},
};
pub(crate) use self::{
    ignores::is_generated,
    index::Tracked,
    kept::KeptFiles,
    repository::Repository,
    store::ObjectId,
    tree::{Edit, Entry, Kind, split_paths},
};
