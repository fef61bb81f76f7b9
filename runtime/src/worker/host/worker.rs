//! One step in a host's conversation: the task goes out, and the model's calls come in until it finishes.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use indexmap::IndexMap;
use parking_lot::Mutex;
use skillrun_stdlib::prompts;

use super::{HostCall, HostConversation, Ruling, child::model_info, conversation::Act};
use crate::{
    base::shell::only_reads,
    config::HostAgent,
    model::ModelInfo,
    policy::{Access, Refusal},
    record::{Event, Failure, FailureKind, Report, StepKey, ToolOutcome},
    worker::{
        Actor, Brief, Worker, advice,
        agent::{ModelWorker, finish::Finish},
        gate::{Call, Gate, Screening},
        prompt,
        run::{Outcome, Scope},
        tools::ToolOutput,
    },
};

/// What the conversation has been told of one skill. None before its first step.
pub(in crate::worker) type Heard = Arc<Mutex<Option<HashSet<StepKey>>>>;

pub(in crate::worker) struct HostWorker {
    conversation: Arc<HostConversation>,
    heard: Heard,
    /// Does the steps that must not be done in the conversation.
    apart: ModelWorker,
    /// It has been given this step before.
    has_begun: bool,
}

impl HostWorker {
    pub fn new(conversation: Arc<HostConversation>, heard: Heard, apart: ModelWorker) -> Self {
        Self {
            conversation,
            heard,
            apart,
            has_begun: false,
        }
    }

    /// The step, with whatever the conversation has not yet heard.
    async fn task(&mut self, brief: &Brief<'_>) -> Result<String, Failure> {
        let has_begun = std::mem::replace(&mut self.has_begun, true);
        if has_begun && !brief.may_overlap {
            return Ok(brief
                .task
                .failure()
                .map(prompt::feedback)
                .unwrap_or_default());
        }
        let task = prompt::task(brief).await?;
        let mut heard = self.heard.lock();
        let opening = match heard.is_none() {
            true => prompt::paragraphs([prompts::HOST.to_owned(), prompt::procedure(brief)]),
            false => String::new(),
        };
        let steps = heard.get_or_insert_default();
        let news = prompt::unheard_steps(brief, steps);
        steps.insert(brief.actor.step.clone());
        let run = &brief.actor.run;
        let context = std::mem::take(&mut *run.shared.opening_context.lock());
        Ok(prompt::paragraphs([
            opening,
            context.join("\n\n"),
            news,
            task,
        ]))
    }
}

#[async_trait]
impl Worker for HostWorker {
    async fn work(&mut self, brief: &Brief<'_>) -> Outcome<Report> {
        if needs_own_conversation(brief) {
            return self.apart.work(brief).await;
        }
        let conversation = self.conversation.clone();
        let _turn = conversation.turn.lock().await;
        let mut calls = Calls::new(brief, conversation.agent);
        calls.actor.meter().require_room()?;
        let run = &brief.actor.run;
        let task = self.task(brief).await?;
        let task = prompt::paragraphs([task].into_iter().chain(advice::deliver(brief.actor)));
        let task = run.processes.masker().mask(&task).into_owned();
        run.tell_unenforced();
        run.record(Event::Prompted {
            step: brief.actor.step.clone(),
            role: brief.actor.role.clone(),
            text: task.clone(),
        });
        let mut acts = conversation.assign(task);
        // A hook or a server that has stopped listening changes nothing here.
        let report = loop {
            match acts.recv().await {
                Some(Act::Call(call, ruling)) => _ = ruling.send(calls.admit(call).await?),
                Some(Act::Result {
                    id,
                    output,
                    by_subagent,
                    told,
                }) => {
                    let mut texts = calls.end(&id, output).await?;
                    if !by_subagent {
                        texts.extend(advice::deliver(brief.actor));
                    }
                    _ = told.send(texts);
                }
                Some(Act::Finish(input, valid)) => {
                    calls.actor.meter().count_calls(&calls.model, &[])?;
                    let finish = match advice::deliver(brief.actor) {
                        Some(advice) => Err(format!("{}\n\n{advice}", advice::NOT_YET)),
                        None => Finish::read(&input, brief),
                    };
                    match finish {
                        Ok(finish) => {
                            _ = valid.send(Ok(()));
                            break finish.into_report();
                        }
                        Err(fault) => _ = valid.send(Err(fault)),
                    }
                }
                Some(Act::GiveUp(last_words)) => break Err(gave_up().with_output(last_words)),
                None => break Err(gave_up()),
            }
        };
        drop(acts);
        calls.close()?;
        Ok(report?)
    }

    fn release(&mut self) {
        self.apart.release();
    }
}

fn gave_up() -> Failure {
    Failure::new(
        FailureKind::Blocked,
        "the model kept ending its turn with the step open",
    )
}

/// An agent, a fresh context, no tools or another model is asked for, which the host's conversation can't be.
fn needs_own_conversation(brief: &Brief<'_>) -> bool {
    let model = brief.actor.scope.model.as_ref();
    let is_another_model = model.is_some() && model != brief.skill.graph.frontmatter.model.as_ref();
    let worker = &brief.step.worker;
    brief.agent.is_some() || worker.fresh_context || worker.has_no_tools() || is_another_model
}

