//! Subagents and skills that a model calls on. Neither has more rights than its caller.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use skillrun_grammar::{Graph, Options, Script};
use skillrun_stdlib::prompts;

use super::{Actor, Thread, turn::Closer};
use crate::{
    base::text::clip,
    model::{Arguments, Role, ToolCall},
    project::{
        catalog::{Agent, Catalog, SkillFile, arguments_for},
        context::{Expansion, ExpansionServices},
    },
    record::{Failure, FailureKind},
    system::workspace::{Merge, Worktree},
    worker::{
        hooks::HookEvent,
        run::{Halt, Outcome, Scope},
    },
};

pub(super) const MAX_AT_ONCE: usize = 20;
const MAX_DEPTH: usize = 3;
const DEFAULT_AGENT: &str = "general-purpose";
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

#[derive(Deserialize)]
pub(super) struct SkillInput {
    skill: String,
    #[serde(default)]
    args: String,
}

impl AgentInput {
    pub fn agent(&self) -> &str {
        self.subagent_type.as_deref().unwrap_or(DEFAULT_AGENT)
    }
}

impl SkillInput {
    pub fn name(&self) -> &str {
        self.skill.trim_start_matches('/')
    }
}

/// A result for the model, which may be an error that it can act on.
type Answer = Result<String, String>;

impl Actor {
    pub(super) async fn delegate(&self, input: Result<AgentInput, String>) -> Outcome<Answer> {
        answer(
            async {
                let input = input.map_err(Failure::error)?;
                let mut agent = self
                    .run
                    .project
                    .catalog
                    .agent(input.agent())
                    .map_err(Failure::error)?;
                agent.worktree |= input.isolation.is_some();
                if let Some(model) = input.model {
                    // A name that the model made up is its mistake to mend, not a failed service.
                    let wished = self.model(Some(&model)).map_err(Failure::error)?;
                    // Which provider sees the work is for the user and the author to say.
                    let own = self.model(self.scope.model.as_deref())?;
                    if wished.info().provider() == own.info().provider() {
                        agent.model = Some(model);
                    }
                }
                self.subagent(&self.scope, &agent, input.prompt).await
            }
            .await,
        )
    }

    pub(super) async fn load_skill(&self, input: Result<SkillInput, String>) -> Outcome<Answer> {
        answer(
            async {
                let input = input.map_err(Failure::error)?;
                let (file, graph) = self.find_skill(input.name())?;
                let arguments = arguments_for(&graph, &input.args);
                let scope = self.scope.for_skill(&file, &graph, false)?;
                let reader = self.helper(self.role.clone(), scope.clone());
                let expansion = Expansion {
                    skill: &file,
                    arguments: &arguments,
                    run_id: &self.run.id,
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
                    self.run
                        .shared
                        .loaded_skill_dirs
                        .lock()
                        .extend(file.folders().map(Into::into));
                    return Ok(text);
                }
                let agent = self
                    .run
                    .project
                    .catalog
                    .agent(front.agent.as_deref().unwrap_or(DEFAULT_AGENT));
                self.subagent(&scope, &agent.map_err(Failure::error)?, text)
                    .await
            }
            .await,
        )
    }

