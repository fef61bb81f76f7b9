//! Reads one file into the store, never through a link.

use std::{
    fs::{self, Metadata},
    io::{ErrorKind, Read},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use rustix::{
    fs::{Mode, OFlags},
    io::Errno,
};

use super::{
    error::Result,
    handoff_file,
    intake::Intake,
    store::{MAX_KEPT_BYTES, ObjectId, Store},
    tree::{Entry, Kind},
};
use crate::base::globs::self_and_parents;

impl Store {
    /// What a snapshot would hold at this path now, whether or not it is ignored.
    pub(super) fn current_entry(&self, root: &Path, path: &Path) -> Result<Option<Entry>> {
        if self_and_parents(path)
            .skip(1)
            .any(|folder| root.join(folder).is_symlink())
        {
            return Ok(None);
        }
        root.join(path)
            .symlink_metadata()
            .map_or(Ok(None), |metadata| {
                self.take_in(|intake| intake.put_entry(root, path, &metadata))
            })
    }
}

impl Intake<'_> {
    /// Nothing for a folder, a pipe or a socket, or for a file that has just gone.
    pub(super) fn put_entry(
        &self,
        root: &Path,
        path: &Path,
        metadata: &Metadata,
    ) -> Result<Option<Entry>> {
        let absolute = root.join(path);
        if metadata.is_symlink() {
            let Ok(target) = fs::read_link(&absolute) else {
                return Ok(None);
            };
            return Ok(Some(Entry {
                kind: Kind::Link,
                id: self.put(target.as_os_str().as_bytes())?,
            }));
        }
        if metadata.is_dir() && is_closed(&absolute) {
            return Ok(Some(unreadable(metadata)));
        }
        if !metadata.is_file() {
            return Ok(None);
        }
        // It may have been swapped for a link or a pipe since it was listed.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = match rustix::fs::open(&absolute, flags, Mode::empty()) {
            Ok(file) => fs::File::from(file),
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(None),
            Err(Errno::ACCESS | Errno::PERM | Errno::LOOP | Errno::NAMETOOLONG) => {
                return Ok(Some(unreadable(metadata)));
            }
            Err(errno) => {
                let message = format!("failed to open `{}`: {errno}", absolute.display());
                return Err(std::io::Error::new(errno.kind(), message).into());
            }
        };
        let id = if path == Path::new(handoff_file::NAME) && metadata.len() <= MAX_KEPT_BYTES {
            let mut content = Vec::new();
            file.take(MAX_KEPT_BYTES).read_to_end(&mut content)?;
            let Some(personal) = handoff_file::personal(&content) else {
                return Ok(None);
            };
            self.put(&personal)?
        } else {
            self.put_file(file, metadata.len())?
        };
        Ok(Some(Entry {
            kind: if metadata.mode() & 0o100 == 0 {
                Kind::File
            } else {
                Kind::Executable
            },
            id,
        }))
    }
}

/// A folder that we can't list is recorded as one entry, so that it can't hide a new file.
pub(super) fn is_closed(dir: &Path) -> bool {
    use rustix::fs::Access;
    rustix::fs::access(dir, Access::READ_OK | Access::EXEC_OK)
        .is_err_and(|errno| errno.kind() != ErrorKind::NotFound)
}

fn unreadable(metadata: &Metadata) -> Entry {
    let known = format!(
        "{} {}.{}",
        metadata.len(),
        metadata.ctime(),
        metadata.ctime_nsec()
    );
    Entry {
        kind: Kind::Unreadable,
        id: ObjectId::of(known.as_bytes()),
    }
}
