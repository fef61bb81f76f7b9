//! `skillrun graph`

use skillrun_testkit::*;

use crate::project;

const SKILL: &str = r#"
    ---
    description: Ship it
    allowed-tools: Read, Bash(make *)
    ---
    ## Write "it" <b>
    Write the code.
    ```step
    id code
    ```
    ## Lint
    ```step
    after start
    run `make lint`
    ```
    ## End
    ```step
    approve "Go?"
    verify `make test`
    on fail goto code max 2
    ```
"#;

#[test]
fn json_has_the_steps_and_what_each_waits_for() {
    let shape = project()
        .skill("ship", SKILL)
        .run("graph ship --format json")
        .passes()
        .json();
    assert_eq!(
        [
            &shape["name"],
            &shape["description"],
            &shape["allowed_tools"]
        ],
        [
            &json!("ship"),
            &json!("Ship it"),
            &json!(["Read", "Bash(make *)"])
        ]
    );
    let steps: Vec<_> = shape["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| json!([step["id"], step["kind"], step["after"]]))
        .collect();
    assert_eq!(
        json!(steps),
        json!([
            ["code", "model", []],
            ["lint", "run", []],
            ["end", "check", ["code", "lint"]]
        ])
    );
}

#[test]
fn text_notes_what_is_not_a_straight_line() {
    let output = project().skill("ship", SKILL).run("graph ship").passes();
    output
        .stdout_has("after start")
        .stdout_has("after code, lint; approve; on fail goto code max 2");
}

#[test]
fn mermaid_takes_titles_as_text() {
    let expected = "flowchart TD\n    s0(\"Write #34;it#34; #60;b#62;\")\n    s1[\"Lint\"]\n    s2{{\"End\"}}\n    \
                    s0 -->|approve| s2\n    s1 -->|approve| s2\n    s2 -.->|on fail, max 2| s0\n";
    assert_eq!(
        project()
            .skill("ship", SKILL)
            .run("graph ship --format mermaid")
            .passes()
            .stdout,
        expected
    );
}

#[test]
fn inferred_steps_can_be_previewed_and_turned_off() {
    let project = project().file("plain.md", "## 步骤\n1. 打包\n2. 上传\n");
    let count = |args| {
        project.run(args).passes().json()["steps"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        [
            count("graph plain.md --format json"),
            count("graph plain.md --format json --single-step")
        ],
        [2, 1]
    );
}

#[test]
fn an_invalid_skill_has_no_graph() {
    project()
        .skill("s", "## A\n```step\nafter nowhere\n```\n")
        .run("graph s")
        .exits(2)
        .stderr_has("no step has the id `nowhere`");
}
