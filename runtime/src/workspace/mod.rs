//! The workspace's files: snapshots of them, what a model may change, and copies to work in.
#![allow(dead_code)]

mod defaults;
mod error;
pub(crate) mod git;
mod globs;
pub mod handoff_file;
mod invoked;
mod lock;
mod protection;
mod repository;
mod seal;
mod store;
mod tree;

pub use self::{
    error::WorkspaceError,
    globs::Globs,
    lock::Lock,
    protection::{Protection, ProtectionSpec},
    repository::head_commit,
    seal::Seal,
    tree::{Change, ChangeKind, SnapshotId},
};
