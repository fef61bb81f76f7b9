//! The one pattern dialect of skills.
//!
//! A pattern starts at the workspace root. `*` and `?` stay inside one name, `**` crosses folders, and
//! `[a-z]` and `{a,b}` work as in a shell. A pattern that matches a folder matches all that it holds.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use globset::{Glob, GlobBuilder, GlobSet};

/// A pattern that is not valid, and why.
#[derive(Debug, thiserror::Error)]
#[error("the pattern `{pattern}` is not valid: {reason}")]
pub struct PatternError {
    pattern: String,
    reason: String,
}

type Result<T> = std::result::Result<T, PatternError>;

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];
const MAX_ALTERNATIVES: usize = 1024;

/// A list of path patterns, compiled.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<Pattern>,
    /// The patterns with wildcards.
    wild: GlobSet,
    /// For each glob of `wild`, its index in `patterns`.
    owners: Vec<usize>,
    /// Every leading part of a pattern with wildcards that ends in a spelled-out name.
    named: GlobSet,
}

#[derive(Clone, Debug)]
struct Pattern {
    written: String,
    /// The pattern read as a plain path, so that `app/[id].tsx` also matches the file of that name.
    literal: PathBuf,
    /// The folder before the first wildcard.
    base: PathBuf,
    /// How far below `base` a match can be.
    depth: usize,
}

impl Globs {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut globs = Self::default();
        let mut wild = Vec::new();
        let mut named = Vec::new();
        for written in patterns {
            for alternative in alternatives(written)? {
                let names = names_of(written, &alternative)?;
                let fixed = names
                    .iter()
                    .take_while(|name| !name.contains(WILDCARDS))
                    .count();
                if fixed < names.len() {
                    wild.push(compile(written, &names)?);
                    globs.owners.push(globs.patterns.len());
                }
                for end in (fixed..names.len()).filter(|&end| is_spelled_out(names[end])) {
                    named.push(compile(written, &names[..=end])?);
                }
                globs.patterns.push(Pattern {
                    written: written.clone(),
                    literal: names.iter().collect(),
                    base: names[..fixed].iter().collect(),
                    depth: if names.contains(&"**") {
                        usize::MAX
                    } else {
                        names.len() - fixed
                    },
                });
            }
        }
        let failed = |error: globset::Error| invalid(&patterns.join(", "), error.kind());
        globs.wild = GlobSet::new(wild).map_err(failed)?;
        globs.named = GlobSet::new(named).map_err(failed)?;
        Ok(globs)
    }

    pub fn is_match(&self, relative: &Path) -> bool {
        self.matching(relative).is_some()
    }

    /// Whether any file or folder matches, ignored or not.
    pub fn any_exists(&self, root: &Path) -> bool {
        self.patterns.iter().any(|pattern| {
            root.join(&pattern.literal).exists()
                || pattern.depth > 0 && self.exists_below(root, pattern)
        })
    }

    /// Whether any file matches, ignored or not, outside the folders that `is_skipped` picks.
    pub(crate) fn any_file_exists(&self, root: &Path, is_skipped: fn(&Path) -> bool) -> bool {
        self.files(root, is_skipped).next().is_some()
    }

    /// The files that match, ignored or not, outside the folders that `is_skipped` picks.
    pub(crate) fn files(
        &self,
        root: &Path,
        is_skipped: fn(&Path) -> bool,
    ) -> impl Iterator<Item = PathBuf> {
        let bases: BTreeSet<_> = self.bases().collect();
        let entries = bases.into_iter().flat_map(move |base| {
            let mut walk = ignore::WalkBuilder::new(root.join(base));
            walk.standard_filters(false).filter_entry(move |entry| {
                entry.file_name() != ".git" && !is_skipped(entry.path())
            });
            walk.build().flatten()
        });
        entries.filter_map(move |entry| {
            let path = entry.path().strip_prefix(root).ok()?;
            (self.is_match(path) && entry.path().is_file()).then(|| path.to_owned())
        })
    }

    /// The pattern, as written, that matches the path or a folder above it.
    pub(crate) fn matching(&self, relative: &Path) -> Option<&str> {
        let literal = self
            .patterns
            .iter()
            .find(|pattern| relative.starts_with(&pattern.literal));
        let wild = || {
            let index = self_and_parents(relative)
                .find_map(|path| self.wild.matches(path).first().copied())?;
            self.patterns.get(self.owners[index])
        };
        literal
            .or_else(wild)
            .map(|pattern| pattern.written.as_str())
    }

    /// Whether a pattern spells out this very name, in whole or in part, rather than reaching it through `*` or `**`.
    pub(crate) fn names(&self, relative: &Path) -> bool {
        self.bases().any(|base| base.starts_with(relative)) || self.named.is_match(relative)
    }

    /// The paths that the patterns give before their first wildcard.
    pub(crate) fn bases(&self) -> impl Iterator<Item = &Path> {
        self.patterns.iter().map(|pattern| pattern.base.as_path())
    }

    fn exists_below(&self, root: &Path, pattern: &Pattern) -> bool {
        let mut walk = ignore::WalkBuilder::new(root.join(&pattern.base));
        walk.standard_filters(false)
            .max_depth(Some(pattern.depth))
            .filter_entry(|entry| entry.file_name() != ".git");
        let mut below = walk.build().flatten().filter(|entry| entry.depth() > 0);
        below.any(|entry| {
            entry
                .path()
                .strip_prefix(root)
                .is_ok_and(|path| self.wild.is_match(path))
        })
    }
}

