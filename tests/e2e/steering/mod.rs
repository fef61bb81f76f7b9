//! A run that a person watches, advises and questions.

mod advice;
mod chat_bot;
mod conversations;
mod explanations;
mod implement;
mod live;
mod logs;
mod questions;
mod reasons;

use skillrun_testkit::*;

use crate::project;

/// A command that waits until the test calls [`release`].
pub const HOLD: &str = "touch held; until [ ! -e held ]; do sleep 0.02; done";

const FIX: &str = "
    ## Fix
    Make the note say fixed.
    ```step
    verify `grep -q fixed note`
    retry 0
    ```
";

fn fixing(skill: &str, model: &ModelServer) -> Project {
    with_skill(skill).model(model)
}

fn with_skill(skill: &str) -> Project {
    let tools = "---\nallowed-tools: Bash, Read, Write, Edit, AskUserQuestion\n---\n";
    let skill = format!("{tools}{}", dedent(skill));
    project().skill("fix", &skill).file("note", "broken")
}

fn mend() -> Turn {
    write("note", "fixed").and(done("Fixed it."))
}

/// Lets a [`HOLD`] end.
pub fn release(project: &Project) {
    project.wait_for("held");
    project.remove("held");
}

/// Starts a run, gives it advice while a [`HOLD`] waits, and lets it end.
fn advised(project: &Project, args: &str, advice: &str) -> Output {
    let running = project.spawn(args);
    project.wait_for("held");
    project.run(["tell", "--by", "ana", advice]).passes();
    release(project);
    running.wait()
}
