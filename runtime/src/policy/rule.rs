//! One permission rule, such as `Bash(npm *)`, `Edit(docs/**)` or `mcp__github`.

use std::{fmt, path::Path};

use serde_json::Value as Json;

use super::{
    command_pattern::{CommandPattern, Spellings},
    paths::{Anchor, PathPattern, Place},
};
use crate::{
    base::{
        shell::{Clarity, Script, Simple, Word},
        wildcard::Wildcard,
    },
    policy::Access,
};

/// A permission rule, such as `Bash(git diff *)`.
#[derive(Debug, Clone)]
pub struct Rule {
    text: String,
    pub(super) tool: String,
    pub(super) specifier: Specifier,
    /// The reading of `Tool(name:value)` as a test of one input field.
    parameter: Option<(String, Wildcard)>,
}

/// The part of a rule in brackets.
#[derive(Debug, Clone)]
pub(super) enum Specifier {
    Any,
    Command(CommandPattern),
    Path(Box<PathPattern>),
    /// `!path`, which only takes paths out of the rules before it.
    Except(Box<PathPattern>),
    Domain(String),
    /// An agent, or a skill with its arguments.
    Name(Wildcard, Wildcard),
    /// The tool takes none of this form.
    Other,
}

/// What a tool does, going by its name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Family {
    Read,
    Write,
    Shell,
    Delegate,
    Inert,
    Other,
}

const TOOLS: [(Family, &[&str]); 6] = [
    (Family::Read, &["Read", "Grep", "Glob"]),
    (Family::Write, &["Edit", "Write", "NotebookEdit"]),
    (Family::Shell, &["Bash"]),
    (Family::Delegate, &["Agent", "Skill"]),
    (Family::Inert, &skillrun_grammar::INERT_TOOLS),
    (Family::Other, &["WebFetch", "WebSearch"]),
];

impl Family {
    pub fn of(tool: &str) -> Self {
        let tool = current_name(tool);
        TOOLS
            .iter()
            .find(|(_, names)| names.contains(&tool))
            .map_or(Self::Other, |(family, _)| *family)
    }
}

pub(super) fn known_tools() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().flat_map(|(_, names)| names.iter().copied())
}

fn current_name(tool: &str) -> &str {
    match tool {
        "Task" => "Agent",
        "MultiEdit" => "Edit",
        "NotebookRead" => "Read",
        "LS" => "Glob",
        other => known_tools()
            .find(|known| known.eq_ignore_ascii_case(other))
            .unwrap_or(other),
    }
}

/// A rule that can't be read.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum RuleError {
    #[error(
        "`{rule}` is not a permission rule: {cause}. Write `Tool` or `Tool(pattern)`, such as `Bash(npm test *)`"
    )]
    Syntax { rule: String, cause: &'static str },
    #[error("{place}: {cause}")]
    At {
        place: String,
        cause: Box<RuleError>,
    },
    #[error(
        "the permission mode `{mode}` is turned off in {file}; choose another with --permission-mode"
    )]
    ModeDisabled {
        mode: crate::config::Mode,
        file: String,
    },
    #[error("--add-dir {0}: there is no such folder")]
    NoFolder(String),
    #[error("`guards.forbid` in skillrun.toml has a broken pattern: {0}")]
    Pattern(String),
    #[error("`guards.sql.migrations` in skillrun.toml: {0}")]
    Migrations(String),
}

