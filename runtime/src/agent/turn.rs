//! One reply from a model, and the calls in it.

use std::{sync::Arc, time::Instant};

use futures_util::future::try_join_all;
use serde_json::json;

use super::{Actor, Thread, gate::Called, heed, own_tools::OwnTool};
use crate::{
    hooks::HookEvent,
    model::{
        Arguments, Block, Model, ModelError, ModelErrorKind, Reply, Request, Role, Stop, ToolCall, ToolResult,
    },
    record::{Event, Failure, FailureKind, Replied, State, Values},
    run::{Budget, Outcome},
};

/// Replies in a row with no work and no valid ending, before the attempt fails.
const MAX_IDLE_REPLIES: u32 = 3;

/// The tool whose call ends a task, and how to read that call.
pub(super) struct Closer<'a, T> {
    pub tool: &'static str,
    pub read: &'a (dyn Fn(&Values) -> Result<T, String> + Sync),
    /// Said after a reply that has no calls.
    pub reminder: &'static str,
}

pub(super) struct Turn<T> {
    pub text: String,
    /// The model ended its turn with nothing left to answer.
    pub at_rest: bool,
    pub worked: bool,
    pub closing: Option<T>,
}

impl Actor {
    /// Takes turns until a valid call of the closing tool. Prose alone never ends a task.
    pub(super) async fn converse<T>(&self, thread: &mut Thread, closer: &Closer<'_, T>) -> Outcome<T> {
        let mut idle = 0;
        loop {
            let turn = self.turn(thread, Some(closer)).await?;
            if let Some(closing) = turn.closing {
                return Ok(closing);
            }
            idle = if turn.worked { 0 } else { idle + 1 };
            if idle == MAX_IDLE_REPLIES {
                let message = format!(
                    "the model replied {idle} times running with no work and no valid {}",
                    closer.tool
                );
                return Err(Failure::new(FailureKind::Stalled, message).with_output(turn.text).into());
            }
            if turn.at_rest {
                thread.say(closer.reminder);
            }
        }
    }

    pub(super) async fn turn<T>(
        &self,
        thread: &mut Thread,
        closer: Option<&Closer<'_, T>>,
    ) -> Outcome<Turn<T>> {
        let reply = self.next_reply(thread).await?;
        let (text, calls, stop) = (text_of(&reply), calls_of(&reply), reply.stop);
        thread.receive(reply);
        if stop == Stop::Refused {
            return Err(Failure::new(FailureKind::Blocked, "the model refused the request")
                .with_output(text)
                .into());
        }

        let closes = |call: &ToolCall| closer.is_some_and(|closer| call.name == closer.tool);
        let work: Vec<_> = calls.iter().filter(|call| !closes(call)).collect();
        let called = self.call_all(&work).await?;
        self.after_batch(thread, &work, &called).await?;
        let (worked, failed) =
            (called.iter().any(|call| call.was_work), called.iter().any(|call| call.result.is_error));

        let mut results = called.into_iter().map(|called| called.result);
        let mut closing = None;
        for call in &calls {
            let Some(closer) = closer.filter(|_| closes(call)) else {
                thread.results.extend(results.next());
                continue;
            };
            let read = match &call.input {
                Arguments::Malformed(_) => {
                    Err("The arguments were cut off or are not a JSON object.".to_owned())
                }
                _ if failed => Err("This is void, because another call in the same reply failed.".to_owned()),
                _ if calls.iter().filter(|call| closes(call)).count() > 1 => {
                    Err("Call it once, not twice.".to_owned())
                }
                Arguments::Object(input) => (closer.read)(input),
            };
            let text = read.as_ref().err().cloned().unwrap_or_else(|| "Recorded.".to_owned());
            thread.results.push(ToolResult {
                call_id: call.id.clone(),
                text,
                image: None,
                is_error: read.is_err(),
            });
            closing = read.ok();
        }
        if stop == Stop::Length {
            thread.say("Your reply was cut off at the output limit. Go on, in smaller pieces.");
        }
        Ok(Turn { text, at_rest: calls.is_empty() && stop == Stop::Finished, worked, closing })
    }

    /// In order, except that subagents started side by side work at once.
    async fn call_all(&self, calls: &[&ToolCall]) -> Outcome<Vec<Called>> {
        let delegates =
            |call: &ToolCall| OwnTool::named(super::toolbox::addressee(call).0) == Some(OwnTool::Agent);
        let mut called = Vec::with_capacity(calls.len());
        for group in calls.chunk_by(|a, b| delegates(a) && delegates(b)) {
            for batch in group.chunks(super::delegate::MAX_AT_ONCE) {
                called.extend(try_join_all(batch.iter().map(|call| self.call(call))).await?);
            }
        }
        Ok(called)
    }

