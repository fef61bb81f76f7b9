//! Names the branch for a run's change, and puts a commit on it.

use serde_json::json;

use super::{
    BRANCH_PREFIX, Flags,
    checkout::Checkout,
    commit::may_replace,
    error::{DeliveryError, Result},
};
use crate::{
    base::file::hex_hash,
    record::{Destination, Values},
};

const SLUG_CHARS: usize = 40;

/// What a run was asked to do. The same request gets the same branch, so a second run opens no second pull request.
pub(super) struct Purpose<'a> {
    pub skill: &'a str,
    pub inputs: &'a Values,
    pub arguments: &'a [String],
}

pub(super) async fn destination(
    checkout: &Checkout,
    purpose: &Purpose<'_>,
    flags: &Flags,
) -> Result<Destination> {
    // After a delivery the checkout is on its branch, and the next one is still for the same base.
    let base = checkout
        .repository
        .branch(&checkout.host)
        .and_then(|current| match checkout.setting(&base_key(&current)) {
            Some(base) => Some(base.to_owned()).filter(|base| !base.is_empty()),
            None => Some(current),
        });
    let destination = Destination {
        branch: default_name(checkout, purpose, base.as_deref()),
        base,
        pr: false,
    };
    with_flags(checkout, destination, flags).await
}

/// The destination, with the name that the person gave and with their wish for a pull request.
pub(super) async fn with_flags(
    checkout: &Checkout,
    mut destination: Destination,
    flags: &Flags,
) -> Result<Destination> {
    destination.pr |= flags.pr;
    let Some(name) = &flags.branch else {
        return Ok(destination);
    };
    let checked = checkout.run(&["check-ref-format", "--branch", name]).await;
    if !checked.is_ok_and(|checked| checked == *name) {
        return Err(DeliveryError::Refused(format!(
            "git can't have a branch named `{name}`"
        )));
    }
    if destination.base.as_ref() == Some(name) {
        return Err(DeliveryError::Refused(format!(
            "`{name}` is the branch that the run starts from; name a new one"
        )));
    }
    destination.branch = name.clone();
    Ok(destination)
}

fn default_name(checkout: &Checkout, purpose: &Purpose, base: Option<&str>) -> String {
    let mut inputs = purpose.inputs.clone();
    inputs.sort_keys();
    let folder = checkout
        .host
        .workspace
        .strip_prefix(&checkout.repository.top)
        .ok();
    let folder = folder.map(|folder| folder.to_string_lossy());
    let request = json!([purpose.skill, inputs, purpose.arguments, base, folder]);
    let hash = hex_hash(request.to_string(), 8);
    let words = purpose.skill.split(|c: char| !c.is_alphanumeric());
    let slug = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    let slug: String = slug.chars().take(SLUG_CHARS).collect();
    format!("{BRANCH_PREFIX}{slug}-{hash}")
}

/// Refuses a local branch that is not a run's, or that would lose a person's commit by moving to `commit`.
pub(super) async fn check_free(checkout: &Checkout, branch: &str, commit: &str) -> Result<()> {
    let Some(tip) = checkout.resolve(&full_name(branch)).await else {
        return Ok(());
    };
    let is_ours =
        branch.starts_with(BRANCH_PREFIX) || checkout.setting(&base_key(branch)).is_some();
    if is_ours && may_replace(checkout, &tip, commit).await {
        Ok(())
    } else {
        Err(occupied(&format!("the branch `{branch}`")))
    }
}

pub(super) fn occupied(branch: &str) -> DeliveryError {
    DeliveryError::Refused(format!(
        "{branch} has commits that skillrun did not make, and they are never overwritten; name another with --branch=NAME"
    ))
}

/// Points the local branch at the commit. With `is_checked_out`, the files are that commit's, so HEAD follows.
pub(super) async fn update(
    checkout: &Checkout,
    destination: &Destination,
    commit: &str,
    is_checked_out: bool,
) -> Result<()> {
    let branch = &destination.branch;
    let name = full_name(branch);
    if let Some(tip) = checkout.resolve(&name).await {
        // An earlier attempt made the branch, and a person may have gone on from there.
        let is_settled = tip != commit || !is_checked_out;
        if is_settled && checkout.is_ancestor(commit, &tip).await {
            return Ok(());
        }
        check_free(checkout, branch, commit).await?;
    }
    let is_current = checkout.repository.branch(&checkout.host).as_ref() == Some(branch);
    if !(is_current && is_checked_out) {
        // Unlike `update-ref`, this refuses a branch that some worktree has checked out.
        checkout
            .run(&["branch", "--force", "--", branch, commit])
            .await?;
    }
    if is_checked_out {
        checkout.run(&["symbolic-ref", "HEAD", &name]).await?;
        checkout
            .run(&["reset", "--quiet", "--mixed", commit, "--"])
            .await?;
    }
    let base = destination.base.as_deref().unwrap_or_default();
    checkout
        .run(&["config", "--", &base_key(branch), base])
        .await?;
    Ok(())
}

pub(super) fn full_name(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// The git setting that marks a branch as a run's, and names the branch that it is for.
fn base_key(branch: &str) -> String {
    format!("branch.{branch}.skillrunbase")
}
