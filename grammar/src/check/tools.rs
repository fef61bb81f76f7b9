//! Whether a step's `tools` stay within the skill's.

use super::Checker;
use crate::{Code, Wildcard, syntax::Name};

/// Tools with no effect of their own, which only ask, plan or follow a command that has been started.
pub const INERT_TOOLS: [&str; 13] = [
    "AskUserQuestion",
    "BashOutput",
    "FinishStep",
    "KillShell",
    "Note",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskOutput",
    "TaskStop",
    "TaskUpdate",
    "TodoWrite",
    "ToolSearch",
];

const OTHER_TOOLS: [&str; 13] = [
    "Agent",
    "Bash",
    "Edit",
    "Glob",
    "Grep",
    "MultiEdit",
    "NotebookEdit",
    "Read",
    "Skill",
    "Task",
    "WebFetch",
    "WebSearch",
    "Write",
];
const NONE: &str = "none";

/// A skill has these without listing them.
fn is_always_allowed(tool: &str) -> bool {
    matches!(tool, "Read" | "Grep" | "Glob" | "Agent" | "Task" | "Skill")
        || INERT_TOOLS.contains(&tool)
}

impl Checker<'_> {
    /// The rules of a step's `tools` lines. `tools none` has no rule.
    pub(super) fn tools(&mut self, rules: &[Name]) -> Vec<String> {
        let Some(none) = rules.iter().find(|rule| rule.text == NONE) else {
            self.check_tools(rules);
            return rules.iter().map(|rule| rule.text.clone()).collect();
        };
        if rules.len() > 1 {
            self.report
                .add(
                    Code::Misplaced,
                    none.span,
                    "`none` can't stand beside a tool",
                )
                .hint("remove one or the other");
        }
        Vec::new()
    }

    fn check_tools(&mut self, rules: &[Name]) {
        for rule in rules {
            let (tool, _) = parts(&rule.text);
            let known = || OTHER_TOOLS.into_iter().chain(INERT_TOOLS);
            if !tool.starts_with("mcp__") && !known().any(|name| Wildcard::new(tool).matches(name))
            {
                self.report
                    .add(
                        Code::UnknownTool,
                        rule.span,
                        format!("there is no tool `{tool}`"),
                    )
                    .suggest(tool, known().chain([NONE]));
            }
            let is_covered = |by: &[String]| by.iter().any(|wide| covers(wide, &rule.text));
            let allowed = self.frontmatter.allowed_tools.as_deref();
            if is_covered(&self.frontmatter.disallowed_tools) {
                let message = format!("`{}` is in the skill's `disallowed-tools`", rule.text);
                self.report
                    .add(Code::WiderTools, rule.span, message)
                    .hint("remove it from one of the two");
            } else if let Some(allowed) = allowed
                .filter(|allowed| !is_covered(allowed) && !is_always_allowed(parts(&rule.text).0))
            {
                let message = format!("`{}` is wider than the skill's `allowed-tools`", rule.text);
                self.report
                    .add(Code::WiderTools, rule.span, message)
                    .suggest(&rule.text, allowed);
            }
        }
    }
}

/// Whether every call that `narrow` permits is one that `wide` permits.
fn covers(wide: &str, narrow: &str) -> bool {
    let (wide_tool, wide_pattern) = parts(wide);
    let (tool, pattern) = parts(narrow);
    let is_its_server = wide_tool.starts_with("mcp__")
        && tool
            .strip_prefix(wide_tool)
            .is_some_and(|rest| rest.starts_with("__"));
    let is_same_tool = is_its_server || Wildcard::new(wide_tool).covers(&Wildcard::new(tool));
    is_same_tool && Wildcard::new(&wide_pattern).covers(&Wildcard::new(&pattern))
}

/// The tool, and the pattern in its brackets with `:*` as ` *`.
fn parts(rule: &str) -> (&str, String) {
    let Some((tool, pattern)) = rule.split_once('(') else {
        return (rule, "*".to_owned());
    };
    let pattern = pattern.strip_suffix(')').unwrap_or(pattern).trim();
    (
        tool,
        pattern
            .strip_suffix(":*")
            .map_or_else(|| pattern.to_owned(), |prefix| format!("{prefix} *")),
    )
}
