//! Whether the hosts that skillrun is attached to will really call it.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{Finding, Topic};
use crate::{
    config::HostAgent,
    manage::attach::{Attachment, Installation},
    project::Project,
    system::process::{Job, Program, find_program},
};

const CODEX_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn examine(project: &Project) -> Vec<Finding> {
    let mut findings = Vec::new();
    for agent in HostAgent::ALL {
        for attachment in Attachment::installed(&project.host, agent) {
            findings.push(examine_one(project, attachment).await);
        }
    }
    findings
}

async fn examine_one(project: &Project, attachment: Attachment<'_>) -> Finding {
    let Project { host, settings, .. } = project;
    let agent = attachment.agent;
    let file = host.shown(&attachment.hooks_file());
    let flag = if attachment.installation == Installation::User {
        " --user"
    } else {
        ""
    };
    let again = format!("run `skillrun attach {}{flag}` again", agent.program());
    let unenforced = |cause: &str, fix: &str| {
        let message = format!("skills typed in {agent} are not enforced: {cause}");
        Topic::Hosts.error(message, fix)
    };
    let launcher = attachment.launcher();
    let is_whole = attachment
        .settings_edits(launcher.as_ref())
        .is_ok_and(|edits| edits.is_empty());
    let Some(launcher) = launcher.filter(|_| is_whole) else {
        return unenforced(
            &format!("skillrun's hooks in {file}, or its server, were changed"),
            &again,
        );
    };
    if !std::path::Path::new(&launcher.program).is_file() {
        return unenforced(&format!("{} is gone", launcher.program), &again);
    }
    match agent {
        HostAgent::Claude if settings.is_on(|layer| layer.disable_all_hooks) => {
            return unenforced("the settings have `disableAllHooks`", "remove that setting");
        }
        HostAgent::Claude if settings.managed(|layer| layer.allow_managed_hooks_only) => {
            let fix = "ask your administrator to add skillrun's hooks, or use `skillrun run`";
            return unenforced("the managed settings have `allowManagedHooksOnly`", fix);
        }
        HostAgent::Claude => {}
        HostAgent::Codex => match tokio::time::timeout(CODEX_TIMEOUT, codex_hooks(project)).await {
            Ok(Some(hooks)) if are_trusted(&hooks, attachment.installation) => {}
            Ok(Some(_)) => {
                let fix = "start `codex` here, and trust the folder and then skillrun's hooks (`/hooks` lists them)";
                return unenforced(
                    "Codex skips skillrun's hooks, which you have not trusted",
                    fix,
                );
            }
            Ok(None) | Err(_) => {
                let message =
                    format!("`codex app-server` did not say whether it trusts the hooks in {file}");
                return Topic::Hosts.warning(
                    message,
                    "put `codex` on PATH, or look with `/hooks` in Codex",
                );
            }
        },
    }
    Topic::Hosts.ok(format!("{agent}, through {file}"))
}

fn are_trusted(hooks: &[Value], installation: Installation) -> bool {
    let mark = HostAgent::Codex.hook_arguments() + installation.name();
    let is_ours = |hook: &&Value| {
        hook["command"]
            .as_str()
            .is_some_and(|command| command.contains(&mark))
    };
    let mut ours = hooks.iter().filter(is_ours).peekable();
    ours.peek().is_some()
        && ours.all(|hook| hook["trustStatus"] == "trusted" && hook["enabled"] != false)
}

/// The hooks that Codex would load in the workspace. Only it can tell, since it keeps a hash of each that is trusted.
async fn codex_hooks(project: &Project) -> Option<Vec<Value>> {
    let host = &project.host;
    let codex = find_program("codex", host.var("PATH"))?;
    let program = Program::Exec(codex, vec!["app-server".into()]);
    let processes = project.processes();
    let mut server = processes.spawn(Job::new(program, &host.workspace)).ok()?;
    let client = json!({"name": "skillrun", "version": env!("CARGO_PKG_VERSION")});
    let requests = [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": client}}),
        json!({"id": 2, "method": "hooks/list", "params": {"cwds": [host.workspace.to_str()?]}}),
    ];
    let mut lines = BufReader::new(server.stdout).lines();
    let mut response = Value::Null;
    for request in requests {
        let line = format!("{request}\n");
        server.stdin.write_all(line.as_bytes()).await.ok()?;
        while response["id"] != request["id"] {
            response = serde_json::from_str(&lines.next_line().await.ok()??).ok()?;
        }
    }
    response["result"]["data"][0]["hooks"].as_array().cloned()
}
