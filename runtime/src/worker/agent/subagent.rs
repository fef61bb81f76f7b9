//! The `Agent` tool: a subagent that a model calls on. It has no more rights than its caller.

use serde::Deserialize;
use skillrun_stdlib::prompts;

use super::{
    Thread,
    turn::{self, Closer},
};
use crate::{
    base::text::clip,
    model::Role,
    project::catalog::{Agent, Catalog},
    record::{Failure, FailureKind},
    worker::{
        Actor,
        hooks::HookEvent,
        prompt,
        run::{Halt, Outcome, Scope},
        worktree,
    },
};

pub(super) const MAX_AT_ONCE: usize = 20;
pub(super) const DEFAULT_AGENT: &str = "general-purpose";
const MAX_DEPTH: usize = 3;
const DESCRIPTION_BYTES: usize = 400;

#[derive(Deserialize)]
pub(super) struct AgentInput {
    prompt: String,
    subagent_type: Option<String>,
    model: Option<String>,
    isolation: Option<Isolation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Isolation {
    Worktree,
}

impl AgentInput {
    pub fn agent(&self) -> &str {
        self.subagent_type.as_deref().unwrap_or(DEFAULT_AGENT)
    }
}

pub(super) async fn call(caller: &Actor, input: AgentInput) -> Outcome<String> {
    let mut agent = caller
        .run
        .project
        .catalog
        .agent(input.agent())
        .map_err(Failure::error)?;
    agent.worktree |= input.isolation.is_some();
    if let Some(model) = input.model {
        // A name that the model made up is its mistake to correct, not a failed service.
        let wanted = caller.model(Some(&model)).map_err(Failure::error)?;
        // Which provider sees the work is for the user and the author to say.
        if wanted.info().provider() == caller.model(None)?.info().provider() {
            agent.model = Some(model);
        }
    }
    run(caller, &caller.scope, &agent, input.prompt).await
}

/// Has `agent` do a task inside the scope `outer`, and gives its conclusion.
pub(super) async fn run(
    caller: &Actor,
    outer: &Scope,
    agent: &Agent,
    task: String,
) -> Outcome<String> {
    if caller.depth == MAX_DEPTH {
        return Err(Failure::error(format!(
            "Subagents nest only {MAX_DEPTH} deep. Do this yourself."
        ))
        .into());
    }
    let id = format!("{:08x}", fastrand::u32(..));
    let mut scope = outer.for_agent(agent)?;
    // Agent files that were written for other products name models that mean nothing here.
    if let Some(model) = &agent.model
        && let Err(unknown) = caller.run.router.models.resolve(Some(model))
    {
        caller.run.recorder.notice(format!(
            "the agent {} uses its caller's model: {unknown}",
            agent.name
        ));
        scope.model = outer.model.clone();
    }
    scope.hooks = scope.hooks.in_subagent(&id, &agent.name);
    let mut actor = caller.helper(
        Role::Subagent {
            name: agent.name.clone(),
            id: id.clone(),
        },
        scope,
    );
    actor.depth += 1;
    if !agent.worktree {
        return converse(&actor, agent, &id, task).await;
    }
    let (isolated, tree) = actor.seats.alone(worktree::isolate(&actor, &id)).await?;
    let conclusion = converse(&isolated, agent, &id, task).await;
    actor
        .seats
        .alone(worktree::merge(&actor, tree))
        .await
        .map_err(Halt::from)
        .and(conclusion)
}

/// A subagent is done when it replies without a call, and no hook objects.
async fn converse(actor: &Actor, agent: &Agent, id: &str, task: String) -> Outcome<String> {
    let name = &agent.name;
    let instructions = if agent.instructions {
        actor.run.instructions().for_subagents()
    } else {
        ""
    };
    let system = [agent.prompt.as_str(), prompts::SUBAGENT, instructions].join("\n\n");
    let tools = actor.run.toolbox.for_subagent(&actor.scope.rights);
    let mut thread = Thread::new(actor.model(None)?, system, tools);
    let task = format!("{task}\n\n{}", prompt::surroundings(&actor.scope.root));
    thread.assign(task.clone(), task);
    thread
        .fire_hooks(actor, HookEvent::SubagentStart { id, name })
        .await?;

    let mut blocks = 0;
    let mut unfinished = String::new();
    for _ in 0..agent.max_turns.unwrap_or(u64::MAX) {
        let turn = turn::take(actor, &mut thread, None::<&Closer<()>>).await?;
        let text = std::mem::take(&mut unfinished) + &turn.text;
        if !turn.at_rest {
            if turn.is_cut_off {
                unfinished = text;
            }
            continue;
        }
        let stop = HookEvent::SubagentStop {
            id,
            name,
            active: blocks > 0,
            last_message: &text,
        };
        match actor
            .hooks()
            .fire_stop(stop, blocks, FailureKind::Check)
            .await?
        {
            Some(objection) => thread.say(objection.full_text()),
            None => return Ok(text),
        }
        blocks += 1;
    }
    Err(Failure::error(format!(
        "The agent {name} used up its maxTurns before it finished."
    ))
    .into())
}

pub(super) fn describe(catalog: &Catalog) -> String {
    let line = |agent: Agent| {
        format!(
            "\n- {}: {}",
            agent.name,
            clip(&agent.description.replace('\n', " "), DESCRIPTION_BYTES)
        )
    };
    let purpose = "Give a task to a subagent. It sees only your prompt and returns only its conclusion. \
                   Calls side by side in one reply run at once. The values of subagent_type:";
    format!(
        "{purpose}{}",
        catalog.agents().into_iter().map(line).collect::<String>()
    )
}