    /// Only plain skills: a model that read the prose of a checked one would go around its checks.
    fn find_skill(&self, name: &str) -> Result<(SkillFile, Graph), Failure> {
        let catalog = &self.run.project.catalog;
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

    async fn subagent(&self, outer: &Scope, agent: &Agent, task: String) -> Outcome<String> {
        if self.depth == MAX_DEPTH {
            return Err(Failure::error(format!(
                "Subagents nest only {MAX_DEPTH} deep. Do this yourself."
            ))
            .into());
        }
        let id = format!("{:08x}", fastrand::u32(..));
        let role = Role::Subagent {
            name: agent.name.clone(),
            id: id.clone(),
        };
        let mut scope = outer.for_agent(agent)?;
        // Agent files that were written for other products name models that mean nothing here.
        if let Some(Err(unknown)) = agent
            .model
            .as_deref()
            .map(|model| self.run.models.resolve(Some(model)))
        {
            self.run.recorder.notice(format!(
                "the agent {} uses its caller's model: {unknown}",
                agent.name
            ));
            scope.model = outer.model.clone();
        }
        scope.hooks = scope.hooks.in_subagent(&id, &agent.name);
        let actor = Actor {
            depth: self.depth + 1,
            ..self.helper(role, scope)
        };
        if !agent.worktree {
            return actor.conclude(agent, &id, task).await;
        }
        let (isolated, worktree) = actor.alone(async { actor.isolate(&id) }).await?;
        let conclusion = isolated.conclude(agent, &id, task).await;
        actor
            .alone(async { actor.merge(worktree) })
            .await
            .map_err(Halt::from)
            .and(conclusion)
    }

    /// This actor, moved to a worktree of its own.
    pub fn isolate(&self, name: &str) -> Result<(Actor, Worktree), Failure> {
        if self.scope.root != self.run.project.host.workspace {
            return Err(Failure::error(
                "Work in a worktree can't start another worktree.",
            ));
        }
        let worktree = Worktree::create(&self.run.project.host, &self.run.snapshots, name)?;
        let moved = self.helper(
            self.role.clone(),
            self.scope.moved_to(worktree.path().to_owned())?,
        );
        Ok((
            Actor {
                seats: Vec::new(),
                ..moved
            },
            worktree,
        ))
    }

    pub fn merge(&self, worktree: Worktree) -> Result<(), Failure> {
        match worktree.merge(&self.run.snapshots, Some(&*self.scope.protection()?))? {
            Merge::Clean(_) => Ok(()),
            Merge::Conflict { paths, kept } => {
                let message = format!(
                    "the worktree can't be merged at {}; its work is kept in {}",
                    paths.join(", "),
                    kept.display()
                );
                self.run.recorder.notice(&message);
                Err(Failure::error(message))
            }
        }
    }

    /// A subagent is done when it replies without a call, and no hook objects.
    async fn conclude(&self, agent: &Agent, id: &str, task: String) -> Outcome<String> {
        let instructions = if agent.instructions {
            self.run.instructions().for_subagents()
        } else {
            ""
        };
        let system = [agent.prompt.as_str(), prompts::SUBAGENT, instructions].join("\n\n");
        let tools = self.run.toolbox.for_subagent(&self.scope.rights);
        let mut thread = Thread::new(self.model(self.scope.model.as_deref())?, system, tools);
        let task = format!("{task}\n\n{}", self.surroundings());
        thread.assign(task.clone(), task);
        thread.texts.extend(
            self.fire(HookEvent::SubagentStart {
                id,
                name: &agent.name,
            })
            .await?
            .context,
        );

        let mut blocks = 0;
        for _ in 0..agent.max_turns.unwrap_or(u64::MAX) {
            let turn = self.turn(&mut thread, None::<&Closer<()>>).await?;
            if !turn.at_rest {
                continue;
            }
            let stop = HookEvent::SubagentStop {
                id,
                name: &agent.name,
                active: blocks > 0,
                last_message: &turn.text,
            };
            match self.objection(self.fire(stop).await?, blocks, FailureKind::Check)? {
                Some(objection) => thread.say(objection.full_text()),
                None => return Ok(turn.text),
            }
            blocks += 1;
        }
        Err(Failure::error(format!(
            "The agent {} used up its maxTurns before it finished.",
            agent.name
        ))
        .into())
    }
}

/// What stops the whole run still does. Any other failure is the caller's to deal with.
fn answer(outcome: Outcome<String>) -> Outcome<Answer> {
    match outcome {
        Ok(text) => Ok(Ok(text)),
        Err(Halt::Failed(failure)) if failure.kind.allows_on_fail() => Ok(Err(failure.full_text())),
        Err(halt) => Err(halt),
    }
}

#[async_trait]
impl ExpansionServices for Actor {
    /// An inline command is a Bash call like any other.
    async fn shell(&self, script: Script) -> Result<String, String> {
        let input = Arguments::Object(
            [("command".to_owned(), json!(script.shown))]
                .into_iter()
                .collect(),
        );
        let call = ToolCall {
            id: format!("inline_{:08x}", fastrand::u32(..)),
            name: "Bash".into(),
            input,
        };
        match self.call(&call).await {
            Ok(called) if called.result.is_error => Err(called.result.text),
            Ok(called) => Ok(called.result.text),
            Err(Halt::Failed(failure)) => Err(failure.full_text()),
            Err(Halt::Paused) => Err("it waits for a person".into()),
        }
    }

    fn may_read(&self, path: &std::path::Path) -> bool {
        self.scope.rights.may_read(path)
    }
}

pub(super) fn describe_agents(catalog: &Catalog) -> String {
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

pub(super) fn describe_skills(catalog: &Catalog) -> String {
    format!(
        "Load a skill's instructions. The skills:\n{}",
        catalog.listing(|_| true)
    )
}
