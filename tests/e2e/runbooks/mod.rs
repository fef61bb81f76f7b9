//! What operators' procedures need: values, waits, undo, clean-up and people.

mod cleanup;
mod examples;
mod keep;
mod killing;
mod people;
mod sql;
mod undo;
mod values;
mod waits;

use skillrun_testkit::*;

use crate::project;

/// A project with the skill `s`, and the empty file `log`.
fn runbook(declarations: &str, steps: &[(&str, &str)]) -> Project {
    project()
        .skill("s", &skill_text(declarations, steps))
        .file("log", "")
}

/// `log WORD` adds a word to the log. A step titled `exit` is the exit protocol.
fn skill_text(declarations: &str, steps: &[(&str, &str)]) -> String {
    let block = |(title, block): &(&str, &str)| match *title {
        "exit" => format!("```exit\n{block}\n```\n"),
        _ => format!("## {title}\n```step\n{block}\n```\n"),
    };
    let steps: String = steps.iter().map(block).collect();
    format!(
        "```skill\ndef log(word: json) = `echo {{{{word}}}} >> log`\n{declarations}\n```\n{steps}"
    )
}

fn logged(project: &Project) -> String {
    Vec::from_iter(project.read("log").lines()).join(" ")
}
