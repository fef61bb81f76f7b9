//! A model choosing a skill, with the Skill tool or `run --pick`, and asking the user.

use skillrun_testkit::*;

use crate::{plugins::stamp_skill, project};

const CALLER: &str = "---\nallowed-tools: Read, Write\ndisable-model-invocation: true\n---\n## Work\nThe caller's step.\n```step\nverify `true`\n```\n";

fn load(skill: &str, args: &str) -> Turn {
    call("Skill", json!({"skill": skill, "args": args}))
}

fn shelf() -> Project {
    project()
        .skill("go", CALLER)
        .skill(
            "style",
            "---\ndescription: Our style\nwhen_to_use: before writing\n---\nStyle for <$0> and <$1>.",
        )
        .skill("private", "---\ndisable-model-invocation: true\n---\nprivate text")
        .skill("background", "---\nuser-invocable: false\n---\nbackground text")
        .skill("terse", "---\ndescription: a long story\n---\nx")
        .skill("manual", "manual text")
        .skill("rusty", "---\npaths: '**/*.rs'\n---\nx")
        .skill("snaky", "---\npaths: '**/*.py'\n---\nx")
        .file("src/main.rs", "")
        .settings(json!({"skillOverrides": {"terse": "name-only", "manual": "user-invocable-only"}}))
}

#[test]
fn the_listing_has_only_what_a_model_may_load_and_comes_only_when_asked_for() {
    let model = ModelServer::script([
        call("ToolSearch", json!({"query": "select:Skill"})),
        done("ok"),
    ]);
    shelf().model(&model).run("run go").passes();
    model.request(0).lacks("Our style");
    let listing = model.request(1);
    listing
        .has("style: Our style before writing")
        .has("- background")
        .has("- terse")
        .has("- rusty");
    listing
        .lacks("- private")
        .lacks("- manual")
        .lacks("a long story")
        .lacks("snaky");
}

#[test]
fn the_skill_tool_loads_text_with_its_arguments() {
    let model = ModelServer::script([
        load("/style", "#12 'two words'"),
        load("background", ""),
        load("private", "")
            .and(load("manual", ""))
            .and(load(".claude/skills/style/SKILL.md", "")),
        done("ok"),
    ]);
    shelf().model(&model).run("run go").passes();
    model
        .request(1)
        .latest_has("Style for <#12> and <two words>.");
    model.request(2).latest_has("background text");
    assert!(
        model
            .request(3)
            .lacks("private text")
            .lacks("manual text")
            .results()
            .iter()
            .all(|result| result.is_error)
    );
}

#[test]
fn a_loaded_skills_own_files_can_be_read() {
    let project = project()
        .skill("go", CALLER)
        .home_file(".claude/skills/style/SKILL.md", "See guide.md.")
        .home_file(".claude/skills/style/guide.md", "the guide");
    let guide = project
        .home()
        .join(".claude/skills/style/guide.md")
        .display()
        .to_string();
    let model = ModelServer::script([read(&guide), load("style", ""), read(&guide), done("ok")]);
    project.model(&model).run("run go").passes();
    model.request(1).lacks("the guide");
    model.request(3).latest_has("the guide");
}

#[test]
fn a_loaded_skill_grants_nothing_that_its_caller_lacks() {
    let model = ModelServer::script([
        load("wide", ""),
        load("inline", ""),
        bash("touch ran"),
        done("ok"),
    ]);
    let project = project()
        .skill("go", CALLER)
        .skill("wide", "---\nallowed-tools: Bash\n---\nUse the shell.")
        .skill("inline", "---\nallowed-tools: Bash\n---\n!`touch ran`")
        .model(&model);
    project.run("run go").passes();
    assert!(!project.exists("ran"));
}

#[test]
fn a_loaded_skills_limits_hold_while_it_works_and_end_with_it() {
    for limit in ["disallowed-tools: Write", "context: fork\nagent: Explore"] {
        let model = ModelServer::script([
            load("careful", ""),
            write("inside.txt", "x"),
            text("Looked."),
            write("after.txt", "x"),
            done("ok"),
        ]);
        let project = project()
            .skill("go", CALLER)
            .skill("careful", &format!("---\n{limit}\n---\nOnly look."))
            .model(&model);
        project.run("run go").passes();
        model
            .request(1)
            .has("Only look.")
            .lacks("The caller's step");
        assert!(
            !project.exists("inside.txt") && project.exists("after.txt"),
            "{limit}"
        );
    }
}

#[test]
fn a_skill_with_checks_cannot_be_read_as_mere_text() {
    let model = ModelServer::script([load("stamp", ""), done("ok")]);
    project()
        .skill("go", CALLER)
        .skill("stamp", &stamp_skill("x"))
        .model(&model)
        .run("run go")
        .passes();
    assert!(model.last().result().is_error);
}

#[test]
fn pick_runs_the_skill_that_the_model_chooses() {
    let pick = |name: &str| {
        call(
            "Pick",
            json!({"name": name, "arguments": ["docs", "tests"]}),
        )
    };
    let model = ModelServer::script([pick("style"), done("ok"), pick("private"), pick("")]);
    let project = shelf().model(&model);
    project
        .run(["run", "--pick", "tidy the docs"])
        .passes()
        .stderr_has("Picked: style");
    model
        .request(0)
        .has("tidy the docs")
        .has("Our style")
        .lacks("- private")
        .lacks("- background");
    model.request(1).has("Style for <docs> and <tests>.");

    project
        .run("run --pick something private")
        .exits(2)
        .stderr_has("only by a person");
    project
        .run("run --pick something else")
        .exits(2)
        .stderr_has("found no skill");
}

#[test]
fn a_question_pauses_a_headless_run_until_it_is_answered() {
    let question = json!({"question": "Which region?", "header": "Region", "options": [{"label": "eu"}, {"label": "us"}]});
    let model = ModelServer::with(move |request| {
        if request.contains("ap-south") {
            done("ok")
        } else {
            call("AskUserQuestion", json!({"questions": [question]}))
        }
    });
    let project = project().skill("go", CALLER).model(&model);
    let paused = project.run("run go --format json").exits(3).json();
    assert!(
        paused["pending"][0]["prompt"]
            .as_str()
            .unwrap()
            .contains("Which region? (eu / us)"),
        "{paused}"
    );
    project.run("resume").exits(3);
    assert!(project.read("HANDOFF.md").contains("question-1="));
    project.run("resume --answer question-1=ap-south").passes();
}

#[test]
fn a_failed_service_is_no_wrong_usage() {
    let model = ModelServer::always(status(401, "no"));
    project()
        .model(&model)
        .run(["run", "--pick", "ship it"])
        .exits(5);
}

#[test]
fn a_shipped_skill_can_be_reached_behind_one_of_the_same_name() {
    let project = project().skill("review", "Look it over.");
    project
        .run("graph skillrun:review")
        .passes()
        .stdout_has("Compare the reviews");
}
