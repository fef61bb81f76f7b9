//! Remembered failures, the model's notes, and `skillrun memory`.

use skillrun_testkit::*;

use crate::project;

const SKILL: &str = "
    ---
    allowed-tools: Write
    ---
    ## Prepare
    Get ready.
    ```step
    verify `true`
    ```
    ## Mend
    Mend it.
    ```step
    secret TOKEN?
    verify `test -e mended || { cat complaint.txt; false; }`
    retry 0
    ```
";

fn entries(project: &Project) -> Vec<Value> {
    project
        .run("memory --format json")
        .passes()
        .json()
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn a_step_is_shown_its_own_few_recent_failures_in_later_runs() {
    let model = ModelServer::always(done("ok"));
    let project = project()
        .skill("go", SKILL)
        .skill("other", SKILL)
        .model(&model);
    for complaint in ["fault-1", "fault-2", "fault-3", "fault-3", "fault-4"] {
        project.write("complaint.txt", complaint);
        project.run("run go").exits(1);
    }
    assert_eq!(entries(&project).len(), 3);

    project.write("mended", "");
    project.run("run go").passes();
    model.request(model.count() - 2).lacks("fault-");
    model
        .last()
        .has("fault-2")
        .has("fault-3")
        .has("fault-4")
        .lacks("fault-1");
    project.run("run other").passes();
    model.last().lacks("fault-");
}

#[test]
fn a_secret_is_never_remembered() {
    let model = ModelServer::always(done("ok"));
    let project = project()
        .skill("go", SKILL)
        .file("complaint.txt", "bad token tok-123456789")
        .var("TOKEN", "tok-123456789")
        .model(&model);
    project.run("run go").exits(1);
    project
        .run("memory")
        .passes()
        .stdout_has("failure of mend")
        .stdout_has("bad token")
        .lacks("tok-123456789");
}

#[test]
fn what_a_hook_blocked_is_remembered() {
    let hook = json!({"matcher": "Write", "hooks": [{"type": "command", "command": "echo 'generated, do not edit' >&2; exit 2"}]});
    let model = ModelServer::script([done("ok"), write("a.txt", "x"), done("ok")]);
    let project = project()
        .skill("go", SKILL)
        .file("mended", "")
        .settings(json!({"hooks": {"PreToolUse": [hook]}}))
        .model(&model);
    project.run("run go").passes();
    project
        .run("memory")
        .passes()
        .stdout_has("generated, do not edit");
}

#[test]
fn notes_are_reported_recalled_and_easy_to_remove() {
    let note = |text: &str| call("Note", json!({"text": text}));
    let model = ModelServer::script([
        note("use port 5433").and(note("the cache is slow")),
        done("ok"),
        done("ok"),
        done("ok"),
    ]);
    let project = project().skill("go", "Do the work.").git().model(&model);
    project.run("run go").passes().has("use port 5433");
    assert_eq!(project.sh("git status --porcelain --ignored"), "");

    project.run("run go").passes();
    model.last().has("use port 5433").has("the cache is slow");

    let port = entries(&project)
        .into_iter()
        .find(|entry| entry["text"] == "use port 5433")
        .unwrap();
    project
        .run("memory remove nonsense")
        .exits(2)
        .stderr_has("no entry `nonsense`");
    project
        .run(["memory", "remove", port["id"].as_str().unwrap()])
        .passes();
    project.run("run go").passes();
    model.last().lacks("use port 5433").has("the cache is slow");

    project.run("memory clear --skill other").passes();
    assert_eq!(entries(&project).len(), 1);
    project.run("memory clear").passes();
    project
        .run("memory")
        .passes()
        .stderr_has("Nothing is remembered");
}
