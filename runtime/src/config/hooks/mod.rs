//! Reads the `hooks` object that settings, plugins and frontmatter share.

mod matcher;
mod name;

use std::{collections::BTreeMap, fmt::Display, str::FromStr, time::Duration};

use serde::Deserialize;
use serde_json::Value as Json;

pub(crate) use self::matcher::Matcher;
pub use self::name::EventName;
use self::name::NEVER_FIRED;
use super::host_agent::is_attached_hook;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct HookError {
    pub place: String,
    pub cause: String,
}

/// One handler with the event and matcher that it was listed under. `Rule` is what its `if` is parsed as.
pub(crate) struct Declaration<Rule> {
    pub event: EventName,
    pub matcher: Matcher,
    pub condition: Option<Rule>,
    pub handler: Handler,
    pub timeout: Duration,
    pub once: bool,
    pub on_failure: OnFailure,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Handler {
    Command(Command),
    Http(Http),
    #[serde(rename_all = "camelCase")]
    Prompt {
        prompt: String,
        model: Option<String>,
        #[serde(default)]
        continue_on_block: bool,
    },
    Agent {
        prompt: String,
        model: Option<String>,
    },
    McpTool {
        server: String,
        tool: String,
        #[serde(default)]
        input: serde_json::Map<String, Json>,
    },
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Command {
    pub command: String,
    /// With these, `command` is a program and no shell is involved.
    pub args: Option<Vec<String>>,
    pub shell: Option<String>,
    #[serde(default)]
    pub r#async: bool,
    #[serde(default)]
    pub async_rewake: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Http {
    pub url: String,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    #[serde(default)]
    pub allowed_env_vars: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnFailure {
    #[default]
    Block,
    Continue,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a `hooks` list and an optional `matcher`")]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Json>,
}

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    expecting = "a handler, such as {\"type\": \"command\", \"command\": \"…\"}"
)]
struct Entry {
    #[serde(flatten)]
    handler: Handler,
    r#if: Option<String>,
    /// In seconds.
    timeout: Option<f64>,
    #[serde(default)]
    once: bool,
    #[serde(default)]
    on_failure: OnFailure,
}

const LONGEST_TIMEOUT_SECONDS: f64 = 24.0 * 3600.0;

/// `source` names the file or skill in errors and warnings.
pub(crate) fn read<Rule: FromStr<Err: Display>>(
    source: &str,
    hooks: &Json,
    warnings: &mut Vec<String>,
) -> Result<Vec<Declaration<Rule>>, HookError> {
    let error = |at: &str, cause: String| HookError {
        place: format!("{source}: hooks{at}"),
        cause,
    };
    let events = match hooks {
        Json::Object(events) => events,
        Json::Null => return Ok(Vec::new()),
        Json::Array(none) if none.is_empty() => return Ok(Vec::new()),
        _ => {
            let cause = "expected an object whose keys are events, such as `PreToolUse`";
            return Err(error("", cause.into()));
        }
    };
    let mut declarations = Vec::new();
    for (name, groups) in events {
        let at = format!(".{name}");
        let Some(event) = EventName::parse(name) else {
            let warning = unknown_event(name, groups).map_err(|cause| error(&at, cause))?;
            warnings.extend(warning.map(|warning| format!("{source}: {warning}")));
            continue;
        };
        let groups = Option::<Vec<Json>>::deserialize(groups)
            .map_err(|_| error(&at, "expected a list of {matcher, hooks} objects".into()))?;
        for (index, group) in groups.iter().flatten().enumerate() {
            let at = format!("{at}[{index}]");
            let group = Group::deserialize(group).map_err(|cause| error(&at, cause.to_string()))?;
            let matcher =
                Matcher::parse(group.matcher.as_deref()).map_err(|cause| error(&at, cause))?;
            if group
                .matcher
                .is_some_and(|text| text.contains(" == ") || text.contains(" matches "))
            {
                warnings.push(format!(
                    "{source}: hooks{at}: a matcher is tested against a name and can't hold a condition; \
                     name the tool, and put the condition in the handler's `if`"
                ));
            }
            // Those that `attach` installed are for a host to run.
            let handlers = group.hooks.iter().enumerate();
            for (index, entry) in handlers.filter(|(_, entry)| !is_attached_hook(entry)) {
                let at = format!("{at}.hooks[{index}]");
                let declaration = declare(event, matcher.clone(), entry);
                declarations.push(declaration.map_err(|cause| error(&at, cause))?);
            }
        }
    }
    Ok(declarations)
}

/// A misspelt event that can block is an error, since its guard would be silently lost.
fn unknown_event(name: &str, groups: &Json) -> Result<Option<String>, String> {
    if name == "hooks" {
        return Err("there is one `hooks` level too many".into());
    }
    if NEVER_FIRED.contains(&name) || groups.is_string() {
        return Ok(None);
    }
    Ok(Some(match EventName::nearest(name) {
        Some(event) if event.can_block() => {
            return Err(format!("there is no such event; did you mean `{event}`?"));
        }
        Some(event) => format!("there is no event `{name}`; did you mean `{event}`?"),
        None => format!("there is no event `{name}`, so its hooks never run"),
    }))
}

fn declare<Rule: FromStr<Err: Display>>(
    event: EventName,
    matcher: Matcher,
    entry: &Json,
) -> Result<Declaration<Rule>, String> {
    let entry = Entry::deserialize(entry).map_err(|cause| cause.to_string())?;
    let timeout = match (entry.timeout, &entry.handler) {
        (Some(seconds), _) if seconds > 0.0 => {
            Duration::from_secs_f64(seconds.min(LONGEST_TIMEOUT_SECONDS))
        }
        (Some(_), _) => return Err("`timeout` must be a number of seconds above 0".into()),
        (None, Handler::Prompt { .. }) => Duration::from_secs(30),
        (None, Handler::Agent { .. }) => Duration::from_secs(60),
        (None, _) => event.default_timeout(),
    };
    let condition = entry
        .r#if
        .as_deref()
        .map(Rule::from_str)
        .transpose()
        .map_err(|cause| format!("`if`: {cause}"))?;
    Ok(Declaration {
        event,
        matcher,
        condition,
        handler: entry.handler,
        timeout,
        once: entry.once,
        on_failure: entry.on_failure,
    })
}
