//! What files hold in a commit, read from git's objects without starting git.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use gix_hash::ObjectId as GitId;
use gix_object::FindExt;

use super::store::ObjectId;

/// The content of each path, which counts from the top. None where it is no file, or git lacks an object.
pub(super) fn committed(git: &Path, commit: &str, paths: &[PathBuf]) -> Vec<Option<ObjectId>> {
    if paths.is_empty() {
        return Vec::new();
    }
    let mut commit = Commit::open(git, commit);
    let content = |path: &PathBuf| commit.as_mut()?.content(path);
    paths.iter().map(content).collect()
}

struct Commit {
    objects: gix_odb::Handle,
    root: GitId,
    /// The trees that have been read.
    trees: HashMap<GitId, HashMap<OsString, GitId>>,
    buffer: Vec<u8>,
}

impl Commit {
    fn open(git: &Path, commit: &str) -> Option<Self> {
        let id = GitId::from_hex(commit.as_bytes()).ok()?;
        let objects = gix_odb::at(git.join("objects"), id.kind()).ok()?;
        let mut buffer = Vec::new();
        let root = objects.find_commit(&id, &mut buffer).ok()?.tree();
        Some(Self {
            objects,
            root,
            trees: HashMap::new(),
            buffer,
        })
    }

    fn content(&mut self, path: &Path) -> Option<ObjectId> {
        let root = self.root;
        let id = path
            .iter()
            .try_fold(root, |tree, name| self.entry(tree, name))?;
        let blob = self.objects.find_blob(&id, &mut self.buffer).ok()?;
        Some(ObjectId::of(blob.data))
    }

    fn entry(&mut self, tree: GitId, name: &OsStr) -> Option<GitId> {
        if !self.trees.contains_key(&tree) {
            let found = self.objects.find_tree(&tree, &mut self.buffer).ok()?;
            let entries = found.entries.iter();
            let entries = entries.map(|it| (OsStr::from_bytes(it.filename).into(), it.oid.into()));
            self.trees.insert(tree, entries.collect());
        }
        self.trees[&tree].get(name).copied()
    }
}
