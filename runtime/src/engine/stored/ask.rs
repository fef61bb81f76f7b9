//! A side question about a run. Nothing is locked or written, so the run may be under way, and never hears of it.

use crate::{
    engine::{
        Plan, Runner, StartError,
        start::{launch::Launch, pick::reply_or_fall_back},
    },
    model::{self, Conversation, Message, Role, ToolResult},
    record::{
        RunOptions, Store,
        views::{self, Chronicle},
    },
};

/// The most of a run's events that a model is shown.
const CHRONICLE_BYTES: u64 = 200_000;
/// A model that calls a tool all the same is told that it has none.
const MOST_REPLIES: usize = 3;

impl Runner {
    /// Has a model with no tools answer from the run's record. `options` are added to the run's, to choose the model.
    pub async fn ask(
        &self,
        run: Option<&str>,
        question: &str,
        options: RunOptions,
    ) -> Result<String, StartError> {
        let store = Store::new(&self.host);
        let id = store.find_current(run)?;
        let state = store.load(&id)?;
        let mut merged = state.info.options.clone();
        merged.merge(options);
        let plan = Plan::of_stored_run(self, &store.run_dir(&id), &state, merged, true)?;
        let models = self.models_for(&plan.project, &plan.options);
        let model = models.resolve(None)?;
        if model.outside().is_some() {
            return Err(StartError::Usage(format!(
                "{} has tools of its own, so it can't be held to reading; choose a model with --model",
                model.info().name
            )));
        }
        let launch = Launch::new(self, plan, |_| false)?;
        let masker = launch.processes.masker();

        // A byte for each token of the window leaves three quarters of it free.
        let mut chronicle = Chronicle::new(model.info().window.min(CHRONICLE_BYTES) as usize);
        let state = store.replay(&id, |entry| chronicle.add(&entry))?;
        let text = format!(
            "<status>\n{}</status>\n\n<events>\n{}</events>\n\nThe question: {question}",
            views::handoff(&state),
            chronicle.into_text()
        );
        let mut conversation = Conversation::asking(
            skillrun_stdlib::prompts::ASK.to_owned(),
            [].into(),
            masker.mask(&text).into_owned(),
        );
        for _ in 0..MOST_REPLIES {
            let request = model::Request::aside(&conversation, &Role::Judge);
            let reply = reply_or_fall_back(&*models, request).await?;
            let refuse = |call: &model::ToolCall| ToolResult {
                call_id: call.id.clone(),
                text: "You have no tools. Answer from the record.".into(),
                image: None,
                is_error: true,
            };
            let results: Vec<_> = reply.calls().map(refuse).collect();
            let answer = reply.text();
            match (results.is_empty(), answer.trim()) {
                (true, "") => break,
                (true, answer) => return Ok(masker.mask(answer).into_owned()),
                (false, _) => conversation.messages.extend([
                    Message::Assistant(reply.blocks),
                    Message::User {
                        results,
                        texts: Vec::new(),
                    },
                ]),
            }
        }
        Err(StartError::Service(model::ModelError {
            kind: model::ModelErrorKind::Unknown,
            message: format!("{} gave no answer", model.info().name),
        }))
    }
}
