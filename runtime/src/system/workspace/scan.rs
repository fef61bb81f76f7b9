//! Walks the workspace and stores what it finds. It starts no process, and threads only for a large tree.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs::Metadata,
    io::ErrorKind,
    num::NonZero,
    panic,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
    thread,
    time::SystemTime,
};

use super::{
    entry::is_closed,
    error::Result,
    ignores,
    ignores::{IgnoreFile, IgnoreFiles, Rules},
    index::Tracked,
    intake::Intake,
    modes::Modes,
    repository,
    repository::Repository,
    scan_cache::Walk,
    snapshots::Snapshots,
    stamps::{Folder, Stamp, Stamps},
    store::MAX_KEPT_BYTES,
    tree::{self, Entry, Kind, Listing, SnapshotId},
};

const FOLDERS_PER_THREAD: usize = 12;
const MAX_THREADS: usize = 8;
/// Opening a file takes about as long as reading this many bytes.
const OPENING_COST: u64 = 4096;

/// What one walk of the workspace found.
#[derive(Clone)]
pub(super) struct Scan {
    pub snapshot: SnapshotId,
    pub ignore_files: IgnoreFiles,
    /// The topmost ignored files and folders.
    pub skipped: Vec<PathBuf>,
    /// The repositories inside the workspace, submodules among them.
    pub nested: Vec<Repository>,
    /// The untracked files of which the store keeps no copy.
    pub large: Vec<PathBuf>,
    pub modes: Modes,
}

/// A folder that is still to be read.
#[derive(Clone)]
struct Pending {
    path: PathBuf,
    rules: Arc<Rules>,
    tracked: Option<Arc<Tracked>>,
    /// It is ignored, and entered only for the tracked files in it.
    is_ignored: bool,
}

#[derive(Default)]
struct Visit {
    folder: Option<(PathBuf, Folder)>,
    ignore_file: Option<IgnoreFile>,
    repository: Option<Repository>,
    below: Vec<Pending>,
    skipped: Vec<PathBuf>,
    large: Vec<PathBuf>,
    modes: Modes,
}

struct Scanner<'a> {
    snapshots: &'a Snapshots,
    intake: &'a Intake<'a>,
    root: &'a Path,
    start: SystemTime,
    known: &'a Stamps,
    read_bytes: AtomicU64,
    left_out: Vec<PathBuf>,
    /// Lists nothing yet.
    modes: Modes,
}

impl Snapshots {
    /// The caller holds the store.
    pub(super) fn scan(&self) -> Result<Scan> {
        self.scans.refresh(|known| {
            let walk = self.store.take_in(|intake| self.walk(intake, known))?;
            self.keep(walk.scan.snapshot.0)?;
            Ok(walk)
        })
    }

    /// For a starting point, such as the files before a step. What decides a verdict is always scanned afresh.
    pub(super) fn recent_scan(&self) -> Result<Scan> {
        self.scans.recent().map_or_else(|| self.scan(), Ok)
    }

    fn walk(&self, intake: &Intake, known: &Stamps) -> Result<Walk> {
        let root = &self.host.workspace;
        let scanner = Scanner {
            snapshots: self,
            intake,
            root,
            start: SystemTime::now(),
            known,
            read_bytes: AtomicU64::new(0),
            left_out: self.left_out(),
            modes: Modes::new(&fs_err::metadata(root)?),
        };
        let repository = Repository::around(root);
        let outer = repository
            .as_ref()
            .map(|repository| self.compiler.outer_files(&self.host, repository));
        let mut ignore_files = IgnoreFiles {
            outer: outer.unwrap_or_default(),
            inner: Vec::new(),
        };
        let mut level = vec![Pending {
            path: PathBuf::new(),
            rules: Arc::new(self.compiler.rules(&ignore_files.outer, &[])),
            tracked: repository.map(|repository| Arc::new(Tracked::new(repository))),
            is_ignored: false,
        }];
        let mut seen = Stamps {
            root: root.clone(),
            folders: HashMap::with_capacity(known.folders.len()),
        };
        let mut skipped = Vec::new();
        let mut nested = Vec::new();
        let mut large = Vec::new();
        let mut modes = scanner.modes.clone();
        while !level.is_empty() {
            for visit in scanner.visit_all(&std::mem::take(&mut level)) {
                let visit = visit?;
                seen.folders.extend(visit.folder);
                ignore_files.inner.extend(visit.ignore_file);
                nested.extend(visit.repository);
                skipped.extend(visit.skipped);
                large.extend(visit.large);
                modes.extend(visit.modes);
                level.extend(visit.below);
            }
        }
        let folders = seen.folders.iter();
        let folders = folders.map(|(path, folder)| {
            (
                path.clone(),
                Entry {
                    kind: Kind::Folder,
                    id: folder.listing,
                },
            )
        });
        let snapshot = SnapshotId(intake.put(&tree::encode(&folders.collect()))?);
        tracing::trace!(%snapshot, folders = seen.folders.len(), elapsed = ?scanner.start.elapsed().unwrap_or_default(), "scanned the workspace");
        let scan = Scan {
            snapshot,
            ignore_files,
            skipped,
            nested,
            large,
            modes,
        };
        Ok(Walk {
            scan,
            stamps: seen,
            read_bytes: scanner.read_bytes.into_inner(),
        })
    }
}