/// A relative path and the folders above it, nearest first, without the root.
pub(crate) fn self_and_parents(relative: &Path) -> impl Iterator<Item = &Path> {
    relative
        .ancestors()
        .filter(|path| !path.as_os_str().is_empty())
}

fn is_spelled_out(name: &str) -> bool {
    name.contains(|c| !matches!(c, '*' | '?' | '.'))
}

fn names_of<'a>(written: &str, pattern: &'a str) -> Result<Vec<&'a str>> {
    let names: Vec<_> = pattern
        .split('/')
        .filter(|name| !matches!(*name, "" | "."))
        .collect();
    let fault = if pattern.is_empty() {
        "it is empty"
    } else if pattern.starts_with('/') || pattern.starts_with("~/") || names.contains(&"..") {
        "write it from the workspace root, with no leading `/` and no `..`"
    } else if pattern.starts_with('!') {
        "patterns can't be negated; list what should match"
    } else {
        return Ok(names);
    };
    Err(invalid(written, fault))
}

/// Expands `{a,b}`, so that the rest can look at a pattern one name at a time.
fn alternatives(written: &str) -> Result<Vec<String>> {
    let mut pending = vec![written.to_owned()];
    let mut done = Vec::new();
    while let Some(pattern) = pending.pop() {
        let innermost = pattern.match_indices('}').find_map(|(close, _)| {
            let open = pattern[..close].rfind('{')?;
            let inside = &pattern[open + 1..close];
            (inside.contains(',') && !inside.contains('}'))
                .then(|| (&pattern[..open], inside, &pattern[close + 1..]))
        });
        match innermost {
            Some((head, inside, tail)) => {
                pending.extend(inside.split(',').map(|one| format!("{head}{one}{tail}")))
            }
            None => done.push(pattern),
        }
        if pending.len() + done.len() > MAX_ALTERNATIVES {
            return Err(invalid(
                written,
                format!("it has more than {MAX_ALTERNATIVES} alternatives"),
            ));
        }
    }
    Ok(done)
}

fn compile(written: &str, names: &[&str]) -> Result<Glob> {
    GlobBuilder::new(&names.join("/"))
        .literal_separator(true)
        .build()
        .map_err(|error| invalid(written, error.kind()))
}

fn invalid(pattern: &str, reason: impl ToString) -> PatternError {
    PatternError {
        pattern: pattern.to_owned(),
        reason: reason.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn globs(pattern: &str) -> Globs {
        Globs::new(&[pattern.to_owned()]).unwrap()
    }

    #[test]
    fn patterns_start_at_the_root_and_cover_what_a_folder_holds() {
        for (pattern, path, expected) in [
            ("tests/**", "tests/a/b.py", true),
            ("tests", "tests/a/b.py", true),
            ("./tests/", "tests/b.py", true),
            ("tests", "tests2/b.py", false),
            ("tests", "src/tests/b.py", false),
            ("*.md", "docs/a.md", false),
            ("**/*.md", "a.md", true),
            ("crates/*", "crates/a/src/lib.rs", true),
            ("{src,lib/{a,b}}/*.rs", "lib/b/x.rs", true),
            ("app/[id].tsx", "app/[id].tsx", true),
            (".", "anything/at/all", true),
        ] {
            assert_eq!(
                globs(pattern).is_match(Path::new(path)),
                expected,
                "{pattern} on {path}"
            );
        }
    }

    #[test]
    fn a_bare_wildcard_names_nothing() {
        for (pattern, path, expected) in [
            ("dist/**", "dist", true),
            (".env*", ".env.local", true),
            ("**/dist/**", "web/dist", true),
            ("{dist,build/out}/**", "build", true),
            ("tests/**", "tests/__pycache__", false),
            ("tests/*", "tests/out.log", false),
            ("**/*.pem", "node_modules", false),
        ] {
            assert_eq!(
                globs(pattern).names(Path::new(path)),
                expected,
                "{pattern} on {path}"
            );
        }
    }

    #[test]
    fn patterns_that_could_never_match_are_refused() {
        for pattern in [
            "",
            "/etc/passwd",
            "../x",
            "!tests/new",
            "a[",
            &"{a,b}".repeat(20),
        ] {
            assert!(Globs::new(&[pattern.to_owned()]).is_err(), "{pattern}");
        }
    }

    #[test]
    fn existence_is_looked_up_on_disk() {
        let dir = tempfile::tempdir().unwrap();
        fs_err::create_dir_all(dir.path().join("dist/empty")).unwrap();
        fs_err::write(dir.path().join("dist/app.js"), "").unwrap();
        for (pattern, expected) in [
            ("dist", true),
            ("dist/*.js", true),
            ("**/*.js", true),
            ("*.js", false),
            ("dist/empty/**", false),
        ] {
            assert_eq!(globs(pattern).any_exists(dir.path()), expected, "{pattern}");
        }
    }
}
