//! Agent files, the built-in agents, and the Agent tool.

use skillrun_testkit::*;

use crate::project;

fn delegate(agent: &str, prompt: &str) -> Turn {
    call(
        "Agent",
        json!({"subagent_type": agent, "description": "help", "prompt": prompt}),
    )
}

/// The skill's step is checked, so that no judge is asked after a refusal.
fn caller(tools: &str) -> Project {
    project().skill(
        "go",
        &format!(
            "---\nallowed-tools: {tools}\n---\n## Work\nThe caller's step.\n```step\nverify `true`\n```\n"
        ),
    )
}

/// The caller delegates once, and the agent takes its turns and concludes.
fn delegating(agent: &str, turns: impl IntoIterator<Item = Turn>) -> ModelServer {
    ModelServer::script(
        [delegate(agent, "The task.")]
            .into_iter()
            .chain(turns)
            .chain([text("The conclusion."), done("ok")]),
    )
}

#[test]
fn an_agent_has_its_own_prompt_model_and_context_and_returns_only_its_conclusion() {
    let agent = "---\nname: scout\ndescription: Use when: you need to look\nmodel: anthropic/small-model\nskills: style, gone\nmemory: project\n---\nYou scout.";
    let model = delegating("scout", [read("big.txt")]);
    let project = caller("Read")
        .file(".claude/agents/team/any-name.md", agent)
        .home_file(
            ".claude/agents/scout.md",
            "---\nname: scout\n---\nThe user's scout.",
        )
        .skill("style", "Write in our style.")
        .file(
            ".claude/agent-memory/scout/MEMORY.md",
            "what the scout learned",
        )
        .file("CLAUDE.md", "project advice")
        .file("MEMORY.md", "the main memory")
        .file("big.txt", "bulky detail")
        .model(&model);
    project.run("run go").passes();

    let own = model.request(1);
    own.has("You scout.")
        .has("The task.")
        .has("Write in our style.")
        .has("what the scout learned")
        .has("project advice");
    own.lacks("The caller's step")
        .lacks("The user's scout")
        .lacks("the main memory");
    assert_eq!(own.model, "small-model");
    model
        .last()
        .latest_has("The conclusion.")
        .lacks("bulky detail");
}

#[test]
fn an_agent_has_only_the_tools_that_both_it_and_its_caller_have() {
    for (caller_tools, limit) in [
        ("Read, Write", "tools: Read"),
        ("Read, Write", "allowed-tools: [Read]"),
        ("Read, Write", "disallowedTools: Write"),
        ("Read, Write", "permissionMode: plan"),
        ("Read", "tools: Read, Write"),
        ("Read", "permissionMode: bypassPermissions"),
    ] {
        let model = delegating("scout", [write("made.txt", "x")]);
        let project = caller(caller_tools)
            .file(
                ".claude/agents/scout.md",
                &format!("---\nname: scout\n{limit}\n---\nScout."),
            )
            .model(&model);
        project.run("run go").passes();
        assert!(
            model.request(2).result().is_error && !project.exists("made.txt"),
            "{limit}"
        );
    }
}

#[test]
fn of_the_built_in_agents_only_the_general_one_writes() {
    for (agent, writes, has_instructions) in [
        ("general-purpose", true, true),
        ("Explore", false, false),
        ("Plan", false, false),
        ("reviewer", false, true),
    ] {
        let model = delegating(agent, [bash("touch made.txt").and(bash("ls"))]);
        let project = caller("Bash")
            .file("CLAUDE.md", "project advice")
            .model(&model);
        project.run("run go").passes();
        assert_eq!(
            (
                project.exists("made.txt"),
                model.request(1).contains("project advice")
            ),
            (writes, has_instructions),
            "{agent}"
        );
        assert!(
            model.request(2).results()[1].text.contains("CLAUDE.md"),
            "{agent}"
        );
    }
}

#[test]
fn an_unknown_or_broken_agent_is_an_error_for_the_caller() {
    let model = ModelServer::script([
        delegate("nobody", "x"),
        delegate("reviewer", "x"),
        done("ok"),
    ]);
    let project = caller("Read")
        .file(
            ".claude/agents/reviewer.md",
            "---\nname: reviewer\nmaxTurns: few\n---\nReview.",
        )
        .model(&model);
    project.run("run go").passes();
    model
        .request(1)
        .latest_has("there is no agent `nobody`")
        .latest_has("Explore");
    model.request(2).latest_has("reviewer.md:3:");
}

#[test]
fn an_agents_hooks_apply_to_it_alone() {
    let agent = "---\nname: scout\nhooks:\n  PreToolUse:\n    - matcher: Read\n      hooks:\n        - {type: command, command: echo seen >> trace}\n---\nScout.";
    let model = ModelServer::script([
        delegate("scout", "x"),
        read("a.txt"),
        text("Read it."),
        read("a.txt"),
        done("ok"),
    ]);
    let project = caller("Read")
        .file(".claude/agents/scout.md", agent)
        .file("a.txt", "x")
        .model(&model);
    project.run("run go").passes();
    assert_eq!(project.read("trace"), "seen\n");
}

#[test]
fn an_agent_written_for_another_product_runs_on_its_callers_model() {
    let agent = "<!-- Adapted. -->\n\n---\nname: Nuxt Expert\nmodel: Their Model 4\ntools: ['edit/editFiles']\n---\nAdvise.";
    let model = delegating("Nuxt Expert", [write("made.txt", "x")]);
    let project = caller("Write")
        .file(".claude/agents/nuxt.agent.md", agent)
        .model(&model);
    project
        .run("run go")
        .passes()
        .stderr_has("its caller's model");
    assert_eq!(
        model.request(1).has("Advise.").model,
        model.request(0).model
    );
    assert!(!project.exists("made.txt"));
}

