//! Noticing a file that was added under a `protect` pattern and removed again. It leaves no trace but its
//! folder's time, which every cache changes too, so it takes the kernel's events to learn its name.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use regex::Regex;

use super::{
    ignores::Rules,
    protection::Protection,
    tree::{Change, ChangeKind},
};
use crate::base::globs::self_and_parents;

/// What programs call the files that they keep only while they work.
static TEMPORARY: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"te?mp|_+te?mp|pytest-cache-files-|\.(?:te?mp|coverage|nfs)|sed\w{6}$";
    let end = r"\.(?:te?mp|log|lock|pid|sock|db|sqlite3?)|-(?:journal|wal|shm)";
    Regex::new(&format!(r"^(?:{start})|(?:{end})$|\.timestamp-")).expect("the pattern is valid")
});

/// The folders in which a new file would be protected.
pub(super) struct ProtectedFolders {
    root: PathBuf,
    folders: BTreeSet<PathBuf>,
    protection: Arc<Protection>,
    /// The ignore rules from before any model worked.
    rules: Rules,
}

/// A watch on those folders.
pub(super) struct Visitors<'a> {
    folders: &'a ProtectedFolders,
    events: events::Events<'a>,
}

impl ProtectedFolders {
    /// `known` are the folders that hold files.
    pub fn new<'a>(
        root: &Path,
        known: impl Iterator<Item = &'a Path>,
        protection: Arc<Protection>,
        rules: Rules,
    ) -> Self {
        let bases: Vec<_> = protection.protected_bases().collect();
        let mut folders = BTreeSet::new();
        for folder in known.filter(|folder| bases.iter().any(|base| folder.starts_with(base))) {
            folders.extend(folder.ancestors().map(Path::to_owned));
        }
        folders.extend(
            bases
                .iter()
                .flat_map(|base| base.ancestors())
                .map(Path::to_owned),
        );
        Self {
            root: root.to_owned(),
            folders,
            protection,
            rules,
        }
    }

    pub fn watch(&self) -> Option<Visitors<'_>> {
        if self.folders.is_empty() {
            return None;
        }
        Some(Visitors {
            folders: self,
            events: events::Events::of(&self.root, &self.folders)?,
        })
    }

    /// Whether it would be a breach if it had stayed.
    fn counts(&self, path: &Path, is_dir: bool) -> bool {
        let protection = &self.protection;
        let is_harmless = |part: &Path| {
            let name = part.file_name().unwrap_or_default().to_string_lossy();
            let is_ignored = self
                .rules
                .ignores(&self.root, part, is_dir || part != path)
                .is_some();
            (is_ignored || part == path && TEMPORARY.is_match(&name)) && !protection.names(part)
        };
        let is_above = protection
            .protected_bases()
            .any(|base| base.starts_with(path));
        (is_above || protection.is_under_protect(path)) && !self_and_parents(path).any(is_harmless)
    }
}

impl Visitors<'_> {
    /// The protected paths that have come or gone, and are not there now.
    pub fn seen(self) -> impl Iterator<Item = Change> {
        let folders = self.folders;
        let paths = self.events.paths().into_iter();
        paths
            .filter(|(path, is_dir)| {
                folders.counts(path, *is_dir) && folders.root.join(path).symlink_metadata().is_err()
            })
            .map(|(path, _)| Change {
                path: path.to_string_lossy().into_owned(),
                kind: ChangeKind::Added,
            })
    }
}

#[cfg(target_os = "linux")]
mod events {
    use std::{
        collections::{BTreeSet, HashMap},
        ffi::OsStr,
        mem::MaybeUninit,
        os::{fd::OwnedFd, unix::ffi::OsStrExt},
        path::{Path, PathBuf},
    };

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    pub struct Events<'a> {
        queue: OwnedFd,
        folders: HashMap<i32, &'a Path>,
    }

    impl<'a> Events<'a> {
        pub fn of(root: &Path, folders: &'a BTreeSet<PathBuf>) -> Option<Self> {
            let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
            let queue = queue
                .inspect_err(|error| tracing::warn!("no inotify: {error}"))
                .ok()?;
            let flags =
                WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ONLYDIR;
            let watch = |folder: &'a PathBuf| {
                Some((
                    inotify::add_watch(&queue, root.join(folder), flags).ok()?,
                    &**folder,
                ))
            };
            let folders = folders.iter().filter_map(watch).collect();
            Some(Self { queue, folders })
        }

        /// Each path that was made, moved or removed, and whether it was a folder.
        pub fn paths(self) -> BTreeSet<(PathBuf, bool)> {
            let mut paths = BTreeSet::new();
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = inotify::Reader::new(&self.queue, &mut buffer);
            while let Ok(event) = reader.next() {
                if let (Some(folder), Some(name)) =
                    (self.folders.get(&event.wd()), event.file_name())
                {
                    let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                    paths.insert((path, event.events().contains(ReadFlags::ISDIR)));
                }
            }
            // Closing it waits some milliseconds for the kernel.
            let queue = self.queue;
            let _ = std::thread::Builder::new().spawn(move || drop(queue));
            paths
        }
    }
}

/// Other kernels don't give the names.
#[cfg(not(target_os = "linux"))]
mod events {
    use std::{
        collections::BTreeSet,
        path::{Path, PathBuf},
    };

    pub struct Events<'a>(std::marker::PhantomData<&'a Path>);

    impl<'a> Events<'a> {
        pub fn of(_: &Path, _: &'a BTreeSet<PathBuf>) -> Option<Self> {
            None
        }

        pub fn paths(self) -> BTreeSet<(PathBuf, bool)> {
            BTreeSet::new()
        }
    }
}
