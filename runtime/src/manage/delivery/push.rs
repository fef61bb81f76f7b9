//! Pushes a commit under a lease, so that nothing a person pushed is ever replaced.

use super::{
    BRANCH_PREFIX,
    branch::{full_name, occupied},
    checkout::{Checkout, REMOTE},
    commit::{is_of_a_run, may_replace},
    error::{DeliveryError, Result},
};

/// How a push ended.
pub(super) struct Pushed {
    /// The remote branch's tip. It is an earlier run's commit if that has the same tree.
    pub commit: String,
    /// What the server said.
    pub messages: String,
}

/// `options` are for the server, as `git push -o` gives them.
pub(super) async fn push(
    checkout: &Checkout,
    branch: &str,
    commit: &str,
    options: &[String],
) -> Result<Pushed> {
    checkout.remote_url()?;
    // Git LFS uploads from a hook, and no hook runs.
    if checkout.repository.common.join("lfs/objects").is_dir() {
        let upload = checkout.git(&["lfs", "push", REMOTE, commit]);
        upload.remote().run().await?;
    }
    let name = full_name(branch);
    let over = async |expected: &str| -> Result<Pushed> {
        let lease = format!("--force-with-lease={name}:{expected}");
        let mut args = vec!["--recurse-submodules=no".to_owned(), lease];
        args.extend(options.iter().map(|it| format!("--push-option={it}")));
        args.extend([REMOTE.into(), format!("{commit}:{name}")]);
        Ok(Pushed {
            commit: commit.to_owned(),
            messages: git_push(checkout, &args).await?,
        })
    };
    // Most branches are new, and then this is the only request.
    match over("").await {
        Err(DeliveryError::Remote { message, .. }) if message.contains("(stale info)") => {}
        outcome => return outcome,
    }

    fetch(checkout, &[REMOTE, &name]).await?;
    let tip = checkout
        .run(&["rev-parse", "--verify", "FETCH_HEAD"])
        .await?;
    let [theirs, ours] = [tip.as_str(), commit].map(|commit| format!("{commit}^{{tree}}"));
    if checkout.resolve(&theirs).await == checkout.resolve(&ours).await {
        return Ok(Pushed {
            commit: tip,
            messages: String::new(),
        });
    }
    if may_move(checkout, branch, &tip, commit).await? {
        over(&tip).await
    } else {
        Err(occupied(&format!("{REMOTE}'s branch `{branch}`")))
    }
}

/// Pushes tags, given by full name and object. One that the remote has with another value is an error.
pub(super) async fn push_tags(checkout: &Checkout, tags: &[(String, String)]) -> Result<()> {
    if tags.is_empty() {
        return Ok(());
    }
    let mut args = vec![REMOTE.to_owned()];
    args.extend(tags.iter().map(|(name, id)| format!("{id}:{name}")));
    git_push(checkout, &args).await.map(drop)
}

/// Gives what the server said.
async fn git_push(checkout: &Checkout, args: &[String]) -> Result<String> {
    let push = checkout.git(&["push", "--porcelain", "--no-follow-tags"]);
    Ok(push.with(|git| git.args(args)).remote().run().await?.stderr)
}

async fn may_move(checkout: &Checkout, branch: &str, tip: &str, commit: &str) -> Result<bool> {
    // Even adding to a branch such as `main` would skip its review.
    if !branch.starts_with(BRANCH_PREFIX) && !is_of_a_run(checkout, tip).await {
        return Ok(false);
    }
    // A shallow clone may not reach back to where the earlier run started.
    for deeper in ["--deepen=100", "--unshallow"] {
        if may_replace(checkout, tip, commit).await {
            return Ok(true);
        }
        if !checkout.repository.common.join("shallow").exists() {
            return Ok(false);
        }
        fetch(checkout, &[deeper, REMOTE]).await?;
    }
    Ok(may_replace(checkout, tip, commit).await)
}

async fn fetch(checkout: &Checkout, args: &[&str]) -> Result<()> {
    let fetch = checkout.git(&["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]);
    fetch
        .with(|git| git.args(args))
        .remote()
        .run()
        .await
        .map(drop)
}
