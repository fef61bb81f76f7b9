//! A question to the person, as a form that the host shows.
//!
//! Hosts accept or decline forms unasked in some modes, so only the value of a required field decides anything.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillrun_runtime::{
    base::text::{one_line, printable},
    record::{Decision, Need, Pending, StepKey},
    worker::host::Question,
};

use super::wire::{Connection, Response};
use crate::report::{output::Ink, summary};

/// The first choice of every list, since a host may select that one in advance.
const LATER: &str = "later";
/// How often an answer of the wrong type is asked for again.
const TRIES: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct Form {
    message: String,
    /// Empty for free text.
    choices: Vec<String>,
}

impl Form {
    /// The parameters of `elicitation/create`.
    pub fn request(&self) -> Value {
        let field = match self.choices.as_slice() {
            [] => json!({"type": "string", "title": "Answer"}),
            choices => json!({"type": "string", "title": "Decision", "enum": choices}),
        };
        let schema = json!({"type": "object", "properties": {self.field(): field}, "required": [self.field()]});
        json!({"mode": "form", "message": self.message, "requestedSchema": schema})
    }

    /// What the person put in the field, by the result of `elicitation/create`.
    pub fn value_in(&self, result: &Value) -> Option<String> {
        let value = result["content"][self.field()].as_str()?;
        (result["action"] == "accept" && !value.trim().is_empty()).then(|| value.to_owned())
    }

    fn field(&self) -> &'static str {
        if self.choices.is_empty() {
            "answer"
        } else {
            "decision"
        }
    }

    async fn show(self, client: &mut Connection) -> Option<String> {
        client.send(&Response::Form(self)).await;
        client.receive::<Option<String>>().await?
    }
}

/// Puts the question through the MCP server at the other end of `client`, and hands the run the answer.
pub async fn ask(question: Question, client: &mut Connection) {
    match question {
        Question::Decide {
            step,
            pending,
            answer,
        } => {
            if let Some(decision) = decide(&step, &pending, client).await {
                let _ = answer.send(decision);
            }
        }
        Question::Permit {
            tool,
            subject,
            unless_permitted,
            answer,
        } => {
            let why = format!("{}: {}", unless_permitted.rule, unless_permitted.reason);
            let message = format!(
                "A model of the run wants to use {tool}\n{subject}\n{}",
                one_line(&why, 300)
            );
            let choices = [("refuse", false), ("allow", true)];
            let _ = answer.send(
                choose(printable(&message).into_owned(), choices, client)
                    .await
                    .unwrap_or(false),
            );
        }
    }
}

async fn decide(step: &StepKey, pending: &Pending, client: &mut Connection) -> Option<Decision> {
    let question = summary::question(step, pending, Ink::PLAIN).join("\n");
    let (yes, no) = match &pending.need {
        Need::Approval { .. } => (
            ("approve", Decision::Approved),
            ("reject", Decision::Rejected),
        ),
        Need::UnknownOutcome { .. } => (("redo", Decision::Redo), ("done", Decision::AssumedDone)),
        Need::Answer { ty, .. } => {
            let mut message = question.clone();
            for _ in 0..TRIES {
                let choices = Vec::new();
                match ty.parse_value(&Form { message, choices }.show(client).await?) {
                    Ok(value) => return Some(Decision::Answered { value }),
                    Err(mismatch) => message = format!("{question}\n  {mismatch}"),
                }
            }
            return None;
        }
    };
    let choices = [(LATER, None), (yes.0, Some(yes.1)), (no.0, Some(no.1))];
    choose(question, choices, client).await?
}

async fn choose<T, const N: usize>(
    message: String,
    choices: [(&str, T); N],
    client: &mut Connection,
) -> Option<T> {
    let form = Form {
        message,
        choices: choices.iter().map(|(word, _)| (*word).to_owned()).collect(),
    };
    let chosen = form.show(client).await?;
    choices
        .into_iter()
        .find(|(word, _)| *word == chosen)
        .map(|(_, value)| value)
}
