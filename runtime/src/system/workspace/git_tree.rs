//! The files of a commit or of the index. There may be very many, so they stay in the form in which git lists them.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

#[derive(Default)]
pub(crate) struct GitTree {
    listed: Vec<u8>,
    /// In git's order, which is that of the paths' bytes.
    records: Vec<Record>,
}

/// Words, a tab and a path.
struct Record {
    start: usize,
    path: Range<usize>,
}

/// A file or a submodule.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GitEntry<'a> {
    pub path: &'a Path,
    pub mode: Mode,
    pub id: &'a str,
    /// What the index says of it, as `git ls-files -v` prints that.
    pub tag: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    File,
    Executable,
    Link,
    Submodule,
}

impl GitTree {
    /// Reads `git ls-tree -r -z`, whose words are mode, type and id, or `git ls-files --stage -v -z`, whose words are
    /// tag, mode and id.
    pub(super) fn parse(listed: Vec<u8>) -> Self {
        let mut next = 0;
        let record = |end: usize| {
            let start = std::mem::replace(&mut next, end + 1);
            let path = start + memchr::memchr(b'\t', &listed[start..end])? + 1..end;
            Some(Record { start, path })
        };
        Self {
            records: memchr::memchr_iter(0, &listed).filter_map(record).collect(),
            listed,
        }
    }

    pub fn get(&self, path: &Path) -> Option<GitEntry<'_>> {
        // Git lists an untracked repository with a slash at its end.
        let path = path.components().as_path().as_os_str().as_bytes();
        let found = self
            .records
            .binary_search_by_key(&path, |record| &self.listed[record.path.clone()]);
        Some(self.entry(&self.records[found.ok()?]))
    }

    pub fn entries(&self) -> impl Iterator<Item = GitEntry<'_>> {
        self.records.iter().map(|record| self.entry(record))
    }

    /// The paths that only one has, or whose mode or content differs.
    pub fn differing(&self, other: &Self) -> BTreeSet<PathBuf> {
        let mut theirs = other.entries().peekable();
        let mut found = BTreeSet::new();
        for our in self.entries() {
            let path = our.path.as_os_str();
            while let Some(their) = theirs.next_if(|their| their.path.as_os_str() < path) {
                found.insert(their.path.into());
            }
            let their = theirs.next_if(|their| their.path.as_os_str() == path);
            if their.is_none_or(|their| (their.mode, their.id) != (our.mode, our.id)) {
                found.insert(our.path.into());
            }
        }
        found.extend(theirs.map(|their| their.path.into()));
        found
    }

    fn entry(&self, record: &Record) -> GitEntry<'_> {
        let words = &self.listed[record.start..record.path.start - 1];
        let mut words = str::from_utf8(words).unwrap_or_default().split(' ');
        let (tag, mode, id) = match [(); 3].map(|()| words.next().unwrap_or_default()) {
            [mode, "blob" | "commit", id] => ("", mode, id),
            [tag, mode, id] => (tag, mode, id),
        };
        GitEntry {
            path: OsStr::from_bytes(&self.listed[record.path.clone()]).as_ref(),
            mode: match mode {
                "100755" => Mode::Executable,
                "120000" => Mode::Link,
                "160000" => Mode::Submodule,
                _ => Mode::File,
            },
            id,
            tag,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_commit_and_the_index_compare_whatever_their_names() {
        let folder = tempfile::tempdir().unwrap();
        let sh = |script: &str| {
            let mut shell = Command::new("sh");
            shell.env_clear().env("PATH", env!("PATH"));
            let output = shell.args(["-ec", script]).current_dir(&folder).output();
            GitTree::parse(output.unwrap().stdout)
        };
        let commit = sh(
            "git init -q; mkdir a; touch a/b a.b a-b a0 'a\tb' é z; git add .; git ls-tree -rz $(git write-tree)",
        );
        let index =
            sh("rm a-b; touch a/a zz; chmod +x a.b; echo >é; git add .; git ls-files --stage -vz");

        let expected = BTreeSet::from(["a-b", "a.b", "a/a", "zz", "é"].map(PathBuf::from));
        assert_eq!(commit.differing(&index), expected);
        assert_eq!(index.differing(&commit), expected);
        assert_eq!(commit.entries().count(), 7);
        assert!(commit.entries().all(|it| commit.get(it.path).is_some()));
        assert!(commit.get("a".as_ref()).is_none());
    }
}
