//! A rule that names a script by one path also grants it by another.

use std::path::{Component, Path};

use super::{command_pattern::CommandPattern, paths::Place};
use crate::base::shell::{Simple, Word, joined};

/// The script is the program, or follows an interpreter such as `python3` or `uv run`.
const LAST_POSITION: usize = 2;

/// A command that starts a script by its path.
pub(super) struct ScriptCall {
    words: Vec<Word>,
    position: usize,
    script: Place,
}

impl ScriptCall {
    pub fn of(command: &Simple, home: &Path) -> Option<Self> {
        if !command.assigns_harmlessly() || command.needs_exact_rule() {
            return None;
        }
        let mut leading = command.words.iter().take(LAST_POSITION + 1);
        let position = leading.position(|word| word.text.contains('/'))?;
        let word = &command.words[position];
        let mut paths = command
            .dirs
            .iter()
            .map(|dir| word.path(dir.as_deref(), home));
        let path = paths.next()??;
        let is_certain = !word.glob
            && paths.all(|other| other.as_ref() == Some(&path))
            && !path.components().any(|part| part == Component::ParentDir)
            && !command.words[..position]
                .iter()
                .any(|word| word.text.contains(char::is_whitespace));
        (is_certain && path.is_file()).then(|| Self {
            words: command.words.clone(),
            position,
            script: Place::of(&path),
        })
    }

    /// Whether the pattern matches once the script is written in full, or from one of these folders.
    pub fn matches<'a>(
        &self,
        pattern: &CommandPattern,
        bases: impl Iterator<Item = &'a Path>,
    ) -> bool {
        let mut spellings: Vec<_> = self
            .script
            .both()
            .map(|path| path.display().to_string())
            .collect();
        for base in bases {
            for inside in self
                .script
                .both()
                .filter_map(|path| path.strip_prefix(base).ok())
            {
                spellings.push(format!("./{}", inside.display()));
                spellings.push(inside.display().to_string());
            }
        }
        let stem = pattern.written.stem();
        spellings.iter().any(|spelling| {
            // A file called `git`, or `run.sh x/y`, must not pass for the program that the rule names.
            let is_path = stem.contains('/') && spelling.contains('/');
            let is_one_word = !spelling.contains(char::is_whitespace) || stem.contains(spelling);
            let mut words = self.words.clone();
            words[self.position] = Word::literal(spelling);
            is_path && is_one_word && pattern.written.matches_words(&joined(&words))
        })
    }
}
