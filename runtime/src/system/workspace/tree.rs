//! The stored form of a snapshot: one listing of its folders, and for each folder a listing of its files.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fmt,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    error::{Result, WorkspaceError},
    store::{ObjectId, Store},
};

const HEADER: &[u8] = b"skillrun listing 1\n";

/// The workspace's files at one moment. Equal content gives an equal id.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SnapshotId(pub(crate) ObjectId);

impl fmt::Display for SnapshotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A file that differs between two moments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// From the workspace root.
    pub path: String,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Removed,
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Removed => "removed",
        })
    }
}

impl Change {
    /// Whether it is to git's hooks or configuration.
    pub(crate) fn is_git_file(&self) -> bool {
        super::protection::is_git_file(self.path.as_ref())
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.path, self.kind)
    }
}

/// The type of an entry in a listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    File = b'f',
    Executable = b'x',
    /// Its content is the path that it points to.
    Link = b'l',
    /// A file or folder that we may not read. Its id stands for its size and times.
    Unreadable = b'u',
    /// Its content is a listing.
    Folder = b'd',
}

/// A file, link or folder in a listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub kind: Kind,
    pub id: ObjectId,
}

pub(crate) type Listing = BTreeMap<PathBuf, Entry>;

/// One path's entry before and after.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Edit {
    pub path: PathBuf,
    pub from: Option<Entry>,
    pub to: Option<Entry>,
}

impl Edit {
    pub(crate) fn reversed(self) -> Self {
        Self {
            path: self.path,
            from: self.to,
            to: self.from,
        }
    }

    pub(crate) fn change(&self) -> Change {
        let kind = match (self.from, self.to) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Removed,
            _ => ChangeKind::Modified,
        };
        Change {
            path: self.path.to_string_lossy().into_owned(),
            kind,
        }
    }
}

impl Store {
    pub(crate) fn put_listing(&self, listing: &Listing) -> Result<ObjectId> {
        self.put(&encode(listing))
    }

    pub(crate) fn listing(&self, id: ObjectId) -> Result<Listing> {
        decode(&self.get(id)?).ok_or_else(|| WorkspaceError::Damaged(self.path(id)))
    }

    /// What turns one snapshot into the other, ordered by path. Only the folders that differ are read.
    pub(crate) fn edits(&self, from: &SnapshotId, to: &SnapshotId) -> Result<Vec<Edit>> {
        if from == to {
            return Ok(Vec::new());
        }
        let files = |folder: Option<Entry>| {
            folder.map_or(Ok(Listing::new()), |folder| self.listing(folder.id))
        };
        let mut edits = Vec::new();
        for folder in differences(&self.listing(from.0)?, &self.listing(to.0)?) {
            for edit in differences(&files(folder.from)?, &files(folder.to)?) {
                let path = folder.path.join(&edit.path);
                if !stays_inside(&path) {
                    return Err(WorkspaceError::Damaged(self.path(to.0)));
                }
                edits.push(Edit { path, ..edit });
            }
        }
        edits.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(edits)
    }
}

pub(super) fn differences(from: &Listing, to: &Listing) -> Vec<Edit> {
    let paths: BTreeSet<_> = from.keys().chain(to.keys()).collect();
    let differing = paths
        .into_iter()
        .filter(|path| from.get(*path) != to.get(*path));
    differing
        .map(|path| Edit {
            path: path.clone(),
            from: from.get(path).copied(),
            to: to.get(path).copied(),
        })
        .collect()
}

/// No snapshot that we took has any other path, but one may come from a bundle.
pub(super) fn stays_inside(path: &Path) -> bool {
    let is_plain =
        |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    path.file_name().is_some() && path.components().all(is_plain)
}

pub(super) fn encode(listing: &Listing) -> Vec<u8> {
    let mut bytes = HEADER.to_vec();
    for (path, entry) in listing {
        bytes.push(entry.kind as u8);
        bytes.extend(entry.id.0);
        bytes.extend(path.as_os_str().as_bytes());
        bytes.push(0);
    }
    bytes
}

fn decode(bytes: &[u8]) -> Option<Listing> {
    let mut rest = bytes.strip_prefix(HEADER)?;
    let mut entries = Vec::new();
    while let Some((&tag, tail)) = rest.split_first() {
        let kinds = [
            Kind::File,
            Kind::Executable,
            Kind::Link,
            Kind::Unreadable,
            Kind::Folder,
        ];
        let kind = kinds.into_iter().find(|kind| *kind as u8 == tag)?;
        let (id, tail) = tail.split_first_chunk()?;
        let (path, tail) = split_path(tail)?;
        entries.push((
            path,
            Entry {
                kind,
                id: ObjectId(*id),
            },
        ));
        rest = tail;
    }
    Some(entries.into_iter().collect())
}

/// The path before the first zero byte, and what follows it.
pub(super) fn split_path(bytes: &[u8]) -> Option<(PathBuf, &[u8])> {
    let end = bytes.iter().position(|&byte| byte == 0)?;
    Some((OsStr::from_bytes(&bytes[..end]).into(), &bytes[end + 1..]))
}

/// Paths that each end in a zero byte.
pub(crate) fn split_paths(bytes: &[u8]) -> impl Iterator<Item = PathBuf> {
    bytes
        .split(|&byte| byte == 0)
        .filter(|path| !path.is_empty())
        .map(|path| OsStr::from_bytes(path).into())
}
