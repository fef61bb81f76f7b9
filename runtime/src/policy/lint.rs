//! Rules that can never take effect.

use std::path::PathBuf;

use super::{
    Rights, Rule,
    paths::Anchor,
    rule::{Family, Specifier, known_tools},
    run_rules::{Rules, each_rule},
};
use crate::{base::shell::simple_commands, config::settings::Settings};

/// A permission rule that can have no effect.
#[derive(Debug, Clone, PartialEq)]
pub struct DeadRule {
    pub file: PathBuf,
    pub rule: String,
    pub problem: String,
    pub fix: String,
}

pub fn dead_rules(settings: &Settings) -> Vec<DeadRule> {
    let denied = settings.all(|layer| &layer.permissions.deny);
    let denied: Vec<_> = denied.filter_map(|text| Rule::parse(text).ok()).collect();
    let mut dead = Vec::new();
    for layer in &settings.layers {
        let permissions = &layer.permissions;
        let restraining = permissions
            .deny
            .iter()
            .chain(&permissions.ask)
            .map(|text| (text, false));
        for (text, grants) in restraining.chain(permissions.allow.iter().map(|text| (text, true))) {
            let fault = match Rule::parse(text) {
                Ok(rule) => misspelt(&rule)
                    .or_else(|| grants.then(|| unusable_allow_rule(&rule, &denied))?),
                Err(_) => flaw("it is not a rule", "write `Tool` or `Tool(pattern)`"),
            };
            dead.extend(fault.map(|(problem, fix)| DeadRule {
                file: layer.path.clone(),
                rule: text.clone(),
                problem,
                fix,
            }));
        }
    }
    dead
}

impl Rights {
    /// A mistake in a deny or ask rule leaves open what it was meant to close, so a run speaks up about it.
    pub fn warnings(&self) -> Vec<String> {
        let written = each_rule(
            self.run
                .deny
                .iter()
                .chain(&self.run.ask)
                .chain([&self.run.flags]),
        );
        let allowed = each_rule(&self.run.allow).map(|(rules, rule)| (rules, rule, None));
        let warning = |(rules, rule, flaw): (&Rules, &Rule, Option<Flaw>)| {
            let (problem, fix) = flaw.or_else(|| lone_exception(rules, rule))?;
            Some(format!(
                "`{rule}` ({}) may never match: {problem}; {fix}",
                rules.source
            ))
        };
        written
            .map(|(rules, rule)| (rules, rule, misspelt(rule)))
            .chain(allowed)
            .filter_map(warning)
            .collect()
    }
}

/// The tool that `name` is probably a slip for. Any other name may be that of a tool that another agent has.
pub(super) fn nearest_tool(name: &str) -> Option<&'static str> {
    let is_near = |known: &&str| {
        known.eq_ignore_ascii_case(name) || strsim::damerau_levenshtein(known, name) <= 1
    };
    known_tools()
        .find(is_near)
        .filter(|_| !known_tools().any(|known| known == name))
}

/// What is wrong with a rule, and the fix.
type Flaw = (String, String);

fn flaw(problem: &str, fix: &str) -> Option<Flaw> {
    Some((problem.into(), fix.into()))
}

fn lone_exception(rules: &Rules, rule: &Rule) -> Option<Flaw> {
    rule.exception_to(rule)?;
    let mut earlier = rules.rules.iter().take_while(|it| !std::ptr::eq(*it, rule));
    if earlier.any(|it| rule.exception_to(it).is_some()) {
        return None;
    }
    flaw(
        "`!` only takes paths out of the rules before it in the same list",
        "put it after such a rule, or write a deny rule",
    )
}