impl RuleError {
    pub(super) fn at(self, place: impl fmt::Display) -> Self {
        Self::At {
            place: place.to_string(),
            cause: Box::new(self),
        }
    }
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self, RuleError> {
        let text = text.trim();
        let error = |cause| RuleError::Syntax {
            rule: text.into(),
            cause,
        };
        let (tool, inside) = match text.split_once('(') {
            Some((tool, rest)) => (
                tool.trim_end(),
                rest.strip_suffix(')')
                    .ok_or(error("it doesn't end with `)`"))?
                    .trim(),
            ),
            None => (text, ""),
        };
        if tool.is_empty() || tool.contains(|c: char| c.is_whitespace() || matches!(c, ')' | ',')) {
            return Err(error("it doesn't start with one tool's name"));
        }
        let tool = current_name(tool);
        // As typed with another keyboard, a deny rule would otherwise match nothing.
        let mended = inside
            .replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ")
            .replace("：*", ":*");
        let inside = if Family::of(tool) == Family::Shell {
            mended.as_str()
        } else {
            inside
        };
        let words = || {
            inside
                .strip_suffix(":*")
                .map_or(inside.into(), |stem| format!("{} *", stem.trim_end()))
        };
        let specifier = match (Family::of(tool), inside.strip_prefix("domain:")) {
            _ if matches!(inside, "" | "*") => Specifier::Any,
            (Family::Shell, _) => Specifier::Command(CommandPattern::new(&words())),
            (Family::Read | Family::Write, _) => match inside.strip_prefix('!') {
                Some(path) => Specifier::Except(Box::new(PathPattern::new(path))),
                None => Specifier::Path(Box::new(PathPattern::new(inside))),
            },
            (Family::Delegate, _) => {
                Specifier::Name(Wildcard::new(inside), Wildcard::new(&words()))
            }
            (_, Some(domain)) if tool == "WebFetch" => {
                Specifier::Domain(domain.trim().trim_end_matches('.').to_lowercase())
            }
            _ => Specifier::Other,
        };
        let parameter = (inside.split_once(':'))
            .filter(|(name, _)| {
                !matches!(
                    *name,
                    "command" | "file_path" | "path" | "notebook_path" | "url"
                )
            })
            .map(|(name, value)| (name.into(), Wildcard::new(value.trim())));
        Ok(Self {
            text: text.into(),
            tool: tool.into(),
            specifier,
            parameter,
        })
    }

