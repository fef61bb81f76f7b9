//! Approvals and questions when nobody is at a terminal.

use skillrun_testkit::*;

use crate::{flow::commands, project};

fn gated() -> Project {
    let steps = commands(&[
        ("Build", "run `echo built >> built.log`"),
        (
            "Deploy",
            "require not exists(\"frozen\")\napprove \"Deploy to {{env}}?\"\nrun `echo {{env}} >> deployed.log`",
        ),
    ]);
    project()
        .file(".gitignore", "frozen\n")
        .git()
        .skill("s", &format!("```skill\ninput env: string\n```\n{steps}"))
}

#[test]
fn a_gate_pauses_and_nothing_but_approval_opens_it() {
    let project = gated();
    let result = project
        .run_with_input("run s staging --format json", "y\nyes\n")
        .exits(3)
        .json();
    assert_eq!(
        (&result["status"], &result["pending"][0]["id"]),
        (&json!("paused"), &json!("deploy"))
    );
    assert_eq!(
        (
            &result["pending"][0]["kind"],
            &result["pending"][0]["prompt"]
        ),
        (&json!("approval"), &json!("Deploy to staging?"))
    );
    assert!(project.read("HANDOFF.md").contains("--approve deploy"));

    project.run("resume").exits(3);
    project
        .run("resume --approve build")
        .exits(2)
        .stderr_has("--approve deploy");
    assert!(!project.exists("deployed.log"));
    project.run("resume --approve deploy").passes();
    assert_eq!(
        (project.read("built.log"), project.read("deployed.log")),
        ("built\n".into(), "staging\n".into())
    );
}

#[test]
fn a_new_run_leaves_a_paused_one_waiting() {
    let project = gated();
    let first = project.run("run s staging --format json").exits(3).json();
    let second = project.run("run s prod --format json").exits(3).json();
    assert_ne!(first["run"], second["run"]);
    project.run("resume --approve deploy").passes();
    assert_eq!(project.read("deployed.log"), "prod\n");
    assert_eq!(
        project
            .run(["show", first["run"].as_str().unwrap(), "--format", "json"])
            .json()["status"],
        "paused"
    );
}

#[test]
fn a_rejection_fails_the_step_and_a_resume_asks_again() {
    let project = gated();
    project.run("run s staging").exits(3);
    project
        .run("resume --reject deploy --format json")
        .exits(1)
        .steps_are(&[("build", "passed"), ("deploy", "failed")]);
    project.run("resume").exits(3);
    assert!(!project.exists("deployed.log"));
}

#[test]
fn a_rejection_outweighs_an_earlier_approval() {
    let project = gated();
    project.run("run s staging").exits(3);
    project
        .run("resume --reject deploy --approve deploy")
        .exits(2)
        .has("not both");
    project.write("surprise.txt", "new");
    project.run("resume --approve deploy").exits(3);
    project.run("resume --reject deploy").exits(1);
    project.remove("surprise.txt");
    project.run("resume").exits(3);
    assert!(!project.exists("deployed.log"));
    project.run("resume --approve deploy").passes();
}

#[test]
fn an_approval_is_for_the_files_and_commands_as_shown() {
    let project = gated();
    project.run("run s staging").exits(3);
    project.write("surprise.txt", "new");
    project
        .run("resume --approve deploy")
        .exits(3)
        .stderr_has("changed since");

    let path = ".claude/skills/s/SKILL.md";
    project.write(
        path,
        &project.read(path).replace("echo {{env}}", "echo prod"),
    );
    project.run("resume --approve deploy").exits(3);
    assert!(!project.exists("deployed.log"));
    project.run("resume --approve deploy").passes();
}

#[test]
fn requirements_are_checked_again_after_the_wait() {
    let project = gated();
    project.run("run s staging").exits(3);
    project.write("frozen", "");
    project.run("resume --approve deploy").exits(1);
    assert!(!project.exists("deployed.log"));
}

#[test]
fn an_approval_with_a_false_condition_asks_nobody() {
    project()
        .skill(
            "s",
            &commands(&[("Go", "approve \"Sure?\" when exists(\"risky\")\nrun `true`")]),
        )
        .run("run s")
        .passes();
}

#[test]
fn an_answer_is_typed_and_other_branches_go_on_meanwhile() {
    let steps = [
        (
            "Ask",
            "ask replicas: int \"How many?\"\nrun `echo {{replicas}} > asked`",
        ),
        ("Beside", "after start\nrun `touch beside`"),
        ("Use", "run `echo {{ask.replicas}} > used`"),
    ];
    let project = project().skill("s", &commands(&steps));
    project.run("run s --format json").exits(3).steps_are(&[
        ("ask", "paused"),
        ("beside", "passed"),
        ("use", "pending"),
    ]);
    project
        .run("resume --answer replicas=many")
        .exits(2)
        .stderr_has("must be int");
    project.run("resume --answer replicas=3").passes();
    assert_eq!(
        (project.read("asked"), project.read("used")),
        ("3\n".into(), "3\n".into())
    );
}

#[test]
fn each_item_and_each_called_step_has_its_own_gate() {
    let child = commands(&[(
        "Push",
        "for host in [\"a\", \"b\"]\napprove \"Push to {{host}}?\"\nrun `echo {{host}} >> ../pushed`",
    )]);
    let project = project()
        .skill("child", &child)
        .skill("s", &commands(&[("Call", "use child")]));
    project.run("run s").exits(3);
    project.run("resume --approve call/push[2]").exits(2);
    project.run("resume --approve call/push[1]").exits(3);
    assert_eq!(project.read("../pushed"), "a\n");
    project.run("resume --approve call/push[2]").passes();
}

#[test]
fn goto_reopens_an_approval() {
    let steps = [
        (
            "Stage",
            "approve \"Stage it?\"\nrun `echo staged >> ../log`\nidempotent",
        ),
        (
            "Check",
            "verify len(`cat ../log`.lines) > 1\non fail goto stage max 1",
        ),
    ];
    let project = project().skill("s", &commands(&steps));
    project.run("run s").exits(3);
    project.run("resume --approve stage").exits(3);
    project.run("resume --approve stage").passes();
}

#[test]
fn all_of_a_steps_questions_can_be_answered_at_once() {
    let skill = "## Ask\n```step\nask n: int \"How many?\"\nask w: string \"Of what?\"\nrun `echo {{n}} {{w}} > order`\n```\n";
    let project = project().skill("s", skill);
    project
        .run("run s")
        .exits(3)
        .has("--answer n=VALUE --answer w=VALUE");
    project.run("resume --answer w=pears --answer n=3").passes();
    assert_eq!(project.read("order"), "3 pears\n");
}
