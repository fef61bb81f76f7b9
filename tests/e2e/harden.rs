//! `skillrun harden`, with a scripted model.

use skillrun_testkit::*;

use crate::project;

const FILE: &str = ".claude/skills/release/SKILL.md";
const PLAIN: &str =
    "## Steps\r\n\r\n1. Pack\r\n2. Write the notes\r\n   Start them with {{version}}.\r\n";

fn proposal(check: &str) -> Turn {
    done_with(json!({"blocks": [
        {"target": "pack", "statements": ["run `touch packed`"]},
        {"target": "write_the_notes", "statements": [check]},
    ]}))
}

#[test]
fn the_file_changes_only_after_the_checker_and_a_person_accept() {
    let server = ModelServer::script([
        proposal("verify exsits(\"NOTES.md\")"),
        proposal("verify exists(\"NOTES.md\")"),
    ]);
    let project = project().file(FILE, PLAIN).git().model(&server);
    let paused = project.run("harden release --format json").exits(3).json();
    server
        .request(0)
        .has("`write_the_notes`, line 4")
        .has("Start them with {{version}}.");
    server.request(1).latest_has("did you mean `exists`?");
    let prompt = paused["pending"][0]["prompt"].as_str().unwrap();
    assert!(
        prompt.contains("+   run `touch packed`")
            && prompt.contains("No model will work on \"Pack\""),
        "{prompt}"
    );
    assert_eq!(project.read(FILE), PLAIN);

    project.run("resume --approve write").passes();
    let expected = "## Steps\n\n1. Pack\n   ```step\n   id pack\n   run `touch packed`\n   ```\n2. Write the notes\n   \
                    Start them with \\{{version}}.\n   ```step\n   id write_the_notes\n   verify exists(\"NOTES.md\")\n   ```\n";
    assert_eq!(project.read(FILE), expected.replace('\n', "\r\n"));
    assert!(!project.exists("packed"));
    project.run("check release --strict").passes();
}

#[test]
fn a_rejected_or_outdated_diff_is_not_written() {
    let server = ModelServer::always(proposal("verify `true`"));
    let project = project().home_file(FILE, PLAIN).model(&server);
    let file = project.home().join(FILE);
    project.run("harden release").exits(3);
    project.run("resume --reject write").exits(1);
    assert_eq!(project.read(&file), PLAIN);

    project.run("harden release").exits(3);
    let edited = PLAIN.replace("Start", "Begin");
    project.write(&file, &edited);
    project
        .run("resume --approve write")
        .exits(1)
        .has("has changed since the diff was made");
    assert_eq!(project.read(&file), edited);
}

#[test]
fn a_shipped_skill_is_refused_before_any_model_is_asked() {
    project()
        .run("harden review")
        .exits(2)
        .stderr_has("copy it into .claude/skills/");
}
