//! Which paths a sandboxed command may write and read, in terms that any system can enforce.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use super::{caches::package_caches, git_folder::git_folder, logins};
use crate::{
    base::path::{is_under, resolve, resolve_all},
    config::{Host, SandboxConfig},
};

pub(crate) const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// A file or a folder, less some of what it holds. Its paths hold no links.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Region {
    pub root: PathBuf,
    pub except: Vec<PathBuf>,
}

impl Region {
    fn new<'a>(root: &Path, closed: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let inside = closed.into_iter().filter(|path| path.starts_with(root));
        Self {
            root: root.to_owned(),
            except: inside.cloned().collect(),
        }
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.starts_with(&self.root) && !is_under(path, &self.except)
    }
}

/// What a sandbox's limits are worked out from.
pub(super) struct Layout {
    pub host: Host,
    pub config: SandboxConfig,
    working_dirs: Vec<PathBuf>,
    /// What [`Self::writable`] first gave.
    granted: OnceLock<Vec<Root>>,
    login_places: OnceLock<Vec<PathBuf>>,
}

/// A region's root and its inode. A rule doesn't pass to a new folder of the same name.
type Root = (PathBuf, Option<u64>);

/// Whether this system can keep `path` from commands that may write `working_dirs`. Landlock can only grant, so
/// to close a part of a folder, it would have to refuse every new file in that folder too.
pub fn can_close(path: &Path, working_dirs: &[PathBuf]) -> bool {
    let path = resolve(path);
    let holds_it = |dir: &PathBuf| path.starts_with(dir) && path != *dir;
    cfg!(target_os = "macos") || !working_dirs.iter().any(holds_it)
}

impl Layout {
    pub fn new(host: &Host, config: &SandboxConfig, working_dirs: &[PathBuf]) -> Self {
        Self {
            host: host.clone(),
            config: config.clone(),
            working_dirs: resolve_all(working_dirs),
            granted: OnceLock::new(),
            login_places: OnceLock::new(),
        }
    }

    /// The folder that commands make their temporary files in.
    pub fn temp_dir(&self) -> PathBuf {
        let named = self.host.var("TMPDIR").unwrap_or("/tmp");
        resolve(&self.host.workspace.join(named))
    }

    /// Whether a folder to write in has been added or replaced since the rules were made.
    pub fn is_outdated(&self) -> bool {
        let granted = self.granted.get();
        granted.is_some_and(|granted| *granted != roots(&self.writable()))
    }

    /// What may be written. Makes the configured folders and the package caches that are missing.
    pub fn writable(&self) -> Vec<Region> {
        let host = &self.host;
        let state = resolve(&host.state_dir());
        let mut never = self.closable(&self.config.denied.writes);
        never.push(state);
        let mut closed = resolve_all(&[
            host.config_dir(),
            host.cache_dir(),
            host.claude_dir(),
            host.home.join(".claude.json"),
        ]);
        closed.extend(never.iter().cloned());
        let mut regions = Vec::new();
        let mut open = |path: &Path, closed: &[PathBuf]| {
            let is_new = !regions.iter().any(|region: &Region| region.root == path);
            if is_new && !is_under(path, &never) {
                regions.push(Region::new(path, closed));
            }
        };

        for dir in &self.working_dirs {
            open(dir, &closed);
            git_folder(dir).iter().for_each(|git| open(git, &closed));
        }
        if !is_under(&host.workspace, &self.working_dirs) {
            closed.push(host.workspace.clone());
            closed.extend(git_folder(&host.workspace));
        }
        // What may not be read may not be moved to where it could be, either.
        closed.extend(self.closable(&self.config.denied.reads));
        for dir in self.configured(&self.config.writable) {
            // A rule needs something that exists. A folder that can't be made can't be written either.
            let _ = fs::create_dir_all(&dir);
            open(&dir, &closed);
        }

        closed.push(resolve(&host.home));
        let mut shared = package_caches(host);
        shared.extend(TEMPORARY.map(PathBuf::from));
        shared.push(self.temp_dir());
        for dir in resolve_all(&shared) {
            open(&dir, &closed);
        }
        self.granted.get_or_init(|| roots(&regions));
        regions
    }

    /// Where the logins are now. A step may make one.
    pub fn logins(&self) -> Vec<PathBuf> {
        let places = self
            .login_places
            .get_or_init(|| logins::places(&self.host).collect());
        let stored = places.iter().filter(|path| path.exists());
        stored.map(|path| resolve(path)).collect()
    }

    /// What may be read, by a command that is also given `opened`. One of `logins` for which `is_closable` is
    /// false stays readable.
    pub fn readable(
        &self,
        logins: &[PathBuf],
        opened: &[PathBuf],
        is_closable: impl Fn(&Path) -> bool,
    ) -> Vec<Region> {
        let host = &self.host;
        let denied = self.closable(&self.config.denied.reads);
        let mut open = self.configured(&self.config.readable);
        open.extend(resolve_all(opened));

        let mut closed = logins.to_vec();
        closed.push(resolve(&host.state_dir()));
        closed.retain(|path| is_closable(path) && !is_under(path, &open));
        open.extend(resolve_all(&logins::public_parts(host)));
        open.extend(self.working_dirs.iter().cloned());
        open.push(host.workspace.clone());
        open.retain(|path| !is_under(path, &denied));
        open.extend(resolve_all(&self.config.denied.reads_except));

        closed.extend(denied);
        let everything = Region::new(Path::new("/"), &closed);
        let reopened = open
            .iter()
            .map(|root| Region::new(root, closed.iter().filter(|path| *path != root)));
        [everything].into_iter().chain(reopened).collect()
    }

    fn configured(&self, paths: &[String]) -> Vec<PathBuf> {
        let locate = |path: &String| resolve(&self.host.locate(path, &self.host.workspace));
        paths.iter().map(locate).collect()
    }

    /// The others stop the run before it starts, unless the user has waived them.
    fn closable(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let mut paths = resolve_all(paths);
        paths.retain(|path| can_close(path, &self.working_dirs));
        paths
    }
}

fn roots(regions: &[Region]) -> Vec<Root> {
    let inode = |path: &Path| path.metadata().ok().map(|it| it.ino());
    let roots = regions.iter().map(|region| &region.root);
    roots.map(|root| (root.clone(), inode(root))).collect()
}
