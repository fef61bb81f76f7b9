//! A restriction in a project's or a user's Claude Code settings is enforced, or the run doesn't start.

use skillrun_testkit::*;

use super::{model_step, print_file};
use crate::{
    project,
    tools::{Outcome, results_of, write_work_skill},
};

fn with_sandbox(mut sandbox: Value) -> Project {
    sandbox["enabled"] = true.into();
    project().settings(json!({"sandbox": sandbox}))
}

/// Runs a step whose model does nothing.
fn run_idle(project: Project) -> Output {
    write_work_skill(&project, "Bash");
    let model = ModelServer::always(done(""));
    let output = project.model(&model).run("run work");
    assert!(output.stderr.contains("passed") || model.count() == 0);
    output
}

#[needs(sandbox)]
#[test]
fn an_empty_list_of_domains_closes_the_network() {
    let site = WebServer::start(|_| Page::new(200, "text/plain", ""));
    let post = format!(
        "python3 -c \"import urllib.request as r; r.urlopen('{}', b'x')\"",
        site.url()
    );
    let closed = with_sandbox(
        json!({"network": {"allowedDomains": [], "deniedDomains": ["127.0.0.1", "localhost"]}}),
    );
    let [refused] = results_of(&closed, "Bash", [bash(&post)]);
    refused.fails_with("The sandbox has no network");
    assert!(site.paths().is_empty());

    let off = project()
        .settings(json!({"sandbox": {"enabled": false, "network": {"allowedDomains": []}}}));
    results_of(&off, "Bash", [bash(&post)]);
    assert_eq!(site.paths().len(), 1);
}

#[needs(sandbox)]
#[test]
fn paths_variables_and_sockets_are_closed_whatever_skillrun_toml_opens() {
    let sandbox = json!({
        "filesystem": {
            "denyRead": ["~/private/**"], "allowRead": ["~/private/shared"],
            "allowWrite": ["~/out"], "denyWrite": ["~/out/final"],
        },
        "credentials": {"files": [{"path": "~/.npmrc", "mode": "mask"}], "envVars": [{"name": "TENANT", "mode": "deny"}]},
    });
    let files = [
        "private/a",
        "private/shared/a",
        "out/final/a",
        "out/draft/a",
        ".npmrc",
    ];
    let project = files
        .iter()
        .fold(with_sandbox(sandbox), |project, path| {
            project.home_file(path, "text")
        })
        .config("[sandbox]\nreadable = ['~/private']\npass_env = ['TENANT']")
        .file(
            "write.sh",
            "echo changed > ~/out/final/a; echo changed > ~/out/draft/a",
        )
        .var("TENANT", "acme");
    let calls = [
        print_file("~/private/a"),
        print_file("~/.npmrc"),
        bash("python3 -c \"import socket; socket.socket(socket.AF_UNIX).bind('s')\""),
        print_file("~/private/shared/a"),
        bash("bash write.sh 2>/dev/null; echo ${TENANT-unset}"),
    ];
    let [closed @ .., shared, variable] = results_of(&project, "Bash", calls);
    closed
        .iter()
        .for_each(|result| result.fails_with("PermissionError"));
    shared.is("text");
    variable.is("unset");
    assert_eq!(
        [
            project.read("../home/out/final/a"),
            project.read("../home/out/draft/a")
        ],
        ["text", "changed\n"]
    );
}

#[needs(sandbox)]
#[test]
fn a_path_inside_the_workspace_is_closed_or_stops_the_run() {
    for (key, command) in [
        ("denyWrite", bash("python3 -c \"open('vault/a.txt', 'w')\"")),
        ("denyRead", print_file("vault/a.txt")),
    ] {
        let project =
            with_sandbox(json!({"filesystem": {key: ["./vault"]}})).file("vault/a.txt", "text");
        if cfg!(target_os = "macos") {
            results_of(&project, "Bash", [command])[0].fails_with("PermissionError");
        } else {
            run_idle(project)
                .exits(2)
                .has(&format!("`sandbox.filesystem.{key}`"))
                .has("./vault");
        }
    }
}

#[needs(sandbox)]
#[test]
fn what_cannot_be_enforced_is_named_and_only_the_user_can_waive_it() {
    for (key, settings) in [
        (
            "sandbox.network.allowedDomains",
            json!({"sandbox": {"enabled": true, "network": {"allowedDomains": ["example.com"]}}}),
        ),
        (
            "sandbox.network.deniedDomains",
            json!({"sandbox": {"enabled": true, "network": {"deniedDomains": ["example.com"]}}}),
        ),
        (
            "sandbox.network.httpProxyPort",
            json!({"sandbox": {"enabled": true, "network": {"httpProxyPort": 8080}}}),
        ),
        (
            "sandbox.filesystem.denyRead",
            json!({"sandbox": {"enabled": true, "filesystem": {"denyRead": ["~/**/.env"]}}}),
        ),
        ("agent", json!({"agent": "reader"})),
    ] {
        let line = format!("unenforced = [\"{key}\"]");
        let waiver = format!("[sandbox]\n{line}");
        let configured = || project().settings(settings.clone());
        configured().run("doctor").has(&line);
        run_idle(configured().config(&waiver)).exits(2).has(&line);
        run_idle(configured().user_config(&waiver)).passes();
    }
}

