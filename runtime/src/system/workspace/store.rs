//! Content, kept under its hash and shared by all the runs of a workspace.

use std::{
    fmt,
    io::{self, Read, Seek, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use fs_err::os::unix::fs::OpenOptionsExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::error::{Result, WorkspaceError};

/// Larger files are hashed, so that a change shows, but no copy is kept.
pub(crate) const MAX_KEPT_BYTES: u64 = 100_000_000;
/// Past this many new objects, syncing the whole file system is quicker than syncing each.
#[cfg(target_os = "linux")]
const MAX_SYNCED_SINGLY: usize = 200;
/// Larger files are streamed.
const MAX_BUFFERED_BYTES: u64 = 1 << 20;

/// The BLAKE3 hash of some content.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct ObjectId(pub(super) [u8; 32]);

impl ObjectId {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    fn of_reader(reader: impl Read) -> io::Result<Self> {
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

/// A folder of content, by hash. New objects reach the disk together, at [`Store::sync`], and are checked when read.
#[derive(Clone)]
pub(crate) struct Store {
    dir: PathBuf,
    unsynced: Arc<Mutex<Vec<ObjectId>>>,
}

impl Store {
    /// `state` is the workspace's own folder inside the state folder.
    pub(super) fn new(state: &Path) -> Self {
        Self {
            dir: state.join("objects"),
            unsynced: Arc::default(),
        }
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn path(&self, id: ObjectId) -> PathBuf {
        self.dir.join(id.to_string())
    }

    pub(crate) fn has(&self, id: ObjectId) -> bool {
        self.path(id).exists()
    }

    /// Holds off a sweep until the returned file is dropped, so that new objects live to be recorded.
    pub(crate) fn hold(&self) -> Result<fs_err::File> {
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.dir)?;
        let dir = fs_err::File::open(&self.dir)?;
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
            // A crash or a full disk can leave one short.
            Err(_) if fs_err::metadata(&path)?.len() != bytes.len() as u64 => {
                crate::base::file::replace_private(&path, bytes)?
            }
            Err(_) => return Ok(id),
        }
        self.unsynced.lock().push(id);
        Ok(id)
    }

    pub(super) fn put_file(&self, mut file: std::fs::File, size: u64) -> Result<ObjectId> {
        if size <= MAX_BUFFERED_BYTES {
            let mut bytes = Vec::with_capacity(size as usize + 1);
            file.take(MAX_KEPT_BYTES).read_to_end(&mut bytes)?;
            return self.put(&bytes);
        }
        if size > MAX_KEPT_BYTES {
            return Ok(ObjectId::of_reader(file)?);
        }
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
        #[cfg(target_os = "linux")]
        if unsynced.len() > MAX_SYNCED_SINGLY {
            rustix::fs::syncfs(dir.file()).map_err(io::Error::from)?;
            unsynced.clear();
        }
        for id in unsynced.drain(..) {
            // The standard library's sync also empties the drive's cache on macOS, which once is enough.
            rustix::fs::fsync(fs_err::File::open(self.path(id))?.file())
                .map_err(io::Error::from)?;
        }
        Ok(dir.sync_all()?)
    }

    pub(crate) fn get(&self, id: ObjectId) -> Result<Vec<u8>> {
        let bytes = fs_err::read(self.path(id))?;
        if ObjectId::of(&bytes) == id {
            Ok(bytes)
        } else {
            Err(WorkspaceError::Damaged(self.path(id)))
        }
    }
}
