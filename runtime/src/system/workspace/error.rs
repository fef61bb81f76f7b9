//! What can go wrong with the workspace's files.

use std::{io, path::PathBuf};

pub(crate) type Result<T> = std::result::Result<T, WorkspaceError>;

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Pattern(#[from] crate::base::globs::PatternError),
    #[error("{what} is in use by {holder}; wait for it to end, or stop it")]
    Locked { what: String, holder: String },
    #[error("the snapshot data at {} is damaged, or from another version of skillrun", .0.display())]
    Damaged(PathBuf),
    #[error("no copy of {} was kept: it was unreadable or over 100 MB, or the state folder has lost it; `skillrun recover` may still have it", .0.display())]
    NotKept(PathBuf),
    #[error("this set holds nothing at {}", .0.display())]
    NotSaved(PathBuf),
    #[error("nothing was rewound, since {0}")]
    CheckoutChanged(String),
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
}
