//! The parts of a call that each need a grant, and which rules give one.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::{
    Rights, Rule,
    command_pattern::{AllowCandidate, CommandPattern},
    objections::{Objection, Severity},
    refusal::BY_MODE,
    rights::List,
    rule::{Family, Specifier},
    run_rules::Rules,
};
use crate::{
    base::{shell::Simple, wildcard::Wildcard},
    config::Mode,
    policy::Access,
};

/// Past this length a suggested rule names only the program.
const LONG_COMMAND: usize = 200;

/// A tool call that is being decided.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub tool: &'a str,
    pub input: &'a Json,
    pub access: &'a Access,
}

impl Call<'_> {
    pub fn command(&self) -> Option<&str> {
        match self.access {
            Access::Shell { command, .. } => Some(command.trim()),
            _ => None,
        }
    }
}

/// One permission that a call requires.
pub(super) enum Need<'a> {
    /// The call as a whole: a subagent, a fetch, an MCP tool.
    Tool,
    Read(&'a Path),
    Write(&'a Path),
    Command(AllowCandidate, Effect),
    /// A command whose parts don't show all that it does, so no pattern can vouch for it.
    Unclear,
}

/// What a command is known to do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    /// It only looks, and only at what may be read.
    None,
    /// It only looks, but perhaps elsewhere.
    Reads,
    /// It moves, removes or edits files in the working folders.
    Edits,
    Unknown,
}

/// Who wrote a rule. The same words go further when they are the user's.
#[derive(Clone, Copy, PartialEq)]
enum Author {
    User,
    Skill,
}

impl Rights {
    /// What stands between the call and this need.
    pub(super) fn missing_grant(&self, call: Call, need: &Need) -> Option<Objection> {
        if let Some(why) = self
            .read_only
            .as_ref()
            .filter(|_| changes_something(call, need))
        {
            let what = self.describe(call, need);
            let reason = format!("{what} could change something, and only reading is allowed");
            return Some(Objection::deny(why, reason));
        }
        let free = self.is_free(call, need);
        let flagged = || self.granted_by(&self.run.flags, Author::User, call, need);
        let refusing: Vec<_> = self
            .lists
            .iter()
            .filter(|list| !self.admits(list, call, need, free) && (list.exact || !flagged()))
            .collect();
        if let Some(list) = refusing.iter().find(|list| list.exact).or(refusing.first()) {
            let listed: Vec<_> = list.rules.rules.iter().map(Rule::to_string).collect();
            let listed = if listed.is_empty() {
                "no tools".into()
            } else {
                listed.join(", ")
            };
            let what = self.describe(call, need);
            let reason = format!("{what} is not covered by what it lists ({listed})");
            let remedy = self.remedy(call, need).filter(|_| !list.exact);
            return Some(Objection::deny(&list.rules.source, reason).lifted_by(remedy));
        }
        let by_mode = match (self.run.mode, need) {
            (Mode::AcceptEdits, Need::Write(path)) => self.works_in(path),
            (Mode::AcceptEdits, Need::Command(_, effect)) => *effect == Effect::Edits,
            (mode, _) => mode == Mode::BypassPermissions,
        };
        let granted =
            free || by_mode
                || flagged()
                || self.lists.iter().any(|list| {
                    list.grants && self.granted_by(&list.rules, Author::Skill, call, need)
                })
                || self
                    .run
                    .allow
                    .iter()
                    .any(|rules| self.granted_by(rules, Author::User, call, need));
        (!granted).then(|| {
            let rule = format!("{BY_MODE} `{}`", self.run.mode);
            let reason = format!("{} is not allowed by any rule", self.describe(call, need));
            Objection::new(Severity::Ungranted, rule, reason).lifted_by(self.remedy(call, need))
        })
    }

    /// Whether a command may look at this path with no rule of its own.
    pub(super) fn reads_freely(&self, path: &Path) -> bool {
        let call = Call {
            tool: "Read",
            input: &Json::Null,
            access: &Access::Inert,
        };
        self.works_in(path)
            || self.opened(path)
            || self.missing_grant(call, &Need::Read(path)).is_none()
    }

    /// Whether `--allow` gives this very command, word for word.
    pub(super) fn flagged_verbatim(&self, call: Call) -> bool {
        self.run.flags.any(|rule| is_verbatim(rule, call))
    }

