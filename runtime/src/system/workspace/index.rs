//! Which paths git tracks. They count even when an ignore rule matches them.
//!
//! Only the names are taken from git's index: its flags and times are the model's to edit.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use super::repository::Repository;
use crate::base::path::entries;

/// Times, device, inode, mode, owner and size.
const STAT_BYTES: usize = 40;
const EXTENDED_FLAG: u16 = 0x4000;

/// The paths in a repository's index.
pub(crate) struct Tracked {
    repository: Repository,
    /// Read when the first ignored path is met.
    names: OnceLock<Vec<Vec<u8>>>,
}

impl Tracked {
    pub(crate) fn new(repository: Repository) -> Self {
        Self {
            repository,
            names: OnceLock::new(),
        }
    }

    /// Whether this absolute path is tracked, or is a folder with something tracked in it.
    pub(crate) fn holds(&self, path: &Path) -> bool {
        let Ok(path) = path.strip_prefix(&self.repository.top) else {
            return false;
        };
        let names = self.names.get_or_init(|| self.read());
        let first_from =
            |start: &[u8]| names.get(names.partition_point(|name| name.as_slice() < start));
        let path = path.as_os_str().as_bytes();
        let folder = [path, b"/"].concat();
        first_from(path).is_some_and(|name| name == path)
            || first_from(&folder).is_some_and(|name| name.starts_with(&folder))
    }

    fn read(&self) -> Vec<Vec<u8>> {
        let is_sha256 = self
            .repository
            .setting("extensions.objectFormat")
            .is_some_and(|format| format == "sha256");
        let files = entries(&self.repository.dir).filter(|file| {
            file.file_name() == "index" || file.file_name().as_bytes().starts_with(b"sharedindex.")
        });
        let mut names = Vec::new();
        for file in files
            .map(|file| file.path())
            .filter(|file: &PathBuf| file.is_file())
        {
            let index = fs::read(file).unwrap_or_default();
            names.extend(parse(&index, if is_sha256 { 32 } else { 20 }).unwrap_or_default());
        }
        names.sort();
        names
    }
}

/// The names in an index of version 2, 3 or 4.
fn parse(index: &[u8], hash_bytes: usize) -> Option<Vec<Vec<u8>>> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let is_compressed = u32::from_be_bytes(*version) == 4;
    let mut names: Vec<Vec<u8>> = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let (flags, tail) = rest.get(STAT_BYTES + hash_bytes..)?.split_first_chunk()?;
        let mut tail = if u16::from_be_bytes(*flags) & EXTENDED_FLAG == 0 {
            tail
        } else {
            tail.get(2..)?
        };
        let mut shared: &[u8] = &[];
        if is_compressed {
            let previous = names.last().map_or(&[][..], Vec::as_slice);
            shared = &previous[..previous.len().checked_sub(varint(&mut tail)?)?];
        }
        let end = tail.iter().position(|&byte| byte == 0)?;
        names.push([shared, &tail[..end]].concat());
        let used = rest.len() - tail.len() + end + 1;
        rest = rest.get(
            if is_compressed {
                used
            } else {
                used.next_multiple_of(8)
            }..,
        )?;
    }
    Some(names)
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value += usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
