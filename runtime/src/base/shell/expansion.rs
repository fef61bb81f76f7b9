//! The expansions that a command's text alone decides: `{a,b}`, and the variable of a `for` loop.

use std::borrow::Cow;

use super::{Simple, Word};

/// How many words or commands an expansion may make. Each costs a look at the disk.
pub(super) const MAX_EXPANDED: usize = 64;

/// What `a{b,c}` stands for. `None` for nested braces, a range, or too many.
pub fn brace_alternatives(text: &str) -> Option<Vec<String>> {
    let mut starts = vec![String::new()];
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('{') {
        let (choices, after) = after.split_once('}')?;
        let count = starts.len() * choices.split(',').count();
        (choices.contains(',') && !choices.contains('{') && count <= MAX_EXPANDED).then_some(())?;
        starts = starts
            .iter()
            .flat_map(|start| {
                choices
                    .split(',')
                    .map(move |it| [start, before, it].concat())
            })
            .collect();
        rest = after;
    }
    Some(starts.into_iter().map(|start| start + rest).collect())
}

impl Word {
    fn expanded(text: &str, may_glob: bool) -> Self {
        Self {
            glob: may_glob && text.contains(['*', '?', '[']),
            ..Self::literal(text)
        }
    }

    /// Its alternatives, if unquoted braces are its only expansion.
    fn alternatives(&self) -> Option<Vec<Self>> {
        (!self.holes.is_empty() && self.raw == self.text && !self.raw.contains(['$', '`']))
            .then_some(())?;
        let texts = brace_alternatives(&self.text)?;
        let texts = texts.iter().filter(|text| !text.is_empty());
        Some(texts.map(|text| Self::expanded(text, self.glob)).collect())
    }

    /// The word once `$name` has this value, if that is its only expansion.
    fn with_value(&self, name: &str, value: &Self) -> Option<Self> {
        (!self.holes.is_empty() && value.holes.is_empty()).then_some(())?;
        let mut text = self.text.clone();
        for hole in self.holes.iter().rev() {
            let variable = text.get(hole.clone())?.strip_prefix('$')?;
            (variable.trim_matches(['{', '}']) == name).then_some(())?;
            text.replace_range(hole.clone(), &value.text);
        }
        Some(Self::expanded(&text, self.glob || value.glob))
    }
}

/// `None` if no braces can be expanded.
pub(super) fn without_braces(words: &[Word]) -> Option<Vec<Word>> {
    words.iter().find_map(Word::alternatives)?;
    let expanded = words
        .iter()
        .flat_map(|word| word.alternatives().unwrap_or_else(|| vec![word.clone()]));
    let most = words.len() + MAX_EXPANDED;
    Some(expanded.take(most + 1).collect::<Vec<_>>()).filter(|all| all.len() <= most)
}

impl Simple {
    /// Braces that would decide which program runs stay as they are, since the script doesn't list that command.
    pub fn with_braces_expanded(&self) -> Cow<'_, Self> {
        without_braces(&self.words)
            .map(|words| Self {
                words,
                ..self.clone()
            })
            .filter(|expanded| self.program().is_some() && !expanded.only_wraps())
            .map_or(Cow::Borrowed(self), Cow::Owned)
    }

    /// The command in one round of a loop. `None` if it doesn't use the variable.
    pub(super) fn with_value(&self, name: &str, value: &Word) -> Option<Self> {
        let targets = self.redirections.iter().map(|(_, target)| target);
        let mut words = self.words.iter().chain(targets);
        words.find_map(|word| word.with_value(name, value))?;
        let mut command = self.clone();
        let targets = command.redirections.iter_mut().map(|(_, target)| target);
        for word in command.words.iter_mut().chain(targets) {
            if let Some(known) = word.with_value(name, value) {
                *word = known;
            }
        }
        Some(command)
    }
}
