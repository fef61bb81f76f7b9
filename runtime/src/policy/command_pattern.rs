//! The pattern of a `Bash(…)` rule. It matches narrowly when it grants, and widely when it forbids.

use std::path::Path;

use super::{paths::Segment, script_paths::ScriptCall};
use crate::base::{
    shell::{Script, Simple, Word, has_any, joined},
    wildcard::Wildcard,
};

/// The pattern inside a `Bash(…)` rule.
#[derive(Debug, Clone)]
pub(super) struct CommandPattern {
    pub written: Wildcard,
    /// The same with the program's folder left out, which is how a deny rule compares.
    essence: Wildcard,
}

/// The ways to write one command, worked out once for all the rules.
pub(super) struct Spellings {
    pub written: String,
    unquoted: String,
    essence: String,
    words: Vec<Word>,
}

impl Spellings {
    pub fn all(script: &Script) -> Vec<Self> {
        script.commands.iter().map(Self::of).collect()
    }

    fn of(command: &Simple) -> Self {
        let words = command.normalized_words();
        Self {
            written: command.written(),
            unquoted: joined(&command.words),
            essence: joined(&words),
            words,
        }
    }
}

impl CommandPattern {
    pub fn new(pattern: &str) -> Self {
        let program = pattern.split(' ').next().unwrap_or_default();
        let start = program
            .rfind('/')
            .filter(|_| !program.contains(['*', '=']))
            .map_or(0, |slash| slash + 1);
        Self {
            written: Wildcard::new(pattern),
            essence: Wildcard::new(&pattern[start..]),
        }
    }

    pub fn forbids(&self, command: &Spellings) -> bool {
        !command.written.is_empty()
            && (self.essence.matches_words(&command.essence)
                || self.written.matches_words(&command.unquoted)
                || self.written.matches_words(&command.written)
                || self.has_its_options(&command.words))
    }

    /// `git push --force *` is meant for `git push origin --force` too, and `rm -rf *` for `rm -f -r`.
    fn has_its_options(&self, words: &[Word]) -> bool {
        let Some(stem) = self.essence.open_stem().filter(|stem| stem.contains(" -")) else {
            return false;
        };
        let mut plain = words.iter().filter(|word| !word.is_option());
        stem.split_whitespace()
            .all(|wanted| match wanted.strip_prefix('-') {
                None => plain.next().is_some_and(|word| word.text == wanted),
                Some(letters)
                    if (1..=3).contains(&letters.len())
                        && letters.chars().all(|c| c.is_ascii_alphabetic()) =>
                {
                    letters
                        .chars()
                        .all(|letter| has_any(words, &[&format!("-{letter}")]))
                }
                Some(_) => words
                    .iter()
                    .any(|word| word.text.split('=').next() == Some(wanted)),
            })
    }

    /// Whether an expansion stands where the rule names a program or a subcommand.
    pub fn might_forbid(&self, command: &Spellings) -> bool {
        let wanted = self.essence.stem().split_whitespace();
        let differing = command
            .words
            .iter()
            .zip(wanted)
            .find(|(word, wanted)| word.text != *wanted);
        differing.is_some_and(|(word, wanted)| {
            !wanted.starts_with('-')
                && if word.holes.is_empty() {
                    word.glob && Segment::new(&word.text).matches(wanted)
                } else {
                    wanted.starts_with(word.known_start())
                }
        })
    }
}

/// A command with the spellings that an allow rule may match, worked out once for all the rules.
pub(super) struct AllowCandidate {
    pub written: String,
    /// Without harmless variables and wrappers. Each says whether only an exact rule will do.
    plain: Vec<(String, bool)>,
    pub program: Option<String>,
    pub script: Option<Box<ScriptCall>>,
    needs_exact_rule: bool,
}

impl AllowCandidate {
    pub fn new(command: &Simple) -> Self {
        let unwrapped = command.unwrapped();
        let mut plain = Vec::new();
        for form in [command]
            .into_iter()
            .chain(&unwrapped)
            .filter(|form| !form.words.is_empty() && form.assigns_harmlessly())
        {
            let raw: Vec<_> = form.words.iter().map(|word| word.raw.as_str()).collect();
            plain.push((raw.join(" "), form.needs_exact_rule()));
            // Without its quotes, a program named `npm test/x` would pass for `npm`.
            if !form.words[0].text.contains(char::is_whitespace) {
                plain.push((joined(&form.words), form.needs_exact_rule()));
            }
        }
        let program = command.words.first().map(|word| word.raw.clone());
        Self {
            written: command.written(),
            plain,
            program,
            script: None,
            needs_exact_rule: command.needs_exact_rule(),
        }
    }

    /// Also looks up the script that the command starts, if any.
    pub fn on_disk(command: &Simple, home: &Path) -> Self {
        Self {
            script: ScriptCall::of(command, home).map(Box::new),
            ..Self::new(command)
        }
    }

    pub fn matches(&self, pattern: &CommandPattern) -> bool {
        let pattern = &pattern.written;
        let with_variables =
            pattern.is_exact() || !self.needs_exact_rule && pattern.stem().contains('=');
        with_variables && pattern.matches_words(&self.written)
            || self
                .plain
                .iter()
                .any(|(text, exact)| (!exact || pattern.is_exact()) && pattern.matches_words(text))
    }
}
