//! One word of a command, as far as it can be known without running anything.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

/// One word of a command, with the parts that only expansion would tell marked as holes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Word {
    /// As written.
    pub raw: String,
    /// Without its quotes. Expansions stay as written.
    pub text: String,
    /// The parts of `text` that the shell will replace.
    pub holes: Vec<Range<usize>>,
    /// It has an unquoted `*`, `?` or `[…]`.
    pub glob: bool,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self {
            raw: text.into(),
            text: text.into(),
            ..Self::default()
        }
    }

    /// Stands for words that only exist once the command runs.
    pub fn unknown() -> Self {
        let mut word = Self {
            raw: "$…".into(),
            ..Self::default()
        };
        word.push_hole("$…");
        word
    }

    pub fn push_hole(&mut self, written: &str) {
        self.holes
            .push(self.text.len()..self.text.len() + written.len());
        self.text.push_str(written);
    }

    pub fn is_known(&self) -> bool {
        self.holes.is_empty() && !self.glob
    }

    /// A message that starts a list, as `- fix` does, is none.
    pub fn is_option(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-') && !self.text.starts_with("- ")
    }

    /// The text before the first expansion.
    pub fn known_start(&self) -> &str {
        &self.text[..self
            .holes
            .first()
            .map_or(self.text.len(), |hole| hole.start)]
    }

    /// What follows the last `/`, if no expansion decides it.
    pub fn file_name(&self) -> Option<&str> {
        let start = self.text.rfind('/').map_or(0, |slash| slash + 1);
        let name = &self.text[start..];
        let open = self.holes.iter().any(|hole| hole.end > start)
            || self.glob && name.contains(['*', '?', '[']);
        (!open).then_some(name)
    }

    /// The variable that this word sets, if it has the form `NAME=value`.
    pub fn assigned(&self) -> Option<&str> {
        let name = self.raw.split_once('=')?.0;
        Some(name.strip_suffix('+').unwrap_or(name)).filter(|name| is_name(name))
    }

    /// Whether it is this option. `-r` is found in `-fr`, and `--force` in `--forc` and `--force=yes`.
    pub fn has_option(&self, option: &str) -> bool {
        match (option.strip_prefix("--"), self.text.strip_prefix("--")) {
            (Some(long), Some(given)) => given
                .split('=')
                .next()
                .is_some_and(|given| !given.is_empty() && long.starts_with(given)),
            (None, None) if option.len() == 2 => {
                self.is_option() && self.text[1..].contains(&option[1..])
            }
            _ => self.text == option,
        }
    }

    /// The path that it names, with any glob left in. `None` if an expansion decides that.
    pub fn path(&self, cwd: Option<&Path>, home: &Path) -> Option<PathBuf> {
        let (base, rest) = match self.holes.as_slice() {
            [] if self.raw == "~" || self.raw.starts_with("~/") => (home, &self.text[1..]),
            [] if self.raw.starts_with('~') => return None,
            [] if self.text.starts_with('/') => return Some(self.text.as_str().into()),
            [] => return Some(cwd?.join(&self.text)),
            [Range { start: 0, end }] => match self.text.split_at(*end) {
                ("$HOME" | "${HOME}", rest) => (home, rest),
                ("$PWD" | "${PWD}" | "$(pwd)" | "`pwd`", rest) => (cwd?, rest),
                _ => return None,
            },
            _ => return None,
        };
        let mut path = base.as_os_str().to_owned();
        path.push(rest);
        Some(path.into())
    }
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether a list with spaces between its names holds this one.
pub fn is_among(list: &str, name: &str) -> bool {
    // The search is much quicker than the split, and rules out nearly every name.
    list.contains(name) && list.split(' ').any(|listed| listed == name)
}

/// The words with a space between each two, without their quotes.
pub fn joined(words: &[Word]) -> String {
    words
        .iter()
        .map(|word| word.text.as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn has_any(words: &[Word], options: &[&str]) -> bool {
    words
        .iter()
        .any(|word| options.iter().any(|option| word.has_option(option)))
}

/// What follows the leading options. Those in `valued` take the next word with them.
pub fn after_options<'a>(mut words: &'a [Word], valued: &[&str]) -> &'a [Word] {
    while let Some(word) = words.first().filter(|word| word.is_option()) {
        let letters = if word.text.starts_with("--") {
            ""
        } else {
            &word.text[1..]
        };
        let takes_value = |letter| {
            valued
                .iter()
                .any(|option| option.len() == 2 && option.ends_with(letter))
        };
        let bundled = letters
            .find(takes_value)
            .is_some_and(|at| at + 1 == letters.len());
        let taken = if bundled || valued.contains(&word.text.as_str()) {
            2
        } else {
            1
        };
        words = words.get(taken..).unwrap_or_default();
        if word.text == "--" {
            break;
        }
    }
    words
}

/// Every word that is neither an option nor the value of one in `valued`.
pub fn operands<'a>(mut words: &'a [Word], valued: &[&str]) -> Vec<&'a Word> {
    let mut found = Vec::new();
    loop {
        let rest = after_options(words, valued);
        if words[..words.len() - rest.len()]
            .last()
            .is_some_and(|word| word.text == "--")
        {
            found.extend(rest);
            return found;
        }
        let Some((operand, rest)) = rest.split_first() else {
            return found;
        };
        found.push(operand);
        words = rest;
    }
}
