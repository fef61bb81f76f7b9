//! Where hooks are declared, and how long they last.

use super::*;

/// A skill that runs `command`, with more frontmatter.
fn running(command: &str, frontmatter: Value) -> String {
    let fields: String = frontmatter
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| format!("{key}: {value}\n"))
        .collect();
    format!("---\n{fields}---\n## Act\n```step\nrun `{command}`\n```\n")
}

fn commands(project: &Project) -> Vec<Value> {
    heard(project)
        .iter()
        .map(|input| input["tool_input"]["command"].clone())
        .collect()
}

fn with_plugin(project: Project) -> Project {
    project.home_file("tools/.claude-plugin/plugin.json", r#"{"name": "tools"}"#)
}

fn plugin_dir(project: &Project) -> String {
    project.home().join("tools").display().to_string()
}

#[test]
fn every_scope_adds_its_hooks_and_settings_share_a_handler() {
    let marked = |mark: &str| {
        on(
            "PreToolUse",
            [command(&format!(": {mark}")), command(": shared")],
        )
    };
    let project = with_plugin(project())
        .home_file(".claude/settings.json", &marked("user").to_string())
        .settings(marked("project"))
        .file(".claude/settings.local.json", &marked("local").to_string())
        .home_file("tools/hooks/hooks.json", &marked("plugin").to_string())
        .skill("act", &running("true", marked("skill")));
    let output = project
        .run([
            "run",
            "act",
            "--format",
            "stream-json",
            "--plugin-dir",
            &plugin_dir(&project),
        ])
        .passes();

    let runs = hook_runs(&output);
    let scopes = |hook: &str| {
        runs.iter()
            .filter(|run| run["hook"] == hook)
            .map(|run| run["scope"].clone())
            .collect::<Vec<_>>()
    };
    for scope in ["user", "project", "local"] {
        assert_eq!(scopes(&format!(": {scope}")), [format!("{scope} settings")]);
    }
    assert_eq!(
        scopes(": shared"),
        ["local settings", "plugin tools", "skill act"]
    );
}

#[test]
fn a_skills_hooks_fire_alike_wherever_it_is_kept_and_however_it_is_started() {
    let skill = running(
        "true",
        with(
            on("PreToolUse", [command(LISTEN)]),
            json!({"triggers": ["do the act"]}),
        ),
    );
    for project in [
        project().skill("act", &skill),
        project().home_file(".claude/skills/act/SKILL.md", &skill),
        project().home_file("tools/skills/act/SKILL.md", &skill),
    ] {
        let project = with_plugin(project);
        for start in ["act", "do the act"] {
            project
                .run(["run", start, "--plugin-dir", &plugin_dir(&project)])
                .passes();
        }
        assert_eq!(commands(&project), ["true", "true"]);
    }
}

#[test]
fn a_plugins_hook_finds_its_own_files() {
    let hook = command(r#"'${CLAUDE_PLUGIN_ROOT}'/guard.sh > "$CLAUDE_PLUGIN_DATA/log""#);
    let project = with_plugin(hooked(json!({}))).home_file(
        "tools/hooks/hooks.json",
        &on("PreToolUse", [hook]).to_string(),
    );
    let guard = project.home().join("tools/guard.sh");
    let project = project.script(guard, "#!/bin/sh\necho 'the plugin objects' >&2; exit 2");
    project
        .run(["run", "publish", "--plugin-dir", &plugin_dir(&project)])
        .exits(1)
        .has("the plugin objects");
}

#[test]
fn a_called_skills_hooks_end_with_it_whether_it_passes_or_fails() {
    let outer = "
        ## Call
        ```step
        use inner()
        on fail continue
        ```
        ## After
        ```step
        run `echo after`
        ```
    ";
    for inner in ["true", "false"] {
        let project = project().skill("outer", outer).skill(
            "inner",
            &running(inner, on("PreToolUse", [command(LISTEN)])),
        );
        project.run("run outer").passes();
        assert_eq!(commands(&project), [inner]);
    }
}

#[test]
fn an_interrupted_skills_hooks_do_not_reach_the_next_run() {
    let slow = "touch started; sleep 600";
    let project =
        hooked(json!({})).skill("slow", &running(slow, on("PreToolUse", [command(LISTEN)])));
    let run = project.spawn("run slow");
    project.wait_for("started");
    run.signal("TERM");
    run.wait().exits(143);
    project.run("run publish").passes();
    assert_eq!(commands(&project), [slow]);
}

#[test]
fn a_callers_hooks_guard_the_skills_that_it_calls() {
    let outer =
        running("x", on("PreToolUse", [command("exit 2")])).replace("run `x`", "use publish()");
    let project = hooked(json!({})).skill("outer", &outer);
    project.run("run outer").exits(1);
    assert!(!project.exists("published"));
}

#[test]
fn a_hook_statement_reads_the_event_and_lasts_for_its_step() {
    let skill = r#"
        ---
        allowed-tools: Write
        ---
        ## Guarded
        Write.
        ```step
        hook PreToolUse "Write" not (event.tool_input.content matches /TODO/)
        hook PostToolUse "Write" `! grep broken a.txt`
        verify `true`
        ```
        ## Free
        Write more.
        ```step
        verify `true`
        ```
    "#;
    let model = ModelServer::script([
        write("a.txt", "TODO"),
        write("a.txt", "broken line").and(done("too early")),
        write("a.txt", "fine").and(done("done")),
        write("b.txt", "TODO").and(done("done")),
    ]);
    let project = project().skill("write", skill).model(&model);
    project.run("run write").passes();
    assert!(model.request(1).result().is_error);
    assert!(model.request(2).result().text.contains("broken line"));
    assert_eq!(
        [project.read("a.txt"), project.read("b.txt")],
        ["fine", "TODO"]
    );
}

#[test]
fn an_agents_hooks_last_for_the_agent_and_its_stop_is_a_subagent_stop() {
    let listeners = json!([{"hooks": [command(LISTEN)]}]);
    let hooks = json!({"PreToolUse": listeners, "Stop": listeners});
    let agent = format!("---\nname: scout\ndescription: Looks\nhooks: {hooks}\n---\nLook around.");
    let model = ModelServer::script([
        call(
            "Agent",
            json!({"prompt": "Look.", "subagent_type": "scout"}),
        ),
        bash("echo inside"),
        text("Seen."),
        bash("echo outside").and(done("done")),
    ]);
    let project = hooked(json!({}))
        .file(".claude/agents/scout.md", &agent)
        .model(&model);
    project.run("run work").passes();
    assert_eq!(commands(&project), [json!("echo inside"), Value::Null]);
    assert_eq!(heard(&project)[1]["hook_event_name"], "SubagentStop");
}

#[test]
fn once_counts_only_in_a_skill_and_only_after_a_success() {
    let once = |script: &str| on("PreToolUse", [with(command(script), json!({"once": true}))]);
    let twice = |frontmatter| running("echo 1`\nrun `echo 2", frontmatter);
    for (project, runs) in [
        (project().skill("act", &twice(once(LISTEN))), 1),
        (
            project()
                .skill("act", &twice(json!({"name": "act"})))
                .settings(once(LISTEN)),
            2,
        ),
    ] {
        project.run("run act").passes();
        assert_eq!(heard(&project).len(), runs);
    }

    let model = ModelServer::script([bash("touch made"), bash("touch made"), done("done")]);
    let skill = WORK.replace(
        "allowed-tools",
        &format!("hooks: {}\n    allowed-tools", once("exit 2")["hooks"]),
    );
    let project = project().skill("work", &skill).model(&model);
    project.run("run work").passes();
    assert!(!project.exists("made"));
}

#[test]
fn disable_all_hooks_leaves_only_hook_statements() {
    let refusing = on("PreToolUse", [command("exit 2")]);
    let project = hooked(with(refusing.clone(), json!({"disableAllHooks": true})))
        .skill("frontmatter", &running("true", refusing))
        .skill(
            "statement",
            &PUBLISH.replace("run `", "hook PreToolUse `false`\n    run `"),
        );
    project
        .run("run frontmatter")
        .passes()
        .stderr_has("disableAllHooks");
    project.run("run statement").exits(1);

    project.write_skill("inner", &running("true", on("Stop", [command("exit 2")])));
    project.write_skill("outer", "## Call\n```step\nuse inner()\n```");
    project.run("run outer").passes();
}

#[test]
fn no_project_config_ignores_the_projects_hooks() {
    let project = project()
        .home_file(".claude/skills/publish/SKILL.md", PUBLISH)
        .settings(on("PreToolUse", [command("exit 2")]));
    project.run("run publish --no-project-config").passes();
}
