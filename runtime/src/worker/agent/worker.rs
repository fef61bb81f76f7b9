//! The model that does a step's work, and the call that ends it.

use serde::Deserialize;
use serde_json::{Value, json};
use skillrun_grammar::Output;

use super::{Actor, Thread, own_tools::parse, turn::Closer};
use crate::{
    model::ToolSpec,
    record::{Failure, FailureKind, Report, Values},
    worker::{run::Outcome, tools::spec},
};

pub(super) const FINISH_STEP: &str = "FinishStep";

/// What a valid finish looks like.
pub(crate) struct Assignment<'a> {
    pub outputs: Vec<&'a Output>,
    pub may_skip: bool,
}

#[derive(Deserialize)]
struct Finish {
    status: Status,
    #[serde(default)]
    summary: String,
    outputs: Option<Values>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Status {
    Done,
    Blocked,
    Skipped,
}

impl Actor {
    /// Lets the model work on what `thread` was last told, until it finishes or gives up.
    pub async fn work(&self, thread: &mut Thread, assignment: &Assignment<'_>) -> Outcome<Report> {
        let closer = Closer {
            tool: FINISH_STEP,
            read: &|input| assignment.accept(parse(input)?),
            reminder: "The step is still open. If its work is done, call FinishStep now; if not, use the tools to do it.",
        };
        let Finish {
            status,
            summary,
            outputs,
        } = self.converse(thread, &closer).await?;
        if status == Status::Blocked {
            return Err(Failure::new(
                FailureKind::Blocked,
                format!("the model is blocked: {summary}"),
            )
            .into());
        }
        Ok(Report {
            summary,
            outputs: outputs.unwrap_or_default(),
            skipped: status == Status::Skipped,
        })
    }

    /// The facts that differ from run to run, which therefore come after the prefix.
    pub fn surroundings(&self) -> String {
        let today = jiff::Timestamp::now().strftime("%F");
        format!(
            "Workspace: {} ({}). Date: {today}.",
            self.scope.root.display(),
            std::env::consts::OS
        )
    }
}

impl Assignment<'_> {
    fn accept(&self, finish: Finish) -> Result<Finish, String> {
        match finish.status {
            Status::Skipped if !self.may_skip => {
                Err("This step can't be skipped. Do it, or finish as blocked.".into())
            }
            Status::Skipped | Status::Blocked => Ok(Finish {
                outputs: None,
                ..finish
            }),
            Status::Done => Ok(Finish {
                outputs: Some(self.typed(finish.outputs.unwrap_or_default())?),
                ..finish
            }),
        }
    }

    fn typed(&self, mut given: Values) -> Result<Values, String> {
        let mut faults = Vec::new();
        let mut outputs = Values::new();
        for Output { name, ty, .. } in &self.outputs {
            match given
                .remove(name)
                .or(ty.is_optional().then_some(Value::Null))
                .map(|value| ty.admit(value))
            {
                Some(Ok(value)) => drop(outputs.insert(name.clone(), value)),
                Some(Err(mismatch)) => {
                    faults.push(format!("outputs.{name} must be {ty}: {mismatch}"))
                }
                None => faults.push(format!("outputs.{name} ({ty}) is missing")),
            }
        }
        if faults.is_empty() {
            Ok(outputs)
        } else {
            Err(format!("{}. Call FinishStep again.", faults.join("; ")))
        }
    }
}

pub(super) fn finish_spec() -> ToolSpec {
    let description =
        "End the current step. May be the last call beside others; void if one of them fails.";
    let properties = json!({
        "status": {"type": "string", "enum": ["done", "blocked", "skipped"]},
        "summary": {"type": "string", "description": "What you did and found; later steps may see only this"},
        "outputs": {"type": "object", "description": "The values that the step asks for, by name"},
    });
    spec(FINISH_STEP, description, properties, &["status", "summary"])
}
