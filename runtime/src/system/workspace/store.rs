//! Content, kept under its hash and shared by all the runs of a workspace.

use std::{
    fmt,
    io::{self, Read, Seek, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    str::FromStr,
};

use fs_err::os::unix::fs::OpenOptionsExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{
    error::{Result, WorkspaceError},
    pack::Packs,
};

/// Larger files are hashed, so that a change shows, but no copy is kept.
pub(crate) const MAX_KEPT_BYTES: u64 = 100_000_000;

/// The BLAKE3 hash of some content.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct ObjectId(pub(super) [u8; 32]);

impl ObjectId {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    pub(super) fn of_reader(reader: impl Read) -> io::Result<Self> {
        Ok(Self(
            blake3::Hasher::new()
                .update_reader(reader)?
                .finalize()
                .into(),
        ))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for ObjectId {
    type Err = blake3::HexError;

    fn from_str(hex: &str) -> std::result::Result<Self, Self::Err> {
        Ok(Self(blake3::Hash::from_hex(hex)?.into()))
    }
}

impl TryFrom<String> for ObjectId {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> std::result::Result<Self, Self::Error> {
        hex.parse()
    }
}

impl From<ObjectId> for String {
    fn from(id: ObjectId) -> Self {
        id.to_string()
    }
}

/// Content, by hash: loose in a file each, or in packs. New objects have reached the disk by [`Store::sync`], and are
/// checked when read.
pub(crate) struct Store {
    dir: PathBuf,
    pub(super) packs: Packs,
    /// The tree whose repository may lend content.
    pub(super) workspace: PathBuf,
    unsynced: Mutex<Vec<ObjectId>>,
}

impl Store {
    /// `state` is the workspace's own folder inside the state folder.
    pub(super) fn new(state: &Path, workspace: &Path) -> Self {
        Self {
            dir: state.join("objects"),
            packs: Packs::new(state.join("packs")),
            workspace: workspace.to_owned(),
            unsynced: Mutex::default(),
        }
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn path(&self, id: ObjectId) -> PathBuf {
        self.dir.join(id.to_string())
    }

    pub(crate) fn has(&self, id: ObjectId) -> bool {
        self.path(id).exists() || self.packs.all().iter().any(|pack| pack.has(id))
    }

    /// A crash or a full disk can leave one short.
    pub(super) fn has_loose(&self, id: ObjectId, size: u64) -> bool {
        let file = self.path(id).metadata();
        file.is_ok_and(|file| file.len() == size)
    }

    /// Holds off a sweep until the returned file is dropped, so that new objects live to be recorded.
    pub(crate) fn hold(&self) -> Result<fs_err::File> {
        let dir = fs_err::File::open(&self.dir).or_else(|_| {
            let mut builder = std::fs::DirBuilder::new();
            builder.recursive(true).mode(0o700).create(&self.dir)?;
            fs_err::File::open(&self.dir)
        })?;
        dir.file().lock_shared()?;
        Ok(dir)
    }

    pub(crate) fn put(&self, bytes: &[u8]) -> Result<ObjectId> {
        let id = ObjectId::of(bytes);
        let path = self.path(id);
        // Writing in place is much quicker than renaming, and nobody asks for an object before it is returned.
        match fs_err::OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)
        {
            Ok(mut file) => file.write_all(bytes)?,
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            Err(_) if self.has_loose(id, bytes.len() as u64) => return Ok(id),
            Err(_) => crate::base::file::replace_private(&path, bytes)?,
        }
        self.unsynced.lock().push(id);
        Ok(id)
    }

    /// For a file that is too large to hold in memory.
    pub(super) fn put_copy(&self, mut file: std::fs::File) -> Result<ObjectId> {
        // The copy is what gets hashed, since the original may be changing.
        let mut copy = NamedTempFile::new_in(&self.dir)?;
        io::copy(&mut file, copy.as_file_mut())?;
        copy.rewind()?;
        let id = ObjectId::of_reader(copy.as_file())?;
        copy.persist(self.path(id)).map_err(io::Error::from)?;
        self.unsynced.lock().push(id);
        Ok(id)
    }

    /// Returns when the objects put so far would survive a power cut, so that the journal may name them.
    pub(super) fn sync(&self) -> Result<()> {
        let mut unsynced = self.unsynced.lock();
        if unsynced.is_empty() {
            return Ok(());
        }
        let dir = fs_err::File::open(&self.dir)?;
        for id in unsynced.drain(..) {
            // The standard library's sync also empties the drive's cache on macOS, which once is enough.
            rustix::fs::fsync(fs_err::File::open(self.path(id))?.file())
                .map_err(io::Error::from)?;
        }
        Ok(dir.sync_all()?)
    }

    pub(crate) fn get(&self, id: ObjectId) -> Result<Vec<u8>> {
        let path = self.path(id);
        let is_whole = |bytes: &Vec<u8>| ObjectId::of(bytes) == id;
        let loose = match fs_err::read(&path) {
            Ok(bytes) if is_whole(&bytes) => return Ok(bytes),
            loose => loose,
        };
        let mut packs = self.packs.all();
        packs.retain(|pack| pack.has(id));
        let mut copies = packs.iter().filter_map(|pack| pack.read(id));
        copies
            .find(is_whole)
            .ok_or_else(|| match (packs.first(), loose) {
                (Some(pack), _) => WorkspaceError::Damaged(pack.dir.clone()),
                (None, Ok(_)) => WorkspaceError::Damaged(path),
                (None, Err(error)) => error.into(),
            })
    }

    /// Nothing for an object that is larger than that, or of which no copy was kept.
    pub(super) fn get_up_to(&self, id: ObjectId, most_bytes: u64) -> Result<Option<Vec<u8>>> {
        let loose = self.path(id).metadata();
        if loose.map_or_else(|_| !self.has(id), |file| file.len() > most_bytes) {
            return Ok(None);
        }
        Ok(Some(self.get(id)?).filter(|bytes| bytes.len() as u64 <= most_bytes))
    }

    /// Takes in many objects at once. The caller holds the store.
    pub(crate) fn put_all(&self, contents: &[Vec<u8>]) -> Result<()> {
        self.take_in(|intake| {
            let mut contents = contents.iter();
            contents.try_for_each(|bytes| intake.put(bytes).map(drop))
        })
    }
}
