//! What an approval shows, and where the reason for a rejection goes.

use super::*;

const PLAN: &str = r#"
    ## Plan
    Plan it.
    ```step
    output plan: string
    verify len(plan) > 0
    ```
    ## Go
    ```step
    approve "Go on with {{plan.plan}}?"
    verify not exists("spoilt")
    on fail goto plan max 2
    ```
"#;

fn plan(text: &str) -> Turn {
    done_with(json!({"plan": text}))
}

#[test]
fn the_reason_travels_back_with_what_was_rejected_and_is_replayed() {
    for trigger in ["on fail", "on reject"] {
        let model = ModelServer::script([plan("a rewrite"), plan("a patch")]);
        let project = fixing(&PLAN.replace("on fail", trigger), &model);
        project.run("run fix").exits(3);
        project
            .run(["resume", "--reject", "go", "--reason", "Too broad"])
            .exits(3)
            .has("a patch");
        model
            .request(1)
            .has("Too broad")
            .has("Go on with a rewrite?");
        project.run("resume --approve go").passes();

        project.run("test --from-run --name again").passes();
        let file = ".claude/skills/fix/scenarios/again.yaml";
        project.write(
            file,
            &format!("{}  told: [Too broad]\n", project.read(file)),
        );
        project.run("test fix").passes();
    }
}

#[test]
fn a_second_reason_does_not_replace_the_first() {
    let model = ModelServer::script([plan("a library"), plan("a rewrite"), plan("a patch")]);
    let project = fixing(PLAN, &model);
    project.run("run fix").exits(3);
    for reason in ["No dependency", "Too broad"] {
        project
            .run(["resume", "--reject", "go", "--reason", reason])
            .exits(3);
    }
    model.request(1).lacks("an earlier one");
    model
        .request(2)
        .has("Too broad")
        .has("saying: No dependency");
}

#[test]
fn on_reject_stops_at_a_bare_no_and_at_any_other_failure() {
    let model = ModelServer::script([plan("a patch")]);
    let project = fixing(&PLAN.replace("on fail", "on reject"), &model).file("spoilt", "");
    project
        .run("graph fix")
        .stdout_has("on reject goto plan max 2");
    project.run("run fix").exits(3);
    project
        .run("resume --reason Unheard")
        .exits(2)
        .has("--message");
    project.run("resume --reject go").exits(1);
    project.run("resume").exits(3);
    project
        .run(["resume", "--reject", "go", "--reason", " "])
        .exits(1);
    project.run("resume").exits(3);
    project.run("resume --approve go --reason Fine").exits(1);
    assert_eq!(model.count(), 1);
}

#[test]
fn a_pause_shows_the_diff_but_no_secret() {
    let skill = format!(
        "## Change\n```step\nrun `echo fixed > note; echo PASSWORD=swordfish > .env; echo {} > key`\n```\n\
         ## Ship\n```step\napprove \"Ship?\"\nrun `true`\n```\n",
        "$(cat ../key)"
    );
    let model = ModelServer::script([]);
    let project = fixing(&skill, &model).file("../key", API_KEY);
    let output = project.run("run fix").exits(3);
    for text in [&output.stderr, &project.read("HANDOFF.md")] {
        assert!(
            text.contains("-broken") && text.contains("+fixed") && text.contains("Withheld"),
            "{text}"
        );
        assert!(
            !text.contains("+PASSWORD") && !text.contains(API_KEY),
            "{text}"
        );
    }
}

#[test]
fn items_that_wait_together_show_the_diff_once() {
    let skill = "## Change\n```step\nrun `echo fixed > note`\n```\n\
                 ## Ship\n```step\nfor n in [1, 2, 3] parallel 3\napprove \"Ship {{n}}?\"\nrun `true`\n```\n";
    let project = with_skill(skill);
    let output = project.run("run fix").exits(3).has("Ship 3?");
    for text in [output.stderr, project.read("HANDOFF.md")] {
        assert_eq!(text.matches("+fixed").count(), 1, "{text}");
    }
}

#[test]
fn an_approval_shows_what_a_command_is_fed() {
    let model = ModelServer::script([plan("DROP TABLE users")]);
    let skill = PLAN.replace(
        "\"Go on with {{plan.plan}}?\"",
        "\"Go?\"\n    run `cat >fed`.stdin(plan.plan)",
    );
    let project = fixing(&skill.replace("on fail goto plan max 2", ""), &model);
    project
        .run("run fix -q")
        .exits(3)
        .has("cat >fed  # input: DROP TABLE users");
    project.run("resume --approve go").passes();
    assert_eq!(project.read("fed"), "DROP TABLE users");
}
