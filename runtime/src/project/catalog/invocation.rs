//! From the words after `skillrun run` to a skill and its arguments.

use skillrun_grammar::{Fragment, Frontmatter, Graph, Trigger};

use super::{Catalog, CatalogError, SkillFile, skills::only};

/// What the words after `skillrun run` ask for.
#[derive(Debug, Clone)]
pub struct Invocation {
    pub skill: SkillFile,
    /// By position. Empty if a trigger matched.
    pub arguments: Vec<String>,
    /// The slots of the trigger that matched, in its order.
    pub slots: Vec<(String, String)>,
    /// The arguments as they were typed, if they came as one text.
    pub text: Option<String>,
}

type Slots = Vec<(String, String)>;

impl Invocation {
    fn of(skill: SkillFile, arguments: Vec<String>, slots: Slots) -> Self {
        Self {
            skill,
            arguments,
            slots,
            text: None,
        }
    }
}

impl Catalog {
    /// Takes a skill and its arguments, `"/name arguments"` as one word, or a trigger phrase.
    pub fn invocation(&self, words: &[String]) -> Result<Invocation, CatalogError> {
        let invocation = self.interpret(words)?;
        // A frontmatter error is left for the checker, which shows it in place.
        if Frontmatter::read(&invocation.skill.source).is_ok_and(|front| !front.user_invocable) {
            return Err(CatalogError::NotForUsers(invocation.skill.name));
        }
        Ok(invocation)
    }

    fn interpret(&self, words: &[String]) -> Result<Invocation, CatalogError> {
        let (first, rest) = words
            .split_first()
            .map_or(("", words), |(first, rest)| (first.trim(), rest));
        let phrase = words.join(" ");
        if let Some(skill) = self.probe(first)? {
            return Ok(with_arguments(skill, rest.to_vec(), &phrase));
        }
        if !first.starts_with('/')
            && let Some(invocation) = self.triggered(&phrase)?
        {
            return Ok(invocation);
        }
        let (name, text) = first.split_once(char::is_whitespace).unwrap_or((first, ""));
        let invocation = with_arguments(
            self.find(name)?,
            [split_arguments(text), rest.to_vec()].concat(),
            &phrase,
        );
        let text = (rest.is_empty() && invocation.slots.is_empty()).then(|| text.to_owned());
        Ok(Invocation { text, ..invocation })
    }

    /// The strongest scope wins, and within it the phrase with the most words of its own.
    fn triggered(&self, phrase: &str) -> Result<Option<Invocation>, CatalogError> {
        let listed = self.listed(&self.entries());
        let usable = listed
            .iter()
            .filter(|(_, skill)| skill.is_usable() && skill.user_invocable);
        let mut matches: Vec<_> = usable
            .filter_map(|(entry, skill)| {
                let slots = best_match(&skill.triggers, phrase)?;
                Some(((skill.scope, length(&slots)), entry, &skill.name, slots))
            })
            .collect();
        let best = matches.iter().map(|(rank, ..)| *rank).min();
        matches.retain(|(rank, ..)| Some(*rank) == best);
        let Some((_, entry, _, slots)) = only(phrase, matches, |(_, _, name, _)| name.to_string())?
        else {
            return Ok(None);
        };
        Ok(Some(Invocation::of(
            self.open_enabled(entry)?,
            Vec::new(),
            slots,
        )))
    }
}

/// `deploy to prod` starts with the skill's name, yet is its trigger `deploy to {env}` and not two arguments.
fn with_arguments(skill: SkillFile, arguments: Vec<String>, phrase: &str) -> Invocation {
    let triggers = Frontmatter::read(&skill.source)
        .map(|front| front.triggers)
        .unwrap_or_default();
    match best_match(&triggers, phrase)
        .filter(|slots| length(slots) < arguments.join(" ").trim().len())
    {
        Some(slots) => Invocation::of(skill, Vec::new(), slots),
        None => Invocation::of(skill, arguments, Vec::new()),
    }
}

fn best_match(triggers: &[Trigger], text: &str) -> Option<Slots> {
    let matches = triggers.iter().filter_map(|trigger| match trigger {
        Trigger::Phrase(phrase) => phrase.matches(text),
        Trigger::Cron(_) | Trigger::On(_) => None,
    });
    matches.min_by_key(length)
}

fn length(slots: &Slots) -> usize {
    slots.iter().map(|(_, value)| value.len()).sum()
}

/// A skill that never asks for a single word gets the text whole, with its quotes and line breaks.
pub fn arguments_for(graph: &Graph, text: &str) -> Vec<String> {
    let wants_words = |fragment: &Fragment| match fragment {
        Fragment::Command(pieces) => pieces.contains(&Fragment::Arguments),
        other => matches!(other, Fragment::Argument { .. }),
    };

    if graph.inputs.is_empty() && !text.trim().is_empty() && !graph.placeholders().any(wants_words)
    {
        return vec![text.trim().to_owned()];
    }
    split_arguments(text)
}

/// Splits at white space, keeping a quoted part whole. This is typed prose and not shell text, so `#`, `\`
/// and the apostrophe in `don't` mean nothing.
fn split_arguments(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let ends_word = |after: &str| after.is_empty() || after.starts_with(char::is_whitespace);
        let quoted = ['"', '\'']
            .into_iter()
            .find_map(|quote| rest.strip_prefix(quote)?.split_once(quote));
        let (word, after) = (quoted.filter(|(_, after)| ends_word(after)))
            .or_else(|| rest.split_once(char::is_whitespace))
            .unwrap_or((rest, ""));
        words.push(word.to_owned());
        rest = after.trim_start();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::split_arguments;

    #[test]
    fn quotes_group_and_nothing_else_is_special() {
        assert_eq!(
            split_arguments(r#" "a b"  'c d' "" e"#),
            ["a b", "c d", "", "e"]
        );
        assert_eq!(
            split_arguments(r"#12 don't C:\tmp it's 'open"),
            ["#12", "don't", r"C:\tmp", "it's", "'open"]
        );
    }
}