/// The skill's name, if Claude Code has read its file itself, and not a stub or an overlay of it. A resumed run may
/// be in a conversation that never has.
fn loaded_by_claude<'a>(brief: &Brief<'a>) -> Option<&'a str> {
    let Brief { actor, skill, .. } = *brief;
    let was_typed = actor
        .run
        .conversation
        .as_ref()
        .is_some_and(|conversation| conversation.has_loaded_skill);
    let is_claudes = skill
        .file
        .path
        .iter()
        .flatten()
        .any(|folder| folder == ".claude");
    let is_own_text = skill.file.plugin.is_none() && !skill.file.source.has_overlay();
    (was_typed && is_claudes && is_own_text && actor.step.caller().is_none())
        .then_some(&skill.graph.name)
}

/// The calls of one attempt, on their way through the gate.
struct Calls {
    agent: HostAgent,
    model: ModelInfo,
    actor: Actor,
    /// The same actor, for commands that only read. A host may have no other way to read.
    reader: Actor,
    /// Those that were let through and have not ended, by id.
    open: IndexMap<String, Vec<Call>>,
}

impl Calls {
    fn new(brief: &Brief<'_>, agent: HostAgent) -> Self {
        let mut scope = (*brief.actor.scope).clone();
        if agent == HostAgent::Claude {
            scope.hooks = scope
                .hooks
                .without_claudes_call_hooks(loaded_by_claude(brief));
        }
        let reading = Scope {
            rights: scope.rights.reading_by_shell(),
            ..scope.clone()
        };
        let role = &brief.actor.role;
        Self {
            agent,
            model: model_info(agent),
            actor: brief.actor.helper(role.clone(), scope),
            reader: brief.actor.helper(role.clone(), reading),
            open: IndexMap::new(),
        }
    }

    /// A call that does several things needs leave for each.
    async fn admit(&mut self, call: HostCall) -> Result<Ruling, Failure> {
        if let Some(parent) = &call.parent {
            // The host reports only the end of the inner call.
            self.record(parent, &ToolOutput::ok(""))?;
        }
        let mut parts = call.parts();
        self.actor.meter().count_calls(&self.model, &parts)?;
        let gate = Gate::new(&self.actor);
        let mut ruling = Ruling::Allow;
        for part in &mut parts {
            let screening = match (call.overreach(), &part.access) {
                (Some(refusal), _) => Screening::Refused(refusal),
                (None, Access::Shell { command, .. }) if only_reads(command) => {
                    Gate::new(&self.reader).screen(part).await?
                }
                (None, _) => gate.screen(part).await?,
            };
            ruling = ruling.max(match screening {
                Screening::Allowed => Ruling::Allow,
                Screening::NeedsConsent(refusal) if refusal.is_for_want_of_a_grant() => {
                    Ruling::LeaveToHost
                }
                Screening::NeedsConsent(refusal) if self.agent == HostAgent::Claude => {
                    Ruling::Ask(format!("{}: {}", refusal.rule, refusal.reason))
                }
                Screening::NeedsConsent(refusal) | Screening::Refused(refusal) => {
                    // A conversation has no command line to put `--allow` on.
                    let without_flag = Refusal::new(&refusal.rule, &refusal.reason);
                    let output = ToolOutput::error(without_flag.to_string());
                    gate.record(part, ToolOutcome::Refused(refusal), &output)?;
                    return Ok(Ruling::Deny(output.text));
                }
            });
        }
        parts.iter().try_for_each(|part| gate.announce(part))?;
        self.open.insert(call.id, parts);
        Ok(ruling)
    }

    /// Gives what hooks want the model told.
    async fn end(&mut self, id: &str, output: ToolOutput) -> Result<Vec<String>, Failure> {
        let gate = Gate::new(&self.actor);
        let output = ToolOutput {
            text: gate.tools.fit(&output.text),
            ..output
        };
        let mut told = Vec::new();
        for mut part in self.open.shift_remove(id).unwrap_or_default() {
            let reviewed = gate.review(&mut part, output.clone()).await?;
            if reviewed.is_error && !output.is_error {
                told.push(reviewed.text.clone());
            }
            told.append(&mut part.context);
            gate.record(&part, reviewed.outcome(), &reviewed)?;
        }
        Ok(told)
    }

    /// A call that never reports its end counts as failed. The host or its person may have refused it.
    fn close(mut self) -> Result<(), Failure> {
        let output = ToolOutput::error(format!("{} told of no result.", self.agent));
        while let Some(id) = self.open.keys().next().cloned() {
            self.record(&id, &output)?;
        }
        Ok(())
    }

    fn record(&mut self, id: &str, output: &ToolOutput) -> Result<(), Failure> {
        let gate = Gate::new(&self.actor);
        let parts = self.open.shift_remove(id).unwrap_or_default();
        let mut parts = parts.iter();
        parts.try_for_each(|part| gate.record(part, output.outcome(), output))
    }
}
