//! Copies of files in a second folder, within limits of number and size.

use std::{
    collections::HashMap,
    fs::{self, Metadata},
    io::{
        self,
        ErrorKind::{AlreadyExists, NotFound},
    },
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use crate::{base::globs::self_and_parents, system::workspace::walk::files_below};

/// The most that one backup copies. Hard links cost nothing, and don't count.
const MAX_COPIED_BYTES: u64 = 200_000_000;

/// The first choice for a file. The other is tried if that can't be had.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Copy,
    /// A hard link, which outlives removal and replacement, but not writing in place.
    Link,
}

/// The writer of one backup, which counts what it copies.
#[derive(Default)]
pub(super) struct Mirror {
    pub copied_bytes: u64,
}

impl Mirror {
    /// Mirrors files from one folder into another, and returns those that it could not.
    pub fn add(
        &mut self,
        from: &Path,
        to: &Path,
        files: Vec<(PathBuf, Metadata)>,
        method: impl Fn(&Path) -> Method,
    ) -> Vec<PathBuf> {
        let mut missed = Vec::new();
        for (path, metadata) in files {
            let source = from.join(&path);
            let target = to.join(&path);
            let mut add = || self.add_one(&source, &target, &metadata, method(&path));
            let added = add().or_else(|_| {
                fs::create_dir_all(target.parent().unwrap_or(to))?;
                add()
            });
            if added.is_err() && source.exists() {
                missed.push(path);
            }
        }
        missed
    }

    fn add_one(
        &mut self,
        source: &Path,
        target: &Path,
        metadata: &Metadata,
        method: Method,
    ) -> io::Result<()> {
        if metadata.is_symlink() {
            return symlink(fs::read_link(source)?, target);
        }
        let fits = self.copied_bytes + metadata.len() <= MAX_COPIED_BYTES;
        if method == Method::Link || !fits {
            match fs::hard_link(source, target) {
                // A copy onto a link that is there already would empty the source.
                Err(error) if fits && !matches!(error.kind(), NotFound | AlreadyExists) => {}
                linked => return linked,
            }
        }
        self.copied_bytes += fs::copy(source, target)?;
        // Equal times spare the comparison a reading of both.
        fs::File::open(target)?.set_modified(metadata.modified()?)
    }
}

/// Takes out of `files` those that `mirror` holds already, and out of `mirror` all that is not among them.
pub(super) fn reconcile(mirror: &Path, files: &mut Vec<(PathBuf, Metadata)>) -> io::Result<()> {
    let (held, unlisted) = files_below(mirror, vec![PathBuf::new()], |_| true);
    if !unlisted.is_empty() {
        return fs_err::remove_dir_all(mirror);
    }
    let mut held: HashMap<_, _> = held.into_iter().collect();
    files.retain(|(path, file)| {
        let is_held = held.get(path).is_some_and(|copy| is_untouched(copy, file));
        if is_held {
            held.remove(path);
        }
        !is_held
    });
    for outdated in held.into_keys() {
        fs_err::remove_file(mirror.join(&outdated))?;
        // A branch may now have the name of a folder that this has emptied.
        let mut folders = self_and_parents(&outdated).skip(1);
        folders.all(|folder| fs::remove_dir(mirror.join(folder)).is_ok());
    }
    Ok(())
}

pub(super) fn is_untouched(copy: &Metadata, file: &Metadata) -> bool {
    copy.len() == file.len() && copy.modified().ok() == file.modified().ok()
}
