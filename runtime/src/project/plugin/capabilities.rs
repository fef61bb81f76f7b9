//! What a plugin can do, found by reading it. This is what a person consents to.

use std::collections::{BTreeMap, BTreeSet};

use CapabilityKind::{Agents, Commands, Hooks, Programs, Secrets, Servers, Skills, Tools};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use skillrun_grammar::{
    Builtin, Expr, ExprKind, Fragment, Frontmatter, Graph, Options, Piece, Work, text_of,
};

use super::{Plugin, manifest::one_or_many};
use crate::{
    base::{file::short_hash, path::entries},
    project::catalog::{Catalog, SkillFile},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CapabilityKind {
    Skills,
    Agents,
    /// Shell commands that run without a model asking.
    Commands,
    Hooks,
    /// What its skills grant to a model.
    Tools,
    Servers,
    /// Variables and options that it is handed.
    Secrets,
    /// What it puts on `PATH`.
    Programs,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities(BTreeMap<CapabilityKind, BTreeSet<String>>);

impl Capabilities {
    /// `catalog` must be the one that the plugin's skills see.
    pub(super) fn of(plugin: &Plugin, catalog: &Catalog) -> Self {
        let mut found = Self::default();
        for skill in catalog.files_of(plugin).into_iter().flatten() {
            found.add_skill(&skill, catalog);
        }
        for agent in catalog.agents_of(plugin).into_iter().flatten() {
            found.add(Agents, agent.name);
        }
        for hooks in &plugin.hooks {
            found.add_hooks(hooks, "");
        }
        for (name, server) in plugin.servers() {
            found.add(Servers, format!("{name}: {}", describe(server)));
            found.add_variables(&server.to_string());
        }
        for (key, _) in plugin.options.iter().filter(|(_, option)| option.sensitive) {
            found.add(Secrets, format!("user_config.{key}"));
        }
        for program in plugin.bin().as_deref().into_iter().flat_map(entries) {
            found.add(Programs, program.file_name().display().to_string());
        }
        // Other skills can run a library's commands, so each of its lines counts.
        if let Ok(Some(library)) = catalog.library_of(plugin) {
            let lines = library.text().lines().map(str::trim);
            found.add_all(
                Commands,
                lines.filter(|it| !it.is_empty() && !it.starts_with('#')),
            );
        }
        found
    }

    pub fn iter(&self) -> impl Iterator<Item = (CapabilityKind, &BTreeSet<String>)> {
        self.0.iter().map(|(kind, items)| (*kind, items))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that `other` lacks.
    pub fn beyond(&self, other: &Self) -> Self {
        let mut more = Self::default();
        for (kind, items) in self.iter() {
            let is_new = |item: &&String| other.0.get(&kind).is_none_or(|it| !it.contains(*item));
            more.add_all(kind, items.iter().filter(is_new));
        }
        more
    }

    pub(super) fn affect_every_run(&self) -> bool {
        [Hooks, Servers, Programs]
            .iter()
            .any(|kind| self.0.contains_key(kind))
    }

    fn add(&mut self, kind: CapabilityKind, item: impl Into<String>) {
        self.0.entry(kind).or_default().insert(item.into());
    }

    fn add_all(&mut self, kind: CapabilityKind, items: impl Iterator<Item = impl Into<String>>) {
        items.for_each(|item| self.add(kind, item));
    }

    fn add_skill(&mut self, skill: &SkillFile, catalog: &Catalog) {
        self.add(Skills, &skill.name);
        if let Ok(front) = Frontmatter::read(&skill.source) {
            self.add_all(Tools, front.allowed_tools.iter().flatten());
            if let Some(hooks) = &front.hooks {
                self.add_hooks(hooks, &format!("during {}, ", skill.name));
            }
        }
        let compiled = catalog.compile(skill, Options::default());
        match compiled.ok().and_then(|compiled| compiled.graph) {
            Some(graph) => self.add_graph(&graph),
            // It may check in another project, so any change to it needs consent again.
            None => {
                let hash = short_hash(skill.source.text().as_bytes());
                self.add(
                    Commands,
                    format!("unknown: {} has errors here (text {hash})", skill.name),
                );
            }
        }
    }

    fn add_graph(&mut self, graph: &Graph) {
        graph
            .exprs()
            .for_each(|expr| expr.walk(&mut |inner| self.add_expr(inner, graph)));
        for secret in graph.secrets() {
            self.add(Secrets, &secret.name);
        }
        for step in graph.steps.iter().chain([&graph.exit]) {
            self.add_all(Tools, step.worker.tools.iter().flatten());
            if let Work::Use(call) = &step.work {
                self.add(Commands, format!("use {}", call.skill.name));
            }
        }
        for fragment in graph.placeholders() {
            if let Fragment::Command(pieces) = fragment {
                let command: String = pieces.iter().map(as_written).collect();
                self.add(Commands, command.trim());
            }
        }
    }

    fn add_expr(&mut self, expr: &Expr, graph: &Graph) {
        match &expr.kind {
            ExprKind::Command(command) => {
                let text = command.pieces.iter().map(|piece| match piece {
                    Piece::Shell(text) => text.as_str(),
                    Piece::Slot(..) => "{{…}}",
                });
                self.add(Commands, text.collect::<String>().trim());
            }
            // A shell runs its input.
            ExprKind::Stdin { input, .. } => {
                let mut texts = Vec::new();
                input.walk(&mut |part| {
                    if let ExprKind::Literal(text) = &part.kind {
                        texts.push(text_of(text));
                    }
                });
                if !texts.is_empty() {
                    self.add(Commands, format!("as input: {}", texts.join(" … ")));
                }
            }
            ExprKind::Builtin(Builtin::ProjectCommand, arguments) => {
                let name = match arguments.first().map(|argument| &argument.kind) {
                    Some(ExprKind::Literal(name)) => name.to_string(),
                    _ => format!("any that {} names", graph.name),
                };
                self.add(Commands, format!("project.command({name})"));
            }
            _ => {}
        }
    }

    fn add_hooks(&mut self, hooks: &Json, prefix: &str) {
        for (event, groups) in hooks.as_object().into_iter().flatten() {
            for group in one_or_many(groups) {
                let matcher = group["matcher"]
                    .as_str()
                    .map(|matcher| format!(" {matcher}"))
                    .unwrap_or_default();
                for handler in one_or_many(group.get("hooks").unwrap_or(group)) {
                    let hook = format!("{prefix}{event}{matcher}: {}", describe(handler));
                    self.add(Hooks, hook);
                    let passed = handler["allowedEnvVars"].as_array().into_iter().flatten();
                    self.add_all(Secrets, passed.map(text_of));
                }
            }
        }
    }

    /// The `${NAME}` and `${NAME:-default}` that a server takes from the environment.
    fn add_variables(&mut self, text: &str) {
        let names = text
            .split("${")
            .skip(1)
            .filter_map(|rest| rest.split([':', '}']).next());
        let is_own = |name: &&str| name.starts_with("CLAUDE_P") || name.starts_with("user_config.");
        self.add_all(Secrets, names.filter(|name| !is_own(name)));
    }
}

/// A hook or a server in one line. Every field that could matter is in it, known or not.
fn describe(config: &Json) -> String {
    const LEADING: [&str; 4] = ["command", "args", "url", "prompt"];
    const HARMLESS: [&str; 5] = ["type", "timeout", "statusMessage", "description", "matcher"];
    let Some(fields) = config.as_object() else {
        return config.to_string();
    };
    let leading = LEADING
        .iter()
        .filter_map(|key| fields.get(*key))
        .flat_map(one_or_many)
        .map(text_of);
    let others = fields
        .iter()
        .filter(|(key, _)| !LEADING.iter().chain(&HARMLESS).any(|known| known == key));
    let kind = config["type"]
        .as_str()
        .filter(|kind| !matches!(*kind, "command" | "stdio"))
        .map(|kind| format!("({kind})"));
    kind.into_iter()
        .chain(leading)
        .chain(others.map(|(key, value)| format!("{key}={value}")))
        .collect::<Vec<_>>()
        .join(" ")
}

fn as_written(fragment: &Fragment) -> String {
    match fragment {
        Fragment::Text(text) => text.clone(),
        Fragment::Arguments => "$ARGUMENTS".into(),
        Fragment::Argument { index, .. } => format!("$ARGUMENTS[{index}]"),
        Fragment::Variable { name } => format!("${{{name}}}"),
        Fragment::File(path) => format!("@{path}"),
        Fragment::Value(_) | Fragment::Command(_) => "{{…}}".into(),
    }
}
