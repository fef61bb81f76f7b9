//! Starting a skill: by name, path or phrase, with inputs, and being refused before anything runs.

use crate::project;

const GREET: &str = r#"
    ---
    triggers: ["greet {name}", "问候{name}"]
    ---
    ```skill
    input name: string   # who to greet
    input tone: "warm" | "cold" = "warm"
    ```
    ## Greet
    ```step
    run `echo {{tone}} {{name}} > out.txt`
    ```
"#;

#[test]
fn a_skill_starts_by_name_slash_path_or_phrase() {
    let project = project().skill("hello", GREET);
    let cases: [(&[&str], &str); 8] = [
        (&["hello", "Ada"], "warm Ada"),
        (&["/hello", "Ada", "cold"], "cold Ada"),
        (&["/hello Ada cold"], "cold Ada"),
        (
            &[".claude/skills/hello/SKILL.md", "--input", "name=a=b"],
            "warm a=b",
        ),
        (&["greet Ada Lovelace"], "warm Ada Lovelace"),
        (&["问候小明", "--input", "tone=cold"], "cold 小明"),
        (&["hello", "--input", "name=Ada", "cold"], "cold Ada"),
        (&["hello", "--", "--loud"], "warm --loud"),
    ];
    for (words, expected) in cases {
        project.run(&[&["run"], words].concat()[..]).passes();
        assert_eq!(project.read("out.txt").trim_end(), expected, "{words:?}");
    }
}

#[test]
fn a_wrong_request_exits_2_and_says_how_to_mend_it() {
    let project = project().skill("hello", GREET);
    for (command, advice) in [
        ("run helo Ada", "hello"),
        ("run hello", "Usage: skillrun run hello <name> [tone]"),
        ("run hello Ada icy", r#""warm" | "cold""#),
        (
            "run hello Ada warm extra",
            "`extra` is one argument too many",
        ),
        ("run hello Ada --input tome=cold", "Did you mean `tone`?"),
        ("run hello Ada --allow Bash(", "Bash("),
        ("resume", "no runs yet"),
    ] {
        project.run(command).exits(2).stderr_has(advice);
    }
    assert!(!project.exists("out.txt") && !project.exists("HANDOFF.md"));
}

#[test]
fn one_sentence_needs_no_quotes() {
    let skill = "```skill\ninput task: string\ninput loud: bool = false\n```\n## Do\n```step\nrun `echo {{loud}} {{task}} > out`\n```\n";
    let project = project().skill("do", skill);
    project.run("run do add a login page").passes();
    assert_eq!(project.read("out"), "false add a login page\n");
    project.run("run do login true").passes();
    assert_eq!(project.read("out"), "true login\n");
}

#[test]
fn what_a_later_step_lacks_stops_the_run_before_the_first() {
    for (later, advice) in [
        ("Think.\n```step\nverify `true`\n```", "ANTHROPIC_API_KEY"),
        (
            "```step\nsecret DEPLOY_TOKEN\nrun `true`\n```",
            "DEPLOY_TOKEN",
        ),
        (
            "```step\nrun project.command(\"deploy\")\n```",
            "add `deploy = \"…\"` under [commands]",
        ),
        ("```step\nverfy `true`\n```", "verify"),
    ] {
        let project = project().skill(
            "s",
            &format!("## First\n```step\nrun `touch ran`\n```\n## Later\n{later}\n"),
        );
        project.run("run s").exits(2).stderr_has(advice);
        assert!(!project.exists("ran"));
    }
}

#[test]
fn a_path_input_stays_in_the_workspace() {
    let project = project().skill(
        "s",
        "```skill\ninput file: path\n```\n## Show\n```step\nrun `cat {{file}}`\n```\n",
    );
    project.sh("ln -s .. up");
    project.run("run s ../x").exits(2);
    project
        .run("run s up/x")
        .exits(2)
        .stderr_has("outside the workspace");
}

#[test]
fn a_dry_run_shows_the_commands_and_runs_none() {
    let project = project().skill("hello", GREET);
    project
        .run(["run", "hello", "A da", "--dry-run"])
        .passes()
        .stdout_has("run echo warm 'A da' > out.txt");
    assert_eq!(
        project
            .run("run hello Ada --dry-run --format json")
            .passes()
            .json()["inputs"]["name"],
        "Ada"
    );
    assert!(!project.exists("out.txt"));
    project.run("show").exits(2);
}

#[test]
fn require_verified_refuses_a_model_step_that_nothing_checks() {
    let project = project()
        .skill("hello", GREET)
        .skill("loose", "## Steps\n1. Think\n2. Think more\n");
    project
        .run("run loose --require-verified")
        .exits(2)
        .stderr_has("nothing checks");
    project.run("run hello Ada --require-verified").passes();
}

#[test]
fn a_path_cannot_leave_through_a_link_to_a_file_that_is_yet_to_be_made() {
    let project = project().skill(
        "s",
        "```skill\ninput file: path\n```\n## A\n```step\nrun `touch {{file}}`\n```\n",
    );
    project.sh("ln -s ../made link");
    project
        .run("run s link")
        .exits(2)
        .stderr_has("outside the workspace");
}
