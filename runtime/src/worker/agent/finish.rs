//! `FinishStep`: the call with which a model ends its work on a step.

use serde::Deserialize;
use serde_json::{Value, json};
use skillrun_grammar::Output;

use super::{
    Thread,
    turn::{self, Closer, parse},
};
use crate::{
    model::ToolSpec,
    record::{FINISH_STEP, Failure, FailureKind, Report, Values},
    worker::{
        Brief,
        run::Outcome,
        tools::{coerce, spec},
    },
};

/// The input of a valid call.
#[derive(Deserialize)]
pub(crate) struct Finish {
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

/// Lets the model work on what `thread` was last told, until it finishes or gives up.
pub(super) async fn work(thread: &mut Thread, brief: &Brief<'_>) -> Outcome<Report> {
    let closer = Closer {
        tool: FINISH_STEP,
        read: &|input| Finish::read(input, brief),
        reminder: "The step is still open. If its work is done, call FinishStep now; if not, use the tools to do it.",
    };
    Ok(turn::converse(brief.actor, thread, &closer)
        .await?
        .into_report()?)
}

impl Finish {
    /// Checks a call's input against the brief. The error is for the model.
    pub fn read(input: &Values, brief: &Brief<'_>) -> Result<Self, String> {
        let finish: Self = parse(input)?;
        let outputs = match finish.status {
            Status::Skipped if !brief.may_skip() => {
                return Err("This step can't be skipped. Do it, or finish as blocked.".into());
            }
            Status::Skipped | Status::Blocked => None,
            Status::Done => Some(typed(brief.outputs(), finish.outputs.unwrap_or_default())?),
        };
        Ok(Self { outputs, ..finish })
    }

    pub fn into_report(self) -> Result<Report, Failure> {
        let Self {
            status,
            summary,
            outputs,
        } = self;
        if status == Status::Blocked {
            return Err(Failure::new(
                FailureKind::Blocked,
                format!("the model is blocked: {summary}"),
            ));
        }
        Ok(Report {
            summary,
            outputs: outputs.unwrap_or_default(),
            skipped: status == Status::Skipped,
        })
    }
}

fn typed<'a>(
    wanted: impl Iterator<Item = &'a Output>,
    mut given: Values,
) -> Result<Values, String> {
    let mut faults = Vec::new();
    let mut outputs = Values::new();
    for Output { name, ty, .. } in wanted {
        if let Some(value) = given.get_mut(name) {
            coerce(value, &ty.json_schema());
        }
        let value = given
            .remove(name)
            .or(ty.is_optional().then_some(Value::Null));
        match value.map(|value| ty.admit(value)) {
            Some(Ok(value)) => drop(outputs.insert(name.clone(), value)),
            Some(Err(mismatch)) => faults.push(format!("outputs.{name} must be {ty}: {mismatch}")),
            None => faults.push(format!("outputs.{name} ({ty}) is missing")),
        }
    }
    if faults.is_empty() {
        Ok(outputs)
    } else {
        Err(format!("{}. Call FinishStep again.", faults.join("; ")))
    }
}

pub(crate) fn finish_spec() -> ToolSpec {
    let description = "End the current step. Call it beside your last calls, unless you need their output; void if one of them fails.";
    let properties = json!({
        "status": {"type": "string", "enum": ["done", "blocked", "skipped"]},
        "summary": {"type": "string", "description": "What you did and found; later steps may see only this"},
        "outputs": {"type": "object"},
    });
    spec(FINISH_STEP, description, properties, &["status", "summary"])
}

/// For an isolated item, which has no other call to make and can't be skipped.
pub(super) fn item_spec() -> ToolSpec {
    let properties = json!({
        "status": {"type": "string", "enum": ["done", "blocked"]},
        "summary": {"type": "string"},
        "outputs": {"type": "object"},
    });
    spec(
        FINISH_STEP,
        "Give the result.",
        properties,
        &["status", "summary"],
    )
}
