//! Works out which paths may be written. Landlock can grant a folder but can't take back a part of it, so a
//! folder that holds something closed is granted piece by piece, around that part.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::caches::package_caches;
use crate::{
    base::path::resolve,
    config::{Host, SandboxConfig},
};

const DEVICES: [&str; 8] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// Each piece is a rule to build, and a shared /tmp can hold any number.
const MOST_PIECES: usize = 2000;

pub(super) struct Grants {
    pub paths: Vec<PathBuf>,
    /// Stands in for a temporary folder that could not be granted whole.
    pub private_temp: Option<TempDir>,
}

impl Grants {
    pub fn new(host: &Host, config: &SandboxConfig, writable: &[PathBuf]) -> io::Result<Self> {
        let writable: Vec<_> = writable.iter().map(|dir| resolve(dir)).collect();
        let state = resolve(&host.state_dir());
        let own = [
            host.config_dir(),
            host.cache_dir(),
            host.claude_dir(),
            host.home.join(".claude.json"),
        ];
        let mut closed: Vec<_> = own
            .iter()
            .map(|path| resolve(path))
            .chain([state.clone()])
            .collect();
        let mut paths: Vec<_> = DEVICES.map(PathBuf::from).into();
        let mut grant = |path: &Path, closed: &[PathBuf]| {
            if !path.starts_with(&state) {
                grant_around(path, closed, &mut paths);
            }
        };

        for dir in &writable {
            grant(dir, &closed);
            git_folder(dir).iter().for_each(|git| grant(git, &closed));
        }
        if !writable.iter().any(|dir| host.workspace.starts_with(dir)) {
            closed.push(host.workspace.clone());
            closed.extend(git_folder(&host.workspace));
        }
        for dir in &config.writable {
            let dir = Path::new(dir)
                .strip_prefix("~")
                .map_or_else(|_| host.workspace.join(dir), |rest| host.home.join(rest));
            // A rule needs something that exists. A folder that can't be made can't be written either.
            let _ = fs::create_dir_all(&dir);
            grant(&resolve(&dir), &closed);
        }

        closed.push(resolve(&host.home));
        package_caches(host)
            .iter()
            .for_each(|cache| grant(&resolve(cache), &closed));
        let temp = resolve(&host.workspace.join(host.var("TMPDIR").unwrap_or("/tmp")));
        let others = TEMPORARY
            .iter()
            .map(|dir| resolve(Path::new(dir)))
            .filter(|dir| *dir != temp);
        others
            .chain([temp.clone()])
            .for_each(|dir| grant(&dir, &closed));

        let private_temp = if paths.iter().any(|path| temp.starts_with(path)) {
            None
        } else {
            Some(
                tempfile::Builder::new()
                    .prefix("skillrun-")
                    .tempdir_in(&temp)?,
            )
        };
        paths.extend(private_temp.as_ref().map(|dir| dir.path().to_owned()));
        Ok(Self {
            paths,
            private_temp,
        })
    }
}

fn grant_around(path: &Path, closed: &[PathBuf], granted: &mut Vec<PathBuf>) {
    if !closed.iter().any(|closed| closed.starts_with(path)) {
        granted.push(path.to_owned());
    } else if !closed.iter().any(|closed| closed == path) {
        for entry in fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .take(MOST_PIECES)
        {
            // A rule on a link would grant whatever it points to.
            if entry
                .file_type()
                .is_ok_and(|kind| kind.is_dir() || kind.is_file())
            {
                grant_around(&entry.path(), closed, granted);
            }
        }
    }
}

/// Where git keeps its data for the checkout that holds `dir`. That is outside `dir` for a sub-folder, a
/// worktree and a submodule.
fn git_folder(dir: &Path) -> Option<PathBuf> {
    let is_repository = |dir: &Path| dir.join("HEAD").is_file() && dir.join("objects").is_dir();
    let link = dir
        .ancestors()
        .map(|dir| dir.join(".git"))
        .find_map(|git| Some((git.symlink_metadata().ok()?, git)));
    let folder = match link {
        Some((kind, git)) if kind.is_dir() => Some(git),
        Some((kind, git)) if kind.is_file() => linked_git_folder(&git),
        _ => None,
    };
    folder.filter(|folder| is_repository(folder))
}

/// A command can write a `.git` file, so it is believed only if the repository that it names agrees.
fn linked_git_folder(link: &Path) -> Option<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        let text = fs::read_to_string(file).ok()?;
        fs::canonicalize(file.parent()?.join(text.strip_prefix(prefix)?.trim())).ok()
    };
    let folder = follow(link, "gitdir:")?;
    if follow(&folder.join("gitdir"), "").is_some_and(|back| back == link) {
        let worktrees = folder
            .parent()
            .filter(|parent| parent.ends_with("worktrees"))?;
        return worktrees.parent().map(Path::to_owned);
    }
    let is_submodule = link
        .ancestors()
        .skip(2)
        .any(|dir| folder.starts_with(dir.join(".git/modules")));
    is_submodule.then_some(folder)
}