impl Scanner<'_> {
    /// The results come in the order of `level`.
    fn visit_all(&self, level: &[Pending]) -> Vec<Result<Visit>> {
        let next = AtomicUsize::new(0);
        let work = || -> Vec<_> {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            indices
                .map_while(|index| Some((index, self.visit(level.get(index)?))))
                .collect()
        };
        let threads = match level.len() / FOLDERS_PER_THREAD {
            0 | 1 => 1,
            wanted => thread::available_parallelism()
                .map_or(1, NonZero::get)
                .min(wanted)
                .min(MAX_THREADS),
        };
        let mut visits = thread::scope(|scope| {
            let others: Vec<_> = (1..threads)
                .flat_map(|_| thread::Builder::new().spawn_scoped(scope, work))
                .collect();
            let mut visits = work();
            for other in others {
                visits.extend(
                    other
                        .join()
                        .unwrap_or_else(|payload| panic::resume_unwind(payload)),
                );
            }
            visits
        });
        visits.sort_unstable_by_key(|(index, _)| *index);
        visits.into_iter().map(|(_, visit)| visit).collect()
    }

    fn visit(&self, pending: &Pending) -> Result<Visit> {
        let dir = self.root.join(&pending.path);
        let mut entries = Vec::new();
        match fs_err::read_dir(&dir) {
            Ok(listed) => entries.extend(listed.flatten().map(|entry| (entry.file_name(), entry))),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => return Err(error.into()),
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let has = |name: &str| {
            entries
                .binary_search_by(|(other, _)| other.as_os_str().cmp(name.as_ref()))
                .is_ok()
        };

        let mut visit = Visit {
            modes: self.modes.clone(),
            ..Visit::default()
        };
        if dir != self.root
            && let Ok(folder) = dir.metadata()
        {
            visit
                .modes
                .note_folder(&pending.path, &folder, entries.is_empty());
        }
        let mut here = pending.clone();
        if has(".git")
            && dir != self.root
            && let Some(repository) = Repository::at(&dir)
        {
            here.tracked = Some(Arc::new(Tracked::new(repository.clone())));
            visit.repository = Some(repository);
        }
        if has(ignores::FILE_NAME)
            && let Some(text) = repository::text(&dir.join(ignores::FILE_NAME))
        {
            let file = visit.ignore_file.insert(IgnoreFile::new(&here.path, text));
            here.rules = Arc::new(self.snapshots.compiler.extend(&here.rules, file));
        }

        let mut files = Vec::with_capacity(entries.len());
        for (name, entry) in entries
            .into_iter()
            .filter(|(name, _)| !name.eq_ignore_ascii_case(".git"))
        {
            let path = here.path.join(&name);
            let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let is_ignored =
                here.is_ignored || here.rules.ignores(self.root, &path, is_dir).is_some();
            if self.left_out.contains(&path) {
                continue;
            }
            let is_tracked = || {
                here.tracked
                    .as_ref()
                    .is_some_and(|tracked| tracked.holds(&entry.path()))
            };
            if is_ignored && !is_tracked() {
                visit.skipped.push(path);
            } else if is_dir && !is_closed(&entry.path()) {
                visit.below.push(Pending {
                    path,
                    is_ignored,
                    rules: here.rules.clone(),
                    tracked: here.tracked.clone(),
                });
            } else if let Ok(metadata) = entry.metadata() {
                visit.modes.note_file(&path, &metadata);
                if metadata.len() > MAX_KEPT_BYTES && !is_tracked() {
                    visit.large.push(path);
                }
                files.push((name, metadata));
            }
        }
        visit.folder = self
            .folder(&here.path, files)?
            .map(|folder| (here.path, folder));
        Ok(visit)
    }

    /// Lists a folder's files, reading those whose stamp is new. Nothing if it has none.
    fn folder(&self, path: &Path, files: Vec<(OsString, Metadata)>) -> Result<Option<Folder>> {
        let store = &self.snapshots.store;
        let stamps: Vec<_> = files
            .iter()
            .map(|(name, file)| Stamp::new(name, file, self.start))
            .collect();
        let mut unchanged = HashMap::new();
        if let Some(known) = self.known.folders.get(path) {
            if known.stamps == stamps && !stamps.contains(&Stamp::UNTRUSTED) {
                return Ok(Some(known.clone()));
            }
            unchanged.extend(
                known.stamps.iter().zip(
                    store
                        .listing(known.listing)
                        .unwrap_or_default()
                        .into_values(),
                ),
            );
            unchanged.remove(&Stamp::UNTRUSTED);
        }
        let mut listing = Listing::new();
        let mut listed = Vec::new();
        for ((name, metadata), stamp) in files.into_iter().zip(stamps) {
            let entry = match unchanged.get(&stamp) {
                Some(entry) => Some(*entry),
                None => {
                    if stamp != Stamp::UNTRUSTED {
                        let cost = metadata.len().max(OPENING_COST);
                        self.read_bytes.fetch_add(cost, Ordering::Relaxed);
                    }
                    self.intake
                        .put_entry(self.root, &path.join(&name), &metadata)?
                }
            };
            if let Some(entry) = entry {
                listing.insert(name.into(), entry);
                listed.push(stamp);
            }
        }
        if listing.is_empty() {
            return Ok(None);
        }
        Ok(Some(Folder {
            listing: self.intake.put(&tree::encode(&listing))?,
            stamps: listed,
        }))
    }
}