#[test]
fn max_turns_ends_an_agent_that_goes_on() {
    let model = ModelServer::script([
        delegate("scout", "x"),
        read("a.txt"),
        read("a.txt"),
        done("ok"),
    ]);
    let project = caller("Read")
        .file(
            ".claude/agents/scout.md",
            "---\nname: scout\nmaxTurns: 2\n---\nScout.",
        )
        .file("a.txt", "x")
        .model(&model);
    project.run("run go").passes();
    model.last().latest_has("maxTurns");
}

#[test]
fn a_plugins_agents_are_under_its_name_and_come_first_for_its_skills() {
    let step = "## Review\nReview it.\n```step\nagent reviewer\nverify `true`\n```\n";
    let model = delegating("ops:db:reviewer", []);
    let project = caller("Read")
        .file(
            "ops/agents/db/reviewer.md",
            "---\nname: reviewer\n---\nRules are in ${CLAUDE_PLUGIN_ROOT}/rules.",
        )
        .file("ops/skills/audit/SKILL.md", step)
        .skill("own", step)
        .model(&model);
    let plugins_prompt = format!("Rules are in {}/rules.", project.path("ops").display());
    project.run("run go --plugin-dir ops").passes();
    model.request(1).has(&plugins_prompt);

    model.push([done("ok"), done("ok")]);
    project.run("run audit --plugin-dir ops").passes();
    model.last().has(&plugins_prompt);
    project.run("run own --plugin-dir ops").passes();
    model.last().lacks(&plugins_prompt);
}

/// Two agents, `left` and `right`, start in one reply. Each makes one call and concludes.
fn side_by_side(
    isolation: Value,
    work: impl Fn(&str) -> Turn + Send + Sync + 'static,
) -> ModelServer {
    ModelServer::with(move |request| {
        let start = |side: &str| {
            call(
                "Agent",
                json!({"prompt": format!("You are {side}."), "isolation": isolation}),
            )
        };
        let side = if request.contains("You are left.") {
            "left"
        } else {
            "right"
        };
        match (request.offers("FinishStep"), request.turn()) {
            (true, 0) => start("left").and(start("right")),
            (true, _) => done("ok"),
            (false, 0) => work(side),
            (false, _) => text(&format!("{side} concludes")),
        }
    })
}

#[test]
fn agents_in_worktrees_run_at_once_and_merge_back() {
    let meeting = tempfile::tempdir().unwrap();
    let dir = meeting.path().display().to_string();
    let model = side_by_side(json!("worktree"), move |side| {
        bash(&format!(
            "touch {dir}/{side} {side}.txt; until [ -e {dir}/left -a -e {dir}/right ]; do sleep 0.02; done"
        ))
    });
    let project = caller("Bash").git().model(&model);
    project.run("run go").passes();
    model
        .last()
        .latest_has("left concludes")
        .latest_has("right concludes");
    assert!(project.exists("left.txt") && project.exists("right.txt"));
}

#[test]
fn a_conflict_is_reported_and_the_work_is_kept() {
    let meeting = tempfile::tempdir().unwrap();
    let dir = meeting.path().display().to_string();
    let model = side_by_side(json!("worktree"), move |side| {
        bash(&format!(
            "echo {side} > one.txt; touch {dir}/{side}; until [ -e {dir}/left -a -e {dir}/right ]; do sleep 0.02; done"
        ))
    });
    let project = caller("Bash")
        .file("one.txt", "start\n")
        .git()
        .model(&model);
    project.run("run go").passes();
    let last = model.last();
    let conflict = &last
        .results()
        .iter()
        .find(|result| result.is_error)
        .unwrap()
        .text;
    let kept = conflict.split_once("kept in ").unwrap().1.trim();
    let mut versions = [
        project.read("one.txt"),
        project.read(format!("{kept}/one.txt")),
    ];
    versions.sort();
    assert_eq!(versions, ["left\n", "right\n"]);
}

#[test]
fn agents_that_share_the_workspace_never_write_at_once() {
    let model = side_by_side(Value::Null, |side| {
        bash(&format!(
            "echo {side} >> log; sleep 0.1; echo {side} >> log"
        ))
    });
    let project = caller("Bash").model(&model);
    project.run("run go").passes();
    assert!(
        ["left\nleft\nright\nright\n", "right\nright\nleft\nleft\n"]
            .contains(&project.read("log").as_str())
    );
}

#[test]
fn one_file_is_never_written_by_two_agents() {
    let model = side_by_side(Value::Null, |side| {
        write("one.txt", side).and(write(&format!("{side}.txt"), side))
    });
    let project = caller("Write").model(&model);
    project.run("run go").passes();
    let requests = model.requests();
    let refused: Vec<_> = requests
        .iter()
        .filter(|request| request.latest().contains("Another subagent"))
        .collect();
    assert_eq!(refused.len(), 1);
    refused[0].lacks(&format!("You are {}.", project.read("one.txt")));
    assert!(project.exists("left.txt") && project.exists("right.txt"));
}

#[test]
fn a_conclusion_that_was_cut_off_arrives_whole() {
    let model = delegating("Explore", [text("The first half. ").at_limit()]);
    caller("Read").model(&model).run("run go").passes();
    model.last().latest_has("The first half. The conclusion.");
}
