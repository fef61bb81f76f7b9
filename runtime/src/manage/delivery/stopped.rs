//! Keeps out of a run's change the work that a person did beside it while it was stopped.
//!
//! An edit to a tracked file, or a new one that is staged, is taken as help for the run.

use std::path::{Path, PathBuf};

use super::{
    checkout::{Checkout, REMOTE},
    error::{DeliveryError, Result},
};
use crate::{
    engine::Runner,
    record::{Destination, RunStatus, State, Store, bundle::refuse},
    system::workspace::{SnapshotId, git_view, handoff_file},
};

/// A run that was killed has not said where it stopped, and so is not checked.
pub(super) async fn check_nothing_added(
    runner: &Runner,
    checkout: &Checkout,
    state: &State,
    destination: &Destination,
) -> Result<()> {
    let has_work_left = state.status() != RunStatus::Passed && !state.undoing;
    let Some(end) = state.end.as_ref().filter(|_| has_work_left) else {
        return Ok(());
    };
    if let Some(left_at) = &end.head {
        check_commits(checkout, state, destination, left_at).await?;
    }
    match &end.snapshot {
        Some(left) => check_files(runner, state, left),
        None => Ok(()),
    }
}

async fn check_commits(
    checkout: &Checkout,
    state: &State,
    destination: &Destination,
    left_at: &str,
) -> Result<()> {
    let head = checkout.head()?;
    // A run that was rewound and then exported left that commit behind.
    let commit = format!("{left_at}^{{commit}}");
    if head == left_at || checkout.resolve(&commit).await.is_none() {
        return Ok(());
    }
    let target = destination.base.as_deref().unwrap_or("HEAD");
    let pulled = format!("refs/remotes/{REMOTE}/{target}");
    let mut args = vec!["rev-list", "--max-count=1", "--ignore-missing", &head];
    args.extend(["--not", left_at, &pulled]);
    args.extend(state.info.base_commit.as_deref());
    if checkout.run(&args).await?.is_empty() {
        return Ok(());
    }
    Err(DeliveryError::Refused(format!(
        "HEAD has commits that were made while the run was stopped, and they would be delivered with it; \
         check out {left_at} again, or make them part of its change with `git reset --soft {left_at}`"
    )))
}

fn check_files(runner: &Runner, state: &State, left: &SnapshotId) -> Result<()> {
    let host = &runner.host;
    let mut untracked = git_view::untracked(host)?;
    untracked.remove(Path::new(handoff_file::NAME));
    if untracked.is_empty() {
        return Ok(());
    }
    let snapshots = runner.snapshots(&Store::new(host).run_dir(&state.info.id))?;
    let edits = snapshots.store.edits(left, &snapshots.take()?)?;
    let added = edits.into_iter().filter(|edit| edit.from.is_none());
    // Git lists another repository by its folder.
    let is_untracked = |path: &PathBuf| path.ancestors().any(|it| untracked.contains(it));
    Ok(refuse(
        added.map(|edit| edit.path).filter(is_untracked),
        "these files appeared while the run was stopped; `git add` those that belong to its change, and move or ignore the others",
    )?)
}
