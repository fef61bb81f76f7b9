//! A run packed into one file, to go on with it on another machine.
//!
//! A bundle holds the run's record, the commit that it started from, and the commits and files since.

mod archive;
mod claim;
mod commits;
mod files;
mod install;
mod left;
mod overlay;
mod rebuild;
mod submodules;
mod verified;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use self::commits::Commits;
pub(crate) use self::{claim::Claim, overlay::Overlay};
use crate::{
    base::{Masker, text::shell_word},
    record::{Journal, RunStatus, State, StepKey, StoreError},
    system::workspace::{KeptFiles, ObjectId, SnapshotId, Snapshots, WorkspaceError},
};

pub const FORMAT_VERSION: u32 = 1;

/// The run's copy of its skills, in its folder.
pub(crate) const SKILLS_FILE: &str = "skills.json";

pub struct Bundle {
    manifest: Manifest,
    journal: Vec<u8>,
    skills: Vec<u8>,
    seals: BTreeMap<String, Vec<u8>>,
    /// The files, or whole folders, that differ from the base.
    changed: BTreeSet<PathBuf>,
    /// Listings, and the content of the changed files.
    objects: Vec<Vec<u8>>,
    /// A git pack of the commits since the base.
    pack: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    /// The workspace as the run left it.
    files: SnapshotId,
    snapshots: Vec<SnapshotId>,
    commits: Option<Commits>,
    /// The `idempotent` steps that wrote ignored files, and that another effect followed. Release 0.1.0 did not look.
    #[serde(default)]
    undecided: Option<Vec<StepKey>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kept: Option<KeptFiles>,
    /// None unless the run passed in a repository. Older bundles don't say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    change: Option<PassedChange>,
}

/// What `publish` is to do with a passed run.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PassedChange {
    Commit(Overlay),
    Refuse(String),
}

/// Tells what must not leave the machine.
pub struct Screen<'a> {
    pub masker: &'a Masker,
    /// False for `.env`, key files and whatever else the rules keep from a model.
    pub may_read: &'a dyn Fn(&Path) -> bool,
    /// The secrets that the run had, and whose values we lack.
    pub unset: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the bundle is damaged, or was not made by `skillrun export`: {0}")]
    Damaged(String),
    #[error(
        "the bundle has format version {0}, which is newer than this skillrun; upgrade to read it"
    )]
    TooNew(u32),
    #[error("a bundle holds at most {} MB; ignore the large files, or commit them before the run", archive::MAX_BYTES / 1_000_000)]
    TooLarge,
    #[error("{0} holds a secret, so the run's work can't leave this machine")]
    Secret(&'static str),
    #[error("the run's files can't be searched for its secrets; set them as they were for the run: {}", .0.join(", "))]
    UnsetSecrets(Vec<String>),
    #[error(
        "the change can't leave this machine, as these files hold a secret or may not be read: {0}"
    )]
    Withheld(String),
    #[error("the bundle lacks these files of the verified tree, which `export` left out: {0}")]
    Incomplete(String),
    #[error(
        "the run keeps these files, which can't travel as they hold a secret, may not be read, or are over 100 MB: {0}"
    )]
    Unkept(String),
    /// Says what stands in the way, and how to get past it.
    #[error("{0}")]
    Undeliverable(String),
    #[error("the bundle starts from another base: {0}")]
    OtherBase(String),
    #[error(
        "the bundle would replace your own changes to {0}; commit or move them, or use a fresh clone"
    )]
    LocalChanges(String),
    #[error(
        "this bundle was already resumed here, and resuming it again could repeat an effect; go on with `skillrun resume {0}`"
    )]
    AlreadyResumed(String),
    #[error(
        "another copy of this run has gone on, and this one would repeat its effects. If you know that it had none, \
         free the run with `git push {remote} --delete {name}`"
    )]
    Claimed { remote: String, name: String },
    #[error(
        "the ignored files that the step {0} wrote don't travel, and other effects came after it, so running it again \
         may give others. With `resume --from`, choose `--redo {0}` or `--assume-done {0}`, or have the skill `keep` them"
    )]
    Undecided(String),
}

type Result<T> = std::result::Result<T, BundleError>;