    /// Whether a `Bash(…)` rule grants the command, as opposed to bare `Bash` or the mode.
    pub(super) fn names_command(&self, call: Call, command: &Simple) -> bool {
        let command = AllowCandidate::new(command);
        self.grants().any(|rule| {
            is_verbatim(rule, call) || rule.command().is_some_and(|it| command.matches(it))
        })
    }

    fn is_free(&self, call: Call, need: &Need) -> bool {
        match need {
            Need::Tool => matches!(call.access, Access::Delegate(_)),
            Need::Read(path) => self.works_in(path) || self.opened(path),
            Need::Command(_, effect) => *effect == Effect::None,
            Need::Write(_) | Need::Unclear => false,
        }
    }

    fn admits(&self, list: &List, call: Call, need: &Need, free: bool) -> bool {
        let needs_no_entry = match call.access {
            Access::Shell { .. } => {
                list.rules.names("Bash") || !list.exact && self.run.flags.names("Bash")
            }
            _ => !list.exact,
        };
        // A step's or an agent's list only picks tools. Where they may go is for the grants to say.
        let picks = |rule: &Rule| list.exact && rule.is_bare() && rule.names(call.tool);
        free && needs_no_entry
            || list.rules.any(|rule| {
                picks(rule) || self.covers(&list.rules, rule, Author::Skill, call, need)
            })
    }

    fn granted_by(&self, rules: &Rules, author: Author, call: Call, need: &Need) -> bool {
        let is_for_classifier = |rule: &Rule| {
            rule.is_blanket() || self.run.classifies_all_commands && rule.names("Bash")
        };
        let counts = |rule: &Rule| {
            rule.can_grant() && !(self.run.mode == Mode::Auto && is_for_classifier(rule))
        };
        rules.any(|rule| self.covers(rules, rule, author, call, need) && counts(rule))
    }

    fn covers(&self, rules: &Rules, rule: &Rule, author: Author, call: Call, need: &Need) -> bool {
        // A redirection can be granted as the file tool's work too.
        let in_shell = call.command().is_some();
        let for_tool =
            |family| in_shell && Family::of(&rule.tool) == family || rule.names(call.tool);
        match (&rule.specifier, need) {
            (Specifier::Command(_), _) if is_verbatim(rule, call) => true,
            (_, Need::Read(path) | Need::Write(path)) if self.is_excepted(rules, rule, path) => {
                false
            }
            (Specifier::Command(pattern), Need::Command(command, _)) => {
                // A skill's rules may count from its own folder.
                let folders = self.reading.iter().filter(|_| author == Author::Skill);
                let bases = folders.chain([&self.root]).map(PathBuf::as_path);
                let script = command.script.as_ref();
                command.matches(pattern)
                    || script.is_some_and(|script| script.matches(pattern, bases))
            }
            (Specifier::Path(pattern), Need::Read(path) | Need::Write(path)) => {
                let fits = match need {
                    Need::Read(_) => {
                        matches!(rule.tool.as_str(), "Read" | "Edit") || rule.names(call.tool)
                    }
                    _ => rule.tool == "Edit" || for_tool(Family::Write),
                };
                fits && pattern.covers(self.base(rules, pattern, &self.root), path)
            }
            (Specifier::Any, Need::Read(path)) => {
                let anywhere = in_shell && rule.names(call.tool) || author == Author::User;
                (for_tool(Family::Read) || author == Author::User && rule.governs(call.tool))
                    && (anywhere || self.is_free(call, &Need::Read(path)))
            }
            (Specifier::Any, Need::Write(path)) => {
                (for_tool(Family::Write) || author == Author::User && rule.governs(call.tool))
                    && self.works_in(path)
            }
            (_, Need::Read(_) | Need::Write(_)) => false,
            _ => {
                // `mcp__a` must not grant the tools of a server named `a__b`.
                let other_server = rule.is_server()
                    && !rule.tool.contains('*')
                    && call.tool.matches("__").count() > 2;
                rule.specifies(call.input, call.access) && rule.names(call.tool) && !other_server
            }
        }
    }

