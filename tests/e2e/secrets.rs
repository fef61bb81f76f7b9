//! Keys and secrets reach only the commands that they are for, and are never shown or stored.

use skillrun_testkit::*;

use crate::{
    project,
    tools::{Outcome, results_of},
};

const SECRET: &str = "fake-deploy-credential-123";

#[test]
fn no_child_gets_the_model_key() {
    let model = ModelServer::script([bash("env > model.txt"), done("listed")]);
    let hook = json!([{"hooks": [{"type": "command", "command": "env > hook.txt"}]}]);
    let skill = "
        ---
        allowed-tools: Bash
        ---
        ## 1. Author
        ```step
        run `env > run.txt`
        ```
        ## 2. Model
        List the variables.
        ```step
        verify `env > check.txt`
        ```
    ";
    let project = project()
        .skill("env", skill)
        .settings(json!({"hooks": {"SessionStart": hook}}))
        .model(&model);
    let project = project
        .var("OPENAI_API_KEY", API_KEY)
        .var("ANTHROPIC_AUTH_TOKEN", API_KEY);
    project.run("run env --model sonnet").passes();
    for file in ["run.txt", "model.txt", "check.txt", "hook.txt"] {
        let variables = project.read(file);
        assert!(
            variables.contains("PATH=") && !variables.contains(API_KEY),
            "{file}: {variables}"
        );
    }
}

#[test]
fn the_models_shell_loses_credentials_unless_they_are_passed() {
    let project = project()
        .var("GITHUB_TOKEN", "a")
        .var("NPM_TOKEN", "b")
        .var("THEME", "c");
    let project = project.config("[sandbox]\npass_env = ['NPM_TOKEN']");
    let [seen] = results_of(
        &project,
        "Bash",
        [bash("echo ${GITHUB_TOKEN-unset} $NPM_TOKEN $THEME")],
    );
    seen.is("unset b c");
}

#[test]
fn a_secret_goes_only_to_its_own_steps_commands() {
    let model = ModelServer::script([bash("echo ${DEPLOY_URL-unset}"), done("looked")]);
    let skill = "
        ---
        allowed-tools: Bash
        ---
        ## 1. Before
        ```step
        verify `test -z \"${DEPLOY_URL-}\"`
        ```
        ## 2. Deploy
        Look around.
        ```step
        secret DEPLOY_URL
        verify `test ${#DEPLOY_URL} = 26`
        ```
    ";
    project()
        .skill("deploy", skill)
        .var("DEPLOY_URL", SECRET)
        .model(&model)
        .run("run deploy")
        .passes();
    model.request(1).result().is("unset");
}

#[test]
fn a_secret_printed_across_two_chunks_is_masked_everywhere() {
    let model = ModelServer::always(done("tried"));
    let skill = "
        ## 1. Deploy
        Make the check pass.
        ```step
        secret DEPLOY_URL
        verify `seq 1 20000; printf %s \"${DEPLOY_URL:0:9}\"; sleep 0.2; echo \"${DEPLOY_URL:9}\"; false`
        retry 1
        ```
    ";
    let project = project()
        .skill("deploy", skill)
        .var("DEPLOY_URL", SECRET)
        .model(&model);
    let output = project.run("run deploy --format stream-json").exits(1);
    for text in [
        model.last().text(),
        project.read("HANDOFF.md"),
        project.recorded(),
        output.stdout + &output.stderr,
    ] {
        assert!(
            text.contains("secret:DEPLOY") && !text.contains(&SECRET[9..]),
            "{text}"
        );
    }
}

#[test]
fn a_key_in_a_file_is_masked_by_every_tool_and_survives_a_rewrite() {
    let project = project().file("notes.txt", &format!("key {API_KEY}\nold\n"));
    let marked = "key [secret:ANTHROPIC_API_KEY]";
    let [read, printed, encoded, found, picked, rewritten, edited] = results_of(
        &project,
        "Bash, Read, Grep, Write, Edit",
        [
            read("notes.txt"),
            bash("cat notes.txt"),
            bash("head -1 notes.txt | cut -c5- | base64"),
            call("Grep", json!({"pattern": "^key", "output_mode": "content"})),
            call(
                "Grep",
                json!({"pattern": API_KEY[..6], "output_mode": "content", "-o": true}),
            ),
            write("notes.txt", &format!("{marked}\nnew\n")),
            edit("notes.txt", "old", "new"),
        ],
    );
    [read, printed, found]
        .iter()
        .for_each(|result| result.has(marked));
    encoded.has("[secret:ANTHROPIC_API_KEY]");
    picked.is("No matches found");
    rewritten.fails_with("holds a secret");
    edited.is("Edited notes.txt.");
    assert_eq!(project.read("notes.txt"), format!("key {API_KEY}\nnew\n"));
}

#[test]
fn a_secret_of_short_lines_is_masked_by_the_tools_that_show_lines() {
    let login = "user=deploy\npass=Tr0ub4dor";
    let project = project()
        .var("DEPLOY_SECRET", login)
        .file("login.cfg", &format!("first\n{login}\nlast\n"));
    let pattern = json!({"pattern": "first", "output_mode": "content", "-C": 3});
    let [whole, part, found] = results_of(
        &project,
        "Read, Grep",
        [
            read("login.cfg"),
            call("Read", json!({"file_path": "login.cfg", "offset": 3})),
            call("Grep", pattern),
        ],
    );
    for result in [whole, part] {
        result.has("3\t[secret:DEPLOY_SECRET]\n4\tlast");
    }
    found.has("login.cfg-3-[secret:DEPLOY_SECRET]\nlogin.cfg-4-last");
}

#[test]
fn a_model_key_kept_in_the_settings_is_withheld_and_masked_too() {
    let settings = json!({"env": {"OPENAI_API_KEY": SECRET, "THEME": "vi"}});
    let project = project()
        .home_file(".claude/settings.json", &settings.to_string())
        .file("copy.txt", SECRET);
    let [seen] = results_of(
        &project,
        "Bash",
        [bash("echo ${OPENAI_API_KEY-unset} $THEME; cat copy.txt")],
    );
    seen.is("unset vi\n[secret:OPENAI_API_KEY]");
}

#[cfg(target_os = "linux")]
#[test]
fn the_runners_own_variables_cannot_be_read_through_proc() {
    for sandbox in [true, false] {
        let project = project()
            .var("GITHUB_TOKEN", SECRET)
            .config(&format!("[sandbox]\nenabled = {sandbox}"));
        let project = project.file(
            "copy.sh",
            "cat /proc/$1/environ /proc/$1/task/*/environ > copy; true",
        );
        results_of(&project, "Bash", [bash("bash copy.sh $PPID")]);
        let copy = project.read("copy");
        assert!(!copy.contains(API_KEY) && !copy.contains(SECRET), "{copy}");
    }
}

#[test]
fn a_rule_that_holds_a_secret_is_refused_and_not_recorded() {
    let project = project()
        .skill(
            "s",
            "```skill\nsecret TOKEN\n```\n## Go\n```step\napprove \"Go?\"\n```\n",
        )
        .var("TOKEN", "tok-planted-value");
    let rule = "Bash(curl -u tok-planted-value *)";
    project
        .run(["run", "s", "--allow", rule])
        .exits(2)
        .has("value of a secret");
    project
        .run(["run", "s", "--allow", "Bash(curl *)"])
        .exits(3);
    project
        .run(["resume", "--allow", rule])
        .exits(2)
        .lacks("tok-planted-value");
    project.sh(&format!(
        "! grep -r tok-planted-value {}",
        project.state().display()
    ));
}
