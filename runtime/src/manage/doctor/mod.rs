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
    policy::{PolicyOptions, Rights, dead_rules},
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
    let rights = permissions(&project, &mut findings);
    findings.extend(model::examine(&project, choice));
    findings.push(sandbox::examine(&project).await);
    findings.extend(sandbox::restrictions(&project));
    findings.extend(hooks::examine(&project));
    findings.extend(hosts::examine(&project).await);
    findings.extend(skills(&project));
    findings.extend(weight::examine(&project, rights));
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
    let catalog = Catalog::new(host, &settings, &config, options.clone()).unwrap_or_else(|error| {
        broken(
            &error,
            "run `skillrun plugin install`, or remove the plugin",
        );
        Catalog::without_plugins(host, &settings, options)
    });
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
    findings.extend(
        settings
            .warnings
            .iter()
            .map(|warning| Topic::Config.warning(warning, "move, rename or remove that key")),
    );
    Project::new(host.clone(), config, settings, catalog)
}

fn permissions(
    Project {
        host,
        settings,
        config,
        ..
    }: &Project,
    findings: &mut Vec<Finding>,
) -> Option<Rights> {
    let rights = Rights::new(host, settings, config, &PolicyOptions::default());
    let lists = settings.layers.iter().flat_map(|layer| {
        [
            &layer.permissions.allow,
            &layer.permissions.ask,
            &layer.permissions.deny,
        ]
    });
    let rules = count(lists.map(Vec::len).sum::<usize>(), "rule");
    findings.push(match &rights {
        Ok(rights) => {
            Topic::Permissions.ok(format!("mode {}, {rules} in the settings", rights.mode()))
        }
        Err(error) => Topic::Permissions.error(error, "correct it; until then no run starts"),
    });
    findings.extend(dead_rules(settings).into_iter().map(|dead| {
        let message = format!(
            "`{}` in {} can never match: {}",
            dead.rule,
            host.shown(&dead.file),
            dead.problem
        );
        Topic::Permissions.warning(message, dead.fix)
    }));
    let guards = [
        ("dangerous_commands", config.guards.dangerous_commands),
        ("secret_files", config.guards.secret_files),
    ];
    findings.extend(guards.into_iter().filter(|(_, on)| !on).map(|(name, _)| {
        Topic::Permissions.warning(
            format!("the guard `{name}` is off"),
            format!("remove `guards.{name}` from {FILE_NAME}"),
        )
    }));
    rights.ok()
}

fn skills(project @ Project { host, catalog, .. }: &Project) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut runnable = 0;
    for skill in catalog
        .skills()
        .into_iter()
        .filter(|skill| skill.error.is_none())
    {
        match catalog
            .find(&skill.name)
            .map(|file| project.graph_of(&file, Default::default()))
        {
            Ok(Err(_)) => {
                let path = skill
                    .path
                    .map_or(skill.name.clone(), |path| host.shown(&path));
                let message = format!("`{}` has errors, so it can't be run", skill.name);
                findings.push(Topic::Skills.error(message, format!("run `skillrun check {path}`")));
            }
            _ => runnable += 1,
        }
    }
    findings.insert(
        0,
        Topic::Skills.ok(format!("{} can be run", count(runnable, "skill"))),
    );
    for skill in catalog.all_skills() {
        // Replacing a shipped skill is how it is meant to be customised.
        let Some(path) = skill.path.as_deref().map(|path| host.shown(path)) else {
            continue;
        };
        findings.extend(skill.shadowed_by.map(|winner| {
            let message = format!(
                "{path} is shadowed: `{}` runs {}",
                skill.name,
                host.shown(&winner)
            );
            Topic::Skills.warning(message, "rename or remove one of the two")
        }));
        findings.extend(
            skill
                .error
                .map(|error| Topic::Skills.error(error, format!("run `skillrun check {path}`"))),
        );
    }
    findings
}
