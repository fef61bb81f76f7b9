//! `skillrun mcp login` and `logout`.

use std::{
    io::IsTerminal,
    process::{Command, ExitCode, Stdio},
    time::Duration,
};

use skillrun_runtime::{
    base::text::printable, model::Providers, project::Project, system::process::Processes,
    worker::mcp::McpServers,
};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::report::output::tell;

const PATIENCE: Duration = Duration::from_secs(600);

pub async fn log_in(project: &Project, server: &str) -> anyhow::Result<ExitCode> {
    let (servers, processes) = load(project)?;
    let login = servers.login(server, &processes).await?;
    tell(&format!(
        "Open this page to sign in:\n\n  {}\n\nIf the browser is on another machine, paste the address that it ends at.",
        printable(login.url())
    ));
    open_browser(project, login.url());
    let finished = tokio::time::timeout(PATIENCE, login.finish(pasted_line())).await;
    finished.map_err(|_| anyhow::anyhow!("nobody signed in within ten minutes"))??;
    tell(&format!("Signed in to `{server}`."));
    Ok(ExitCode::SUCCESS)
}

pub fn log_out(project: &Project, server: &str) -> anyhow::Result<ExitCode> {
    let (servers, processes) = load(project)?;
    tell(&if servers.logout(server, &processes)? {
        format!("Forgot the login for `{server}`.")
    } else {
        format!("There is no login for `{server}`.")
    });
    Ok(ExitCode::SUCCESS)
}

/// The servers, and the variables that a run would fill their addresses in with.
fn load(project: &Project) -> anyhow::Result<(McpServers, Processes)> {
    let Project {
        host,
        config,
        settings,
        catalog,
    } = project;
    let processes = Processes::new(host, &config.sandbox, &Providers::key_variables(config));
    for (name, value) in settings.env() {
        processes.set_env(name, value);
    }
    Ok((
        McpServers::load(host, settings, catalog.plugins())?,
        processes,
    ))
}

fn open_browser(project: &Project, url: &str) {
    let system = if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    };
    let at_terminal = std::io::stderr().is_terminal();
    let Some(browser) = project
        .host
        .var("BROWSER")
        .or(at_terminal.then_some(system))
    else {
        return;
    };
    // The address has been printed, so a missing browser is no loss.
    let _ = Command::new(browser)
        .arg(url)
        .env_clear()
        .envs(project.host.vars())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}

/// The first line that is typed. It never comes if the input is closed.
async fn pasted_line() -> String {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        if !line.trim().is_empty() {
            return line;
        }
    }
    std::future::pending().await
}
