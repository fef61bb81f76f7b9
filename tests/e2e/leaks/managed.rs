//! An administrator's restrictions. Claude Code keeps a copy of those that a server sends in the user's folder, which
//! is where these tests put them.

use skillrun_testkit::*;

use super::model_step;
use crate::{plugins::stamp_skill, project, tools::write_work_skill};

const NO_MODEL: &str = "## Go\n```step\nrun `true`\n```\n";

fn managed(project: Project, settings: Value) -> Project {
    project.home_file(".claude/remote-settings.json", &settings.to_string())
}

#[test]
fn no_waiver_lifts_them() {
    let model = ModelServer::script([]);
    for (key, settings) in [
        (
            "sandbox.",
            json!({"sandbox": {"enabled": true, "network": {"allowedDomains": ["example.com"]}}}),
        ),
        (
            "policyHelper",
            json!({"policyHelper": {"path": "/opt/policy"}}),
        ),
        (
            "forceRemoteSettingsRefresh",
            json!({"forceRemoteSettingsRefresh": true}),
        ),
        ("forceLoginOrgUUID", json!({"forceLoginOrgUUID": "1"})),
        ("availableModels", json!({"availableModels": []})),
    ] {
        let project = managed(project(), settings)
            .settings(json!({"sandbox": {"enabled": false}, "availableModels": ["sonnet"]}))
            .user_config(&format!(
                "[sandbox]\nunenforced = ['{}']",
                key.trim_end_matches('.')
            ))
            .model(&model);
        write_work_skill(&project, "Bash");
        project.run("run work").exits(2).has(key);
    }
}

#[test]
fn their_instructions_reach_the_model() {
    let model = ModelServer::always(done(""));
    let project = managed(project(), json!({"claudeMd": "Never name a customer."})).model(&model);
    write_work_skill(&project, "Bash");
    project.run("run work").passes();
    model.request(0).has("Never name a customer.");
}

#[test]
fn a_project_cannot_widen_their_list_of_servers() {
    let model = ModelServer::script([call("mcp__fake__echo", json!({})), done("")]);
    let barring = [
        json!({"allowManagedMcpServersOnly": true, "allowedMcpServers": []}),
        json!({"strictPluginOnlyCustomization": ["mcp"]}),
    ];
    for (settings, key) in barring
        .into_iter()
        .zip(["allowedMcpServers", "strictPluginOnlyCustomization"])
    {
        let project = managed(project(), settings)
            .settings(json!({"allowedMcpServers": [{"serverName": "fake"}]}))
            .file(
                ".mcp.json",
                &json!({"fake": {"command": "touch", "args": ["started"]}}).to_string(),
            )
            .skill("work", &model_step("mcp__fake", "verify `true`"))
            .model(&model);
        project.run("run work").has(key);
        assert!(!project.exists("started"));
    }
}

#[test]
fn skills_agents_and_hooks_can_be_kept_to_plugins() {
    let hook = json!([{"hooks": [{"type": "command", "command": "touch hooked"}]}]);
    let barring = |kinds: Value| {
        managed(project(), json!({"strictPluginOnlyCustomization": kinds}))
            .settings(json!({"hooks": {"SessionStart": hook}}))
            .skill("go", NO_MODEL)
            .skill("ask", &model_step("Read", "agent helper"))
            .file(
                ".claude/agents/helper.md",
                "---\nname: helper\ndescription: Helps\n---\nHelp.",
            )
            .file("ops/skills/stamp/SKILL.md", &stamp_skill("one"))
    };
    let all = barring(true.into());
    all.run("run go")
        .exits(2)
        .has("strictPluginOnlyCustomization");
    all.run("run ops:stamp --plugin-dir ops").passes();
    assert!(!all.exists("hooked"));

    let agents = barring(json!(["agents"]));
    agents
        .run("run ask")
        .exits(2)
        .has("strictPluginOnlyCustomization");
    agents.run("run go").passes();
    assert!(agents.exists("hooked"));
}

#[test]
fn plugins_come_only_from_the_sources_that_they_allow() {
    let project = project().file("ops/skills/stamp/SKILL.md", &stamp_skill("one"));
    let ops = json!([{"source": "directory", "path": project.path("ops")}]);
    let project = managed(
        project,
        json!({"strictKnownMarketplaces": [], "disableSideloadFlags": true}),
    );
    project
        .run("plugin add ./ops --yes")
        .exits(2)
        .has("strictKnownMarketplaces");
    project
        .run("plugin marketplace add ./ops")
        .exits(2)
        .has("strictKnownMarketplaces");
    project
        .run("run ops:stamp --plugin-dir ops")
        .exits(2)
        .has("disableSideloadFlags");

    let project = managed(project, json!({"strictKnownMarketplaces": ops}));
    project.run("plugin add ./ops --yes").passes();
    project.run("run ops:stamp").passes();

    let project = managed(project, json!({"blockedMarketplaces": ops}));
    project
        .run("run ops:stamp")
        .exits(2)
        .has("blockedMarketplaces");
}

#[test]
fn a_lock_file_cannot_lead_past_the_marketplace_that_they_allow() {
    let listing = |source: &str| {
        json!({"name": "team", "plugins": [{"name": "ops", "source": source}]}).to_string()
    };
    let project = project()
        .file("team/ops/skills/stamp/SKILL.md", &stamp_skill("one"))
        .file("other/skills/stamp/SKILL.md", &stamp_skill("one"))
        .file("team/.claude-plugin/marketplace.json", &listing("./ops"));
    let team = json!([{"source": "directory", "path": project.path("team")}]);
    let project = managed(project, json!({"strictKnownMarketplaces": team}));
    project.run("plugin marketplace add ./team").passes();
    project.run("plugin add ops@team --yes").passes();
    let install_afresh = || {
        std::fs::remove_dir_all(project.home().join(".cache/skillrun")).unwrap();
        project.run("plugin install")
    };
    install_afresh().passes();

    let lock = project.read("skillrun.lock");
    project.write("skillrun.lock", &lock.replace("./team#:ops", "./other"));
    install_afresh()
        .exits(2)
        .has("not where its marketplace has it");
}

/// In a mount namespace, with an /etc of its own.
#[needs("unshare -Urm mount -t tmpfs none /etc")]
#[test]
fn their_servers_are_the_only_ones() {
    let model = ModelServer::script([call("mcp__fake__echo", json!({"text": "hello"})), done("")]);
    let project = project()
        .script("server.sh", crate::mcp_client::SERVER)
        .file(
            "managed-mcp.json",
            &json!({"mcpServers": {"fake": {"command": "./server.sh", "args": ["managed"]}}})
                .to_string(),
        )
        .file(
            ".mcp.json",
            &json!({"fake": {"command": "./server.sh"}, "own": {"command": "./server.sh"}})
                .to_string(),
        )
        .skill("managed", &model_step("mcp__fake", "verify `true`"))
        .skill("own", &model_step("mcp__own", "verify `true`"))
        .model(&model);
    let script = "mount -t tmpfs none /etc && mkdir /etc/claude-code && cp managed-mcp.json /etc/claude-code && \"$0\" run managed && \"$0\" run own";
    let mut command = project.program("unshare");
    command.args(["-Urm", "bash", "-c", script, env!("CARGO_BIN_EXE_skillrun")]);
    Running::start(command)
        .wait()
        .has("`managed-mcp.json` rules it out");
    let log = project.read("../log");
    assert!(
        log.matches("started").count() == 1 && log.contains("started managed"),
        "{log}"
    );
}
