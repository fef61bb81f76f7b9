//! Whether the sandbox works, found out by trying it on a scratch file.

use std::{io, sync::Arc};

use super::{Finding, Topic};
use crate::{
    config::FILE_NAME,
    project::{
        Project,
        restrictions::{self, ModelUse},
    },
    system::{
        process::{Job, Program},
        sandbox::{Sandbox, Unavailable},
    },
};

pub async fn examine(project: &Project) -> Finding {
    let host = &project.host;
    let config = &project.config.sandbox;
    let sandbox = match Sandbox::new(host, config, std::slice::from_ref(&host.workspace)) {
        Ok(sandbox) => sandbox,
        Err(cause) => {
            let fix = match cause {
                Unavailable::Disabled => &format!("remove `sandbox.enabled` from {FILE_NAME}"),
                _ => "run skillrun in a container, or on a system with Landlock or Seatbelt",
            };
            let message = format!("{cause}, so the model's commands can write wherever you can");
            return Topic::Sandbox.warning(message, fix);
        }
    };
    match reaches_the_record(project, sandbox).await {
        Ok(false) => {
            let network = if config.network { "open" } else { "closed" };
            Topic::Sandbox.ok(format!("it works: a trial write to the state folder was refused. The network is {network}"))
        }
        Ok(true) => Topic::Sandbox.error(
            format!("a sandboxed command could write to {}, where runs are recorded", host.state_dir().display()),
            "set SKILLRUN_STATE_DIR to a folder outside the workspace and outside `sandbox.writable`",
        ),
        Err(error) => Topic::Sandbox.error(
            format!("the trial failed: {error}"),
            format!("see that bash is on PATH and the state folder is writable, and check [sandbox] in {FILE_NAME}"),
        ),
    }
}

/// What would stop a run in which a model works, and what such a run would warn of.
pub fn restrictions(project: &Project) -> Vec<Finding> {
    let models = ModelUse {
        working_dirs: std::slice::from_ref(&project.host.workspace),
        runs_commands: true,
        host_agent: None,
        outside_agents: Vec::new(),
    };
    let mut findings = Vec::new();
    for restriction in restrictions::unenforced(project, Some(models)) {
        findings.push(Topic::Config.error(&restriction, restriction.remedy(project)));
    }
    for warning in restrictions::warnings(project) {
        let fix = "see \"Claude Code's restrictions\" in docs/reference/security.md";
        findings.push(Topic::Config.warning(warning, fix));
    }
    findings
}

async fn reaches_the_record(project: &Project, sandbox: Sandbox) -> io::Result<bool> {
    let host = &project.host;
    fs_err::create_dir_all(host.state_dir())?;
    let probe = tempfile::NamedTempFile::new_in(host.state_dir())?;
    let job = Job {
        env: vec![("PROBE".into(), probe.path().display().to_string())],
        sandbox: Some(Arc::new(sandbox)),
        for_model: true,
        ..Job::new(
            Program::Bash(r#"echo reached > "$PROBE"; echo ran"#.into()),
            &host.workspace,
        )
    };
    let finished = project.processes().run(job).await?;
    if finished.stdout.trim() != "ran" {
        return Err(io::Error::other(finished.stderr));
    }
    Ok(probe.as_file().metadata()?.len() > 0)
}
