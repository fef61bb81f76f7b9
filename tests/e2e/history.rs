//! `runs`, `show` and `insight` read past runs from their journals.

use skillrun_testkit::*;

use crate::project;

const CHECK: &str = "
    ## Build
    ```step
    run `true`
    ```
    ## Test
    ```step
    verify `test -e fixed`
    retry 1
    ```
";

fn run_id(output: Output) -> String {
    output.json()["run"].as_str().unwrap().to_owned()
}

#[test]
fn an_empty_workspace_says_how_to_start() {
    let project = project();
    project
        .run("runs")
        .passes()
        .stderr_has("skillrun run SKILL");
    project
        .run("insight")
        .passes()
        .stderr_has("skillrun run SKILL");
    project.run("show").exits(2).stderr_has("no runs yet");
    project
        .run("show ../x")
        .exits(2)
        .stderr_has("no run `../x`");
    assert_eq!(project.run("runs --format json").json(), json!([]));
}

#[test]
fn runs_are_listed_newest_first_and_shown_without_their_skill() {
    let project = project().skill("check", CHECK);
    let failed = project
        .run("run check --format json --junit ../live.xml")
        .exits(1);
    project.write("fixed", "");
    let older = run_id(failed.clone());
    let newer = run_id(project.run("run check --format json"));
    project.remove(".claude/skills/check/SKILL.md");

    let listed = project.run("runs --format json").json();
    assert_eq!(
        (&listed[0]["run"], &listed[1]["run"], &listed[1]["status"]),
        (&json!(newer), &json!(older), &json!("failed"))
    );
    project
        .run("runs")
        .stdout_has("✓ check passed")
        .stdout_has("✗ check failed at \"Test\"");
    project.run("runs -n 1").lacks(&older);
    project.run("runs --skill other").lacks(&newer);

    project.run("show").passes().stdout_has(&newer);
    project
        .run("show --handoff")
        .exits(2)
        .stderr_has("check passed");
    project
        .run(["show", &older, "--junit", "../later.xml"])
        .passes()
        .stdout_has("✗ Test  failed · 2 attempts");
    assert_eq!(project.read("../later.xml"), project.read("../live.xml"));
    let mut result = failed.json();
    result["handoff"] = Value::Null;
    assert_eq!(
        project.run(["show", &older, "--format", "json"]).json(),
        result
    );
    project
        .run(["show", &older, "--handoff"])
        .passes()
        .stdout_has("# Handoff: check failed");
    assert!(!project.exists("HANDOFF.md"));
}

#[test]
fn a_damaged_journal_hides_no_other_run() {
    let project = project().skill("check", CHECK);
    let [damaged, whole] = [(); 2].map(|()| run_id(project.run("run check --format json")));
    project.sh(&format!(
        "echo nonsense | tee -a \"$SKILLRUN_STATE_DIR\"/workspaces/*/runs/{damaged}/journal.jsonl"
    ));
    project
        .run("runs")
        .passes()
        .stdout_has(&whole)
        .stderr_has("the journal is damaged");
    project.run("insight").passes().stdout_has("1 run:");
    project
        .run(["show", &damaged])
        .exits(2)
        .stderr_has("journal.jsonl:");
}

#[test]
fn insight_gives_pass_rates_retries_and_recurring_failures() {
    let project = project().skill("check", CHECK);
    for _ in 0..3 {
        project.run("run check").exits(1);
    }
    project.write("fixed", "");
    project.run("run check").passes();

    let skill = &project.run("insight --format json").json()["skills"][0];
    assert_eq!(
        (&skill["runs"], &skill["pass_rate"]),
        (&json!(4), &json!(0.25))
    );
    let steps = skill["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| json!([step["id"], step["pass_rate"], step["retries"]]));
    assert_eq!(
        steps.collect::<Value>(),
        json!([["build", 1.0, 0], ["test", 0.25, 3]])
    );
    assert_eq!(
        (
            &skill["recurring_failures"][0]["step"],
            &skill["recurring_failures"][0]["runs"]
        ),
        (&json!("test"), &json!(3))
    );
    project
        .run("insight")
        .stdout_has("check  25%  4 runs: 1 passed, 3 failed")
        .stdout_has("in 3 runs");
    project.run("insight -n 1").stdout_has("check  100%");
}

#[test]
fn insight_weighs_hooks_and_guards() {
    let hook = |name: &str| json!({"type": "command", "command": format!("./{name}")});
    let advise = r#"echo '{"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": "mind this"}}'"#;
    let mut turns = vec![
        bash("sudo make install"),
        write("forbidden", "x"),
        write("fine", "x"),
    ];
    turns.extend((0..6).map(|number| write(&format!("untidy{number}"), "x")));
    turns.push(done("written"));
    let model = ModelServer::script(turns);
    let project = project()
        .skill(
            "write",
            "---\nallowed-tools: Write\n---\n## Write\nWrite.\n```step\nverify `true`\n```\n",
        )
        .script(
            "gate",
            "#!/bin/sh\nif grep -q forbidden; then echo no >&2; exit 2; fi\n",
        )
        .script("nag", &format!("#!/bin/sh\n{advise}\n"))
        .script(
            "tidy",
            &format!("#!/bin/sh\nif grep -q untidy; then {advise}; fi\n"),
        )
        .settings(json!({"hooks": {
            "PreToolUse": [{"matcher": "Write", "hooks": [hook("gate")]}],
            "PostToolUse": [{"matcher": "Write", "hooks": [hook("nag"), hook("tidy")]}],
        }}))
        .model(&model);
    project.run("run write").passes();

    let insight = project.run("insight --format json").json();
    let watchers = insight["watchers"].as_array().unwrap();
    let of = |field: &str, text: &str| {
        let found = watchers
            .iter()
            .find(|watcher| watcher[field].as_str().unwrap().contains(text))
            .expect(text);
        json!([
            found["calls"],
            found["fired"],
            found["mended"],
            found["advice"]
        ])
    };
    assert_eq!(watchers.len(), 4, "{insight:#}");
    assert_eq!(of("name", "./gate"), json!([8, 1, 1, null]));
    assert_eq!(of("name", "./nag"), json!([7, 7, 0, "noisy"]));
    assert_eq!(of("name", "./tidy"), json!([7, 6, 0, "should_block"]));
    assert_eq!(of("kind", "guard"), json!([1, 1, 1, null]));
    project
        .run("insight")
        .stdout_has("should block")
        .stdout_has("noisy");
}
