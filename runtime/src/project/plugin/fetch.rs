//! Getting the files at a location. From git they are read as objects, never checked out, so no
//! attribute, filter or line-ending setting can run a command or change a byte.

use std::{
    ffi::OsStr,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use super::{
    PluginError, content,
    content::{Content, MAX_BYTES, MAX_FILES, Staged},
};
use crate::{
    base::{
        file::{create_parent, hex_hash},
        path::relative,
    },
    config::{Base, Host, Location, SourceError},
    system::process,
};

pub(super) struct Fetched {
    /// The same place, with the exact commit as its reference.
    pub location: Location,
    top: PathBuf,
    _scratch: Option<TempDir>,
}

impl Fetched {
    pub fn new(host: &Host, location: &Location) -> Result<Self, PluginError> {
        let mut exact = location.clone();
        let (top, scratch) = match &mut exact.base {
            Base::Folder(path) => (host.workspace.join(path), None),
            Base::Git { url, reference } => {
                let mirror = Mirror::open(host, url)?;
                let commit = mirror.commit(reference.as_deref().unwrap_or("HEAD"))?;
                let scratch = content::scratch(host)?;
                mirror.export(&commit, &location.subfolder, scratch.path())?;
                *reference = Some(commit);
                (scratch.path().to_owned(), Some(scratch))
            }
        };
        let fetched = Self {
            location: exact,
            top,
            _scratch: scratch,
        };
        if !fetched.path().is_dir() {
            return Err(SourceError::new(location, "there is no such folder").into());
        }
        Ok(fetched)
    }

    pub fn path(&self) -> PathBuf {
        self.top.join(&self.location.subfolder)
    }

    pub fn stage(&self, host: &Host) -> Result<Staged, PluginError> {
        Ok(Content::list(&self.path(), &self.top, None)?.stage(host)?)
    }
}

/// A bare repository in the cache with the commits that were fetched from one URL.
struct Mirror<'a> {
    host: &'a Host,
    url: &'a str,
    dir: PathBuf,
}

struct Blob {
    id: String,
    path: PathBuf,
    mode: String,
    size: u64,
}

const LINK_MODE: &str = "120000";

impl<'a> Mirror<'a> {
    fn open(host: &'a Host, url: &'a str) -> Result<Self, PluginError> {
        let dir = host.cache_dir().join("git").join(hex_hash(url, 32));
        let mirror = Self { host, url, dir };
        if !mirror.dir.join("HEAD").exists() {
            fs_err::create_dir_all(&mirror.dir)?;
            mirror.run(&["init", "--quiet", "--bare", "--template="])?;
        }
        Ok(mirror)
    }

    /// A commit that was fetched before needs no network.
    fn commit(&self, reference: &str) -> Result<String, PluginError> {
        let fetch = |depth, refspecs: &[&str]| {
            let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
            self.run(&[&fetch[..], &[depth, "--", self.url], refspecs].concat())
        };
        let is_commit = reference.len() >= 7 && reference.chars().all(|c| c.is_ascii_hexdigit());
        if is_commit && let Ok(commit) = self.resolve(reference) {
            return Ok(commit);
        }
        match fetch("--depth=1", &[reference]) {
            Ok(_) => self.resolve("FETCH_HEAD"),
            // Some servers hand out only the tips of branches and tags.
            Err(error) if is_commit => {
                fetch(
                    "--depth=2147483647",
                    &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"],
                )?;
                self.resolve(reference).map_err(|_| error)
            }
            Err(error) => Err(error),
        }
    }

    fn resolve(&self, name: &str) -> Result<String, PluginError> {
        let output = self.run(&["rev-parse", "--verify", &format!("{name}^{{commit}}")])?;
        Ok(String::from_utf8_lossy(&output).trim().to_owned())
    }

    fn export(&self, commit: &str, subfolder: &Path, to: &Path) -> Result<(), PluginError> {
        let mut blobs = self.blobs(commit)?;
        // A link may lead to any part of the repository.
        let on_the_way =
            |blob: &Blob| blob.path.starts_with(subfolder) || subfolder.starts_with(&blob.path);
        if !blobs
            .iter()
            .any(|blob| blob.mode == LINK_MODE && on_the_way(blob))
        {
            blobs.retain(on_the_way);
        }
        if blobs.len() > MAX_FILES || blobs.iter().map(|blob| blob.size).sum::<u64>() > MAX_BYTES {
            return Err(PluginError::TooLarge);
        }

        let mut git = self
            .git()
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let pipes = git
            .stdin
            .take()
            .zip(git.stdout.take())
            .ok_or_else(|| io::Error::other("git has no pipes"));
        let written = pipes.and_then(|(requests, replies)| {
            write_blobs(&blobs, requests, BufReader::new(replies), to)
        });
        git.wait()?;
        Ok(written?)
    }

    fn blobs(&self, commit: &str) -> Result<Vec<Blob>, PluginError> {
        let listing = self.run(&["ls-tree", "-r", "-l", "-z", commit])?;
        let mut blobs = Vec::new();
        for line in listing.split(|byte| *byte == 0) {
            let Some(tab) = line.iter().position(|byte| *byte == b'\t') else {
                continue;
            };
            let facts = String::from_utf8_lossy(&line[..tab]);
            let path = OsStr::from_bytes(&line[tab + 1..]);
            let [mode, "blob", id, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else {
                continue;
            };
            let path = relative(path).ok_or_else(|| {
                PluginError::invalid(self.url, format!("the path {path:?} leaves the repository"))
            })?;
            blobs.push(Blob {
                id: id.into(),
                path,
                mode: mode.into(),
                size: size.parse().unwrap_or(MAX_BYTES + 1),
            });
        }
        Ok(blobs)
    }

    fn git(&self) -> Command {
        let mut git = process::git(self.host, &self.dir);
        git.env("GIT_DIR", &self.dir)
            .env("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh");
        for setting in [
            "gc.auto=0",
            "maintenance.auto=false",
            "http.lowSpeedLimit=1",
            "http.lowSpeedTime=60",
        ] {
            git.args(["-c", setting]);
        }
        git
    }

    fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, PluginError> {
        let failed = |cause| PluginError::Git {
            url: self.url.to_owned(),
            cause,
        };
        let output = self
            .git()
            .args(arguments)
            .output()
            .map_err(|error| failed(format!("git can't be run: {error}")))?;
        if !output.status.success() {
            return Err(failed(
                String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            ));
        }
        Ok(output.stdout)
    }
}

/// Links are made last, once every folder exists, so that nothing is written through one.
fn write_blobs(
    blobs: &[Blob],
    mut requests: impl Write,
    mut replies: impl BufRead,
    to: &Path,
) -> io::Result<()> {
    let mut links = Vec::new();
    for blob in blobs {
        writeln!(requests, "{}", blob.id)?;
        replies.skip_until(b'\n')?;
        let mut bytes = vec![0; blob.size as usize];
        Read::read_exact(&mut replies, &mut bytes)?;
        replies.skip_until(b'\n')?;
        let path = to.join(&blob.path);
        if blob.mode == LINK_MODE {
            create_parent(&path)?;
            links.push((bytes, path));
        } else {
            content::write_file(&path, &bytes, blob.mode == "100755")?;
        }
    }
    links.iter().try_for_each(|(target, path)| {
        fs_err::os::unix::fs::symlink(OsStr::from_bytes(target), path)
    })
}
