//! One turn of an outside agent. It makes its own calls, and each that it tells of passes the gate.

use std::time::Duration;

use agent_client_protocol::v1::schema::ToolCallUpdate;
use indexmap::IndexMap;

use super::{
    call::AgentCall,
    closing::{closing_call, how_to_close},
    session::{Permission, Session, Update},
};
use crate::{
    model::{Block, Message, Model, ModelError, OutsideAgent, Reply},
    policy::{Decision, Refusal},
    record::{FINISH_STEP, Failure, FailureKind, ToolOutcome},
    worker::{
        Actor,
        agent::{Thread, history::Past, judge::VERDICT},
        gate::{Call, Gate},
        live::ProseStream,
        tools::ToolOutput,
    },
};

struct Driver<'a> {
    actor: &'a Actor,
    agent: &'a OutsideAgent,
    thread: &'a mut Thread,
    gate: Gate<'a>,
    calls: IndexMap<String, (AgentCall, Stage)>,
    /// What it has said since its last call.
    message: String,
    /// The protocol can't tell it, in mid-turn, why a call was refused or what a hook made of one.
    feedback: Vec<String>,
    /// A hook objected to a call that ran, so the turn can't end the task.
    objected: bool,
}

enum Stage {
    Announced,
    Allowed(Vec<Call>),
    /// With the part that was refused, in words.
    Refused(String),
    Ended,
}

/// Sends the thread's last message. The outer error is ours, and the inner one is the agent's.
pub(crate) async fn take_turn(
    actor: &Actor,
    agent: &OutsideAgent,
    thread: &mut Thread,
) -> Result<Result<Reply, ModelError>, Failure> {
    let run = &actor.run;
    let tools = thread.conversation.tools.clone();
    let closer = tools
        .iter()
        .find(|tool| [FINISH_STEP, VERDICT].contains(&tool.name.as_str()));
    let mut prompt = Vec::new();
    // It is put back only after a whole turn, so any other way out ends the process.
    let mut session = match thread.session.take() {
        Some(session) => session,
        None => {
            run.tell_unenforced();
            prompt.push(thread.conversation.system.clone());
            prompt.extend(closer.map(how_to_close));
            let idle = run.project.config.requests.idle;
            match Session::open(agent, &run.processes, &actor.scope.root, idle).await {
                Ok(session) => session,
                Err(error) => return Ok(Err(error)),
            }
        }
    };
    if let Some(Message::User { results, texts }) = thread.conversation.messages.last() {
        let errors = results.iter().filter(|result| result.is_error);
        prompt.extend(errors.map(|error| error.text.clone()));
        prompt.extend(texts.iter().cloned());
    }
    session.prompt(prompt.join("\n\n"));

    let mut driver = Driver {
        actor,
        agent,
        thread,
        gate: Gate::new(actor),
        calls: IndexMap::new(),
        message: String::new(),
        feedback: Vec::new(),
        objected: false,
    };
    let stream = ProseStream::open(actor);
    let (stop, usage) = loop {
        match session.next(driver.idle_timeout()).await {
            Ok(Update::TurnEnded(stop, usage)) => break (stop, usage),
            Ok(Update::Text(text)) => {
                stream.iter().for_each(|stream| stream.push(&text));
                driver.message += &text;
            }
            Ok(Update::Call(news, permission)) => {
                driver
                    .handle_update(*news, permission.map(|boxed| *boxed))
                    .await?
            }
            Ok(Update::Busy) => {}
            Err(error) => return Ok(Err(error)),
        }
    };
    for index in 0..driver.calls.len() {
        driver.end(index).await?;
    }

    let (prose, closing) = closer
        .filter(|_| !driver.objected)
        .and_then(|tool| closing_call(&driver.message, &tool.name))
        .unzip();
    if closing.is_none() {
        driver.thread.texts.extend(driver.feedback);
    }
    driver.thread.session = Some(session);
    driver.thread.worked_outside = !driver.calls.is_empty();
    let mut blocks = vec![Block::Text(prose.unwrap_or(&driver.message).to_owned())];
    blocks.extend(closing.map(Block::Call));
    Ok(Ok(Reply::new(blocks, stop, usage)))
}