fn misspelt(rule: &Rule) -> Option<Flaw> {
    let tool = &rule.tool;
    let text = rule.to_string();
    let one_each = || {
        flaw(
            "a rule takes one pattern, not a list",
            "write one rule for each",
        )
    };
    let starts_with_variable = || {
        let name = text.split_once("($").map(|(_, name)| name);
        name.is_some_and(|name| name.starts_with(|c: char| c.is_ascii_uppercase()))
    };
    match &rule.specifier {
        _ if tool.contains(['.', '/']) && !tool.starts_with("mcp__") => flaw(
            "it names no tool",
            &format!("write `Read({tool})` or `Edit({tool})`"),
        ),
        Specifier::Command(_) if text.contains(":*,") || text.contains(" *, ") => one_each(),
        Specifier::Command(pattern) if has_colon_after_program(pattern.written.stem()) => flaw(
            "only a final `:*` stands for arguments",
            "put a space after the program",
        ),
        Specifier::Path(pattern) if pattern.glob.contains(", ") => one_each(),
        Specifier::Path(pattern) if pattern.glob.contains("${") || starts_with_variable() => flaw(
            "variables are not expanded here",
            "start the path with `~/`, `./` or `//`",
        ),
        _ if Family::of(tool) == Family::Other
            && !tool.contains('*')
            && !known_tools().any(|known| known == tool) =>
        {
            let fix = format!("write `{}`", nearest_tool(tool)?);
            flaw(&format!("there is no tool named `{tool}`"), &fix)
        }
        Specifier::Path(pattern) if pattern.anchor == Anchor::Source => {
            let top =
                pattern.glob.split('/').next().filter(|top| {
                    matches!(*top, "Users" | "etc" | "home" | "root" | "usr" | "var")
                })?;
            let problem = format!(
                "one leading `/` starts at the project or the settings folder, so this is not the system's /{top}"
            );
            flaw(&problem, &format!("write `{tool}(//{})`", pattern.glob))
        }
        Specifier::Domain(domain) if domain.contains('/') => flaw(
            "`domain:` takes a host, not a URL",
            "leave out the scheme and the path",
        ),
        Specifier::Other if tool == "WebFetch" && !rule.to_string().contains("(prompt:") => flaw(
            "WebFetch rules match by host only",
            "write `WebFetch(domain:example.com)`",
        ),
        _ => None,
    }
}

/// As in `kubectl:delete`. The test of an input field, such as `run_in_background:true`, looks much the same.
fn has_colon_after_program(stem: &str) -> bool {
    stem.split_once(':').is_some_and(|(name, rest)| {
        name.chars().all(|c| c.is_ascii_lowercase())
            && name != "description"
            && rest.starts_with(char::is_alphabetic)
    })
}

fn unusable_allow_rule(rule: &Rule, denied: &[Rule]) -> Option<Flaw> {
    let overrules = |deny: &&Rule| match (&deny.specifier, &rule.specifier) {
        (Specifier::Any, _) => deny.governs(&rule.tool),
        (Specifier::Command(deny), Specifier::Command(allow)) if !allow.written.is_exact() => {
            !deny.written.is_exact() && deny.written.matches(&format!("{}\0", allow.written.stem()))
        }
        (Specifier::Command(deny), Specifier::Command(allow)) => {
            deny.written.matches_words(allow.written.stem())
        }
        _ => deny.to_string() == rule.to_string(),
    };
    if let Some(deny) = denied.iter().find(overrules) {
        let problem = format!("the deny rule `{deny}` always wins over it");
        return flaw(&problem, "remove it, or narrow the deny rule");
    }
    match &rule.specifier {
        _ if !rule.can_grant() => flaw(
            "a glob of tool names grants only after `mcp__server__`",
            "name the tools",
        ),
        Specifier::Path(_) if !rule.counts_in_settings() => {
            let general = match Family::of(&rule.tool) {
                Family::Write => "Edit",
                _ => "Read",
            };
            let text = rule.to_string();
            let problem = format!("in settings, only `{general}` grants by path");
            flaw(
                &problem,
                &format!("write `{general}{}`", &text[text.find('(')?..]),
            )
        }
        Specifier::Other => flaw(
            "this tool's allow rule takes no pattern",
            &format!("write `{}`", rule.tool),
        ),
        Specifier::Command(pattern)
            if !pattern.written.is_exact()
                && pattern.written.stem().contains(['|', '&', ';'])
                && simple_commands(&format!("{}x", pattern.written.stem()))?.len() > 1 =>
        {
            flaw(
                "each command of a chain is matched on its own",
                "write one rule for each command",
            )
        }
        _ => None,
    }
}
