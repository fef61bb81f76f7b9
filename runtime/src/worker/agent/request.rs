//! Getting one reply: within the budgets, from a model that works, in a conversation that fits.

use std::time::{Duration, Instant};

use super::{Thread, compact, history};
use crate::{
    model::{ModelError, ModelErrorKind, Reply, Request},
    record::{Event, Failure, FailureKind},
    worker::{Actor, acp, hooks::HookEvent, live::ProseStream},
};

/// Makes room, or moves to a fallback model, if that is what it takes to get one.
pub(super) async fn next_reply(actor: &Actor, thread: &mut Thread) -> Result<Reply, Failure> {
    compact::if_full(actor, thread).await?;
    let mut overflows = 0;
    loop {
        let error = match send(actor, thread).await? {
            Ok(reply) => return Ok(reply),
            Err(error) => error,
        };
        let info = thread.model.info();
        if error.kind == ModelErrorKind::ContextOverflow && overflows < 2 && thread.has_history() {
            // The real window is smaller than this request, whatever we were told.
            let window = thread.tokens().min(info.window);
            compact::to_fit(actor, thread, window, overflows > 0).await?;
            overflows += 1;
        } else if let Some(model) = actor.run.router.replace(info, &error, &actor.scope.budgets) {
            actor
                .run
                .recorder
                .notice(format!("{} took over after {error}", model.info().name));
            thread.restart(model, history::brief(thread));
        } else {
            // The run is failing for the service's reason, whatever the hook says.
            actor
                .hooks()
                .fire(HookEvent::StopFailure(&error))
                .await
                .ok();
            return Err(service_failure(&error));
        }
    }
}

/// Sends what is waiting. The outer error is ours: a budget or the journal. The inner one is the provider's.
pub(super) async fn send(
    actor: &Actor,
    thread: &mut Thread,
) -> Result<Result<Reply, ModelError>, Failure> {
    actor.meter().require_room()?;
    thread.mask(actor.run.processes.masker());
    if !thread.texts.is_empty() {
        let text = thread.texts.join("\n\n");
        actor.run.record(Event::Prompted {
            step: actor.step.clone(),
            role: actor.role.clone(),
            text,
        });
    }
    thread.send();

    let model = thread.model.clone();
    let started = Instant::now();
    let reply = match model.outside() {
        Some(agent) => acp::take_turn(actor, agent, thread).await?,
        None => ask_provider(actor, thread).await,
    };
    if let Ok(reply) = &reply {
        actor
            .meter()
            .count(model.info(), reply, started.elapsed())?;
    }
    Ok(reply)
}

async fn ask_provider(actor: &Actor, thread: &Thread) -> Result<Reply, ModelError> {
    let on_retry = |wait, error: &ModelError| record_retry(actor, wait, error);
    let stream = ProseStream::open(actor);
    let on_prose = stream.as_ref().map(|stream| |text: &str| stream.push(text));
    let request = Request {
        conversation: &thread.conversation,
        effort: actor.scope.effort.as_deref(),
        step: actor.step.as_str(),
        role: &actor.role,
        on_retry: &on_retry,
        on_prose: on_prose.as_ref().map(|on_prose| on_prose as _),
    };
    let reply = thread.model.reply(request).await?;
    if let Some(stream) = stream {
        stream.finish(&reply.text());
    }
    Ok(reply)
}

pub(super) fn record_retry(actor: &Actor, wait: Duration, error: &ModelError) {
    actor.run.record(Event::ModelRetried {
        step: actor.step.clone(),
        wait_ms: wait.as_millis() as u64,
        cause: error.to_string(),
    });
}

fn service_failure(error: &ModelError) -> Failure {
    let message = match error.kind {
        ModelErrorKind::ContextOverflow => {
            format!("the instructions and the step alone don't fit the model's window: {error}")
        }
        _ => format!("the model service failed: {error}"),
    };
    Failure::new(FailureKind::Service, message)
}