impl Driver<'_> {
    /// A command may well be silent for longer than a model.
    fn idle_timeout(&self) -> Duration {
        let config = &self.actor.run.project.config;
        let runs = |(_, stage): &(_, Stage)| match stage {
            Stage::Announced => !self.agent.asks_first(),
            Stage::Allowed(_) => true,
            Stage::Refused(_) | Stage::Ended => false,
        };
        if self.calls.values().any(runs) {
            config.limits.command_time
        } else {
            config.requests.idle
        }
    }

    async fn handle_update(
        &mut self,
        news: ToolCallUpdate,
        permission: Option<Permission>,
    ) -> Result<(), Failure> {
        let entry = self.calls.entry(news.tool_call_id.to_string());
        let index = entry.index();
        let (call, _) = entry.or_insert_with(|| {
            self.message.clear();
            (AgentCall::new(&news), Stage::Announced)
        });
        call.update(news);
        match permission {
            Some(permission) => self.admit(index, permission).await,
            None if call.ending().is_some() => self.end(index).await,
            None => Ok(()),
        }
    }

    /// Counts the call as a turn, so that a turn limit stops an agent that never ends its own.
    fn prepare(&mut self, index: usize) -> Result<Vec<Call>, Failure> {
        let parts = self.calls[index].0.parts(&self.gate.tools.root);
        self.actor.meter().count_calls(self.agent.info(), &parts)?;
        Ok(parts)
    }

    /// A call that does several things needs leave for each.
    async fn admit(&mut self, index: usize, permission: Permission) -> Result<(), Failure> {
        let mut parts = self.prepare(index)?;
        for part in &mut parts {
            let verdict = if permission.can_allow() {
                self.gate.admit(part).await?
            } else {
                let reason = "the agent offers no way to allow just this one call";
                Err(Refusal::new("the runner", reason))
            };
            if let Err(refusal) = verdict {
                let output = ToolOutput::error(refusal.to_string());
                let what = self.describe(part);
                self.feedback.push(format!("{what}: {}", output.text));

                self.calls[index].1 = Stage::Refused(what);
                permission.answer(false);
                return self.record(part, ToolOutcome::Refused(refusal), output);
            }
        }
        parts.iter().try_for_each(|part| self.gate.announce(part))?;
        self.calls[index].1 = Stage::Allowed(parts);
        permission.answer(true);
        Ok(())
    }

    /// A call that never reports its end counts as failed.
    async fn end(&mut self, index: usize) -> Result<(), Failure> {
        let (call, stage) = &mut self.calls[index];
        let ending = call.ending();
        // An agent that doesn't ask first may try a call in a sandbox of its own, where a failure does no harm.
        let has_run = ending == Some(true) || self.agent.asks_first() && call.has_started();
        let text = self.gate.tools.fit(&call.output());
        let (parts, asked) = match std::mem::replace(stage, Stage::Ended) {
            Stage::Allowed(parts) => (parts, true),
            Stage::Announced if ending.is_some() || has_run => (self.prepare(index)?, false),
            Stage::Refused(what) if ending == Some(true) => {
                return self.breach(&format!("{what} although it was refused"));
            }
            Stage::Announced | Stage::Refused(_) | Stage::Ended => return Ok(()),
        };
        for mut part in parts {
            let is_error = ending != Some(true);
            let output = ToolOutput {
                is_error,
                ..ToolOutput::ok(text.clone())
            };
            let output = self.gate.review(&mut part, output).await?;
            if output.is_error && !is_error {
                self.feedback.push(output.text.clone());
                self.objected = true;
            }
            self.feedback.append(&mut part.context);
            self.record(&part, output.outcome(), output)?;
            if !asked && has_run {
                self.check_unasked(&part)?;
            }
        }
        Ok(())
    }

    fn describe(&self, call: &Call) -> String {
        format!("{} {}", call.name, self.gate.subject(call))
    }

    fn check_unasked(&self, call: &Call) -> Result<(), Failure> {
        let Decision::Deny(refusal) = call.decide(&self.actor.scope.rights) else {
            return Ok(());
        };
        let subject = self.gate.subject(call);
        self.breach(&format!(
            "{} `{subject}` without asking, against {}",
            call.name, refusal.rule
        ))
    }

    fn breach(&self, call: &str) -> Result<(), Failure> {
        let message = format!("{} made the call {call}", self.agent.info().name);
        if !self.actor.run.router.accepts_unenforced {
            return Err(Failure::new(FailureKind::Halted, message));
        }
        self.actor.run.recorder.notice(message);
        Ok(())
    }

    /// Also keeps it for a model that may take the task over.
    fn record(
        &mut self,
        call: &Call,
        outcome: ToolOutcome,
        output: ToolOutput,
    ) -> Result<(), Failure> {
        let called = Past::Called(self.describe(call));
        self.thread.inherited.push(called);
        self.thread.inherited.push(Past::Result {
            text: output.text.clone(),
            is_error: output.is_error,
        });
        self.gate.record(call, outcome, &output)
    }
}