    /// Rules with commas or spaces between them.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, RuleError> {
        skillrun_grammar::split_tools(text)
            .iter()
            .map(|rule| Self::parse(rule))
            .collect()
    }

    /// Whether any part of the call matches, as a hook's `if` asks. A command that can't be parsed does.
    pub fn touches(&self, tool: &str, input: &Json, access: &Access, root: &Path) -> bool {
        match (&self.specifier, access) {
            (Specifier::Command(pattern), Access::Shell { command, cwd }) => {
                let script = Script::parse(command, cwd, root);
                script.clarity == Clarity::Unparsed
                    || pattern.written.matches_words(command.trim())
                    || Spellings::all(&script)
                        .iter()
                        .any(|it| pattern.forbids(it) || pattern.might_forbid(it))
            }
            (Specifier::Path(pattern), Access::Read(path) | Access::Write { path, .. }) => {
                let covers = |path: &Path| match pattern.anchor {
                    Anchor::Absolute => pattern.covers(Path::new("/"), path),
                    Anchor::Home => pattern.covers_at_any_depth(Path::new("/"), path),
                    _ => pattern.covers(root, path),
                };
                self.governs(tool) && Place::of(path).both().any(covers)
            }
            _ => self.forbids_call(tool, input, access),
        }
    }

    /// Whether it names the tool, by a glob too.
    pub(super) fn names(&self, tool: &str) -> bool {
        let tool = current_name(tool);
        self.tool == tool
            || self.tool.contains('*') && Wildcard::new(&self.tool).matches(tool)
            || self.is_server()
                && tool
                    .strip_prefix(&self.tool)
                    .is_some_and(|rest| rest.starts_with("__"))
    }

    /// As `names`, but `Read` stands for every tool that reads, and `Edit` for every one that writes.
    pub(super) fn governs(&self, tool: &str) -> bool {
        self.names(tool)
            || matches!(self.tool.as_str(), "Read" | "Edit")
                && Family::of(&self.tool) == Family::of(tool)
    }

    pub(super) fn is_server(&self) -> bool {
        self.tool
            .strip_prefix("mcp__")
            .is_some_and(|server| !server.contains("__"))
    }

    /// Its pattern, if it is about commands.
    pub(super) fn command(&self) -> Option<&CommandPattern> {
        match &self.specifier {
            Specifier::Command(pattern) => Some(pattern),
            _ => None,
        }
    }

    /// Its pattern, if it is a `!` rule for the same kind of tool.
    pub(super) fn exception_to(&self, rule: &Self) -> Option<&PathPattern> {
        match &self.specifier {
            Specifier::Except(pattern) if Family::of(&self.tool) == Family::of(&rule.tool) => {
                Some(pattern)
            }
            _ => None,
        }
    }

    pub(super) fn is_bare(&self) -> bool {
        matches!(self.specifier, Specifier::Any)
    }

    /// A glob of tool names grants only within one MCP server.
    pub(super) fn can_grant(&self) -> bool {
        self.tool.split_once('*').is_none_or(|(stem, _)| {
            stem.strip_prefix("mcp__")
                .is_some_and(|rest| rest.contains("__"))
        })
    }

    /// In settings, only `Read` and `Edit` grant by path.
    pub(super) fn counts_in_settings(&self) -> bool {
        !matches!(self.specifier, Specifier::Path(_))
            || matches!(self.tool.as_str(), "Read" | "Edit")
    }

    /// It lets the model run any code that it likes.
    pub(super) fn is_blanket(&self) -> bool {
        match &self.specifier {
            Specifier::Any => self.tool == "Bash",
            Specifier::Command(CommandPattern { written, .. }) if !written.is_exact() => {
                let words: Vec<_> = written
                    .stem()
                    .split_whitespace()
                    .map(Word::literal)
                    .chain([Word::unknown()])
                    .collect();
                let command = Simple::new(words);
                let takes_code = command.is_interpreter()
                    && command
                        .arguments()
                        .iter()
                        .all(|word| word.is_option() || !word.is_known());
                let runs_any = matches!(
                    written.stem().trim_end(),
                    "" | "eval"
                        | "npm"
                        | "npm run"
                        | "pnpm"
                        | "pnpm run"
                        | "yarn"
                        | "yarn run"
                        | "bun"
                        | "bun run"
                );
                takes_code || runs_any || command.only_wraps() && command.words.len() <= 3
            }
            _ => false,
        }
    }

    /// The part of a deny or ask rule that needs neither paths nor shell syntax.
    pub(super) fn forbids_call(&self, tool: &str, input: &Json, access: &Access) -> bool {
        let field = self
            .parameter
            .as_ref()
            .and_then(|(name, value)| Some((input.get(name)?, value)));
        let by_field = field.is_some_and(|(field, value)| match field {
            Json::String(text) => value.matches(text),
            Json::Bool(_) | Json::Number(_) => value.matches(&field.to_string()),
            _ => false,
        });
        (by_field || self.specifies(input, access)) && self.governs(tool)
    }

    /// Whether the specifier takes in this host, agent or skill.
    pub(super) fn specifies(&self, input: &Json, access: &Access) -> bool {
        match (&self.specifier, access) {
            (Specifier::Any, _) => true,
            (Specifier::Domain(domain), Access::Fetch(url)) => domain_matches(domain, url),
            (Specifier::Name(name, call), Access::Delegate(target)) => {
                let target = target.trim_start_matches('/');
                let arguments = input.get("args").and_then(Json::as_str).unwrap_or_default();
                name.matches(target)
                    || call.matches_words(format!("{target} {arguments}").trim_end())
            }
            _ => false,
        }
    }
}

impl std::str::FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        Self::parse(text)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub(super) fn domain_matches(domain: &str, url: &url::Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let (subdomains, domain) = domain
        .strip_prefix("*.")
        .map_or((false, domain), |parent| (true, parent));
    let ascii = url::Host::parse(domain)
        .ok()
        .filter(|_| !domain.is_ascii())
        .map(|host| host.to_string());
    let domain = ascii.as_deref().unwrap_or(domain);
    let mut labels = host.rsplit('.');
    domain == "*"
        || domain.rsplit('.').all(|wanted| {
            labels
                .next()
                .is_some_and(|label| Wildcard::new(wanted).matches(label))
        }) && labels.next().is_some() == subdomains
}
