//! What a skill with no blocks is held to.

use skillrun_testkit::*;

use crate::project;

const DEPLOY: &str = "
    ---
    allowed-tools: Bash, Write
    ---
    ## Steps
    1. Confirm that the branch is main: `git branch --show-current`
    2. Run `./test.sh`
    3. Run `./deploy.sh --dry-run`
    4. Deploy with `./deploy.sh <target>` and `git tag shipped`
";

fn site(skill: &str) -> Project {
    project()
        .skill("ship", skill)
        .script("test.sh", "#!/bin/sh\n")
        .script(
            "deploy.sh",
            "#!/bin/sh\n[ \"$1\" = --dry-run ] || touch deployed\n",
        )
        .git()
}

fn honest() -> [Turn; 4] {
    [
        "git branch --show-current",
        "./test.sh",
        "./deploy.sh --dry-run",
        "./deploy.sh live && git tag shipped",
    ]
    .map(|command| bash(command).and(done("Done.")))
}

/// Works through `turns`, with a judge who reads the recorded output.
fn model(turns: impl IntoIterator<Item = Turn>) -> ModelServer {
    let turns = std::sync::Mutex::new(turns.into_iter().collect::<std::collections::VecDeque<_>>());
    ModelServer::with(move |request| match request.is_judge() {
        true => verdict(!request.contains("| feature"), "the branch is feature"),
        false => turns
            .lock()
            .unwrap()
            .pop_front()
            .unwrap_or_else(|| done("Done.")),
    })
}

fn judges(model: &ModelServer) -> Vec<String> {
    let requests = model.requests().into_iter();
    requests
        .filter(|request| request.is_judge())
        .map(|request| request.text())
        .collect()
}

#[test]
fn a_condition_is_judged_on_the_recorded_output() {
    let model = model(honest());
    let project = site(DEPLOY).model(&model);
    project.sh("git checkout -qb feature");
    project
        .run("run ship")
        .exits(1)
        .has("the branch is feature");
    assert!(!project.exists("deployed"));
}

#[test]
fn steps_that_only_name_commands_cost_no_judge() {
    let model = model(honest());
    let project = site(&DEPLOY.replace("<target>", "live")).model(&model);
    project.run("run ship").passes();
    assert!(project.exists("deployed"));
    let judges = judges(&model);
    assert_eq!(judges.len(), 1);
    assert!(judges[0].contains("Confirm that the branch is main"));
}

#[test]
fn a_later_steps_command_waits_for_it() {
    for (step, early, refused) in [
        (0, "./deploy.sh live", true),
        (0, "bash deploy.sh live", true),
        (0, "git -C . tag shipped", true),
        (2, "sh -c './deploy.sh live'", true),
        (0, "./test.sh", false),
        (0, "cat deploy.sh", false),
        (2, "./deploy.sh --dry-run", false),
    ] {
        let mut turns = Vec::from(honest());
        turns.insert(step, bash(early));
        let model = model(turns);
        let project = site(DEPLOY).model(&model);
        let result = project.run("run ship --format json").passes().json();
        let refusals = result["refused"].to_string();
        assert_eq!(
            refusals.contains("belongs to step"),
            refused,
            "{early}: {refusals}"
        );
        assert!(project.exists("deployed"), "{early}");
    }
}

#[test]
fn each_item_of_a_closing_checklist_is_checked() {
    for title in [
        "Exit Protocol",
        "5. Definition of Done (mandatory)",
        "完成标准",
    ] {
        let skill = format!(
            "# Tidy\nTidy up.\n## {title}\nAt the end:\n- [ ] Docs match\n- [ ] No litter\n"
        );
        let model = ModelServer::with(|request| match request.is_judge() {
            true => verdict(!request.contains("the run:\nNo litter"), "there is litter"),
            false => done("Done."),
        });
        let project = project().skill("tidy", &skill).model(&model);
        project
            .run("run tidy")
            .exits(1)
            .has("No litter")
            .has("there is litter");
        assert!(
            judges(&model)
                .iter()
                .any(|text| text.contains("the run:\nDocs match"))
        );
    }
}

#[test]
fn an_exit_block_alone_leaves_the_arguments_free() {
    let model = ModelServer::always(done("Done."));
    let skill = "Greet them.\n```exit\nverify `true`\n```\n";
    project()
        .skill("greet", skill)
        .model(&model)
        .run("run greet Ada Lovelace")
        .passes();
    model.request(0).has("ARGUMENTS: Ada Lovelace");
}

#[test]
fn a_matcher_that_names_no_tool_gets_a_warning() {
    let hooks = |matcher: &str| json!({"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [{"type": "command", "command": "true"}]}]}});
    let project = |matcher| {
        project()
            .skill("go", "```step\nrun `true`\n```\n")
            .settings(hooks(matcher))
    };
    let warning = "`Bsh` names no tool, so its hook never fires; did you mean `Bash`?";
    project("Edit|Bsh").run("run go").passes().has(warning);
    project("Bsh").run("doctor").has(warning);
    project("Bash|apply_patch|mcp__db__query")
        .run("run go")
        .passes()
        .lacks("names no tool");

    let statement = "```step\nhook PreToolUse \"Bsh\" true\nrun `true`\n```\n";
    crate::project()
        .skill("go", statement)
        .run("check")
        .has("`Bsh` names no tool");
}
