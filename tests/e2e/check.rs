//! `skillrun check`

use skillrun_testkit::*;

use crate::project;

const SOUND: &str = "## Test\n```step\nrun `touch ran`\nverify `touch ran`\n```\n";
const FAULTY: &str = "## Test\n```step\naprove \"Go?\"\nverify git.brnach() == \"main\"\n```\n";

#[test]
fn every_error_is_shown_with_its_line_and_hint_and_run_refuses_too() {
    let project = project().skill("good", SOUND).skill("bad", FAULTY);
    let output = project
        .run("check")
        .exits(1)
        .stdout_has("Checked 2 skills: 2 errors, 0 warnings.");
    output
        .stderr_has(".claude/skills/bad/SKILL.md:3:1")
        .stderr_has("did you mean `approve`?")
        .stderr_has("did you mean `branch`?");
    project
        .run("run bad")
        .exits(2)
        .stderr_has("did you mean `approve`?");
    project
        .run("check good")
        .passes()
        .stdout_has("Checked 1 skill: no problems.");
}

#[test]
fn looking_at_a_skill_executes_nothing() {
    let project = project().skill("s", &format!("Now: !`touch ran`\n{SOUND}"));
    for command in ["check", "list", "graph s", "run s --dry-run"] {
        project.run(command).passes();
    }
    assert!(!project.exists("ran"));
}

#[test]
fn json_gives_each_diagnostic_its_place() {
    let result = project()
        .file("a.md", FAULTY)
        .run("check a.md --format json")
        .exits(1)
        .json();
    let first = json!({
        "file": "a.md", "line": 3, "column": 1, "end_line": 3, "end_column": 7, "severity": "error",
        "code": "unknown-statement", "message": "`aprove` is not a statement", "hint": "did you mean `approve`?",
    });
    assert_eq!(
        (&result["errors"], &result["diagnostics"][0]),
        (&json!(2), &first)
    );
}

#[test]
fn warnings_fail_only_a_strict_check() {
    let project = project().skill("one", "Fix it.").skill("two", "Fix it.");
    project
        .run("check")
        .passes()
        .stdout_has("2 plain skills with no checks");
    project.run("check one").passes().stderr_has("unverified");
    project.run("check --strict").exits(1);
}

#[test]
fn a_folder_gives_its_skills_and_agents_and_nothing_else() {
    let project = project()
        .file("kit/skills/a/SKILL.md", SOUND)
        .file("kit/skills/a/notes.md", FAULTY)
        .file("kit/commands/git/b.md", SOUND)
        .file("kit/loose.md", SOUND)
        .file("kit/CHANGELOG.md", "# Changes")
        .file("kit/node_modules/x/SKILL.md", FAULTY)
        .file("kit/agents/c.md", "---\nname: c\ntools: Read\n---\nHelp.")
        .file("empty/README.md", "Nothing");
    project
        .run("check kit")
        .passes()
        .stdout_has("Checked 3 skills and 1 agent: no problems.");
    project
        .run("check empty")
        .exits(2)
        .stderr_has("no skill or agent in empty");
    project.run("check missing.md").exits(2);
}

#[test]
fn agents_hooks_and_unreadable_files_are_checked() {
    let project = project()
        .file(
            ".claude/agents/a.md",
            "---\nname: a\nmaxTurns: many\n---\nHelp.",
        )
        .skill(
            "hooked",
            &format!("---\nhooks:\n  PreToolUse:\n    - hooks: [{{type: command}}]\n---\n{SOUND}"),
        );
    project.write_bytes(".claude/skills/latin/SKILL.md", b"caf\xe9");
    let output = project.run("check").exits(1).stdout_has("3 errors");
    output
        .stderr_has("`maxTurns` must be a whole number")
        .stderr_has("hooked/SKILL.md:2:1")
        .stderr_has("latin/SKILL.md: the file is not UTF-8");
}

#[test]
fn a_plugin_is_checked_with_its_own_library() {
    let project = project()
        .file("p/.claude-plugin/plugin.json", r#"{"name": "kit"}"#)
        .file("p/lib/checks.skill", "def ready() = `true`\n")
        .file(
            "p/skills/s/SKILL.md",
            "## A\n```step\nverify kit.ready()\n```\n",
        );
    project
        .run("check p")
        .passes()
        .stdout_has("Checked 1 skill: no problems.");
    project.write(
        "p/lib/checks.skill",
        "def ready() = `true`\ndef unused() = nonsense\n",
    );
    project
        .run("check p")
        .exits(1)
        .stderr_has("checks.skill: line 2: `nonsense` is not defined");
}

#[test]
fn github_gets_an_annotation_for_each_diagnostic() {
    let output = project()
        .skill("bad", FAULTY)
        .var("GITHUB_ACTIONS", "true")
        .run("check")
        .exits(1);
    output.stderr_has("::error file=.claude/skills/bad/SKILL.md,line=3,title=unknown-statement::`aprove` is not a statement%0A");
}

#[test]
fn a_code_is_explained() {
    project()
        .run("check --explain cycle")
        .passes()
        .stdout_has("Steps wait for each other (error).")
        .stdout_has("after b");
    project()
        .run("check --explain cylce")
        .exits(2)
        .stderr_has("Did you mean `cycle`?");
    project()
        .run("check --explain all")
        .passes()
        .has("## cycle")
        .has("## syntax");
}
