//! How much a model reads before it reads the skill.

use std::sync::Arc;

use super::{Finding, Topic};
use crate::{
    base::text::tokens,
    policy::Rights,
    project::{Project, context::Instructions},
    worker::tools,
};

/// Past this many tokens, instructions crowd out the step.
const HEAVY: u64 = 10_000;

pub fn examine(project: &Project, rights: Option<Rights>) -> Vec<Finding> {
    let denied = Arc::new(move |path: &std::path::Path| {
        rights.as_ref().is_some_and(|rights| !rights.may_read(path))
    });
    let instructions = Instructions::load(&project.host, &project.settings, denied);
    let specs: Vec<_> = tools::core().iter().map(|tool| tool.spec()).collect();
    let [own, tools, listing] = [
        instructions.text(),
        &serde_json::json!(specs).to_string(),
        &project.catalog.listing(|_| true),
    ]
    .map(estimate);
    let mut findings = vec![Topic::Context.ok(format!(
        "estimated tokens: instructions {}, file and shell tools {}, the list of skills {}",
        tokens(own),
        tokens(tools),
        tokens(listing)
    ))];
    if own > HEAVY {
        let fix =
            "move details from CLAUDE.md into .claude/rules/ files with `paths`, or into skills";
        findings.push(Topic::Context.warning(
            format!(
                "every request carries about {} tokens of instructions",
                tokens(own)
            ),
            fix,
        ));
    }
    findings.extend(instructions.warnings().iter().map(|warning| {
        Topic::Context.warning(warning, "correct that file, or remove what refers to it")
    }));
    findings
}

/// About four ASCII characters make a token, and about one of any other script.
fn estimate(text: &str) -> u64 {
    text.chars()
        .map(|c| if c.is_ascii() { 1 } else { 4 })
        .sum::<u64>()
        .div_ceil(4)
}
