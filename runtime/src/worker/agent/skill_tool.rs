//! The `Skill` tool: a plain skill that a model loads as text.

use serde::Deserialize;
use serde_json::json;
use skillrun_grammar::{Graph, Options};

use super::subagent::{self, DEFAULT_AGENT};
use crate::{
    project::{
        catalog::{Catalog, SkillFile, arguments_for},
        context::Expansion,
    },
    record::Failure,
    worker::{Actor, run::Outcome},
};

#[derive(Deserialize)]
pub(super) struct SkillInput {
    skill: String,
    #[serde(default)]
    args: String,
}

impl SkillInput {
    pub fn name(&self) -> &str {
        self.skill.trim_start_matches('/')
    }
}

pub(super) async fn call(caller: &Actor, input: SkillInput) -> Outcome<String> {
    let run = &caller.run;
    let (file, graph) = find_plain(&run.project.catalog, input.name())?;
    let arguments = arguments_for(&graph, &input.args);
    let scope = caller.scope.for_skill(&file, &graph, false)?;
    let reader = caller.helper(caller.role.clone(), scope.clone());
    let expansion = Expansion {
        skill: &file,
        arguments: &arguments,
        run_id: &run.id,
        workspace: &scope.root,
    };
    let mut text = String::new();
    for prose in [&graph.shared]
        .into_iter()
        .chain(graph.steps.iter().map(|step| &step.prose))
    {
        let fragments = prose.render(&json!({})).map_err(Failure::error)?;
        text += &expansion
            .text(&fragments, &reader)
            .await
            .map_err(Failure::error)?;
    }
    text.extend(
        expansion
            .trailer(&graph)
            .map(|trailer| format!("\n\n{trailer}")),
    );
    text.extend(
        file.dir
            .iter()
            .map(|dir| format!("\n\nThe skill's own files are in {}", dir.display())),
    );

    // Hooks and limits end with their skill, which text in the caller's conversation never does.
    let front = &graph.frontmatter;
    if !front.fork && front.hooks.is_none() && front.disallowed_tools.is_empty() {
        run.shared
            .loaded_skill_dirs
            .lock()
            .extend(file.folders().map(Into::into));
        return Ok(text);
    }
    let agent = run
        .project
        .catalog
        .agent(front.agent.as_deref().unwrap_or(DEFAULT_AGENT));
    subagent::run(caller, &scope, &agent.map_err(Failure::error)?, text).await
}

/// Only plain skills: a model that read the prose of a checked one would go around its checks.
fn find_plain(catalog: &Catalog, name: &str) -> Result<(SkillFile, Graph), Failure> {
    let refuse = |why: &str| Failure::error(format!("The skill `{name}` {why}."));
    let file = catalog.find_for_model(name).map_err(Failure::error)?;
    let graph = catalog
        .compile(&file, Options { single_step: true })
        .map_err(Failure::error)?
        .graph;
    match graph.ok_or_else(|| refuse("has errors"))? {
        graph if graph.plain => Ok((file, graph)),
        _ => Err(refuse(
            "has steps that the runner checks, so only a `use` line can call it",
        )),
    }
}

pub(super) fn describe(catalog: &Catalog) -> String {
    format!(
        "Load a skill's instructions. The skills:\n{}",
        catalog.listing(|_| true)
    )
}
