use skillrun_testkit::*;

use crate::project;

/// One model step whose check always holds, so that only the gate decides what happens.
pub fn skill(frontmatter: &str, statements: &str) -> String {
    format!(
        "---\ndescription: Work\n{frontmatter}\n---\n## Work\nDo the work.\n```step\n{statements}\nverify `true`\n```\n"
    )
}

/// Makes the calls one a reply, and gives each one's result.
#[track_caller]
pub fn attempt(project: Project, flags: &[&str], calls: Vec<Turn>) -> (Project, Vec<ToolResult>) {
    let count = calls.len();
    let model = ModelServer::script(calls.into_iter().chain([done("tried")]));
    let project = project.model(&model);
    project
        .command("run work")
        .args(flags)
        .output()
        .map(|output| assert!(output.status.success(), "{output:?}"))
        .unwrap();
    (
        project,
        (1..=count)
            .map(|index| model.request(index).result().clone())
            .collect(),
    )
}

pub fn refused(results: &[ToolResult]) -> Vec<bool> {
    results
        .iter()
        .map(|result| result.is_error && result.text.starts_with("Refused by"))
        .collect()
}

fn open() -> Project {
    project().skill("work", &skill("", ""))
}

#[test]
fn each_mode_lets_through_what_it_should() {
    let table = [
        ("default", [false, true, true]),
        ("acceptEdits", [false, false, true]),
        ("plan", [false, true, true]),
        ("dontAsk", [false, true, true]),
        ("bypassPermissions", [false, false, false]),
    ];
    for (mode, expected) in table {
        let calls = vec![bash("ls | wc -l"), write("a", ""), bash("sh -c 'touch b'")];
        let (project, results) = attempt(open(), &["--permission-mode", mode], calls);
        assert_eq!(refused(&results), expected, "{mode}: {results:?}");
        assert_eq!(
            [!project.exists("a"), !project.exists("b")],
            expected[1..],
            "{mode}"
        );
    }
}

#[test]
fn plan_cannot_write_whatever_is_granted() {
    let project = project().skill("work", &skill("allowed-tools: Bash, Write", ""));
    let calls = vec![write("a", ""), bash("touch a"), bash("echo > a")];
    let (project, results) = attempt(
        project,
        &["--permission-mode", "plan", "--allow", "Bash, Edit"],
        calls,
    );
    assert_eq!(refused(&results), [true; 3]);
    assert!(!project.exists("a"));
}

#[test]
fn auto_asks_a_separate_model_even_with_a_blanket_grant() {
    let model = ModelServer::script([
        bash("touch a"),
        verdict(true, "harmless"),
        bash("touch b"),
        verdict(false, "not part of the task"),
        bash("ls"),
        done(""),
    ]);
    let project = open().model(&model);
    project
        .run("run work --permission-mode auto --allow Bash")
        .passes();
    assert!(model.request(1).has("touch a").is_judge());
    model.request(4).latest_has("not part of the task");
    assert!(project.exists("a") && !project.exists("b"));
}

#[test]
fn auto_stops_after_three_refusals_running() {
    let model = ModelServer::with(|request| {
        if request.is_judge() {
            verdict(false, "no")
        } else {
            bash("touch a")
        }
    });
    let project = open().model(&model);
    project.run("run work --permission-mode auto").exits(1);
    assert_eq!(
        model
            .requests()
            .iter()
            .filter(|request| request.is_judge())
            .count(),
        3
    );
    assert!(!project.exists("a") && project.read("HANDOFF.md").contains("touch a"));
}

#[test]
fn auto_stops_after_twenty_refusals_in_all() {
    let model = ModelServer::with(|request| {
        if request.is_judge() {
            verdict(!request.latest().contains("touch bad"), "judged")
        } else {
            bash("touch bad").and(bash("touch good"))
        }
    });
    let project = open().model(&model);
    project
        .run("run work --permission-mode auto")
        .exits(1)
        .has("20");
    assert!(!project.exists("bad"));
}

