//! The ledger: whatever happens between a check and the end of a run, exit 0 means that it still holds.

mod breaches;
mod checks;
mod hooks;
mod masks;
mod passed;
mod property;
mod reverts;
mod stops;

use skillrun_testkit::*;

use crate::project;

const RUN: &str = "run s --format json";

/// A skill whose model may do anything, from its `skill` block and each step's id and statements. A step whose id
/// is `exit` is the exit protocol.
fn skill(block: &str, steps: &[(&str, &str)]) -> String {
    let mut text = format!("---\nallowed-tools: Read, Write, Bash\n---\n```skill\n{block}\n```\n");
    for (id, statements) in steps {
        text += &match *id {
            "exit" => format!("```exit\n{statements}\n```\n"),
            "work" => format!("## work\nDo the work.\n```step\n{statements}\n```\n"),
            _ => format!("## {id}\n```step\n{statements}\n```\n"),
        };
    }
    text
}

/// A project with that skill. Only a step called `work` goes to the model.
fn with_skill(block: &str, steps: &[(&str, &str)], model: &ModelServer) -> Project {
    project()
        .skill("s", &skill(block, steps))
        .file(".gitignore", "dist\n__pycache__\n")
        .model(model)
}

fn hook(event: &str, command: &str) -> Value {
    // A SessionEnd hook would get only 1.5 seconds.
    let handler = json!({"type": "command", "command": command, "timeout": 600});
    json!({"hooks": {event: [{"hooks": [handler]}]}})
}

/// How many lines a check has added to a file beside the workspace.
fn runs(project: &Project, name: &str) -> usize {
    project.read(format!("../{name}")).lines().count()
}
