//! The places that a call names, and the gitignore-style patterns of rules.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use crate::base::{
    path::{entries, normalize, resolve},
    wildcard::Wildcard,
};

/// How many folder entries one shell glob may look at.
const MAX_ENTRIES: usize = 5000;

/// An absolute path, before and after its links are followed.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub written: PathBuf,
    pub real: PathBuf,
}

impl Place {
    pub fn of(path: &Path) -> Self {
        Self {
            written: normalize(path),
            real: resolve(path),
        }
    }

    /// For a path that is known to hold no link.
    pub fn resolved(path: PathBuf) -> Self {
        Self {
            written: path.clone(),
            real: path,
        }
    }

    pub fn both(&self) -> impl Iterator<Item = &Path> {
        [self.real.as_path()]
            .into_iter()
            .chain(Some(self.written.as_path()).filter(|written| *written != self.real))
    }
}

/// What a shell glob matches now. `None` if that is too much to look through.
pub fn expand(pattern: &Path) -> Option<Vec<PathBuf>> {
    let mut paths = vec![PathBuf::new()];
    let mut budget = MAX_ENTRIES;
    for component in pattern.components() {
        let text = component.as_os_str().to_string_lossy();
        if !text.contains(['*', '?', '[']) {
            paths.iter_mut().for_each(|path| path.push(component));
            continue;
        }
        // Classes such as `[[:alpha:]]` are beyond the matcher.
        (!["[:", "[=", "[."].iter().any(|class| text.contains(class))).then_some(())?;
        let segment = Segment::new(&text);
        let mut matches = Vec::new();
        for dir in &paths {
            let entries = entries(dir).map(|entry| entry.file_name());
            // Old versions of bash let `.*` match `..`.
            for name in entries.chain(["..".into()]) {
                budget = budget.checked_sub(1)?;
                let shown = name.to_string_lossy();
                if (text.starts_with('.') || !shown.starts_with('.')) && segment.matches(&shown) {
                    matches.push(dir.join(&name));
                }
            }
        }
        paths = matches;
    }
    Some(paths)
}

/// A pattern for one name in a path.
#[derive(Debug, Clone)]
pub enum Segment {
    /// `**`
    Folders,
    Stars(Wildcard),
    /// It has `?`, `[…]` or `{…}`. Compiling it is slow, so that waits until it is needed.
    Glob(String, OnceLock<Option<globset::GlobMatcher>>),
}

impl Segment {
    pub fn new(text: &str) -> Self {
        match text {
            "**" => Self::Folders,
            _ if text.contains(['?', '[', '{', '}']) => Self::Glob(text.into(), OnceLock::new()),
            _ => Self::Stars(Wildcard::new(text)),
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Folders => true,
            Self::Stars(wildcard) => wildcard.matches(name),
            Self::Glob(text, matcher) => {
                let compile = || {
                    (text.len() <= 255)
                        .then(|| globset::Glob::new(text).ok())?
                        .map(|glob| glob.compile_matcher())
                };
                // Route folders such as `[id]` are meant literally.
                text == name
                    || matcher
                        .get_or_init(compile)
                        .as_ref()
                        .is_some_and(|matcher| matcher.is_match(name))
            }
        }
    }
}

/// The folder that a path pattern starts from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Anchor {
    /// `//p`
    Absolute,
    /// `~/p`
    Home,
    /// `/p`: the folder that the rule's file speaks for.
    Source,
    /// `./p` or `a/p`
    Workspace,
    /// A bare name, at any depth.
    Anywhere,
}

/// The pattern inside a `Read(…)` or `Edit(…)` rule.
#[derive(Debug, Clone)]
pub struct PathPattern {
    pub anchor: Anchor,
    /// The pattern without its anchor.
    pub glob: String,
    /// The leading names that have no wildcard, and the rest.
    fixed: PathBuf,
    open: Vec<Segment>,
    all: Vec<Segment>,
    /// Where `fixed` leads, for a pattern that starts outside the workspace.
    real: OnceLock<PathBuf>,
}