#[needs(sandbox)]
#[test]
fn a_waived_path_does_not_close_the_rest_of_the_workspace() {
    let project =
        with_sandbox(json!({"filesystem": {"denyRead": ["./.env"], "denyWrite": ["./vault"]}}))
            .user_config("[sandbox]\nunenforced = ['sandbox.filesystem']");
    let [made] = results_of(&project, "Bash", [bash("echo text > new; cat new")]);
    made.is("text");
}

#[test]
fn turning_the_sandbox_off_drops_no_restriction() {
    let off = "[sandbox]\nenabled = false";
    run_idle(with_sandbox(json!({})).config(off))
        .exits(2)
        .has("`sandbox.enabled`");
    run_idle(project().config(off).config("network = false"))
        .exits(2)
        .has("`network`");
    let no_model = with_sandbox(json!({}))
        .config(off)
        .skill("work", "## Go\n```step\nrun `true`\n```\n");
    no_model.run("run work").passes();
}

#[needs(sandbox)]
#[test]
fn an_outside_agent_cannot_be_held_to_the_sandbox() {
    let agent = ScriptedAgent::with(|turn| turn.done());
    let project = with_sandbox(json!({})).user_config(&agent.config("fake"));
    write_work_skill(&project, "Bash");
    let output = project.run("run work --model acp/fake --accept-unenforced");
    output.exits(2).has("acp/fake runs its commands outside");
}

#[needs(sandbox)]
#[test]
fn what_differs_from_claude_code_is_said() {
    let settings = json!({
        "sandbox": {"enabled": true},
        "permissions": {"deny": ["Read(*.sqlite)", "Read(~/private/**)"]},
        "enabledPlugins": {"audit@acme": true, "unused@acme": false},
    });
    run_idle(project().settings(settings))
        .passes()
        .has("asks before a command reaches a new host")
        .has("the deny rules `Read(*.sqlite)` hold")
        .has("their hooks don't run: audit@acme.")
        .lacks("unused@acme");
}

#[test]
fn a_server_that_the_lists_rule_out_never_starts() {
    let by_command = json!({"serverCommand": ["./server.sh", "--safe"]});
    for (settings, refusal) in [
        (
            json!({"deniedMcpServers": [{"serverName": "fake"}]}),
            Some("deniedMcpServers"),
        ),
        (json!({"allowedMcpServers": []}), Some("allowedMcpServers")),
        (
            json!({"allowedMcpServers": [{"serverName": "fake"}, {"serverCommand": ["./server.sh"]}]}),
            Some("allowedMcpServers"),
        ),
        (json!({"allowedMcpServers": [by_command]}), None),
        (
            json!({"allowedMcpServers": [{"serverName": "fake"}, {"serverUrl": "https://example.invalid"}]}),
            None,
        ),
    ] {
        let servers = json!({"fake": {"command": "./server.sh", "args": ["--safe"]}});
        let model =
            ModelServer::script([call("mcp__fake__echo", json!({"text": "hello"})), done("")]);
        let project = project()
            .script("server.sh", crate::mcp_client::SERVER)
            .file(".mcp.json", &servers.to_string())
            .skill("work", &model_step("mcp__fake", "verify `true`"))
            .settings(settings)
            .model(&model);
        let output = project.run("run work");
        assert_eq!(project.exists("../log"), refusal.is_none());
        match refusal {
            Some(key) => output.has(key),
            None => output.passes(),
        };
    }
}

#[test]
fn only_the_available_models_are_used() {
    let limited = || project().settings(json!({"availableModels": ["haiku"]}));
    run_idle(limited().var("SKILLRUN_MODEL", "opus"))
        .exits(2)
        .has("availableModels");
    run_idle(limited().var("SKILLRUN_MODEL", "haiku")).passes();
}

#[test]
fn auto_mode_follows_the_users_settings() {
    let settings = json!({"autoMode": {"hard_deny": ["$defaults", "Never touch the ledger"], "classifyAllShell": true}});
    let model = ModelServer::script([bash("touch ledger"), verdict(false, "the ledger"), done("")]);
    let project = project()
        .home_file(".claude/settings.json", &settings.to_string())
        .model(&model);
    write_work_skill(&project, "Bash(touch *)");
    project.run("run work --permission-mode auto").passes();
    model
        .request(1)
        .has("Never touch the ledger")
        .lacks("$defaults");
    assert!(!project.exists("ledger"));

    let disabled = project.settings(json!({"disableAutoMode": "disable"}));
    disabled
        .run("run work --permission-mode auto")
        .exits(2)
        .has("settings.json");
}
