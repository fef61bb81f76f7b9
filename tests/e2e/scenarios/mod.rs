//! `skillrun test` and `skillrun eval`. This file holds what the parts share.

mod eval;
mod format;
mod from_run;
mod lazy;
mod playing;
mod shipped;

use skillrun_testkit::*;

use crate::project;

const GREET: &str = "
    ---
    allowed-tools: Read, Write, Edit, Bash
    ---
    ```skill
    input name: string = \"world\"
    input ship: bool = false
    ```
    ## Write
    Write a greeting for {{name}} in greeting.txt.
    ```step
    output words: int
    verify `grep -q {{name}} greeting.txt`
    ```
    ## Ship
    ```step
    when ship
    approve \"Ship it?\"
    run `courier send greeting.txt`
    on fail continue
    ```
    ```exit
    verify passed(write)
    output words: int = write.words
    ```
";

/// The turns with which `greet` passes.
const GREETS: &str = "
    model:
      write:
        - write: {greeting.txt: hello world}
          done: wrote it
          outputs: {words: 2}
";

/// A project with one skill, `greet`, and one scenario for it made of these parts.
fn with_scenario(skill: &str, parts: &[&str]) -> Project {
    add_scenario(project().skill("greet", skill), "case", parts)
}

fn add_scenario(project: Project, name: &str, parts: &[&str]) -> Project {
    let text: String = parts.iter().map(|part| dedent(part) + "\n").collect();
    project.file(
        format!(".claude/skills/greet/scenarios/{name}.yaml"),
        &format!("version: 1\n{text}"),
    )
}
