//! Making one of a model's tool calls, through the gate.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde_json::{Value, json};
use skillrun_grammar::Script;

use super::{dispatcher::addressee, own_tools, toolbox::Callable};
use crate::{
    model::{Arguments, ToolCall, ToolResult},
    policy::Access,
    project::context::ExpansionServices,
    record::ToolOutcome,
    worker::{
        Actor, evidence,
        gate::{Call, Gate},
        live,
        run::{Halt, Outcome},
        tools::{ToolOutput, coerce},
    },
};

/// What came of a call.
pub(super) struct Called {
    pub result: ToolResult,
    /// It was a well-formed call of a real tool, whatever came of it.
    pub was_work: bool,
    /// The step can't end before the model has read the result.
    pub is_inconclusive: bool,
    /// What hooks had to add.
    pub context: Vec<String>,
    /// The file that it read or changed.
    pub read: Option<PathBuf>,
}

pub(super) async fn call(actor: &Actor, request: &ToolCall) -> Outcome<Called> {
    let gate = Gate::new(actor);
    let (name, input) = addressee(request);
    let prepared = input.and_then(|mut input| {
        let tool = actor.run.toolbox.find(&actor.run, name)?;
        coerce(&mut input, &tool.spec(&actor.run).input_schema);
        let access = tool.prepare(&mut input, &gate.tools)?;
        Ok((
            Call::new(tool.name().to_owned(), &request.id, input, access),
            tool,
        ))
    });
    let was_work = prepared.is_ok();
    let (call, outcome, output) = match prepared {
        Ok((mut call, tool)) => {
            call.tool = Some(tool.clone());
            let (outcome, output) = through_gate(actor, &gate, &tool, &mut call).await?;
            (call, outcome, output)
        }
        Err(fault) => {
            let call = Call::new(name.to_owned(), &request.id, Value::Null, Access::Inert);
            (call, ToolOutcome::Failed, ToolOutput::error(fault))
        }
    };
    let is_error = outcome != ToolOutcome::Succeeded;
    gate.record(&call, outcome, &output)?;
    if let Some(before) = call.files_before {
        live::show_shell_edits(actor, before).await;
    }
    let read = match call.access {
        Access::Read(path) | Access::Write { path, .. } if !is_error => Some(path),
        _ => None,
    };
    let result = ToolResult {
        call_id: call.id,
        text: output.text,
        image: output.image,
        is_error,
    };
    Ok(Called {
        result,
        was_work,
        is_inconclusive: output.is_inconclusive,
        context: call.context,
        read,
    })
}

async fn through_gate(
    actor: &Actor,
    gate: &Gate<'_>,
    tool: &Callable,
    call: &mut Call,
) -> Outcome<(ToolOutcome, ToolOutput)> {
    // The runner runs them, and takes back whatever they write.
    let asks_for_tests = evidence::is_request_for_tests(actor, &call.access);
    if asks_for_tests {
        call.access = Access::Inert;
    }
    if let Err(refusal) = gate.admit(call).await? {
        let output = ToolOutput::error(refusal.to_string());
        return Ok((ToolOutcome::Refused(refusal), output));
    }
    call.files_before = live::files_to_show(actor, &call.access).await;
    gate.announce(call)?;
    let output = match tool {
        _ if asks_for_tests => evidence::run_tests(actor).await,
        Callable::Plain(tool) => {
            let work = tool.call(call.input.clone(), &gate.tools);
            actor.seats.in_turn(call, &actor.scope.rights, work).await
        }
        Callable::Own(tool) => {
            // A hook may answer for the user. The model may not.
            let answers = call.input.get("answers").filter(|_| call.is_rewritten);
            own_tools::call(actor, *tool, &call.input, answers).await?
        }
    };
    let output = gate.review(call, output).await?;
    Ok((output.outcome(), output))
}

#[async_trait]
impl ExpansionServices for Actor {
    /// An inline command is a Bash call like any other.
    async fn shell(&self, script: Script) -> Result<String, String> {
        let input = Arguments::Object(
            [("command".to_owned(), json!(script.shown))]
                .into_iter()
                .collect(),
        );
        let request = ToolCall {
            id: format!("inline_{:08x}", fastrand::u32(..)),
            name: "Bash".into(),
            input,
        };
        match call(self, &request).await {
            Ok(called) if called.result.is_error => Err(called.result.text),
            Ok(called) => Ok(called.result.text),
            Err(Halt::Failed(failure)) => Err(failure.full_text()),
            Err(Halt::Paused) => Err("it waits for a person".into()),
        }
    }

    fn may_read(&self, path: &Path) -> bool {
        self.scope.rights.may_read(path)
    }
}
