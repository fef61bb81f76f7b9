//! Copies of files in a second folder, within limits of number and size.

use std::{
    fs::{self, Metadata},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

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
                Err(error) if fits && error.kind() != io::ErrorKind::NotFound => {}
                linked => return linked,
            }
        }
        self.copied_bytes += fs::copy(source, target)?;
        // Equal times spare the comparison a reading of both.
        fs::File::open(target)?.set_modified(metadata.modified()?)
    }
}
