//! The fields at the top of a skill.

mod entries;
mod fields;
mod tools;
mod trigger;

use serde_json::Value;

pub(crate) use self::tools::is_balanced;
pub use self::{
    fields::Fields,
    tools::split_tools,
    trigger::{Phrase, Trigger},
};
use crate::{Code, Diagnostic, Source, Span};

const RESTRICTING_KEYS: [&str; 5] = [
    "allowed-tools",
    "disallowed-tools",
    "hooks",
    "disable-model-invocation",
    "user-invocable",
];

/// Another agent's spelling of `user-invocable`.
const INVOKABLE: &str = "user-invokable";

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Frontmatter {
    pub name: Option<String>,
    pub description: Option<String>,
    pub when_to_use: Option<String>,
    pub argument_hint: Option<String>,
    /// Names for the arguments by position.
    pub arguments: Vec<String>,
    pub disable_model_invocation: bool,
    pub user_invocable: bool,
    /// None leaves the decision to the settings.
    pub allowed_tools: Option<Vec<String>>,
    pub disallowed_tools: Vec<String>,
    /// None also for `inherit`.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub agent: Option<String>,
    /// `context: fork`
    pub fork: bool,
    pub hooks: Option<Value>,
    pub paths: Vec<String>,
    pub triggers: Vec<Trigger>,
    /// Every key, the unknown ones too.
    pub fields: Fields,
    pub(crate) warnings: Vec<Diagnostic>,
}

impl Frontmatter {
    /// Reads no further than the closing `---`.
    pub fn read(source: &Source) -> Result<Frontmatter, Diagnostic> {
        Self::from_fields(Fields::read(source)?)
    }

    /// Stands in for frontmatter that has an error, so that the body is still checked.
    pub(crate) fn skipped(source: &Source) -> Option<Frontmatter> {
        Self::from_fields(Fields::none(source, entries::locate(source).ok()?.1)).ok()
    }

    fn from_fields(fields: Fields) -> Result<Frontmatter, Diagnostic> {
        check_spelling(&fields)?;
        let mut warnings = fields.warnings().to_vec();
        let hooks = fields
            .get("hooks")
            .filter(|hooks| !hooks.is_null())
            .cloned();
        if hooks.as_ref().is_some_and(|hooks| !hooks.is_object()) {
            return Err(fields
                .report(
                    Code::BrokenFrontmatter,
                    "hooks",
                    "`hooks` is not a map from events to hooks",
                )
                .with_hint("put an event such as `PreToolUse:` on the next line, indented"));
        }
        let written_triggers = match fields.get("triggers") {
            None | Some(Value::Null) => &[],
            Some(Value::Array(triggers)) => triggers.as_slice(),
            Some(trigger) => std::slice::from_ref(trigger),
        };
        let mut triggers = Vec::new();
        for trigger in written_triggers {
            match Trigger::read(trigger) {
                Ok(trigger) => triggers.push(trigger),
                Err(message) => {
                    warnings.push(fields.report(Code::IgnoredField, "triggers", message))
                }
            }
        }
        Ok(Frontmatter {
            name: fields.text("name"),
            description: fields.text("description"),
            when_to_use: fields
                .text("when_to_use")
                .or_else(|| fields.text("when-to-use")),
            argument_hint: fields.text("argument-hint"),
            arguments: argument_names(&fields),
            disable_model_invocation: flag(&fields, "disable-model-invocation")?.unwrap_or(false),
            user_invocable: flag(&fields, "user-invocable")?
                .or(flag(&fields, INVOKABLE)?)
                .unwrap_or(true),
            allowed_tools: fields.list("allowed-tools"),
            disallowed_tools: fields.list("disallowed-tools").unwrap_or_default(),
            model: fields.text("model").filter(|model| model != "inherit"),
            effort: fields.text("effort"),
            agent: fields.text("agent"),
            fork: fields
                .text("context")
                .is_some_and(|context| context == "fork"),
            hooks,
            paths: fields.list("paths").unwrap_or_default(),
            triggers,
            fields,
            warnings,
        })
    }

    /// The description, or else the body's first paragraph.
    pub fn summary(&self) -> String {
        self.description.clone().unwrap_or_else(|| {
            let is_text = |line: &&str| !line.is_empty() && !line.starts_with(['#', '`', '<']);
            let lines = self
                .fields
                .body()
                .lines()
                .map(str::trim)
                .take_while(|line| !line.starts_with("```"));
            lines
                .skip_while(|line| !is_text(line))
                .take_while(is_text)
                .collect::<Vec<_>>()
                .join(" ")
        })
    }

    /// Where the text after the frontmatter is.
    pub fn body_span(&self) -> Span {
        self.fields.body_span()
    }
}

fn flag(fields: &Fields, key: &str) -> Result<Option<bool>, Diagnostic> {
    match (fields.flag(key), fields.text(key)) {
        (None, Some(text)) => Err(fields
            .report(
                Code::BrokenFrontmatter,
                key,
                format!("`{key}` cannot be `{text}`"),
            )
            .with_hint("write `true` or `false`")),
        (flag, _) => Ok(flag),
    }
}

/// Some collections describe each argument as a map with a `name`.
fn argument_names(fields: &Fields) -> Vec<String> {
    match fields.get("arguments") {
        Some(Value::Array(items)) if items.iter().any(Value::is_object) => items
            .iter()
            .filter_map(|item| item["name"].as_str().map(str::to_owned))
            .collect(),
        Some(Value::Object(named)) => named.keys().cloned().collect(),
        _ => fields.list("arguments").unwrap_or_default(),
    }
}

fn check_spelling(fields: &Fields) -> Result<(), Diagnostic> {
    let letters = |key: &str| key.to_lowercase().replace(['-', '_', ' '], "");
    let is_known = |key: &&str| {
        RESTRICTING_KEYS.contains(key) || matches!(*key, INVOKABLE | "name" | "description")
    };
    for key in fields.keys().filter(|key| !is_known(key)) {
        let written = letters(key);
        let is_near = |known: &&str| {
            let known = letters(known);
            let reach = if known.len() > 5 { 2 } else { 1 };
            known.bytes().next() == written.bytes().next()
                && strsim::osa_distance(&known, &written) <= reach
        };
        if let Some(meant) = RESTRICTING_KEYS.into_iter().find(is_near) {
            return Err(fields
                .report(
                    Code::MisspeltKey,
                    key,
                    format!("`{key}` is not a key, so it would restrict nothing"),
                )
                .with_hint(format!("did you mean `{meant}`?")));
        }
    }
    Ok(())
}
