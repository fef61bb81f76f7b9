//! Content that git has packed. The store holds it by hard links to git's packs, which outlive `.git`.

use std::{
    ffi::OsStr,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use gix_pack::Bundle;

use super::repository::Repository;
use crate::base::path::entries;

const HASH: gix_hash::Kind = gix_hash::Kind::Sha1;
const EXTENSIONS: [&str; 2] = ["pack", "idx"];

/// Git's name for a file's content.
pub(super) type BlobId = [u8; 20];

/// Works out a [`BlobId`] from the content itself, since git's index is the model's to edit.
pub(super) struct BlobHasher(gix_hash::Hasher);

impl BlobHasher {
    pub fn new(size: u64) -> Self {
        let mut hasher = gix_hash::hasher(HASH);
        hasher.update(format!("blob {size}\0").as_bytes());
        Self(hasher)
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Option<BlobId> {
        self.0.try_finalize().ok()?.as_bytes().try_into().ok()
    }
}

/// A repository's packs, each linked into a folder of ours when it is first needed.
pub(super) struct Lender {
    packs: Vec<(Bundle, OnceLock<bool>)>,
}

impl Lender {
    /// Nothing if there is no pack to borrow from.
    pub fn around(workspace: &Path) -> Option<Self> {
        let packs = bundles_in(&packs_dir(workspace)?);
        let packs: Vec<_> = packs.map(|pack| (pack, OnceLock::new())).collect();
        (!packs.is_empty()).then_some(Self { packs })
    }

    /// Whether `dir` now holds the blob. It can't if it is on another file system than the repository.
    pub fn lend(&self, blob: BlobId, dir: &Path) -> bool {
        let blob = gix_hash::ObjectId::from(blob);
        self.packs.iter().any(|(pack, is_linked)| {
            pack.index.lookup(blob).is_some() && *is_linked.get_or_init(|| link(pack, dir))
        })
    }
}

fn packs_dir(workspace: &Path) -> Option<PathBuf> {
    Some(Repository::around(workspace)?.common.join("objects/pack"))
}

fn link(pack: &Bundle, dir: &Path) -> bool {
    EXTENSIONS.iter().all(|extension| {
        let source = pack.index.path().with_extension(extension);
        let target = dir.join(source.file_name().unwrap_or_default());
        // A link to a symbolic link would keep nothing.
        !source.is_symlink() && fs::hard_link(&source, target).is_ok()
    })
}

/// The packs that were linked into one folder.
pub(super) struct Borrowed(Vec<Bundle>);

impl Borrowed {
    pub fn open(dir: &Path) -> Self {
        Self(bundles_in(dir).collect())
    }

    pub fn has(&self, blob: BlobId) -> bool {
        let blob = gix_hash::ObjectId::from(blob);
        self.0.iter().any(|pack| pack.index.lookup(blob).is_some())
    }

    pub fn read(&self, blob: BlobId) -> Option<Vec<u8>> {
        let blob = gix_hash::ObjectId::from(blob);
        self.0.iter().find_map(|pack| {
            let mut buffer = Vec::new();
            let cache = &mut gix_pack::cache::Never;
            let found = pack.find(&blob, &mut buffer, &mut Default::default(), cache);
            Some(found.ok()??.0.data.to_vec())
        })
    }

    /// Whether the workspace's repository has dropped one of the packs in `dir`. The count of links doesn't tell,
    /// since other batches and backups have links too.
    pub fn is_abandoned(dir: &Path, workspace: &Path) -> bool {
        let inode = |file: &Path| file.metadata().ok().map(|file| file.ino());
        let original = |link: &Path| inode(&packs_dir(workspace)?.join(link.file_name()?));
        indexes_in(dir).any(|link| original(&link) != inode(&link))
    }
}

fn indexes_in(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(dir)
        .map(|file| file.path())
        .filter(|path| path.extension() == Some(OsStr::new("idx")))
}

/// Leaves out a pack that does not end as its index says, as one that was cut short or overwritten.
fn bundles_in(dir: &Path) -> impl Iterator<Item = Bundle> + use<> {
    // Opening a pipe would never end.
    let is_regular = |index: &PathBuf| {
        EXTENSIONS
            .iter()
            .all(|extension| index.with_extension(extension).is_file())
    };
    indexes_in(dir)
        .filter(is_regular)
        .filter_map(|index| Bundle::at(index, HASH).ok())
        .filter(|bundle| bundle.pack.checksum() == bundle.index.pack_checksum())
}
