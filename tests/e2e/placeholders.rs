//! Arguments, `${CLAUDE_*}`, `!` commands and `@file` in a skill's text.

use std::sync::Arc;

use skillrun_testkit::*;

use crate::project;

/// The first request of a run of the skill `go`.
#[track_caller]
pub fn prompt(project: Project, arguments: &[&str]) -> Arc<Request> {
    let model = ModelServer::with(|request| {
        if request.is_judge() {
            verdict(true, "fine")
        } else {
            done("ok")
        }
    });
    project
        .model(&model)
        .run([&["run", "go"], arguments].concat().as_slice())
        .passes();
    model.request(0)
}

fn with_bash(body: &str) -> Project {
    project().skill("go", &format!("---\nallowed-tools: Bash\n---\n{body}\n"))
}

#[test]
fn arguments_arrive_whole_by_position_and_by_name() {
    let skill = "---\narguments: env tag spare\n---\nAll <$ARGUMENTS> first <$0> second <$ARGUMENTS[1]> named <$env/$tag/$spare> none <$5> kept <\\$ARGUMENTS>";
    prompt(project().skill("go", skill), &["prod", "v 2"])
        .has("All <prod v 2> first <prod> second <v 2> named <prod/v 2/> none <$5> kept <$ARGUMENTS>")
        .lacks("ARGUMENTS:");
}

#[test]
fn a_file_that_never_says_zero_counts_from_one() {
    prompt(project().skill("go", "Move <$1> to <$2>."), &["a", "b"]).has("Move <a> to <b>.");
}

#[test]
fn arguments_that_the_text_does_not_place_are_appended() {
    prompt(project().skill("go", "Fix the issue."), &["#12", "don't"]).has("ARGUMENTS: #12 don't");
    prompt(project().skill("go", "Fix $1."), &["the", "login"]).has("ARGUMENTS: the login");
}

#[test]
fn typed_text_keeps_its_quotes_and_line_breaks() {
    let model = ModelServer::always(done("ok"));
    let project = project().skill("go", "Fix <$ARGUMENTS>.").model(&model);
    project
        .run(["run", "/go the \"Save\" button:\n  it hangs"])
        .passes();
    model
        .request(0)
        .has("Fix <the \"Save\" button:\n  it hangs>.");
}

#[test]
fn a_triggers_slots_are_a_plain_skills_arguments() {
    let model = ModelServer::always(done("ok"));
    let project = project()
        .skill(
            "go",
            "---\ntriggers: ['look at {thing}']\n---\nStudy <$ARGUMENTS>.",
        )
        .model(&model);
    project.run("run look at the logs").passes();
    model.request(0).has("Study <the logs>.");
}

#[test]
fn prices_awk_fields_and_other_templates_stay_as_written() {
    let text = "It costs $1.50 or $2,000. Use `awk '{print $0, $1}'`, {{ .Values.tag }} and ${{ github.sha }}.";
    prompt(project().skill("go", text), &["a", "b", "c"]).has(text);
}

#[test]
fn nothing_is_expanded_twice() {
    let hostile = "!`touch ran` @secret.txt $0 ${CLAUDE_SKILL_DIR}";
    let project =
        with_bash("Given <$ARGUMENTS> and <\n!`cat output.txt`\n>\n\n```\n!`touch ran`\n```")
            .file("secret.txt", "the secret")
            .file("output.txt", hostile);
    let model = ModelServer::always(done("ok"));
    let project = project.model(&model);
    project.run(["run", "go", hostile]).passes();
    model
        .request(0)
        .has(&format!("Given <{hostile}> and <\n{hostile}\n>"))
        .lacks("the secret");
    assert!(!project.exists("ran"));
}

#[test]
fn arguments_reach_a_command_as_data() {
    let hostile = "a'b\"c; touch ran $(touch ran) `touch ran` *";
    let model = ModelServer::always(done("ok"));
    let project = with_bash("!`printf '<%s>' $ARGUMENTS`\n\n!`printf '[%s]' \"$ARGUMENTS\"`\n\n```!\nprintf '(%s)' '$0' x$1 $2\n```").model(&model);
    project.run(["run", "go", hostile, "two"]).passes();
    model
        .request(0)
        .has(&format!("<{hostile}><two>"))
        .has(&format!("[{hostile} two]"))
        .has(&format!("({hostile})(xtwo)"));
    assert!(!project.exists("ran"));
}

#[test]
fn a_command_that_is_refused_or_fails_stops_the_run_before_the_model() {
    for (tools, command, cause) in [
        ("Read", "touch ran", "--allow"),
        ("Bash", "echo broken; exit 3", "broken"),
    ] {
        let model = ModelServer::script([]);
        let project = project()
            .skill(
                "go",
                &format!("---\nallowed-tools: {tools}\n---\nState: !`{command}`"),
            )
            .model(&model);
        project.run("run go").exits(1).stderr_has(cause);
        assert!(!project.exists("ran"));
        assert_eq!(model.count(), 0);
    }
}

