//! Work in a copy of the workspace, which is merged back afterwards.

use super::{Actor, agent::Seats};
use crate::{
    record::Failure,
    system::workspace::{Merge, Worktree},
};

/// Makes a worktree, and gives it with `actor` moved there.
pub(crate) async fn isolate(actor: &Actor, name: &str) -> Result<(Actor, Worktree), Failure> {
    let host = actor.run.project.host.clone();
    if actor.scope.root != host.workspace {
        return Err(Failure::error(
            "Work in a worktree can't start another worktree.",
        ));
    }
    let name = name.to_owned();
    let worktree = actor
        .run
        .files
        .with(move |snapshots| Worktree::create(&host, snapshots, &name))
        .await?;
    let scope = actor.scope.moved_to(worktree.path().to_owned())?;
    let mut moved = actor.helper(actor.role.clone(), scope);
    moved.seats = Seats::default();
    Ok((moved, worktree))
}

/// Brings a worktree's changes into the workspace, within the protection that binds `actor` there.
pub(crate) async fn merge(actor: &Actor, worktree: Worktree) -> Result<(), Failure> {
    let protection = actor.scope.protection()?;
    let (branches, merge) = actor
        .run
        .files
        .with(move |snapshots| {
            let branches = worktree.save_commits(&snapshots.host)?;
            Ok((branches, worktree.merge(snapshots, Some(&protection))?))
        })
        .await?;
    for branch in branches {
        actor.run.recorder.notice(format!(
            "the commits made in the worktree are on the branch {branch}"
        ));
    }
    match merge {
        Merge::Clean(_) => Ok(()),
        Merge::Conflict { paths, kept } => {
            let message = format!(
                "the worktree can't be merged at {}; its work is kept in {}",
                paths.join(", "),
                kept.display()
            );
            actor.run.recorder.notice(&message);
            Err(Failure::error(message))
        }
    }
}
