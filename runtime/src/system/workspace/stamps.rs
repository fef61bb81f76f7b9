//! What the last scan saw, so that the next one reads only the files that were touched.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs::{self, Metadata},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::store::ObjectId;
use crate::base::file::{change_time, replace_private};

const HEADER: &[u8] = b"skillrun stamps 1\n";

/// A file may change again within one tick of the file system's clock and keep its times, so a stamp
/// is trusted only once it is this old.
const FINE_TICK: Duration = Duration::from_millis(50);
const COARSE_TICK: Duration = Duration::from_secs(2);

/// A digest of a file's name, size, mode, inode and times. No program can set the change time back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Stamp([u8; 8]);

impl Stamp {
    pub(super) const UNTRUSTED: Self = Self([0; 8]);

    pub(super) fn new(name: &OsStr, file: &Metadata, scan_start: SystemTime) -> Self {
        let tick = if file.ctime_nsec() == 0 {
            COARSE_TICK
        } else {
            FINE_TICK
        };
        if change_time(file) + tick >= scan_start {
            return Self::UNTRUSTED;
        }
        let mut hasher = DefaultHasher::new();
        (
            name,
            file.size(),
            file.mode(),
            file.ino(),
            change_time(file),
            file.mtime(),
            file.mtime_nsec(),
        )
            .hash(&mut hasher);
        Self(hasher.finish().to_le_bytes())
    }
}

/// One folder as the last scan saw it.
#[derive(Clone, Debug)]
pub(super) struct Folder {
    pub listing: ObjectId,
    /// One for each entry of the listing, in its order.
    pub stamps: Vec<Stamp>,
}

/// The cache that spares a scan from reading unchanged files.
#[derive(Debug, Default)]
pub(super) struct Stamps {
    /// The tree that was scanned: the workspace, or a worktree of it.
    pub root: PathBuf,
    pub folders: HashMap<PathBuf, Folder>,
}

impl Stamps {
    pub(super) fn dir(state: &Path) -> PathBuf {
        state.join("stamps")
    }

    pub(super) fn file(state: &Path, root: &Path) -> PathBuf {
        Self::dir(state).join(ObjectId::of(root.as_os_str().as_bytes()).to_string())
    }

    /// A missing or damaged file only costs time.
    pub(super) fn load(file: &Path) -> Self {
        fs::read(file)
            .ok()
            .and_then(|bytes| Self::decode(&bytes))
            .unwrap_or_default()
    }

    pub(super) fn save(&self, file: &Path) -> io::Result<()> {
        let mut bytes = [HEADER, self.root.as_os_str().as_bytes(), b"\0"].concat();
        for (path, folder) in &self.folders {
            bytes.extend(path.as_os_str().as_bytes());
            bytes.push(0);
            bytes.extend(folder.listing.0);
            bytes.extend((folder.stamps.len() as u32).to_le_bytes());
            bytes.extend(folder.stamps.iter().flat_map(|stamp| stamp.0));
        }
        bytes.extend(ObjectId::of(&bytes).0);
        fs_err::create_dir_all(file.parent().unwrap_or(file))?;
        replace_private(file, &bytes)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (body, _) = bytes
            .split_last_chunk()
            .filter(|(body, sum)| ObjectId::of(body).0 == **sum)?;
        let (root, mut rest) = super::tree::split_path(body.strip_prefix(HEADER)?)?;
        let mut folders = HashMap::new();
        while !rest.is_empty() {
            let (path, tail) = super::tree::split_path(rest)?;
            let (listing, tail) = tail.split_first_chunk()?;
            let (count, tail) = tail.split_first_chunk()?;
            let (stamps, tail) =
                tail.split_at_checked(u32::from_le_bytes(*count) as usize * size_of::<Stamp>())?;
            let stamps = stamps.as_chunks().0.iter().copied().map(Stamp).collect();
            folders.insert(
                path,
                Folder {
                    listing: ObjectId(*listing),
                    stamps,
                },
            );
            rest = tail;
        }
        Some(Self { root, folders })
    }
}
