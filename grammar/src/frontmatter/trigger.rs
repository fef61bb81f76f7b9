//! What starts a skill besides its name.

use std::fmt;

use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trigger {
    Phrase(Phrase),
    /// A schedule of five fields, for CI.
    Cron(String),
    /// The name of a CI event, such as `pull_request`.
    On(String),
}

/// Words with slots, such as `implement {feature}`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Phrase {
    written: String,
    opening: String,
    /// Each slot's name, and the words after it.
    slots: Vec<(String, String)>,
}

impl Trigger {
    pub(super) fn read(value: &Value) -> Result<Trigger, String> {
        let pair = value
            .as_object()
            .filter(|pairs| pairs.len() == 1)
            .and_then(|pairs| pairs.iter().next());
        match (value, pair.map(|(key, value)| (key.as_str(), value))) {
            (Value::String(text), _) => Phrase::parse(text).map(Trigger::Phrase),
            (_, Some(("cron", Value::String(schedule)))) => {
                let is_field = |field: &str| {
                    field
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "*/,-".contains(c))
                };
                let fields: Vec<_> = schedule.split_whitespace().collect();
                if fields.len() == 5 && fields.iter().all(|field| is_field(field)) {
                    Ok(Trigger::Cron(fields.join(" ")))
                } else {
                    Err(format!(
                        "`{schedule}` is not a schedule of five fields, such as `0 3 * * 1`"
                    ))
                }
            }
            (_, Some(("on", Value::String(event)))) if is_name(event) => {
                Ok(Trigger::On(event.clone()))
            }
            _ => Err(format!(
                "a trigger is a phrase, `{{cron: …}}` or `{{on: EVENT}}`, not `{value}`"
            )),
        }
    }
}

impl Phrase {
    fn parse(text: &str) -> Result<Phrase, String> {
        let written = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut parts = written.split('{');
        let opening = fold(parts.next().unwrap_or_default());
        let slots: Vec<_> = parts
            .map(|part| match part.split_once('}') {
                Some((name, words)) if is_name(name.trim()) => {
                    Ok((name.trim().to_owned(), fold(words)))
                }
                _ => Err(format!("a slot in `{written}` is not a name in braces")),
            })
            .collect::<Result<_, _>>()?;
        if slots
            .iter()
            .rev()
            .skip(1)
            .any(|(_, words)| words.is_empty())
        {
            return Err(format!("nothing separates two slots in `{written}`"));
        }
        if opening.trim().is_empty() && slots.iter().all(|(_, words)| words.trim().is_empty()) {
            return Err(format!(
                "`{written}` has no words, so it would match everything"
            ));
        }
        Ok(Phrase {
            written,
            opening,
            slots,
        })
    }

    pub fn slots(&self) -> impl Iterator<Item = &str> {
        self.slots.iter().map(|(name, _)| name.as_str())
    }

    /// The slots' values, if the whole text is this phrase in any case. No slot is empty.
    pub fn matches(&self, text: &str) -> Option<Vec<(String, String)>> {
        let text = text.trim();
        let folded = fold(text);
        let mut rest = folded.strip_prefix(&self.opening)?;
        let mut values = Vec::new();
        for (index, (name, words)) in self.slots.iter().enumerate() {
            rest = rest.trim_start();
            let length = if index + 1 == self.slots.len() {
                rest.strip_suffix(words.as_str())?.len()
            } else {
                let first = rest.chars().next()?.len_utf8();
                first + rest[first..].find(words.as_str())?
            };
            let value = text[folded.len() - rest.len()..][..length].trim();
            if value.is_empty() {
                return None;
            }
            values.push((name.clone(), value.to_owned()));
            rest = &rest[length + words.len()..];
        }
        rest.is_empty().then_some(values)
    }
}

/// Lower case and plain spaces, with every character at its old offset.
fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_whitespace() {
            folded.extend(std::iter::repeat_n(' ', c.len_utf8()));
        } else {
            folded.push(
                c.to_lowercase()
                    .next()
                    .filter(|lower| lower.len_utf8() == c.len_utf8())
                    .unwrap_or(c),
            );
        }
    }
    folded
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Trigger::Phrase(phrase) => phrase.fmt(f),
            Trigger::Cron(schedule) => write!(f, "cron: {schedule}"),
            Trigger::On(event) => write!(f, "on: {event}"),
        }
    }
}
