//! A plugin's files: listing, hashing, and the cache that holds them by their hash.

use std::{
    fmt,
    fs::Permissions,
    io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::PluginError;
use crate::{
    base::{file::create_parent, path::entries},
    config::Host,
};

pub(super) const MAX_BYTES: u64 = 256 << 20;
pub(super) const MAX_FILES: usize = 50_000;
const MAX_DEPTH: usize = 32;
const SCRATCH_PREFIX: &str = ".partial-";

/// Never installed and never hashed: these come and go without the plugin changing.
const LEFT_OUT: [&str; 5] = [
    ".git",
    "__pycache__",
    ".DS_Store",
    "skillrun.lock",
    "skillrun.toml",
];

/// Covers each file's path, bytes and executable bit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ContentHash(blake3::Hash);

impl fmt::Display for ContentHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "blake3:{}", self.0)
    }
}

impl From<ContentHash> for String {
    fn from(hash: ContentHash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for ContentHash {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let hash = text
            .strip_prefix("blake3:")
            .and_then(|hex| blake3::Hash::from_hex(hex).ok());
        hash.map(Self)
            .ok_or("a hash is `blake3:` and 64 hexadecimal digits")
    }
}

impl ContentHash {
    /// The folder in the cache. A new version gets a new folder, so a run keeps the one it started with.
    pub fn folder(&self, host: &Host) -> PathBuf {
        cache(host).join(&self.0.to_hex()[..32])
    }

    pub(super) fn matches(&self, dir: &Path) -> bool {
        // Servers written for Node often install their packages beside themselves on first start.
        let without_packages = Content::list(dir, dir, Some("node_modules"));
        let is_same = |content: Result<Content, _>| {
            content.is_ok_and(|content| content.hash().ok() == Some(*self))
        };
        is_same(without_packages) || is_same(Content::list(dir, dir, None))
    }
}

fn cache(host: &Host) -> PathBuf {
    host.cache_dir().join("plugins")
}

/// A folder beside the cached plugins, so that one rename installs it.
pub(super) fn scratch(host: &Host) -> io::Result<TempDir> {
    fs_err::create_dir_all(cache(host))?;
    tempfile::Builder::new()
        .prefix(SCRATCH_PREFIX)
        .tempdir_in(cache(host))
}

/// Removes what an installer left when it was killed. Only for the holder of the installers' lock.
pub(super) fn sweep(host: &Host) -> io::Result<()> {
    for entry in entries(&cache(host)) {
        let name = entry.file_name();
        if name.as_bytes().starts_with(SCRATCH_PREFIX.as_bytes()) {
            fs_err::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

pub(super) fn write_file(path: &Path, bytes: &[u8], executable: bool) -> io::Result<()> {
    create_parent(path)?;
    fs_err::write(path, bytes)?;
    let mode = if executable { 0o755 } else { 0o644 };
    fs_err::set_permissions(path, Permissions::from_mode(mode))
}

struct File {
    relative: PathBuf,
    executable: bool,
}

/// The files under a folder, with links followed, in a fixed order.
pub(super) struct Content {
    dir: PathBuf,
    files: Vec<File>,
}

impl Content {
    /// A link must lead to somewhere inside `boundary`.
    pub fn list(dir: &Path, boundary: &Path, skipped: Option<&str>) -> Result<Self, PluginError> {
        let boundary = fs_err::canonicalize(boundary)?;
        if !fs_err::canonicalize(dir)?.starts_with(&boundary) {
            return Err(PluginError::LinkOutside(
                dir.file_name().unwrap_or_default().into(),
            ));
        }
        let mut content = Self {
            dir: dir.to_owned(),
            files: Vec::new(),
        };
        let mut count = 0;
        let mut bytes = 0;
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs_err::read_dir(dir.join(&folder))? {
                let entry = entry?;
                let name = entry.file_name();
                if LEFT_OUT.into_iter().chain(skipped).any(|it| name == it) {
                    continue;
                }
                let relative = folder.join(name);
                let mut metadata = entry.metadata()?;
                if metadata.is_symlink() {
                    let Ok(target) = entry.path().canonicalize() else {
                        continue;
                    };
                    if !target.starts_with(&boundary) {
                        return Err(PluginError::LinkOutside(relative));
                    }
                    metadata = fs_err::metadata(&target)?;
                    // A link back to a folder above it adds nothing, and has no end.
                    if fs_err::canonicalize(dir.join(&folder))?.starts_with(&target) {
                        continue;
                    }
                }
                count += 1;
                bytes += metadata.len();
                if count > MAX_FILES || bytes > MAX_BYTES || relative.iter().count() > MAX_DEPTH {
                    return Err(PluginError::TooLarge);
                }
                if metadata.is_dir() {
                    folders.push(relative);
                } else if metadata.is_file() {
                    content.files.push(File {
                        relative,
                        executable: metadata.permissions().mode() & 0o100 != 0,
                    });
                }
            }
        }
        content
            .files
            .sort_by(|a, b| a.relative.as_os_str().cmp(b.relative.as_os_str()));
        Ok(content)
    }

    fn hash(&self) -> io::Result<ContentHash> {
        self.read_each(|_, _| Ok(()))
    }

    /// Copies the files to a scratch folder. The copy has no links.
    pub fn stage(&self, host: &Host) -> io::Result<Staged> {
        let dir = scratch(host)?;
        let hash = self.read_each(|file, bytes| {
            write_file(&dir.path().join(&file.relative), bytes, file.executable)
        })?;
        Ok(Staged { dir, hash })
    }

    fn read_each(
        &self,
        mut visit: impl FnMut(&File, &[u8]) -> io::Result<()>,
    ) -> io::Result<ContentHash> {
        let mut hasher = blake3::Hasher::new();
        for file in &self.files {
            let bytes = fs_err::read(self.dir.join(&file.relative))?;
            hasher.update(file.relative.as_os_str().as_bytes());
            hasher.update(&[0, u8::from(file.executable)]);
            hasher.update(&(bytes.len() as u64).to_le_bytes());
            hasher.update(&bytes);
            visit(file, &bytes)?;
        }
        Ok(ContentHash(hasher.finalize()))
    }
}

/// A whole plugin that is not installed yet. Dropping it leaves nothing behind.
#[derive(Debug)]
pub(super) struct Staged {
    dir: TempDir,
    pub hash: ContentHash,
}

impl Staged {
    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn install(self, host: &Host) -> io::Result<()> {
        let folder = self.hash.folder(host);
        if self.hash.matches(&folder) {
            return Ok(());
        }
        if folder.exists() {
            fs_err::rename(&folder, scratch(host)?.path().join("damaged"))?;
        }
        fs_err::set_permissions(self.path(), Permissions::from_mode(0o755))?;
        fs_err::rename(self.path(), folder)
    }
}