    fn describe(&self, call: Call, need: &Need) -> String {
        match (need, call.access) {
            (Need::Read(path), _) => format!("reading {} with {}", self.shown(path), call.tool),
            (Need::Write(path), Access::Shell { .. }) => {
                let remark = match self.works_in(path) {
                    true => "",
                    false => ", outside the workspace and any --add-dir,",
                };
                format!("redirecting into {}{remark}", self.shown(path))
            }
            (Need::Write(path), _) => format!("changing {} with {}", self.shown(path), call.tool),
            (Need::Command(command, _), _) => quoted(&command.written),
            (Need::Unclear, _) => format!(
                "{}, whose syntax doesn't show all that it runs or writes,",
                quoted(call.command().unwrap_or_default())
            ),
            (_, Access::Fetch(url)) => {
                format!("fetching from {}", url.host_str().unwrap_or(url.as_str()))
            }
            _ => format!("the tool {}", call.tool),
        }
    }

    /// A rule that grants this need.
    fn remedy(&self, call: Call, need: &Need) -> Option<String> {
        let long = |text: &str| {
            (text.len() > LONG_COMMAND || text.contains('\n')) && self.run.mode != Mode::Auto
        };
        Some(match (need, call.access) {
            (Need::Write(path), Access::Shell { .. }) if self.is_beyond_sandbox(path) => {
                return None;
            }
            (Need::Read(path), _) => self.path_rule("Read", path),
            (Need::Write(path), Access::Write { .. }) if self.works_in(path) => call.tool.into(),
            (Need::Write(path), _) => self.path_rule("Edit", path),
            (Need::Command(command, _), _) => {
                let by_program = command
                    .program
                    .as_ref()
                    .map(|program| format!("{} *", Wildcard::escape(program)));
                match by_program.filter(|pattern| {
                    long(&command.written) && command.matches(&CommandPattern::new(pattern))
                }) {
                    Some(pattern) => format!("Bash({pattern})"),
                    None if command.written.is_empty() => "Bash(true)".into(),
                    None => verbatim_rule(&command.written),
                }
            }
            (Need::Unclear, _) => verbatim_rule(call.command().unwrap_or_default()),
            (_, Access::Fetch(url)) if call.tool == "WebFetch" && url.has_host() => {
                format!("WebFetch(domain:{})", url.host_str().unwrap_or_default())
            }
            _ => call.tool.into(),
        })
    }

    /// No rule gets a command past the sandbox, so a redirection there takes `--add-dir`.
    fn is_beyond_sandbox(&self, path: &Path) -> bool {
        !self.works_in(path)
            && !["/tmp", "/var/tmp", "/private/tmp"]
                .iter()
                .any(|temp| path.starts_with(temp))
    }

    pub(super) fn path_rule(&self, tool: &str, path: &Path) -> String {
        let (anchor, path) = match path.strip_prefix(&self.root) {
            Ok(relative) if relative.components().count() > 1 && !relative.starts_with("~") => {
                ("", relative)
            }
            Ok(relative) => ("./", relative),
            Err(_) => ("/", path),
        };
        let special = ['?', '[', '{', '}'];
        let glob = special
            .into_iter()
            .fold(Wildcard::escape(&path.to_string_lossy()), |glob, c| {
                glob.replace(c, &format!("\\{c}"))
            });
        format!("{tool}({anchor}{glob})")
    }

    pub(super) fn shown(&self, path: &Path) -> String {
        let relative = path
            .strip_prefix(&self.root)
            .ok()
            .filter(|relative| !relative.as_os_str().is_empty());
        format!("`{}`", relative.unwrap_or(path).display())
    }
}

fn changes_something(call: Call, need: &Need) -> bool {
    match need {
        Need::Tool => matches!(call.access, Access::Opaque),
        Need::Read(_) => false,
        Need::Command(_, effect) => !matches!(effect, Effect::None | Effect::Reads),
        Need::Write(_) | Need::Unclear => true,
    }
}

fn is_verbatim(rule: &Rule, call: Call) -> bool {
    matches!((&rule.specifier, call.command()), (Specifier::Command(pattern), Some(command)) if pattern.written.is_exact() && pattern.written.matches(command))
}

pub(super) fn verbatim_rule(command: &str) -> String {
    format!("Bash({})", Wildcard::escape(command))
}

/// A command in backticks, cut short if it is long.
pub(super) fn quoted(command: &str) -> String {
    let line = command.lines().next().unwrap_or_default();
    let start = &line[..line.floor_char_boundary(LONG_COMMAND)];
    match start.len() < command.len() {
        true => format!("`{start} …`"),
        false => format!("`{start}`"),
    }
}
