//! The files that a command names. What a program opens by itself is out of sight.

mod folders;
mod search;
mod written;

use std::path::{Path, PathBuf};

use crate::{
    base::shell::{Simple, Use, Word, git_arguments, has_any, is_among},
    policy::paths::{Place, expand},
};

/// A file that a command reads or writes.
#[derive(Debug)]
pub struct Touch {
    pub purpose: Use,
    /// `None` if an expansion decides which file it is.
    pub place: Option<Place>,
}

/// Their operands are not files.
const WORDY: &str = ": basename command date dirname echo exit export false id printf pwd seq set sleep tr true type which";
const LISTERS: &str = "[ [[ cd df du find ls readlink realpath stat test tree";

impl Touch {
    pub fn real(&self) -> Option<&PathBuf> {
        self.place.as_ref().map(|place| &place.real)
    }
}

impl Simple {
    pub fn redirected(&self, home: &Path) -> Vec<Touch> {
        self.redirections
            .iter()
            .flat_map(|(purpose, word)| self.touches(*purpose, word, home))
            .collect()
    }

    /// The files among its arguments. One that would only be read counts if it exists.
    pub fn named_files(&self, home: &Path) -> Vec<Touch> {
        let program = self.program().unwrap_or_default();
        let arguments = self.arguments();
        if is_among(WORDY, program) || self.only_wraps() {
            return Vec::new();
        }
        let lists = is_among(LISTERS, program)
            || program == "git"
                && git_arguments(arguments).first().is_some_and(|action| {
                    matches!(
                        action.text.as_str(),
                        "check-ignore" | "ls-files" | "status" | "rm"
                    )
                });
        let written = self.written_files();
        let pattern = self.search_pattern();
        let mut touches: Vec<_> = written
            .iter()
            .flat_map(|word| self.operand_touches(Use::Write, word, home))
            .collect();
        let purpose = if lists { Use::List } else { Use::Read };
        let existing = |word: &Word| {
            let touches = self.touches(purpose, word, home).into_iter();
            touches.filter(|touch| touch.real().is_none_or(|path| path.exists()))
        };
        let words = arguments
            .iter()
            .filter(|word| !pattern.is_some_and(|pattern| std::ptr::eq(pattern, *word)));
        let mut seen: Vec<_> = words
            .flat_map(|word| candidates(word, program))
            .flat_map(|word| existing(&word))
            .collect();
        let recursive = self.searches_folders();
        if (lists || recursive && program != "diff") && seen.is_empty() {
            seen.extend(existing(&Word::literal(".")));
        }
        for touch in seen {
            if let Some(dir) = touch.real().filter(|path| recursive && path.is_dir()) {
                touches.extend(self.searched(dir));
            }
            touches.push(touch);
        }
        // These lead to files that the command doesn't name.
        let unnamed: &[&str] = match program {
            "grep" | "egrep" | "fgrep" => &["-R", "--dereference-recursive"],
            "rg" => &["-L", "--follow"],
            "file" => &["-f", "--files-from"],
            "sort" | "wc" | "du" => &["--files0-from"],
            _ => &[],
        };
        touches.extend(has_any(arguments, unnamed).then_some(Touch {
            purpose,
            place: None,
        }));
        touches
    }

    fn touches(&self, purpose: Use, word: &Word, home: &Path) -> Vec<Touch> {
        Self::touches_from(&self.dirs, purpose, word, home)
    }

    /// As `touches`, from the folder that git's `-C` leads to.
    fn operand_touches(&self, purpose: Use, word: &Word, home: &Path) -> Vec<Touch> {
        if self.program() != Some("git") {
            return self.touches(purpose, word, home);
        }
        let dirs = Vec::from_iter(self.dirs.iter().map(|dir| self.git_dir(dir.clone(), home)));
        Self::touches_from(&dirs, purpose, word, home)
    }

    fn touches_from(
        dirs: &[Option<PathBuf>],
        purpose: Use,
        word: &Word,
        home: &Path,
    ) -> Vec<Touch> {
        let mut paths: Vec<Option<PathBuf>> = Vec::new();
        for dir in dirs {
            match word.path(dir.as_deref(), home) {
                Some(path) if word.glob => match expand(&path) {
                    Some(matches) => paths.extend(matches.into_iter().chain([path]).map(Some)),
                    None => paths.push(None),
                },
                path => paths.push(path),
            }
        }
        paths.dedup();
        paths.retain(|path| !path.as_deref().is_some_and(is_stream));
        paths
            .into_iter()
            .map(|path| Touch {
                purpose,
                place: path.as_deref().map(Place::of),
            })
            .collect()
    }

    /// The first word that is no option. It is the pattern or an option's value, but never a file to print.
    fn search_pattern(&self) -> Option<&Word> {
        let takes_one = matches!(
            self.program()?,
            "grep" | "egrep" | "fgrep" | "rg" | "sed" | "awk"
        );
        let given = has_any(
            self.arguments(),
            &["-e", "-f", "--regexp", "--file", "--files", "--expression"],
        );
        let first = self
            .arguments()
            .iter()
            .find(|word| !word.is_option() || word.text == "--")?;
        // An expansion could become several words.
        (takes_one && !given && first.is_known()).then_some(first)
    }
}

/// The ways in which a word can name a file: `x`, `--file=x`, `-fx`, `@x`, and for git `HEAD:x`.
fn candidates(word: &Word, program: &str) -> Vec<Word> {
    let text = word.text.as_str();
    if !word.holes.is_empty() {
        return vec![word.clone()];
    }
    let filters = ["--exclude", "--include", "--ignore", "--glob"]
        .iter()
        .any(|option| text.starts_with(option));
    let value = text
        .split_once('=')
        .filter(|_| !filters)
        .map(|(_, value)| value);
    let marked = text
        .split_once(if program == "git" { ':' } else { '@' })
        .map(|(_, path)| path);
    let bundle = if word.is_option() && !text.starts_with("--") {
        text
    } else {
        ""
    };
    let attached = bundle
        .char_indices()
        .skip(2)
        .take(6)
        .map(|(at, _)| &bundle[at..]);
    let parts = value
        .into_iter()
        .chain(marked)
        .chain(attached)
        .filter(|part| !part.is_empty())
        .map(Word::literal);
    parts
        .chain((!text.is_empty()).then(|| word.clone()))
        .collect()
}

fn is_stream(path: &Path) -> bool {
    let name = path
        .to_str()
        .and_then(|path| path.strip_prefix("/dev/"))
        .unwrap_or_default();
    matches!(
        name,
        "null" | "stdin" | "stdout" | "stderr" | "zero" | "urandom" | "fd/0" | "fd/1" | "fd/2"
    ) || path == Path::new(crate::base::shell::PIPE)
}