impl Bundle {
    /// Packs a run that is not under way. Also returns what the user should know about what stayed behind.
    pub fn pack(
        run_dir: &Path,
        state: &State,
        snapshots: &Snapshots,
        screen: &Screen,
    ) -> Result<(Self, Vec<String>)> {
        let _held = snapshots.store.hold()?;
        let has_passed = state.status() == RunStatus::Passed && !state.undoing;
        // What was committed after a run passed is no part of it.
        let last_commit = state.last_commit().filter(|_| has_passed);
        let (commits, pack) = match &state.info.base_commit {
            Some(base) => Commits::pack(&snapshots.host, base, last_commit, screen)
                .map(|(commits, pack)| (Some(commits), pack))?,
            None => (None, Vec::new()),
        };
        let change = commits
            .as_ref()
            .filter(|_| has_passed && state.ends().is_ok())
            .map(|commits| PassedChange::of(state, snapshots, commits))
            .transpose()?;
        let to_commit = match &change {
            Some(PassedChange::Commit(overlay)) => overlay.paths(),
            _ => BTreeSet::new(),
        };
        let files = files::pack(state, snapshots, screen, to_commit)?;
        let (kept, listings) = snapshots.listings()?;
        for listing in &listings {
            if screen.finds_secret(&snapshots.store.get(*listing)?) {
                return Err(BundleError::Secret("the name of a file"));
            }
        }
        if screen.finds_secret(&serde_json::to_vec(&commits).map_err(io::Error::from)?) {
            return Err(BundleError::Secret("the name of a branch or a tag"));
        }
        if screen.finds_secret(&serde_json::to_vec(&change).map_err(io::Error::from)?) {
            return Err(BundleError::Secret("the name of a file"));
        }
        let mut warnings = files.warnings;
        if let Some(PassedChange::Refuse(why)) = &change {
            warnings.push(format!("`publish` will refuse this bundle: {why}"));
        }
        if commits.is_some() {
            warnings.extend(commits::left_behind(&snapshots.host)?);
        }
        let mut entries = Vec::new();
        Journal::replay(run_dir, |entry| entries.push(entry)).map_err(StoreError::from)?;
        let undecided = rebuild::undecided(&entries, state, snapshots)?;
        warnings.extend(
            undecided
                .iter()
                .map(|step| BundleError::Undecided(shell_word(step.as_str())).to_string()),
        );
        let ids: BTreeSet<ObjectId> = listings.into_iter().chain(files.contents).collect();
        let bundle = Self {
            manifest: Manifest {
                version: FORMAT_VERSION,
                files: files.snapshot,
                snapshots: kept,
                commits,
                undecided: Some(undecided),
                kept: files.kept,
                change,
            },
            journal: fs_err::read(Journal::path(run_dir))?,
            skills: fs_err::read(run_dir.join(SKILLS_FILE))?,
            seals: snapshots.seal_files()?,
            changed: files.changed,
            objects: ids
                .into_iter()
                .map(|id| snapshots.store.get(id))
                .collect::<std::result::Result<_, _>>()?,
            pack,
        };
        if screen.finds_secret(&bundle.skills)
            || bundle.seals.values().any(|seal| screen.finds_secret(seal))
        {
            return Err(BundleError::Secret("the skill's text, or a command in it,"));
        }
        Ok((bundle, warnings))
    }
}

impl PassedChange {
    fn of(state: &State, snapshots: &Snapshots, commits: &Commits) -> Result<Self> {
        match Overlay::of(state, snapshots, &commits.base, &commits.head) {
            Ok(overlay) => Ok(Self::Commit(overlay)),
            // The bundle is still good for an undo.
            Err(BundleError::Undeliverable(why)) => Ok(Self::Refuse(why)),
            Err(error) => Err(error),
        }
    }
}

impl Screen<'_> {
    /// The changes between two snapshots, without the text of any file that must not leave.
    pub fn patch(
        &self,
        snapshots: &Snapshots,
        from: &SnapshotId,
        to: &SnapshotId,
    ) -> Result<String> {
        self.check_complete()?;
        let root = &snapshots.host.workspace;
        let may_show = |path: &Path, text: &str| {
            (self.may_read)(&root.join(path)) && !self.finds_secret(text.as_bytes())
        };
        Ok(snapshots.patch(from, to, &may_show)?)
    }

    fn finds_secret(&self, bytes: &[u8]) -> bool {
        !self.masker.is_empty() && {
            let text = String::from_utf8_lossy(bytes);
            self.masker.mask(&text) != text
        }
    }

    /// Content may be screened only if every secret's value is known.
    fn check_complete(&self) -> Result<()> {
        if self.unset.is_empty() {
            Ok(())
        } else {
            Err(BundleError::UnsetSecrets(self.unset.clone()))
        }
    }
}

/// An error that names these paths, if there are any.
pub(crate) fn refuse(paths: impl IntoIterator<Item = impl Into<PathBuf>>, why: &str) -> Result<()> {
    let paths: BTreeSet<_> = paths.into_iter().map(Into::into).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let message = format!("{why}: {}", files::name(&paths));
    Err(BundleError::Undeliverable(message))
}

fn damaged(cause: impl ToString) -> BundleError {
    BundleError::Damaged(cause.to_string())
}