impl PathPattern {
    pub fn new(text: &str) -> Self {
        let prefixes = [
            ("//", Anchor::Absolute),
            ("~/", Anchor::Home),
            ("/", Anchor::Source),
            ("./", Anchor::Workspace),
        ];
        let bare = !text.trim_end_matches('/').contains('/') && !matches!(text, "." | "..");
        let mut prefixes = prefixes.into_iter();
        let (anchor, glob) = match prefixes.find(|(prefix, _)| text.starts_with(prefix)) {
            Some((prefix, anchor)) => (anchor, &text[prefix.len()..]),
            None if bare => (Anchor::Anywhere, text),
            None => (Anchor::Workspace, text),
        };
        let names: Vec<_> = glob.split('/').filter(|name| !name.is_empty()).collect();
        let has_wildcard = |name: &&str| name.contains(['*', '?', '[', '{', '\\']);
        let first_open = names.iter().position(has_wildcard);
        let (fixed, open) = names.split_at(first_open.unwrap_or(names.len()));
        let segments = |names: &[&str]| names.iter().copied().map(Segment::new).collect();
        // As a deny rule, `src/**` floats too, which `./src/**` doesn't.
        let floats = anchor == Anchor::Anywhere
            || anchor == Anchor::Home
            || glob == text && names.len() == 2 && names[1] == "**";
        let all = if floats {
            segments(&[&["**"], &names[..]].concat())
        } else {
            Vec::new()
        };
        Self {
            anchor,
            glob: glob.into(),
            fixed: fixed.iter().collect(),
            open: segments(open),
            all,
            real: OnceLock::new(),
        }
    }

    /// Whether it matches the path or a folder above it, starting from `base`.
    pub fn covers(&self, base: &Path, path: &Path) -> bool {
        let below = |dir: &Path| {
            path.strip_prefix(dir)
                .is_ok_and(|rest| matches(&self.open, rest, true))
        };
        match self.anchor {
            Anchor::Anywhere => self.covers_at_any_depth(base, path),
            Anchor::Absolute | Anchor::Home => {
                let dir = normalize(&base.join(&self.fixed));
                below(&dir) || below(self.real.get_or_init(|| resolve(&dir)))
            }
            _ if self.fixed.starts_with("..") || self.fixed.starts_with(".") => {
                below(&normalize(&base.join(&self.fixed)))
            }
            _ => path
                .strip_prefix(base)
                .and_then(|rest| rest.strip_prefix(&self.fixed))
                .is_ok_and(|rest| matches(&self.open, rest, true)),
        }
    }

    /// Whether one of its parts is this name, or a glob for it that is more than stars.
    pub fn spells(&self, name: &str) -> bool {
        self.glob
            .split('/')
            .any(|part| part.contains(char::is_alphanumeric) && Segment::new(part).matches(name))
    }

    pub fn covers_at_any_depth(&self, base: &Path, path: &Path) -> bool {
        !self.all.is_empty()
            && path
                .strip_prefix(base)
                .is_ok_and(|rest| matches(&self.all, rest, true))
    }
}

/// With `or_below`, the pattern may end before the path does.
pub fn matches(pattern: &[Segment], path: &Path, or_below: bool) -> bool {
    let text = path.to_string_lossy();
    let mut names = text.split('/').filter(|name| !name.is_empty());
    // The last name rules out most patterns, with no backtracking.
    if !or_below
        && let (Some(last), Some(name)) = (pattern.last(), names.clone().next_back())
        && !last.matches(name)
    {
        return false;
    }
    // Where to go on from if the last `**` has to take one more name.
    let mut at = 0;
    let mut retry = None;
    loop {
        match pattern.get(at) {
            Some(Segment::Folders) => {
                at += 1;
                retry = Some((at, names.clone()));
                continue;
            }
            Some(segment) if names.next().is_some_and(|name| segment.matches(name)) => {
                at += 1;
                continue;
            }
            None if or_below || names.next().is_none() => return true,
            _ => {}
        }
        let Some((after, rest)) = &mut retry else {
            return false;
        };
        if rest.next().is_none() {
            return false;
        }
        (at, names) = (*after, rest.clone());
    }
}