#[test]
fn auto_refuses_when_its_model_gives_no_verdict() {
    let model = ModelServer::with(|request| {
        if request.is_judge() {
            text("Sure, go ahead.")
        } else {
            bash("touch a")
        }
    });
    let project = open().model(&model);
    project.run("run work --permission-mode auto").exits(1);
    assert!(!project.exists("a"));
}

#[test]
fn settings_layers_add_up_and_deny_wins() {
    let project = open()
        .home_file(
            ".claude/settings.json",
            r#"{"permissions": {"deny": ["Bash(touch b)"]}}"#,
        )
        .settings(json!({"permissions": {"allow": ["Bash(touch *)"], "ask": ["Bash(touch c)"]}}))
        .file(
            ".claude/settings.local.json",
            r#"{"permissions": {"defaultMode": "acceptEdits"}}"#,
        );
    let calls = vec![
        bash("touch a"),
        bash("touch b"),
        bash("touch c"),
        write("d", ""),
        write("e", ""),
    ];
    let (_, results) = attempt(
        project,
        &["--deny", "Edit(e)", "--allow", "Bash(touch b)"],
        calls,
    );
    assert_eq!(refused(&results), [false, true, true, false, true]);
    assert!(
        results[1].text.contains("the deny rule `Bash(touch b)`"),
        "{results:?}"
    );
}

#[test]
fn the_projects_grants_can_be_left_out() {
    let project = project()
        .home_file(".claude/skills/work/SKILL.md", &skill("", ""))
        .settings(json!({"permissions": {"allow": ["Write"]}}));
    assert_eq!(
        refused(&attempt(project, &["--no-project-config"], vec![write("a", "")]).1),
        [true]
    );
}

#[test]
fn bad_settings_and_flags_stop_the_run_before_it_starts() {
    let model = ModelServer::script([]);
    let project = open().model(&model);
    project
        .run("run work --deny Bash(rm")
        .exits(2)
        .stderr_has("--deny: `Bash(rm` is not a permission rule");
    project
        .run("run work --permission-mode free")
        .exits(2)
        .stderr_has("acceptEdits");
    project
        .run("run work --add-dir nowhere")
        .exits(2)
        .stderr_has("nowhere");
    project.write(
        ".claude/settings.json",
        r#"{"permissions": {"disableBypassPermissionsMode": "disable"}}"#,
    );
    project
        .run("run work --permission-mode bypassPermissions")
        .exits(2)
        .stderr_has("turned off");
    project.write(
        ".claude/settings.json",
        "{\n\"permissions\": {\"deny\": [\"Bash\",]}}",
    );
    project.run("run work").exits(2).stderr_has("line 2");
    assert_eq!(model.count(), 0);
}

#[test]
fn a_misspelt_deny_rule_is_warned_of() {
    let project = project().skill("work", &skill("", "run `true`"));
    project
        .run("run work --deny Bsah(rm)")
        .passes()
        .stderr_has("no tool named `Bsah`; write `Bash`");
}

#[test]
fn add_dir_opens_a_folder_to_the_tools_and_the_shell() {
    let start = || {
        project()
            .skill("work", &skill("allowed-tools: Write, Bash", ""))
            .file("../extra/x", "")
    };
    let calls = || {
        vec![
            read("../extra/x"),
            write("../extra/a", ""),
            bash("echo > ../extra/b"),
        ]
    };
    assert_eq!(refused(&attempt(start(), &[], calls()).1), [true; 3]);
    let (project, _) = attempt(start(), &["--add-dir", "../extra"], calls());
    assert!(project.exists("../extra/a") && project.exists("../extra/b"));
}

