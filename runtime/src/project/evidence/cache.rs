//! The runs of the suite that need not be made again.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use super::bench::Request;
use crate::{
    base::file::replace_private,
    record::{SuiteRun, TestSetup},
    system::workspace::{ObjectId, SnapshotId},
};

/// This process's runs. One is reused until anything else happens, or for good once a check has accepted it.
#[derive(Default)]
pub struct Cache {
    runs: Mutex<HashMap<Key, Cached>>,
    last_tree: Mutex<Option<SnapshotId>>,
    needed: Mutex<HashSet<(SnapshotId, String)>>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    tree: SnapshotId,
    command: String,
    edits: Vec<(PathBuf, Option<ObjectId>)>,
    only: Vec<PathBuf>,
    is_repeat: bool,
}

struct Cached {
    run: Arc<SuiteRun>,
    /// None once it is accepted.
    occasion: Option<u64>,
}

impl Key {
    pub fn new(tree: &SnapshotId, request: &Request) -> Self {
        let edits = request.edits.iter();
        Self {
            tree: tree.clone(),
            command: request.command.into(),
            edits: edits
                .map(|edit| (edit.path.clone(), edit.to.map(|it| it.id)))
                .collect(),
            only: request.only.clone(),
            is_repeat: request.is_repeat,
        }
    }
}

impl Cache {
    pub(super) fn get(&self, key: &Key, occasion: u64) -> Option<Arc<SuiteRun>> {
        let runs = self.runs.lock();
        let cached = runs.get(key)?;
        cached
            .occasion
            .is_none_or(|own| own == occasion)
            .then(|| cached.run.clone())
    }

    pub(super) fn insert(&self, key: Key, run: Arc<SuiteRun>, occasion: u64) {
        let mut runs = self.runs.lock();
        runs.retain(|other, _| other.tree == key.tree);
        let occasion = Some(occasion);
        runs.insert(key, Cached { run, occasion });
    }

    /// A check has passed on what this command gave, so that stands while the tree is unchanged.
    pub(super) fn accept(&self, command: &str) {
        for (key, cached) in self.runs.lock().iter_mut() {
            if key.command == command {
                cached.occasion = None;
            }
        }
    }

    /// A check has failed, and a failure is never reused.
    pub(super) fn forget_unaccepted(&self) {
        self.runs
            .lock()
            .retain(|_, cached| cached.occasion.is_none());
    }

    /// Whether any check of this tree, this one included, has found that the file's amendment was needed.
    pub(super) fn was_needed(&self, tree: &SnapshotId, file: &str, is_needed: bool) -> bool {
        let mut needed = self.needed.lock();
        let key = (tree.clone(), file.to_owned());
        needed.extend(is_needed.then(|| key.clone()));
        needed.contains(&key)
    }

    pub(super) fn replace_last_tree(&self, tree: SnapshotId) -> Option<SnapshotId> {
        self.last_tree.lock().replace(tree)
    }
}

/// The all-green suites of a workspace's latest trees, which serve later runs as their baseline.
pub(super) struct GreenSuites {
    dir: PathBuf,
}

impl GreenSuites {
    const KEPT: usize = 8;

    pub fn new(run_dir: &Path) -> Self {
        Self {
            dir: run_dir
                .ancestors()
                .nth(2)
                .unwrap_or(run_dir)
                .join("baselines"),
        }
    }

    fn file(&self, setup: &TestSetup, tree: &SnapshotId) -> PathBuf {
        let command = setup.test.as_ref().map(|test| &test.command);
        let key = serde_json::json!([env!("CARGO_PKG_VERSION"), tree, command, setup.report]);
        self.dir
            .join(ObjectId::of(key.to_string().as_bytes()).to_string())
    }

    pub fn load(&self, setup: &TestSetup) -> Option<SuiteRun> {
        serde_json::from_slice(&std::fs::read(self.file(setup, &setup.tree)).ok()?).ok()
    }

    pub fn save(
        &self,
        setup: &TestSetup,
        tree: &SnapshotId,
        run: &SuiteRun,
    ) -> std::io::Result<()> {
        fs_err::create_dir_all(&self.dir)?;
        replace_private(&self.file(setup, tree), &serde_json::to_vec(run)?)?;
        let mut files: Vec<_> = fs_err::read_dir(&self.dir)?.flatten().collect();
        files.sort_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
        let mut older = files.iter().rev().skip(Self::KEPT);
        older.try_for_each(|file| fs_err::remove_file(file.path()))
    }
}
