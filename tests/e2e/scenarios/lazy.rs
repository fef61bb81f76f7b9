//! `test --lazy`.

use super::*;

const FIX: &str = "
    ---
    allowed-tools: Write
    ---
    ## Fix
    Fix the note.
    ```step
    verify `grep -q fixed note.txt`
    ```
    ## Document
    Update the manual.
    ```step
    verify exists(\"manual.md\")
    ```
    ## Review
    Review it.
    ```step
    output blockers: [string]
    verify len(blockers) == 0
    ```
    ## Polish
    Polish it.
    ```step
    verify judge(\"It shines\")
    ```
";

const WORKS: &str = "
    model:
      fix: [{write: {note.txt: fixed}, done: ok}]
      document: [{write: {manual.md: new}, done: ok}]
      review: [{done: ok, outputs: {blockers: []}}]
      polish: [done: ok]
    judges: {polish: true}
";

fn results(output: &Output) -> Vec<Value> {
    output.json()["skills"][0]["lazy"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["result"].clone())
        .collect()
}

#[test]
fn it_lists_the_steps_that_pass_with_no_work_even_behind_one_that_does_not() {
    let project = with_scenario(FIX, &[WORKS, "files: {note.txt: broken, manual.md: old}"]);
    let output = project.run("test --lazy --format json").exits(1);
    assert_eq!(
        results(&output),
        ["caught", "passed_anyway", "passed_anyway", "caught"]
    );
    project
        .run("test --lazy")
        .stdout_has("✗ document")
        .stdout_has(r#"this holds anyway: verify exists("manual.md")"#);
}

#[test]
fn one_scenario_that_catches_a_step_is_enough() {
    let project = with_scenario(FIX, &[WORKS, "files: {note.txt: fixed, manual.md: old}"]);
    let project = add_scenario(project, "from-scratch", &[WORKS]);
    assert_eq!(
        results(&project.run("test --lazy --format json"))[..2],
        ["caught", "caught"]
    );
}

#[test]
fn without_scenarios_it_tries_a_copy_of_the_workspace_and_goes_no_further_than_it_must() {
    let project = project().file("note.txt", "fixed").skill("greet", FIX);
    let output = project.run("test --lazy greet --format json").exits(1);
    assert_eq!(
        results(&output),
        ["passed_anyway", "caught", "not_reached", "not_reached"]
    );

    let mark = project.home().join("deployed");
    project.write_skill(
        "ship",
        &format!(
            "## Prepare\nGet ready.\n```step\nid prepare\n```\n## Deploy\n```step\nrun `touch {}`\n```",
            mark.display()
        ),
    );
    let hook =
        json!([{"hooks": [{"type": "command", "command": format!("touch {}", mark.display())}]}]);
    let project = project.settings(json!({"hooks": {"Handoff": hook}}));
    project
        .run("test --lazy ship")
        .exits(1)
        .has("no `verify` line");
    assert!(!mark.exists());
}

#[test]
fn a_skill_whose_checks_all_bite_passes() {
    with_scenario(GREET, &[GREETS])
        .run("test --lazy")
        .passes()
        .stdout_has("✓ write");
}

#[test]
fn it_never_writes_through_a_link_to_a_real_folder() {
    let project = project()
        .skill("greet", FIX)
        .file(".claude/settings.local.json", "{}");
    project.sh(r#"mv .claude "$HOME/dotfiles"; ln -s "$HOME/dotfiles" .claude"#);
    project.run("test --lazy greet").stdout_has("fix");
    assert_eq!(project.read(".claude/settings.local.json"), "{}");
}

#[test]
fn a_step_that_a_model_only_repairs_is_tried_too() {
    let skill = "---\nallowed-tools: Write\n---\n## Build\nMend it.\n```step\nrun `test -e tried || ! touch tried`\non fail fix max 1\n```\n";
    let turns = "model: {build: [done: mended]}";
    with_scenario(skill, &[turns])
        .run("test --lazy greet")
        .exits(1)
        .stdout_has("build");
    let strict = skill.replace(" || ! touch tried", "");
    with_scenario(&strict, &[turns])
        .run("test --lazy greet")
        .passes()
        .stdout_has("1 passed");
}
