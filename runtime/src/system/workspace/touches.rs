//! Noticing a protected file that was changed and then put back, which no comparison of content shows.

use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    defaults::Reason,
    protection::{Cover, Protection},
    tree::{Change, ChangeKind},
    visitors::{ProtectedFolders, Visitors},
};
use crate::base::globs::self_and_parents;

/// The protected files that exist, and the folders that hold them.
#[derive(Default)]
pub struct ProtectedFiles {
    root: PathBuf,
    paths: BTreeMap<PathBuf, Sign>,
    folders: Option<ProtectedFolders>,
}

/// What shows that a path was touched.
#[derive(Debug, Clone, Copy)]
enum Sign {
    /// Its change time, which no program can set back.
    Changed,
    /// Its modification time, so that a check may `chmod +x` a script that only a default covers.
    Written,
    /// A folder's change time without its modification time: it was moved, and not just given a new file.
    Moved,
}

#[derive(PartialEq, Clone, Copy)]
struct Times {
    inode: u64,
    changed: (i64, i64),
    written: (i64, i64),
}

/// The times of the protected files at one moment.
pub struct FileTimes<'a> {
    files: &'a ProtectedFiles,
    times: Vec<Option<Times>>,
    visitors: Option<Visitors<'a>>,
}

impl ProtectedFiles {
    pub(super) fn new(
        root: &Path,
        candidates: Vec<PathBuf>,
        protection: &Protection,
        folders: ProtectedFolders,
    ) -> Self {
        let mut paths = BTreeMap::new();
        for path in candidates {
            let sign = match protection.cover(&path) {
                Some(Cover::Protect(_)) => Sign::Changed,
                Some(Cover::Guard(guard)) if guard.reason == Reason::Linked => Sign::Changed,
                // Installers rewrite git's hooks and package.json as they were.
                Some(Cover::Guard(guard))
                    if guard.part.is_whole() && guard.reason != Reason::Git =>
                {
                    Sign::Written
                }
                _ => continue,
            };
            paths.extend(
                self_and_parents(&path)
                    .skip(1)
                    .map(|folder| (folder.to_owned(), Sign::Moved)),
            );
            paths.insert(path, sign);
        }
        Self {
            root: root.to_owned(),
            paths,
            folders: Some(folders),
        }
    }

    pub fn times(&self) -> FileTimes<'_> {
        FileTimes {
            files: self,
            visitors: self.folders.as_ref().and_then(ProtectedFolders::watch),
            times: self.read_times(),
        }
    }

    fn read_times(&self) -> Vec<Option<Times>> {
        let times = |path: &PathBuf| {
            let file = self.root.join(path).symlink_metadata().ok()?;
            Some(Times {
                inode: file.ino(),
                changed: (file.ctime(), file.ctime_nsec()),
                written: (file.mtime(), file.mtime_nsec()),
            })
        };
        self.paths.keys().map(times).collect()
    }
}

impl FileTimes<'_> {
    /// The paths that have been touched since, or were there only for a while.
    pub fn touched(self) -> Vec<Change> {
        let times = self.times.iter().zip(self.files.read_times());
        let touched =
            self.files
                .paths
                .iter()
                .zip(times)
                .filter_map(|((path, sign), (before, now))| {
                    let before = (*before)?;
                    let kind = now.map_or(Some(ChangeKind::Removed), |now| {
                        sign.shows(before, now).then_some(ChangeKind::Modified)
                    })?;
                    Some(Change {
                        path: path.to_string_lossy().into_owned(),
                        kind,
                    })
                });
        let is_new = |change: &Change| !self.files.paths.contains_key(Path::new(&change.path));
        let visitors = self.visitors.into_iter().flat_map(Visitors::seen);
        touched.chain(visitors.filter(is_new)).collect()
    }
}

impl Sign {
    fn shows(self, before: Times, now: Times) -> bool {
        before.inode != now.inode
            || match self {
                Self::Changed => before.changed != now.changed,
                Self::Written => before.written != now.written,
                Self::Moved => before.changed != now.changed && now.changed != now.written,
            }
    }
}