    async fn after_batch(
        &self,
        thread: &mut Thread,
        calls: &[&ToolCall],
        called: &[Called],
    ) -> Result<(), Failure> {
        for path in
            called.iter().filter_map(|called| called.read.as_deref()).filter(|_| self.role != Role::Judge)
        {
            thread.texts.extend(self.run.instructions().for_path(path, &mut thread.seen_instructions));
        }
        thread.texts.extend(called.iter().flat_map(|called| called.context.iter().cloned()));
        if calls.is_empty() || !self.scope.hooks.listens(crate::hooks::EventName::PostToolBatch) {
            return Ok(());
        }
        let describe = |(call, called): (&&ToolCall, &Called)| json!({"tool_name": call.name, "tool_input": call.input, "tool_use_id": call.id, "tool_response": called.result.text});
        let batch: Vec<_> = calls.iter().zip(called).map(describe).collect();
        let verdict = self.fire(HookEvent::PostToolBatch(&batch)).await?;
        thread.texts.extend(heed(verdict, FailureKind::Refused)?);
        Ok(())
    }

    /// Makes room, or moves to a fallback model, if that is what it takes to get one.
    async fn next_reply(&self, thread: &mut Thread) -> Result<Reply, Failure> {
        self.compact_if_full(thread).await?;
        let mut overflows = 0;
        loop {
            let error = match self.request(thread).await? {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            if error.kind == ModelErrorKind::ContextOverflow && overflows < 2 {
                self.compact(thread, overflows > 0).await?;
                overflows += 1;
            } else if let Some(model) = self.fallback(thread, &error) {
                let (from, to) = (&thread.model.info().name, &model.info().name);
                self.run.recorder.notice(format!("{from} failed ({error}), so {to} took over"));
                thread.restart(model, super::compact::brief(thread));
            } else {
                return Err(self.service_failure(thread, &error).await);
            }
        }
    }

    /// The outer error is ours: a budget or the journal. The inner one is the provider's.
    pub(super) async fn request(&self, thread: &mut Thread) -> Result<Result<Reply, ModelError>, Failure> {
        self.run.recorder.healthy()?;
        self.check_budgets(Budget::admit)?;
        let masker = self.run.processes.masker();
        for text in thread.results.iter_mut().map(|result| &mut result.text).chain(&mut thread.texts) {
            masker.mask_in_place(text);
        }
        if thread.conversation.messages.is_empty() {
            masker.mask_in_place(&mut thread.conversation.system);
        }
        if !thread.texts.is_empty() {
            let text = thread.texts.join("\n\n");
            self.run.record(Event::Prompted { step: self.step.clone(), role: self.role.clone(), text });
        }
        thread.send();

        let on_retry = |wait: std::time::Duration, error: &ModelError| {
            let (wait_ms, cause) = (wait.as_millis() as u64, error.to_string());
            self.run.record(Event::ModelRetried { step: self.step.clone(), wait_ms, cause });
        };
        let request = Request {
            conversation: &thread.conversation,
            effort: self.scope.effort.as_deref(),
            step: self.step.as_str(),
            role: &self.role,
            on_retry: &on_retry,
        };
        let started = Instant::now();
        let reply = thread.model.reply(request).await;
        if let Ok(reply) = &reply {
            let info = thread.model.info();
            self.run.record(Event::Replied(Box::new(Replied {
                step: self.step.clone(),
                role: self.role.clone(),
                model: info.name.clone(),
                text: text_of(reply),
                calls: calls_of(reply),
                usage: reply.usage,
                cost: info.price.map(|price| price.cost(&reply.usage)),
                duration_ms: started.elapsed().as_millis() as u64,
            })));
            self.check_budgets(Budget::settle)?;
        }
        Ok(reply)
    }

    /// A money limit can't hold for a model of unknown price.
    pub fn model(&self, name: Option<&str>) -> Result<Arc<dyn Model>, Failure> {
        let model =
            self.run.models.resolve(name).map_err(|error| Failure::new(FailureKind::Service, error.0))?;
        self.scope.budgets.iter().try_for_each(|budget| budget.can_count(model.info()))?;
        Ok(model)
    }

    pub(super) async fn service_failure(&self, thread: &Thread, error: &ModelError) -> Failure {
        // The run is failing for the service's reason, whatever the hook says.
        self.fire(HookEvent::StopFailure(error)).await.ok();
        Failure::new(FailureKind::Service, format!("{} failed: {error}", thread.model.info().name))
    }

    /// The fallback after the one in use.
    fn fallback(&self, thread: &Thread, error: &ModelError) -> Option<Arc<dyn Model>> {
        if matches!(error.kind, ModelErrorKind::InvalidRequest | ModelErrorKind::ContextOverflow) {
            return None;
        }
        let models: Vec<_> =
            self.run.models.fallbacks().iter().filter_map(|name| self.model(Some(name)).ok()).collect();
        let in_use = models.iter().rposition(|model| model.info().name == thread.model.info().name);
        models.into_iter().nth(in_use.map_or(0, |position| position + 1))
    }

    fn check_budgets(&self, check: fn(&Budget, &State) -> Result<(), Failure>) -> Result<(), Failure> {
        self.run.recorder.read(|state| self.scope.budgets.iter().try_for_each(|budget| check(budget, state)))
    }
}

pub(super) fn text_of(reply: &Reply) -> String {
    let texts = reply
        .blocks
        .iter()
        .filter_map(|block| if let Block::Text(text) = block { Some(text.as_str()) } else { None });
    texts.collect::<Vec<_>>().join("\n")
}

fn calls_of(reply: &Reply) -> Vec<ToolCall> {
    reply
        .blocks
        .iter()
        .filter_map(|block| if let Block::Call(call) = block { Some(call.clone()) } else { None })
        .collect()
}
