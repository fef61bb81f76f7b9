//! What the hooks of one event decided together. The strictest answer wins.

use serde_json::Value as Json;

use super::{
    answer::Answer,
    feedback::Feedback,
    hook::{Hook, Scope},
};

#[derive(Debug, Default)]
pub struct Verdict {
    pub block: Option<Blocked>,
    /// Why a hook ended the run, with `"continue": false`.
    pub halt: Option<String>,
    pub permission: Option<Permission>,
    pub updated_input: Option<Json>,
    pub updated_output: Option<String>,
    /// For the model.
    pub context: Vec<String>,
    /// For the user.
    pub messages: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    Allow,
    Ask,
}

#[derive(Debug, Clone)]
pub struct Blocked {
    /// Each hook that blocked, with its scope.
    pub hook: String,
    pub reason: String,
    /// The reason for a model, which is one line if it was told the same lately.
    pub feedback: String,
    /// A hook failed, as opposed to refusing.
    pub broken: bool,
}

impl Blocked {
    pub fn for_model(self) -> Self {
        Self {
            reason: self.feedback.clone(),
            ..self
        }
    }
}

impl Verdict {
    pub(super) fn add(&mut self, hook: &Hook, mut answer: Answer, feedback: &Feedback) {
        let name = hook.name();
        let event = hook.event;
        let notice = |what: String| feedback.fit(&format!("the {event} hook {name} {what}"));
        match answer.failure {
            Some(cause) if hook.fails_closed() => {
                let opt_out = match *hook.scope {
                    Scope::Statement => "",
                    _ => {
                        "\nRepair the hook, or give it `onFailure: \"continue\"` to go ahead when it fails."
                    }
                };
                return self.block(name, &(cause + opt_out), true, feedback);
            }
            Some(cause) => self.messages.push(notice(format!("is broken: {cause}"))),
            None => {}
        }
        // Context can only reach a model that goes on.
        if event.is_stop() && !answer.context.is_empty() {
            let mut texts = Vec::from_iter(answer.block);
            texts.append(&mut answer.context);
            answer.block = Some(texts.join("\n"));
        }
        match answer.block {
            Some(reason) if event.can_block() => self.block(name.clone(), &reason, false, feedback),
            Some(reason) => self.messages.push(notice(format!("says: {reason}"))),
            None => {}
        }
        if let Some(reason) = answer.halt.filter(|_| !event.is_end()) {
            let reason = format!("{} (from {name}, on {event})", feedback.fit(&reason));
            self.halt.get_or_insert(reason);
        }
        if self.block.is_none() {
            self.permission = self.permission.max(answer.permission);
        }
        self.updated_input = answer.updated_input.or(self.updated_input.take());
        self.updated_output = answer.updated_output.or(self.updated_output.take());
        self.context
            .extend(answer.context.iter().map(|text| feedback.tell(text)));
        self.messages.extend(answer.messages);
    }

    pub(super) fn block(&mut self, hook: String, reason: &str, broken: bool, feedback: &Feedback) {
        let mut block = Blocked {
            hook,
            reason: feedback.fit(reason),
            feedback: feedback.tell(reason),
            broken,
        };
        if let Some(first) = self.block.take() {
            block.hook = format!("{} and {}", first.hook, block.hook);
            block.reason = format!("{}\n{}", first.reason, block.reason);
            block.feedback = format!("{}\n{}", first.feedback, block.feedback);
            block.broken |= first.broken;
        }
        self.block = Some(block);
        self.permission = None;
    }
}