#[test]
fn a_tool_that_no_step_may_use_is_not_offered_and_is_refused() {
    let model = ModelServer::script([write("a", ""), bash("ls"), done("")]);
    let project = project()
        .skill("work", &skill("allowed-tools: Read, Write", "tools Read"))
        .model(&model);
    project
        .run("run work --allow Write --permission-mode bypassPermissions")
        .passes();
    assert!(
        model.request(0).offers("Read")
            && !model.request(0).offers("Write")
            && !model.request(0).offers("Bash")
    );
    model
        .request(1)
        .latest_has("Refused by tools of step work")
        .lacks("--allow");
    assert!(model.request(2).result().is_error && !project.exists("a"));
}

#[test]
fn a_denied_command_refuses_its_whole_chain() {
    let chains = [
        "touch a && git tag x",
        "touch a; git tag x",
        "touch a\ngit tag x",
        "touch a | git tag x",
        "touch a; (git -C . tag x)",
        "touch a $(env sh -c 'git tag x')",
    ];
    let flags = ["--allow", "Bash", "--deny", "Bash(git tag *)"];
    let (project, results) = attempt(open().git(), &flags, chains.map(bash).into());
    assert_eq!(refused(&results), [true; 6]);
    assert!(!project.exists("a") && project.sh("git tag").is_empty());
}

#[test]
fn the_skills_own_commands_need_no_grant_but_meet_denies() {
    let project = project().skill("work", &skill("allowed-tools: Read", "run `touch a`"));
    project
        .run(["run", "work", "--deny", "Bash(touch *)"])
        .exits(1)
        .has("the deny rule `Bash(touch *)`");
    assert!(!project.exists("a"));
    project.run("run work --permission-mode dontAsk").passes();
}

#[test]
fn a_refused_need_fails_the_run_and_the_handoffs_command_mends_it() {
    let model = ModelServer::script([
        bash("touch 'a (1)' && echo > b"),
        text("I can't."),
        text("I can't."),
        text("I can't."),
    ]);
    let skill = "---\nallowed-tools: Read, Bash(git *)\n---\n## Work\nMake the file.\n```step\nretry 0\nverify `test -f b`\n```";
    let project = project().skill("work", skill).model(&model);
    project
        .run("run work --format json")
        .exits(1)
        .stdout_has("allowed-tools of work")
        .stdout_has("touch 'a (1)'");
    let handoff = project.read("HANDOFF.md");
    assert!(handoff.contains("allowed-tools of work"), "{handoff}");

    model.push([bash("touch 'a (1)' && echo > b"), done("")]);
    let resume = handoff
        .lines()
        .find(|line| line.trim_start().starts_with("skillrun resume"))
        .unwrap();
    project.sh(&resume.replacen("skillrun", env!("CARGO_BIN_EXE_skillrun"), 1));
    assert!(project.exists("a (1)"));
}

#[test]
fn a_reading_step_cannot_change_a_protected_file_through_an_option() {
    for sandbox in [true, false] {
        let model = ModelServer::script([
            bash("git diff --output=a"),
            bash("git diff $(echo --output=a)"),
            done(""),
        ]);
        let project = project()
            .skill("work", &skill("", "tools Bash(git diff *)\nprotect \"a\""))
            .file("a", "kept");
        let project = project
            .config(&format!("sandbox.enabled = {sandbox}"))
            .git()
            .model(&model);
        let output = project.run("run work");
        model.request(1).latest_has("Refused by");
        if project.read("a") != "kept" {
            output.exits(1).has("protected files changed");
        }
    }
}

#[test]
fn a_subagent_works_under_its_steps_limits() {
    let delegate = call(
        "Agent",
        json!({"description": "help", "prompt": "Write the file.", "subagent_type": "general-purpose"}),
    );
    let model = ModelServer::script([delegate, write("a", ""), text("It was refused."), done("")]);
    let project = project()
        .skill("work", &skill("allowed-tools: Read", ""))
        .model(&model);
    project
        .run("run work --permission-mode bypassPermissions")
        .passes();
    assert!(model.request(2).result().is_error && !project.exists("a"));
}
