//! The shallow clones of a batch's repositories. One stays only while it holds work that is nowhere else.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::list::Item;
use crate::{
    config::Host,
    engine::{Runner, StartError},
    manage::delivery::{Checkout, unless_interrupted},
    record::{State, Store},
    system::workspace::{Repository, Snapshots},
};

/// The folder that holds them.
pub struct Clones(PathBuf);

impl Clones {
    pub fn new(host: &Host, dir: Option<&Path>) -> Self {
        match dir {
            Some(dir) => Self(host.workspace.join(dir)),
            None => Self(host.data_dir().join("clones")),
        }
    }

    /// Clones `url` into a new folder for the item.
    pub(super) async fn fetch(
        &self,
        runner: &Runner,
        item: &Item,
        url: &str,
    ) -> Result<Host, StartError> {
        fs_err::create_dir_all(&self.0)?;
        let mut paths = self.paths(item);
        let mut host = loop {
            let path = paths.next().unwrap_or_default();
            match fs_err::create_dir(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => break made.and_then(|()| runner.host.at(&path))?,
            }
        };
        // Git has not synced the clone's files either.
        host.is_scratch = true;
        let cloning = Checkout::fetch(&host, url, &runner.host.workspace);
        if let Err(error) = unless_interrupted(&runner.interrupt, cloning).await {
            remove(&host);
            return Err(error.into());
        }
        Ok(host)
    }

    /// The last clone that is still there for the item.
    pub(super) fn latest(&self, item: &Item) -> Option<PathBuf> {
        self.paths(item).take_while(|path| path.exists()).last()
    }

    /// Whether this folder is one of them. A line of results may name any folder, and no other is ever removed.
    pub(super) fn holds(&self, host: &Host) -> bool {
        self.0
            .canonicalize()
            .is_ok_and(|dir| host.workspace.parent() == Some(&dir))
    }

    /// Removes the clone of an earlier pass, unless something was done in it.
    pub(super) async fn remove_if_untouched(&self, host: &Host) {
        let store = Store::new(host);
        if let Ok(state) = store.find(None).and_then(|id| store.load(&id))
            && self.holds(host)
            && is_spare(host, &state, false).await
        {
            remove(host);
        }
    }

    fn paths(&self, item: &Item) -> impl Iterator<Item = PathBuf> {
        let key = item.key();
        (1..).map(move |number| self.0.join(format!("{key}.{number}")))
    }
}

/// Whether a clone has nothing that its remote lacks, or else a bundle that left nothing behind.
pub(super) async fn is_spare(host: &Host, state: &State, is_exported: bool) -> bool {
    let snapshots = Snapshots::new(host, &Store::new(host).run_dir(&state.info.id));
    if !is_exported && snapshots.keeps_files() {
        return false;
    }
    let is_sent = is_exported || state.delivery.as_ref().is_some_and(|it| it.pushed);
    let Some(repository) = Repository::around(&host.workspace) else {
        return false;
    };
    let mut safe = Vec::from_iter(state.info.base_commit.clone());
    if is_sent {
        safe.extend(repository.head(host));
        safe.extend(state.delivery.as_ref().and_then(|it| it.commit.clone()));
    }
    // The run may have left another branch, a tag or a stash.
    let has_more = repository.tips(host).iter().any(|tip| !safe.contains(tip));
    if has_more || repository.common.join("refs/stash").exists() {
        return false;
    }
    is_sent
        || async { Checkout::open(host).await?.check_clean(&[]) }
            .await
            .is_ok()
}

/// Removes a clone, and the records that are of no use without it. Returns whether it is gone.
pub(super) fn remove(host: &Host) -> bool {
    let _ = fs_err::remove_dir_all(Store::new(host).dir());
    let _ = fs_err::remove_dir_all(&host.workspace);
    !host.workspace.exists()
}
