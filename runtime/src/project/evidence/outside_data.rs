//! The data that a model left outside the workspace's files, as in a temporary folder.
//!
//! Other programs write there too, so only a file that the diff or the model names is watched. Its access time tells
//! whether the suite reads it, in any language.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, File, FileTimes},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{SystemTime, UNIX_EPOCH},
};

use regex::Regex;
use tempfile::TempDir;

use super::{
    bench::Bench,
    ignored::{is_cached, is_never_hidden},
    layout::is_lock_file,
    outside::{PATH, is_written},
    text::regex,
};
use crate::{
    base::{file::create_parent, path::entries},
    record::Failure,
    system::sandbox::TEMPORARY,
};

static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r#"["'`/][\w.-]+["'`/]"#));

/// A file that is watched during a run of the suite.
pub(super) struct Watched {
    path: PathBuf,
    modified: SystemTime,
    /// It has something to read, and its file system keeps access times. If not, it is taken to be read.
    shows_reads: bool,
}

impl Watched {
    fn start(path: PathBuf) -> io::Result<Self> {
        let mut file = File::open(&path)?;
        let unread = FileTimes::new().set_accessed(UNIX_EPOCH);
        file.set_times(unread)?;
        let has_content = file.read(&mut [0])? > 0;
        let metadata = file.metadata()?;
        file.set_times(unread)?;
        Ok(Self {
            path,
            modified: metadata.modified()?,
            shows_reads: has_content && metadata.accessed()? != UNIX_EPOCH,
        })
    }

    /// Its path, if the suite read it as the model left it.
    pub fn into_read(self) -> Option<PathBuf> {
        let file = self.path.metadata().ok()?;
        let was_read = !self.shows_reads || file.accessed().ok()? != UNIX_EPOCH;
        (was_read && file.modified().ok()? == self.modified).then_some(self.path)
    }
}

/// Temporary files, which are out of the suite's sight until this is dropped. They keep their paths below `folder`,
/// where they stay if the run is killed.
pub(super) struct SetAside {
    folder: PathBuf,
    files: Vec<PathBuf>,
}

impl SetAside {
    /// None if there is no file, or one that can't safely be moved.
    pub fn new(bench: &Bench, files: &BTreeSet<PathBuf>) -> Option<Self> {
        if files.is_empty() || !files.iter().all(|file| is_temporary(bench, file)) {
            return None;
        }
        let temporary = bench.context.driver.scratch().parent()?;
        let folder = TempDir::with_prefix_in("skillrun-aside-", temporary).ok()?;
        let mut aside = Self {
            folder: folder.keep(),
            files: Vec::new(),
        };
        for file in files {
            move_file(file, &aside.place(file)).ok()?;
            aside.files.push(file.clone());
        }
        Some(aside)
    }

    fn place(&self, file: &Path) -> PathBuf {
        self.folder.join(file.strip_prefix("/").unwrap_or(file))
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        let mut are_back = true;
        for file in &self.files {
            are_back &= move_file(&self.place(file), file).is_ok();
        }
        if are_back {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    create_parent(to)?;
    fs::rename(from, to)
}

fn temporary_folders(bench: &Bench) -> impl Iterator<Item = PathBuf> {
    let own = bench.context.snapshots.host.var("TMPDIR");
    TEMPORARY.into_iter().chain(own).flat_map(fs::canonicalize)
}

fn is_temporary(bench: &Bench, path: &Path) -> bool {
    !path.starts_with(bench.root()) && temporary_folders(bench).any(|it| path.starts_with(it))
}

pub(super) fn watch(bench: &Bench) -> Result<Vec<Watched>, Failure> {
    if !bench.activity().has_begun() {
        return Ok(Vec::new());
    }
    let edits = bench.edits()?;
    let mut names = HashSet::new();
    for edit in edits.iter().filter(|edit| !is_lock_file(&edit.path)) {
        let text = bench.context.snapshots.text(edit.to)?.unwrap_or_default();
        let paths = PATH.find_iter(&text).chain(QUOTED.find_iter(&text));
        let parts = paths.flat_map(|path| path.as_str().split(['/', '"', '\'', '`']));
        names.extend(parts.map(String::from));
    }
    let is_out_of_reach = |file: &Path| match file.strip_prefix(bench.root()) {
        // Git's own files and built programs have no extension.
        Ok(inside) => {
            inside.extension().is_some()
                && (is_cached(inside) || is_never_hidden(bench.root(), inside))
                && edits.iter().all(|edit| edit.path != inside)
        }
        Err(_) => true,
    };
    let files = named_files(bench, &names).into_iter();
    // Only by setting it aside can an empty file be shown to matter.
    let can_tell = |file: &Path| {
        let metadata = file.metadata();
        metadata.is_ok_and(|it| it.is_file() && (it.len() > 0 || is_temporary(bench, file)))
    };
    let files = files.filter(|file| is_out_of_reach(file) && can_tell(file));
    Ok(files.flat_map(Watched::start).collect())
}

/// The files that a model wrote, and that these names lead to from where a program's paths begin.
fn named_files(bench: &Bench, names: &HashSet<String>) -> Vec<PathBuf> {
    let activity = bench.activity();
    let is_separator = |c: char| !c.is_alphanumeric() && !"_.-".contains(c);
    let words = activity
        .subjects
        .iter()
        .flat_map(|it| it.split(is_separator));
    let words: HashSet<_> = words.collect();
    let starts = bench
        .root()
        .ancestors()
        .chain([&*bench.context.snapshots.host.home]);
    let mut seen: BTreeSet<_> = starts.flat_map(Path::canonicalize).collect();
    seen.extend(temporary_folders(bench));
    let mut pending: Vec<_> = seen.iter().map(|folder| (folder.clone(), false)).collect();
    let mut files = Vec::new();
    while let Some((folder, is_own)) = pending.pop() {
        // The source may compute a name, but the call that wrote the file has spelt it.
        let takes_words = is_temporary(bench, &folder);
        for entry in entries(&folder) {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_named = names.contains(&name) || takes_words && words.contains(&*name);
            let path = (is_own || is_named).then(|| entry.path().canonicalize());
            let Some(Ok(path)) = path else { continue };
            if !path.is_dir() {
                files.extend(is_written(bench, &path).then_some(path));
            } else if is_named && seen.insert(path.clone()) {
                // The names of the files in a folder of its own may be computed.
                let is_own = !path.starts_with(bench.root())
                    && path.metadata().is_ok_and(|it| activity.touched(&it));
                pending.push((path, is_own));
            }
        }
    }
    files
}
