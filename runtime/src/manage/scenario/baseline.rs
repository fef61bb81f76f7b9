//! The same procedure as one prompt: what an agent with no runner would be given.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use skillrun_grammar::{Check, ExprKind, Graph, StepIndex, Var, text_of};

use super::{
    ScenarioError,
    stage::{Stage, write_file},
};
use crate::{
    base::shell::simple_commands,
    engine::{Request, Runner},
    policy::Rule,
};

/// The id of its only step.
pub(super) const STEP: &str = "whole_procedure";
const INPUT: &str = "whole_procedure_text";

/// Writes a one-step form of the staged skill, and turns the request to it.
///
/// The model gets the file's whole text, blocks and all, and one attempt. The skill's frontmatter and `skill` block
/// stay in force, and its closing checks decide.
pub(super) fn flatten(
    runner: &Runner,
    stage: &Stage,
    request: &mut Request,
) -> Result<(), ScenarioError> {
    let host = stage.host();
    // Beside the skill's own files, unless that would add a file to the workspace or to a plugin.
    let folder = stage
        .skill
        .parent()
        .filter(|folder| folder.starts_with(&host.home));
    let file = folder.unwrap_or(&host.home).join("baseline.md");
    let plan = Runner {
        host,
        ..runner.clone()
    }
    .plan(request.clone())?;
    let graph = &plan.graph;
    let (frontmatter, body) = graph
        .source
        .text()
        .split_at(graph.frontmatter.body_span().start);
    let verifies: String = closing_checks(graph)
        .iter()
        .map(|check| format!("verify {check}\n"))
        .collect();
    let declarations = declarations(body);
    let skill = format!(
        "{frontmatter}\n~~~~~skill\n{declarations}\ninput {INPUT}: string\n~~~~~\n\n## Follow the procedure\n\n{{{{{INPUT}}}}}\n\n\
         ~~~~~step\nid {STEP}\nverify `true`\nretry 0\n~~~~~\n\n~~~~~exit\n{verifies}~~~~~\n"
    );
    write_file(&file, &skill)?;
    request.words[0] = file.display().to_string();

    let fill =
        |text: String, (name, value)| text.replace(&format!("{{{{{name}}}}}"), &text_of(value));
    let text = plan.inputs.iter().fold(
        body.replace("$ARGUMENTS", &request.words[1..].join(" ")),
        fill,
    );
    request.inputs.push((INPUT.into(), text));

    // The model must now run what the runner would have.
    let commands = graph
        .steps
        .iter()
        .flat_map(|step| plan.commands(step))
        .filter_map(|command| simple_commands(&command));
    let rules = commands
        .flatten()
        .map(|words| format!("Bash({})", words.join(" ").replace('…', "*")));
    request
        .options
        .policy
        .allow
        .extend(rules.filter(|rule| Rule::parse(rule).is_ok()));
    Ok(())
}

/// The checks that say whether the whole job is done: the exit protocol's, with those of the steps that it names in
/// `passed()`, or else the last step's. One that reads a step's outputs has no meaning without the steps.
pub(super) fn closing_checks(graph: &Graph) -> IndexSet<&str> {
    let last = graph
        .steps
        .last()
        .filter(|step| step.when.is_none() && graph.exit.verifies.is_empty());
    let mut waiting: Vec<&Check> = last.unwrap_or(&graph.exit).verifies.iter().rev().collect();
    let mut checks = IndexSet::new();
    let mut opened = BTreeSet::<StepIndex>::new();
    while let Some(check) = waiting.pop() {
        let mut stands_alone = true;
        let mut named = Vec::new();
        check.expr.walk(&mut |expr| match expr.kind {
            ExprKind::Passed(step) => named.push(step),
            ExprKind::Items(_) | ExprKind::Var(Var::Local(_) | Var::Output { .. } | Var::Ended) => {
                stands_alone = false
            }
            _ => {}
        });
        if stands_alone && named.is_empty() {
            checks.insert(check.text.as_str());
        }
        waiting.extend(
            named
                .into_iter()
                .filter(|step| opened.insert(*step))
                .flat_map(|step| graph.steps[step].verifies.iter().rev()),
        );
    }
    checks
}

/// The text of the `skill` blocks.
fn declarations(body: &str) -> String {
    let mut text = String::new();
    let mut inside = false;
    for event in Parser::new(body) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) => {
                inside = kind.trim() == "skill"
            }
            Event::Text(lines) if inside => text += &lines,
            _ => inside = false,
        }
    }
    text
}
