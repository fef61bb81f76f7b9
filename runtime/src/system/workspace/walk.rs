//! A bounded listing of files, which knows nothing of ignore rules.

use std::{
    collections::VecDeque,
    fs::Metadata,
    path::{Path, PathBuf},
};

use crate::base::path::entries;

/// The most files and folders that one walk lists.
const MAX_ENTRIES: usize = 50_000;

/// The files and links at or below `starts`, smallest first, and the places that the limit left unlisted.
/// Paths count from `root`.
pub(super) fn files_below(
    root: &Path,
    starts: Vec<PathBuf>,
    is_wanted: impl Fn(&Path) -> bool,
) -> (Vec<(PathBuf, Metadata)>, Vec<PathBuf>) {
    let mut pending = VecDeque::from(starts);
    let mut files = Vec::new();
    for _ in 0..MAX_ENTRIES {
        let Some(path) = pending.pop_front() else {
            break;
        };
        let Some(Ok(metadata)) = is_wanted(&path).then(|| root.join(&path).symlink_metadata())
        else {
            continue;
        };
        if metadata.is_dir() {
            let inside = entries(&root.join(&path));
            pending.extend(inside.map(|entry| path.join(entry.file_name())));
        } else if metadata.is_file() || metadata.is_symlink() {
            files.push((path, metadata));
        }
    }
    files.sort_by_key(|(_, metadata)| metadata.len());
    (files, pending.into())
}
