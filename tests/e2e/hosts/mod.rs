//! Skills typed in Claude Code or Codex, after `attach`.

mod attach;
mod conversation;
mod fake;
mod interop;
mod runbooks;
mod starting;

use skillrun_testkit::*;

/// A model step with a check and a protected test, then a deploy behind a gate.
const SHIP: &str = r#"
    ---
    allowed-tools: Bash, Edit, Write
    ---
    ## Fix
    Make the note say fixed.
    ```step
    protect "test.sh"
    verify `sh test.sh`
    ```
    ## Deploy
    ```step
    require passed(fix)
    run `./deploy.sh`
    ```
"#;

fn site() -> Project {
    crate::project()
        .skill("ship", SHIP)
        .skill(
            "gated",
            &SHIP.replace("require passed(fix)", "approve \"Deploy?\""),
        )
        .file("note.txt", "broken\n")
        .file(
            "test.sh",
            "grep -x fixed note.txt || { echo NOT''YET; exit 1; }\n",
        )
        .script("deploy.sh", "#!/bin/sh\necho once >> deployed\n")
}

/// The status of the workspace's latest run.
fn status(project: &Project) -> String {
    let result = project.run("show --format json").json();
    result["status"].as_str().unwrap().to_owned()
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in\n{text}");
}
