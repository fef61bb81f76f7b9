//! The `AskUserQuestion` tool.

use serde::Deserialize;
use serde_json::{Value, json};
use skillrun_grammar::{Type, text_of};

use crate::{
    model::Role,
    record::{Decision, Failure, Need, Pending},
    worker::{Actor, run::Outcome},
};

pub(super) const DESCRIPTION: &str =
    "Ask the user what you can't find out or decide yourself. The run waits for the answer.";

#[derive(Deserialize)]
pub(super) struct AskInput {
    questions: Vec<Question>,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    #[serde(default)]
    options: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    label: String,
}

pub(super) fn properties() -> Value {
    let text = json!({"type": "string"});
    let options =
        json!({"type": "array", "items": {"type": "object", "properties": {"label": text}}});
    let question = json!({"type": "object", "properties": {"question": text, "options": options}, "required": ["question"]});
    json!({"questions": {"type": "array", "items": question}})
}

/// `answers` are a hook's, which then answers for the user.
pub(super) async fn call(
    actor: &Actor,
    input: AskInput,
    answers: Option<&Value>,
) -> Outcome<String> {
    if actor.role != Role::Worker {
        return Err(Failure::error(
            "Only the step itself can ask the user. Put the question in your conclusion.",
        )
        .into());
    }
    if let Some(answers) = answers {
        return Ok(format!("The user answered: {answers}"));
    }
    let questions: Vec<_> = input.questions.iter().map(Question::text).collect();
    let prompt = questions.join("\n");
    let mut answered = actor
        .run
        .progress(&actor.step, |progress| progress.answered.clone());
    let answer = match answered.iter().position(|(asked, _)| *asked == prompt) {
        Some(position) => answered.swap_remove(position).1,
        None => {
            // The hyphen keeps it apart from the names of `ask` lines.
            let name = format!("question-{}", answered.len() + 1);
            let need = Need::Answer {
                name,
                ty: Type::String,
                later: Vec::new(),
            };
            match actor.run.ask(&actor.step, Pending { prompt, need }).await? {
                Decision::Answered { value } => value,
                _ => return Err(Failure::error("The user declined to answer.").into()),
            }
        }
    };
    Ok(format!("The user answered: {}", text_of(&answer)))
}

impl Question {
    fn text(&self) -> String {
        let labels: Vec<_> = self
            .options
            .iter()
            .map(|choice| choice.label.as_str())
            .collect();
        if labels.is_empty() {
            self.question.clone()
        } else {
            format!("{} ({})", self.question, labels.join(" / "))
        }
    }
}
