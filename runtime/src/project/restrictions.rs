//! The configured restrictions that a run could not keep. None is dropped in silence.

use std::path::PathBuf;

use super::Project;
use crate::{
    config::{
        FILE_NAME, HostAgent,
        settings::{Denial, DenyList, Layer, SandboxSettings},
    },
    system::sandbox::{Sandbox, can_close},
};

/// Claude Code as an outside agent, which holds itself to the user's and the managed settings.
pub(super) const CLAUDE_CODE: &str = "acp/claude";

/// Whether a model's name is that agent, with or without a model of its own.
pub(super) fn is_claude_code(name: &str) -> bool {
    let rest = name.strip_prefix(CLAUDE_CODE);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A restriction that stops a run from starting.
#[derive(Debug, thiserror::Error)]
#[error("`{key}` in {} can't be enforced: {why}", file.display())]
pub struct Unenforced {
    key: &'static str,
    file: PathBuf,
    why: String,
    is_managed: bool,
}

impl Unenforced {
    fn new(key: &'static str, layer: &Layer, why: impl Into<String>) -> Self {
        Self {
            key,
            file: layer.path.clone(),
            why: why.into(),
            is_managed: layer.is_managed(),
        }
    }

    /// What the user can do about it.
    pub fn remedy(&self, project: &Project) -> String {
        if self.is_managed {
            return "It is a managed setting, so only an administrator can lift it".into();
        }
        let file = project.host.config_dir().join(FILE_NAME);
        format!(
            "To run without it, add `unenforced = [\"{}\"]` under [sandbox] in {}",
            self.key,
            file.display()
        )
    }

    /// A waiver covers the keys below it too.
    fn is_waived_by(&self, waiver: &str) -> bool {
        let rest = self.key.strip_prefix(waiver);
        !self.is_managed && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}

/// How a run would use models.
pub struct ModelUse<'a> {
    /// Where a model's commands may write.
    pub working_dirs: &'a [PathBuf],
    /// Whether any step's commands are started by skillrun.
    pub runs_commands: bool,
    /// The outside agents that do steps, and start commands of their own.
    pub outside_agents: Vec<String>,
    /// The host whose conversation does steps. Claude Code applies all of its own settings.
    pub host_agent: Option<HostAgent>,
}

/// Those that the user has not waived. `models` is `None` for a run in which no model works.
pub fn unenforced(project: &Project, models: Option<ModelUse>) -> Vec<Unenforced> {
    let mut found = unread_policies(project);
    if let Some(models) = models {
        let named_agent = project
            .settings
            .layers
            .iter()
            .rfind(|layer| layer.agent.is_some());
        let why =
            "skillrun doesn't hold a whole run to one agent's tools; name the agent in a step";
        let named_agent = named_agent.filter(|_| models.host_agent != Some(HostAgent::Claude));
        found.extend(named_agent.map(|layer| Unenforced::new("agent", layer, why)));
        match models.host_agent {
            Some(HostAgent::Claude) => found.extend(closed_network(
                project,
                "Claude Code runs its commands outside skillrun's sandbox",
            )),
            Some(agent) => found.extend(beyond_an_agent(project, &agent.to_string())),
            None => {}
        }
        for agent in &models.outside_agents {
            found.extend(beyond_an_agent(project, agent));
        }
        found.extend(without_sandbox(project));
        if models.runs_commands && project.settings.sandbox_switch().is_some() {
            found.extend(paths(project, models.working_dirs));
            found.extend(hosts(project));
        }
    }
    let waivers = &project.config.sandbox.unenforced;
    found.retain(|restriction| {
        !waivers
            .iter()
            .any(|waiver| restriction.is_waived_by(waiver))
    });
    found
}

/// What the settings lead a user to expect, but is no reason to stop.
pub fn warnings(project: &Project) -> Vec<String> {
    let mut warnings = Vec::from_iter(unloaded_plugins(project));
    let host = &project.host;
    let settings = &project.settings;
    if settings.sandbox_switch().is_none() {
        return warnings;
    }
    if project.config.sandbox.network && settings.allowed_domains().is_none() {
        warnings.push(format!(
            "Claude Code's sandbox asks before a command reaches a new host, and skillrun's doesn't; \
             `network = false` under [sandbox] in {FILE_NAME} closes the network"
        ));
    }
    let workspace = std::slice::from_ref(&host.workspace);
    let open_rules: Vec<_> = settings
        .denials(host)
        .iter()
        .filter(|denial| is_rule(denial) && obstacle(denial, workspace).is_some())
        .map(|denial| format!("`{}`", denial.written))
        .collect();
    if !open_rules.is_empty() {
        warnings.push(format!(
            "the deny rules {} hold for the file tools and the files that a command names, but the sandbox can't \
             hold a program to them, as Claude Code's does",
            open_rules.join(", ")
        ));
    }
    warnings
}

fn unloaded_plugins(project: &Project) -> Option<String> {
    let settings = &project.settings;
    let named = settings.all(|layer| layer.enabled_plugins.keys().map(String::as_str));
    let is_on = |id: &&str| settings.is_on(|layer| layer.enabled_plugins.get(*id).copied());
    let is_missing = |id: &&str| {
        let mut loaded = project.catalog.plugins().iter();
        loaded.all(|plugin| id.split('@').next() != Some(&plugin.name))
    };
    let missing: indexmap::IndexSet<_> = named.filter(is_on).filter(is_missing).collect();
    let first = *missing.first()?;
    Some(format!(
        "`enabledPlugins` turns on plugins that skillrun has not loaded, so their hooks don't run: {}. \
         Add each as in `skillrun plugin add {first}`",
        Vec::from_iter(missing).join(", ")
    ))
}

/// An administrator's rules that are not in a file.
fn unread_policies(project: &Project) -> Vec<Unenforced> {
    let mut found = Vec::new();
    for layer in project.settings.layers_that_count(true) {
        if layer.policy_helper.is_some() {
            let why = "skillrun doesn't run that program for its rules";
            found.push(Unenforced::new("policyHelper", layer, why));
        }
        if layer.force_remote_settings_refresh == Some(true) {
            let why = "only Claude Code can fetch those settings";
            found.push(Unenforced::new("forceRemoteSettingsRefresh", layer, why));
        }
    }
    found
}

/// What needs a sandbox, if this machine has none.
fn without_sandbox(project: &Project) -> Vec<Unenforced> {
    let switch = project.settings.sandbox_switch();
    let config = &project.config.sandbox;
    if switch.is_none() && config.network {
        return Vec::new();
    }
    let Err(unavailable) = Sandbox::new(&project.host, config, &[]) else {
        return Vec::new();
    };
    let why = unavailable.to_string();
    let mut found = Vec::from_iter(switch.map(|it| Unenforced::new("sandbox.enabled", it, &why)));
    found.extend(closed_network(project, &why));
    found
}

fn beyond_an_agent(project: &Project, agent: &str) -> Vec<Unenforced> {
    let settings = &project.settings;
    let why = format!("{agent} runs its commands outside skillrun's sandbox");
    let is_dropped = |layer: &&Layer| {
        let is_read_by_it = is_claude_code(agent) && !layer.is_projects();
        settings.sandbox_switch().is_some()
            && layer.sandbox != SandboxSettings::default()
            && !is_read_by_it
    };
    let dropped = settings
        .layers
        .iter()
        .filter(is_dropped)
        .map(|layer| Unenforced::new("sandbox", layer, &why));
    dropped.chain(closed_network(project, &why)).collect()
}

/// `network = false`, unless Claude Code's settings are what closed it.
fn closed_network(project: &Project, why: &str) -> Option<Unenforced> {
    (!project.config.sandbox.network && !project.settings.closes_network()).then(|| Unenforced {
        key: "network",
        file: FILE_NAME.into(),
        why: why.into(),
        is_managed: false,
    })
}

fn paths(project: &Project, working_dirs: &[PathBuf]) -> Vec<Unenforced> {
    let unenforced = |denial: &Denial| {
        let why = format!("`{}` {}", denial.written, obstacle(denial, working_dirs)?);
        Some(Unenforced::new(denial.list.key(), denial.layer, why))
    };
    let denials = project.settings.denials(&project.host);
    denials
        .iter()
        .filter(|denial| !is_rule(denial))
        .filter_map(unenforced)
        .collect()
}

/// A rule is enforced as a rule, whatever the sandbox can do.
fn is_rule(denial: &Denial) -> bool {
    matches!(denial.list, DenyList::ReadRules | DenyList::EditRules)
}

/// Why the sandbox can't close that path.
fn obstacle(denial: &Denial, working_dirs: &[PathBuf]) -> Option<&'static str> {
    match &denial.path {
        None => Some("has wildcards, and the sandbox takes only paths"),
        Some(path) if can_close(path, working_dirs) => None,
        Some(_) => Some(
            "is inside a folder that the model works in, and Landlock can't close a part of one",
        ),
    }
}

fn hosts(project: &Project) -> Vec<Unenforced> {
    let settings = &project.settings;
    if !project.config.sandbox.network {
        return Vec::new();
    }
    let why = format!(
        "the sandbox opens the network whole, or closes it with `network = false` in {FILE_NAME}"
    );
    let picks_hosts = settings
        .allowed_domains()
        .is_some_and(|hosts| hosts.iter().all(|host| host != "*"));
    let mut found = Vec::new();
    for layer in &settings.layers {
        let network = &layer.sandbox.network;
        let mut note =
            |key, is_set: bool| found.extend(is_set.then(|| Unenforced::new(key, layer, &why)));
        let allows_some = picks_hosts && network.allowed_domains.is_some();
        note("sandbox.network.allowedDomains", allows_some);
        note(
            "sandbox.network.deniedDomains",
            !network.denied_domains.is_empty(),
        );
        note(
            "sandbox.network.httpProxyPort",
            network.http_proxy_port.is_some(),
        );
        note(
            "sandbox.network.socksProxyPort",
            network.socks_proxy_port.is_some(),
        );
    }
    found
}
