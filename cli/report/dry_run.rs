//! What `run --dry-run` prints: the plan, with its inputs filled in.

use std::io;

use serde::Serialize;
use skillrun_grammar::{Check, Step, StepKind, text_of};
use skillrun_runtime::{base::text::printable, engine::Plan, record::Values};

use super::{Format, output};

#[derive(Serialize)]
struct DryRun<'a> {
    dry_run: bool,
    skill: &'a str,
    inputs: &'a Values,
    steps: Vec<Planned<'a>>,
    exit: Planned<'a>,
}

#[derive(Serialize)]
struct Planned<'a> {
    id: &'a str,
    title: &'a str,
    kind: StepKind,
    when: Option<&'a str>,
    require: Vec<&'a str>,
    approval: bool,
    run: Vec<String>,
    wait: Vec<&'a str>,
    verify: Vec<&'a str>,
    undo: Vec<String>,
    finally: bool,
}

pub fn print(plan: &Plan, format: Format) -> io::Result<()> {
    let graph = &plan.graph;
    let steps = graph
        .steps
        .iter()
        .map(|step| Planned::of(plan, step))
        .collect();
    let dry_run = DryRun {
        dry_run: true,
        skill: &graph.name,
        inputs: &plan.inputs,
        steps,
        exit: Planned::of(plan, &graph.exit),
    };
    match format {
        Format::Json | Format::StreamJson => output::print_json(&dry_run),
        Format::Text => output::print(&printable(&dry_run.text())),
    }
}

impl DryRun<'_> {
    fn text(&self) -> String {
        let mut lines = vec![format!("{} (dry run: nothing is executed)", self.skill)];
        lines.extend(
            self.inputs
                .iter()
                .map(|(name, value)| format!("  {name} = {}", text_of(value))),
        );
        for (index, step) in self.steps.iter().enumerate() {
            let by = match step.kind {
                StepKind::Model => ", by the model",
                StepKind::Manual => ", by a person",
                _ => "",
            };
            let when = if step.finally {
                ", however the run ends"
            } else {
                ""
            };
            lines.push(format!(
                "\n{}. {} ({}{by}{when})",
                index + 1,
                step.title,
                step.id
            ));
            lines.extend(step.details());
        }
        if !self.exit.verify.is_empty() {
            lines.push("\nExit protocol".into());
            lines.extend(self.exit.details());
        }
        lines.join("\n")
    }
}

impl<'a> Planned<'a> {
    fn of(plan: &Plan, step: &'a Step) -> Self {
        let texts = |checks: &'a [Check]| checks.iter().map(|check| check.text.as_str()).collect();
        Self {
            id: &step.id,
            title: &step.title,
            kind: step.kind(),
            when: step.when.as_ref().map(|when| when.text.as_str()),
            require: texts(&step.requires),
            approval: !step.approvals.is_empty(),
            run: plan.commands(step),
            wait: step.waits.iter().map(|wait| wait.text.as_str()).collect(),
            verify: texts(&step.verifies),
            undo: plan.undo_commands(step),
            finally: step.finally.is_some(),
        }
    }

    fn details(&self) -> impl Iterator<Item = String> {
        (self.when.iter().map(|when| format!("when {when}")))
            .chain(self.require.iter().map(|check| format!("require {check}")))
            .chain(self.approval.then(|| "may wait for approval".into()))
            .chain(self.run.iter().map(|command| format!("run {command}")))
            .chain(self.wait.iter().map(|wait| format!("wait {wait}")))
            .chain(self.verify.iter().map(|check| format!("verify {check}")))
            .chain(self.undo.iter().map(|command| format!("undo {command}")))
            .map(|line| format!("   {line}"))
    }
}
