//! The pattern of a `Bash(…)` rule. It matches narrowly when it grants, and widely when it forbids.

use std::path::Path;

use super::{paths::Segment, script_paths::ScriptCall};
use crate::base::{
    shell::{Script, Simple, Word, has_any, is_among, joined},
    wildcard::Wildcard,
};

/// The pattern inside a `Bash(…)` rule.
#[derive(Debug, Clone)]
pub(super) struct CommandPattern {
    pub written: Wildcard,
    /// The same with the program's folder left out, which is how a deny rule compares.
    essence: Wildcard,
    /// The words of the essence, if it ends with `*`. Otherwise none.
    words: Vec<Wildcard>,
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
        let essence = &pattern[start..];
        let is_open = essence.ends_with('*') && !essence.ends_with(r"\*");
        let words = essence
            .strip_suffix(" *")
            .unwrap_or(essence)
            .split_whitespace();
        Self {
            written: Wildcard::new(pattern),
            essence: Wildcard::new(essence),
            words: words.filter(|_| is_open).map(Wildcard::new).collect(),
        }
    }

    pub fn forbids(&self, command: &Spellings) -> bool {
        !command.written.is_empty()
            && (self.essence.matches_words(&command.essence)
                || self.written.matches_words(&command.unquoted)
                || self.written.matches_words(&command.written)
                || self.has_its_words(&command.words))
    }

    /// The rule's options may stand anywhere, and other options between its other words. So `rm -rf *` is
    /// meant for `rm a -f -r` too, and `kubectl delete *` for `kubectl -n prod delete`.
    fn has_its_words(&self, words: &[Word]) -> bool {
        let mut rest = words
            .iter()
            .enumerate()
            .filter(|(_, word)| !word.is_option());
        !self.words.is_empty()
            && self.words.iter().all(|wanted| {
                if wanted.stem().starts_with('-') {
                    return has_option(words, wanted);
                }
                rest.find(|(at, word)| is_word(word, wanted) || !may_be_a_setting(words, *at))
                    .is_some_and(|(_, word)| is_word(word, wanted))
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

/// `prisma@latest` is `prisma` too.
fn is_word(word: &Word, wanted: &Wildcard) -> bool {
    wanted.matches(&word.text)
        || word
            .text
            .rsplit_once('@')
            .is_some_and(|(name, _)| wanted.matches(name))
}

fn has_option(words: &[Word], wanted: &Wildcard) -> bool {
    let letters = &wanted.stem()[1..];
    let is_bundle = wanted.is_exact()
        && (1..=3).contains(&letters.len())
        && letters.chars().all(|c| c.is_ascii_alphabetic());
    if is_bundle {
        return letters
            .chars()
            .all(|letter| has_any(words, &[&format!("-{letter}")]));
    }
    words.iter().any(|word| {
        let name = word.text.split('=').next().unwrap_or_default();
        wanted.matches(name) || wanted.matches(&word.text)
    })
}

/// Whether the argument could be an option's value, make's `NAME=value` or cargo's `+toolchain`.
/// Which options take a value is not known, so any might.
fn may_be_a_setting(words: &[Word], at: usize) -> bool {
    let [.., before, word] = &words[..=at] else {
        return false;
    };
    // What follows the name of a new branch is where it starts, and is not checked out.
    let names_a_new_branch = at >= 2
        && is_among("checkout switch", &words[at - 2].text)
        && is_among("-b -B -c -C", &before.text);
    let takes_none = is_among("-- -q --quiet --silent", &before.text) || before.text.contains('=');
    before.is_option() && !takes_none && !names_a_new_branch
        || word.assigned().is_some()
        || word.text.starts_with('+')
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