#[test]
fn a_command_outside_the_steps_runs_once() {
    let model = ModelServer::always(done("ok"));
    let project = with_bash(
        "Context: !`echo x >> count`\n\n## Step 1: One\nDo one.\n\n## Step 2: Two\nDo two.",
    )
    .model(&model);
    project.run("run go").passes();
    assert_eq!((model.count(), project.read("count").as_str()), (2, "x\n"));
}

#[test]
fn settings_can_turn_commands_off() {
    let project = with_bash("State: !`echo ran-$((1 + 1))`")
        .settings(json!({"disableSkillShellExecution": true}));
    prompt(project, &[])
        .has("disableSkillShellExecution")
        .lacks("ran-2");
}

#[test]
fn another_shell_is_refused_and_not_guessed() {
    let model = ModelServer::script([]);
    let project = project()
        .skill("go", "---\nshell: powershell\n---\n!`ls`")
        .model(&model);
    project
        .run("run go")
        .exits(1)
        .stderr_has("shell: powershell");
}

#[test]
fn folders_are_filled_in_in_text_commands_and_rules() {
    let skill = "---\nallowed-tools: Bash(${CLAUDE_PLUGIN_ROOT}/tool.sh *)\neffort: low\n---\n\
                 At ${CLAUDE_SKILL_DIR} in ${CLAUDE_PROJECT_DIR}, ${CLAUDE_EFFORT}, ${user_config.team}, ${user_config.key}, ${HOME}. \
                 !`${CLAUDE_PLUGIN_ROOT}/tool.sh now` @${CLAUDE_PLUGIN_ROOT}/notes.md";
    let options = json!({"team": {"default": "nobody"}, "key": {"sensitive": true}});
    let project = project()
        .file(
            "../ops/.claude-plugin/plugin.json",
            &json!({"name": "ops", "userConfig": options}).to_string(),
        )
        .file("../ops/skills/go/SKILL.md", skill)
        .file("../ops/notes.md", "the plugin's notes")
        .script("../ops/tool.sh", "#!/bin/sh\necho \"tool ran $1\"")
        .settings(json!({"pluginConfigs": {"ops": {"options": {"team": "project"}}}}))
        .home_file(
            ".claude/settings.json",
            &json!({"pluginConfigs": {"ops@acme": {"options": {"team": "blue", "key": "k-123"}}}})
                .to_string(),
        );
    let root = project.root().display().to_string();
    prompt(project, &["--plugin-dir", "../ops"])
        .has(&format!("At {root}/ops/skills/go in {root}/workspace, low, blue, ${{user_config.key}}, ${{HOME}}. tool ran now"))
        .has("the plugin's notes");
}

#[test]
fn mentioned_files_and_folders_are_attached() {
    let project = project()
        .skill(
            "go",
            "Compare @a.txt, @$1 and @guide.md with @src. Ask @nobody or me@a.txt.",
        )
        .file("a.txt", "first file")
        .file("b c.txt", "second file")
        .file("src/main.rs", "")
        .file(".claude/skills/go/guide.md", "the skill's guide");
    prompt(project, &["b c.txt"])
        .has("Compare @a.txt, @b c.txt and @guide.md with @src. Ask @nobody or me@a.txt.")
        .has("<file path=\"a.txt\">\nfirst file\n</file>")
        .has("second file")
        .has("the skill's guide")
        .has("<file path=\"src\">\nmain.rs\n</file>");
}

#[test]
fn no_file_is_attached_from_outside_or_against_a_rule() {
    let project = project()
        .skill(
            "go",
            "Read @../home/key.txt and @link.txt and @private/plan.txt and @.git/config and @$1",
        )
        .home_file("key.txt", "home secret")
        .file("private/plan.txt", "denied secret")
        .settings(json!({"permissions": {"deny": ["Read(private/**)"]}}))
        .git();
    project.sh("ln -s ../home/key.txt link.txt");
    let absolute = project.home().join("key.txt").display().to_string();
    prompt(project, &[&absolute])
        .has("private/plan.txt is not attached")
        .lacks("home secret")
        .lacks("denied secret")
        .lacks("test@example.com");
}

#[test]
fn a_named_command_is_known_with_its_arguments_filled_in() {
    let model = ModelServer::script([bash("echo seven"), done("ok")]);
    with_bash("Run `echo $1`.")
        .model(&model)
        .run("run go seven")
        .passes();
    assert_eq!(model.count(), 2, "no judge is needed");
}
