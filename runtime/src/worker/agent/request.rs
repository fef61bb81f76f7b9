//! Getting one reply: within the budgets, from a model that works, in a conversation that fits.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Actor, Thread, history};
use crate::{
    model::{Model, ModelError, ModelErrorKind, ModelInfo, Reply, Request},
    record::{Event, Failure, FailureKind, Replied, State},
    worker::{hooks::HookEvent, run::Budget},
};

impl Actor {
    /// Makes room, or moves to a fallback model, if that is what it takes to get one.
    pub(super) async fn next_reply(&self, thread: &mut Thread) -> Result<Reply, Failure> {
        self.compact_if_full(thread).await?;
        let mut overflows = 0;
        loop {
            let error = match self.request(thread).await? {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            if error.kind == ModelErrorKind::ContextOverflow
                && overflows < 2
                && thread.has_history()
            {
                // The real window is smaller than this request, whatever we were told.
                self.compact(
                    thread,
                    thread.tokens().min(thread.model.info().window),
                    overflows > 0,
                )
                .await?;
                overflows += 1;
            } else if let Some(model) = self.give_up_on(thread.model.info(), &error) {
                self.run
                    .recorder
                    .notice(format!("{} took over after {error}", model.info().name));
                thread.restart(model, history::brief(thread));
            } else {
                return Err(self.service_failure(&error).await);
            }
        }
    }

    /// The outer error is ours: a budget or the journal. The inner one is the provider's.
    pub(super) async fn request(
        &self,
        thread: &mut Thread,
    ) -> Result<Result<Reply, ModelError>, Failure> {
        self.may_go_on()?;
        let masker = self.run.processes.masker();
        for text in thread
            .results
            .iter_mut()
            .map(|result| &mut result.text)
            .chain(&mut thread.texts)
        {
            masker.mask_in_place(text);
        }
        if thread.conversation.messages.is_empty() {
            masker.mask_in_place(&mut thread.conversation.system);
        }
        if !thread.texts.is_empty() {
            let text = thread.texts.join("\n\n");
            self.run.record(Event::Prompted {
                step: self.step.clone(),
                role: self.role.clone(),
                text,
            });
        }
        thread.send();

        let model = thread.model.clone();
        let started = Instant::now();
        let reply = match model.outside() {
            Some(agent) => self.drive(agent, thread).await?,
            None => self.ask(thread).await,
        };
        if let Ok(reply) = &reply {
            self.count_reply(model.info(), reply, started.elapsed())?;
        }
        Ok(reply)
    }

    async fn ask(&self, thread: &Thread) -> Result<Reply, ModelError> {
        let on_retry = |wait: Duration, error: &ModelError| {
            let wait_ms = wait.as_millis() as u64;
            let cause = error.to_string();
            self.run.record(Event::ModelRetried {
                step: self.step.clone(),
                wait_ms,
                cause,
            });
        };
        let request = Request {
            conversation: &thread.conversation,
            effort: self.scope.effort.as_deref(),
            step: self.step.as_str(),
            role: &self.role,
            on_retry: &on_retry,
        };
        thread.model.reply(request).await
    }

    /// Fails if the journal is broken, or a budget has nothing left for another reply.
    pub(super) fn may_go_on(&self) -> Result<(), Failure> {
        self.run.recorder.healthy()?;
        self.check_budgets(Budget::admit)
    }

    /// Records the reply, and fails if it went past a budget.
    pub(super) fn count_reply(
        &self,
        model: &ModelInfo,
        reply: &Reply,
        took: Duration,
    ) -> Result<(), Failure> {
        self.run.record(Event::Replied(Box::new(Replied {
            step: self.step.clone(),
            role: self.role.clone(),
            model: model.name.clone(),
            text: reply.text(),
            calls: reply.calls().cloned().collect(),
            usage: reply.usage,
            cost: model.price.map(|price| price.cost(&reply.usage)),
            duration_ms: took.as_millis() as u64,
        })));
        self.check_budgets(Budget::settle)
    }

    /// The model of this name, or the fallback that has taken its place.
    pub fn model(&self, name: Option<&str>) -> Result<Arc<dyn Model>, Failure> {
        let model = self.usable(name)?;
        Ok(if self.has_failed(&*model) {
            self.fallback().unwrap_or(model)
        } else {
            model
        })
    }

    fn usable(&self, name: Option<&str>) -> Result<Arc<dyn Model>, Failure> {
        let model = self
            .run
            .models
            .resolve(name)
            .map_err(|error| Failure::new(FailureKind::Service, error.0))?;
        if model.outside().is_none() || !self.accepts_unenforced() {
            self.scope
                .budgets
                .iter()
                .try_for_each(|budget| budget.can_count(model.info()))?;
        }
        Ok(model)
    }

    /// The model to go on with. A request that is itself at fault would fail there too.
    fn give_up_on(&self, model: &ModelInfo, error: &ModelError) -> Option<Arc<dyn Model>> {
        if matches!(
            error.kind,
            ModelErrorKind::InvalidRequest | ModelErrorKind::ContextOverflow
        ) {
            return None;
        }
        self.run
            .shared
            .failed_models
            .lock()
            .insert(model.name.clone());
        self.fallback()
    }

    fn fallback(&self) -> Option<Arc<dyn Model>> {
        let names = self.run.models.fallbacks();
        names
            .iter()
            .filter_map(|name| self.usable(Some(name)).ok())
            .find(|model| !self.has_failed(&**model))
    }

    fn has_failed(&self, model: &dyn Model) -> bool {
        self.run
            .shared
            .failed_models
            .lock()
            .contains(&model.info().name)
    }

    async fn service_failure(&self, error: &ModelError) -> Failure {
        // The run is failing for the service's reason, whatever the hook says.
        self.fire(HookEvent::StopFailure(error)).await.ok();
        let message = match error.kind {
            ModelErrorKind::ContextOverflow => {
                format!("the instructions and the step alone don't fit the model's window: {error}")
            }
            _ => format!("the model service failed: {error}"),
        };
        Failure::new(FailureKind::Service, message)
    }

    fn check_budgets(
        &self,
        check: fn(&Budget, &State) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.run.recorder.read(|state| {
            self.scope
                .budgets
                .iter()
                .try_for_each(|budget| check(budget, state))
        })
    }
}
