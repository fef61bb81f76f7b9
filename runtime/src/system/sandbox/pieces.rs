//! Turns regions into Landlock's grants. Landlock can grant a folder but can't take back a part of it, so a
//! folder that holds something closed is granted piece by piece, around that part.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::layout::{Region, TEMPORARY};
use crate::base::path::entries;

/// Each piece is a rule to build, and a shared /tmp can hold any number.
const MOST_TEMPORARY_PIECES: usize = 2000;

#[derive(Default)]
pub(super) struct Pieces {
    pub paths: Vec<PathBuf>,
    /// The folders that were taken apart, each with the time when its entries had last changed.
    split: Vec<(PathBuf, Option<SystemTime>)>,
}

impl Pieces {
    pub fn of(regions: &[Region]) -> Self {
        let mut pieces = Self::default();
        for region in regions {
            pieces.add(&region.root, &region.except);
        }
        pieces
    }

    /// Whether a folder that was taken apart has gained or replaced an entry, which no piece covers.
    pub fn are_outdated(&self) -> bool {
        self.split.iter().any(|(dir, time)| modified(dir) != *time)
    }

    fn add(&mut self, path: &Path, closed: &[PathBuf]) {
        let inside: Vec<_> = closed
            .iter()
            .filter_map(|closed| closed.strip_prefix(path).ok())
            .collect();
        if inside.is_empty() {
            return self.paths.push(path.to_owned());
        }
        // These are named apart, since a folder such as /home may be entered but not listed.
        let on_the_way: Option<BTreeSet<_>> =
            inside.iter().map(|rest| rest.iter().next()).collect();
        let Some(on_the_way) = on_the_way else { return };

        self.split.push((path.to_owned(), modified(path)));
        let most = if TEMPORARY.iter().any(|dir| path == Path::new(dir)) {
            MOST_TEMPORARY_PIECES
        } else {
            usize::MAX
        };
        for entry in entries(path).take(most) {
            // A rule on a link would grant whatever it points to.
            let is_no_link = entry.file_type().is_ok_and(|kind| !kind.is_symlink());
            if is_no_link && !on_the_way.contains(&*entry.file_name()) {
                self.paths.push(entry.path());
            }
        }
        for name in on_the_way {
            self.add(&path.join(name), closed);
        }
    }
}

fn modified(dir: &Path) -> Option<SystemTime> {
    dir.metadata().ok()?.modified().ok()
}
