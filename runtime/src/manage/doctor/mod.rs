//! Looks over a workspace's set-up. It calls no model, and runs no hook or MCP server.

mod hooks;
mod hosts;
mod model;
mod sandbox;
mod weight;

use std::fmt::Display;

use serde::Serialize;

use crate::{
    base::text::count,
    config::{Config, FILE_NAME, Host, settings::Settings},
    model::ModelChoice,
    policy::{Rights, RuleError, dead_rules},
    project::{
        Project,
        catalog::{Catalog, CatalogOptions},
    },
    worker::mcp::McpServers,
};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub topic: Topic,
    pub level: Level,
    pub message: String,
    /// Every warning and error has one.
    pub fix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Config,
    Model,
    Sandbox,
    Permissions,
    Hooks,
    Hosts,
    Skills,
    Context,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    /// Runs work, but not as their author expects.
    Warning,
    /// Runs fail, or their calls are blocked.
    Error,
}

impl Topic {
    fn ok(self, message: impl Display) -> Finding {
        Finding {
            topic: self,
            level: Level::Ok,
            message: message.to_string(),
            fix: None,
        }
    }

    fn warning(self, message: impl Display, fix: impl Display) -> Finding {
        Finding {
            level: Level::Warning,
            fix: Some(fix.to_string()),
            ..self.ok(message)
        }
    }

    fn error(self, message: impl Display, fix: impl Display) -> Finding {
        Finding {
            level: Level::Error,
            ..self.warning(message, fix)
        }
    }
}

/// The findings, in the order of their topics.
pub async fn examine(host: &Host, options: CatalogOptions, choice: ModelChoice) -> Vec<Finding> {
    let mut findings = Vec::new();
    let project = load(host, options, &mut findings);
    let rights = project.rights();
    findings.extend(permissions(&project, &rights));
    findings.extend(model::examine(&project, choice));
    findings.push(sandbox::examine(&project).await);
    findings.extend(sandbox::restrictions(&project));
    findings.extend(hooks::examine(&project));
    findings.extend(hosts::examine(&project).await);
    findings.extend(skills(&project));
    findings.extend(weight::examine(&project, rights.ok()));
    findings.sort_by_key(|finding| finding.topic);
    findings
}

/// What can't be loaded is reported and left out, so that the rest is still looked at.
fn load(host: &Host, options: CatalogOptions, findings: &mut Vec<Finding>) -> Project {
    let mut broken =
        |error: &dyn Display, fix: &str| findings.push(Topic::Config.error(error, fix));
    let mend =
        "correct that line; until then no run starts, and the findings below use the defaults";
    let config = Config::load(host)
        .inspect_err(|error| broken(error, mend))
        .unwrap_or_default();
    let settings = Settings::load(host)
        .inspect_err(|error| broken(error, mend))
        .unwrap_or_default();
    let install = "run `skillrun plugin install`, or remove the plugin";
    let catalog = Catalog::new(host, &settings, &config, options.clone())
        .inspect_err(|error| broken(error, install))
        .unwrap_or_else(|_| Catalog::without_plugins(host, &settings, options));
    if let Err(error) = McpServers::load(host, &settings, catalog.plugins()) {
        broken(&error, "correct or remove that MCP server's entry");
    }
    if findings.is_empty() {
        let user = host.config_dir();
        let own = [user.as_path()]
            .into_iter()
            .chain(host.project_dirs().into_iter().rev())
            .map(|dir| dir.join(FILE_NAME))
            .filter(|file| file.exists());
        let files = own.chain(settings.layers.iter().map(|layer| layer.path.clone()));
        let files: Vec<_> = files.map(|file| host.shown(&file)).collect();
        findings.push(Topic::Config.ok(if files.is_empty() {
            "no files; the defaults apply".into()
        } else {
            files.join(", ")
        }));
    }
    for warning in &settings.warnings {
        findings.push(Topic::Config.warning(warning, "move, rename or remove that key"));
    }
    Project::new(host.clone(), config, settings, catalog)
}

fn permissions(project: &Project, rights: &Result<Rights, RuleError>) -> Vec<Finding> {
    let topic = Topic::Permissions;
    let layers = project.settings.layers.iter().map(|it| &it.permissions);
    let rules = layers.map(|it| it.allow.len() + it.ask.len() + it.deny.len());
    let rules = count(rules.sum::<usize>(), "rule");
    let mut findings = vec![match rights {
        Ok(rights) => topic.ok(format!("mode {}, {rules} in the settings", rights.mode())),
        Err(error) => topic.error(error, "correct it; until then no run starts"),
    }];
    for dead in dead_rules(&project.settings) {
        let file = project.host.shown(&dead.file);
        let message = format!(
            "`{}` in {file} can never match: {}",
            dead.rule, dead.problem
        );
        findings.push(topic.warning(message, dead.fix));
    }
    let guards = &project.config.guards;
    for (name, is_on) in [
        ("dangerous_commands", guards.dangerous_commands),
        ("secret_files", guards.secret_files),
    ] {
        if !is_on {
            let fix = format!("remove `guards.{name}` from {FILE_NAME}");
            findings.push(topic.warning(format!("the guard `{name}` is off"), fix));
        }
    }
    findings
}

fn skills(project @ Project { host, catalog, .. }: &Project) -> Vec<Finding> {
    let mut findings = Vec::new();
    let check = |path: &str| format!("run `skillrun check {path}`");
    let mut runnable = 0;
    for skill in catalog.skills().iter().filter(|it| it.error.is_none()) {
        let name = &skill.name;
        if let Ok(file) = catalog.find(name)
            && project.graph_of(&file, Default::default()).is_err()
        {
            let path = skill
                .path
                .as_ref()
                .map_or(name.clone(), |it| host.shown(it));
            let message = format!("`{name}` has errors, so it can't be run");
            findings.push(Topic::Skills.error(message, check(&path)));
        } else {
            runnable += 1;
        }
    }
    let runnable = count(runnable, "skill");
    findings.insert(0, Topic::Skills.ok(format!("{runnable} can be run")));

    for skill in catalog.all_skills() {
        // Replacing a shipped skill is how it is meant to be customised.
        let Some(path) = skill.path.as_deref().map(|path| host.shown(path)) else {
            continue;
        };
        if let Some(winner) = skill.shadowed_by {
            let winner = host.shown(&winner);
            let message = format!("{path} is shadowed: `{}` runs {winner}", skill.name);
            findings.push(Topic::Skills.warning(message, "rename or remove one of the two"));
        }
        findings.extend(skill.error.map(|it| Topic::Skills.error(it, check(&path))));
    }
    findings
}
