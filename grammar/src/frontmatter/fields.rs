//! Frontmatter as people write it: YAML if it parses, and otherwise key by key.

use indexmap::IndexMap;
use serde_json::Value;

use super::{
    entries::{self, Entry},
    tools::{is_balanced, split_tools},
};
use crate::{Code, Diagnostic, Source, Span, limits, text_of, value::parse_flag};

/// The keys and values at the top of any Markdown file: a skill, an agent or a rule.
#[derive(Debug, Clone)]
pub struct Fields {
    source: Source,
    body: Span,
    fields: IndexMap<String, Field>,
    warnings: Vec<Diagnostic>,
}

#[derive(Debug, Clone)]
struct Field {
    value: Value,
    key: Span,
    written: Span,
}

impl Fields {
    /// A file with no frontmatter has no fields.
    pub fn read(source: &Source) -> Result<Fields, Diagnostic> {
        let (yaml, body) = entries::locate(source)?;
        let mut read = Fields::none(source, body);
        let text = source.slice(yaml);
        if yaml.len() > limits::FRONTMATTER_BYTES
            || nests_too_deep(text)
            || aliases(text) > limits::YAML_ALIASES
        {
            let message =
                "the frontmatter is too long, too deeply nested, or uses its anchors too often";
            return Err(Diagnostic::new(
                Code::TooLarge,
                source,
                source.line_at(yaml.start),
                message,
            ));
        }
        let entries = entries::split(source, yaml);
        match parse_yaml(source.slice(yaml)) {
            Some(Value::Object(values)) => {
                read.read_as_yaml(values, &entries.unwrap_or_default(), yaml)
            }
            _ => entries?
                .iter()
                .try_for_each(|entry| read.read_leniently(entry))?,
        }
        read.check_tool_lists()?;
        Ok(read)
    }

    /// The text after the frontmatter.
    pub fn body(&self) -> &str {
        self.source.slice(self.body)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.fields.get(key).map(|field| &field.value)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// A value that YAML took for something else, such as `[env]` or `1.10`, is given as written.
    pub fn text(&self, key: &str) -> Option<String> {
        let field = self.fields.get(key)?;
        let written = self.source.slice(field.written).trim_end();
        match &field.value {
            Value::Null => None,
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            value if written.is_empty() || written.contains('\n') => Some(text_of(value)),
            _ => Some(written.trim_start().to_owned()),
        }
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        parse_flag(&text_of(self.get(key)?))
    }

    /// A list, or text split at commas and spaces outside brackets.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        self.get(key).map(|value| split_tools(&list_text(value)))
    }

    /// Where the key is written, or the file's start.
    pub fn span(&self, key: &str) -> Span {
        self.fields
            .get(key)
            .map(|field| field.key)
            .unwrap_or_default()
    }

    /// What had to be guessed in reading.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    pub(super) fn none(source: &Source, body: Span) -> Fields {
        Fields {
            source: source.clone(),
            body,
            fields: IndexMap::new(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn body_span(&self) -> Span {
        self.body
    }

    pub(super) fn report(&self, code: Code, key: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(code, &self.source, self.span(key), message)
    }

    fn read_as_yaml(
        &mut self,
        values: serde_json::Map<String, Value>,
        entries: &[Entry],
        yaml: Span,
    ) {
        let places: IndexMap<_, _> = entries
            .iter()
            .map(|entry| (self.source.slice(entry.key), entry))
            .collect();
        for (name, value) in values {
            let (key, written) = match places.get(name.as_str()) {
                Some(entry) => (entry.key, entry.value),
                None => (Span::new(yaml.start, yaml.start), Span::default()),
            };
            self.fields.insert(
                name,
                Field {
                    value,
                    key,
                    written,
                },
            );
        }
    }

    fn read_leniently(&mut self, entry: &Entry) -> Result<(), Diagnostic> {
        let name = self.source.slice(entry.key).to_owned();
        let written = self.source.slice(entry.value);
        let at_key =
            |code, message: String| Diagnostic::new(code, &self.source, entry.key, message);
        let restricts = entries::restricts(&name);
        if self.fields.contains_key(&name) {
            if restricts {
                return Err(
                    at_key(Code::BrokenFrontmatter, format!("`{name}` is given twice"))
                        .with_hint("keep one"),
                );
            }
            self.warnings.push(at_key(
                Code::IgnoredField,
                format!("`{name}` is given twice; the last one counts"),
            ));
        }
        let parse = |text: &str| {
            parse_yaml(&format!("key: {text}"))?
                .get_mut("key")
                .map(Value::take)
        };
        let value = match parse(written).or_else(|| parse(&entries::repair_yaml(written))) {
            Some(value) if restricts || !entry.has_unindented_lines => value,
            _ if name == "hooks" => {
                let error =
                    serde_yaml::from_str::<serde_yaml::Value>(&format!("key: {written}")).err();
                let below = error
                    .and_then(|error| error.location())
                    .map_or(0, |place| place.line().saturating_sub(1));
                let line = self
                    .source
                    .line_span(self.source.line(entry.key) + below)
                    .unwrap_or(entry.key);
                return Err(Diagnostic::new(
                    Code::BrokenFrontmatter,
                    &self.source,
                    line,
                    "`hooks` is not valid YAML",
                ));
            }
            _ => {
                entries::reject_nested_restriction(&self.source, entry)?;
                // `[a] [b]` is how every agent's manual writes a hint.
                if name != "argument-hint" {
                    self.warnings.push(at_key(
                        Code::LooseFrontmatter,
                        format!("`{name}` is not valid YAML"),
                    ));
                }
                entries::as_text(written).into()
            }
        };
        self.fields.insert(
            name,
            Field {
                value,
                key: entry.key,
                written: entry.value,
            },
        );
        Ok(())
    }

    fn check_tool_lists(&self) -> Result<(), Diagnostic> {
        let is_broken = |value: &Value| value.is_object() || !is_balanced(&list_text(value));
        match self
            .fields
            .iter()
            .find(|(name, field)| entries::lists_tools(name) && is_broken(&field.value))
        {
            Some((name, _)) => Err(self
                .report(
                    Code::BrokenFrontmatter,
                    name,
                    format!("`{name}` is not a list of tools"),
                )
                .with_hint(format!(
                    "close every bracket, as in `{name}: Read, Bash(git diff *)`"
                ))),
            None => Ok(()),
        }
    }
}

fn parse_yaml(text: &str) -> Option<Value> {
    // Through YAML's own tree, which refuses a repeated key where JSON's would drop one.
    serde_json::to_value(serde_yaml::from_str::<serde_yaml::Value>(text).ok()?).ok()
}

/// YAML cuts `[Bash(a, b)]` at the comma and `Bash(a: b)` at the colon, so the items are joined to be split again.
fn list_text(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(list_text).collect::<Vec<_>>().join(", "),
        Value::Object(pairs) => pairs
            .iter()
            .map(|(key, value)| format!("{key}: {}", list_text(value)))
            .collect(),
        other => text_of(other),
    }
}

/// How often a `*name` names an `&name`.
fn aliases(yaml: &str) -> usize {
    let names = |mark: char| {
        let ends = |c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '-');
        yaml.split(mark)
            .skip(1)
            .filter_map(move |rest| rest.split(ends).next())
            .filter(|name| !name.is_empty())
    };
    let anchors: std::collections::HashSet<_> = names('&').collect();
    names('*').filter(|name| anchors.contains(name)).count()
}

fn nests_too_deep(yaml: &str) -> bool {
    let mut depth = 0_usize;
    yaml.bytes().any(|byte| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limits::NESTING
    })
}
