//! The TodoWrite tool: the model's own checklist. It has no bearing on the steps.

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Tool, ToolContext, ToolOutput, parse_input, spec};
use crate::{model::ToolSpec, policy::Access};

#[derive(Default)]
pub struct TodoWrite {
    todos: Mutex<Option<Json>>,
}

#[derive(Deserialize)]
struct Input {
    todos: Vec<Todo>,
}

#[derive(Deserialize)]
struct Todo {
    content: String,
    status: Status,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
}

#[async_trait]
impl Tool for TodoWrite {
    fn name(&self) -> &str {
        "TodoWrite"
    }

    fn spec(&self) -> ToolSpec {
        let todo = json!({
            "type": "object",
            "properties": {
                "content": {"type": "string"},
                "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
                "activeForm": {"type": "string"},
            },
            "required": ["content", "status"],
        });
        let description =
            "Keep your own checklist for a long step. Each call replaces the whole list.";
        spec(
            self.name(),
            description,
            json!({"todos": {"type": "array", "items": todo}}),
            &["todos"],
        )
    }

    fn prepare(&self, input: &mut Json, _: &ToolContext) -> Result<Access, String> {
        parse_input::<Input>(input).map(|_| Access::Inert)
    }

    async fn call(&self, input: Json, _: &ToolContext) -> ToolOutput {
        let todos = match parse_input::<Input>(&input) {
            Ok(Input { todos }) => todos,
            Err(message) => return ToolOutput::error(message),
        };
        let open: Vec<_> = todos
            .iter()
            .filter(|todo| todo.status != Status::Completed)
            .collect();
        let next = open
            .first()
            .map(|todo| format!(" Next: {}", todo.content))
            .unwrap_or_default();
        let text = format!(
            "{} of {} done.{next}",
            todos.len() - open.len(),
            todos.len()
        );
        let old = self
            .todos
            .lock()
            .replace(input["todos"].clone())
            .unwrap_or_else(|| json!([]));
        ToolOutput::with_response(text, json!({"oldTodos": old, "newTodos": input["todos"]}))
    }
}
