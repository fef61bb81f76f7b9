//! A separate model that can only read, and decides one claim.

use futures_util::{FutureExt, future::BoxFuture};
use serde::Deserialize;
use serde_json::json;
use skillrun_stdlib::prompts;

use super::{
    Thread,
    turn::{self, Closer, parse},
};
use crate::{
    model::{Role, ToolSpec},
    policy::Restriction,
    record::{Failure, FailureKind},
    worker::{
        Actor,
        run::{Halt, Scope},
        tools::spec,
    },
};

pub(crate) const VERDICT: &str = "Verdict";
const TOOLS: [&str; 3] = ["Read", "Grep", "Glob"];

#[derive(Debug, Deserialize)]
pub(crate) struct Judgement {
    pub holds: bool,
    #[serde(default)]
    pub reason: String,
}

/// Whether a claim holds. `facts` come from the journal, so the judge need not take the worker's word.
pub(crate) async fn claim(actor: &Actor, claim: &str, facts: &str) -> Result<Judgement, Failure> {
    let question = format!(
        "<facts>\n{facts}\n</facts>\n\nDoes this claim hold?\n\n<claim>\n{claim}\n</claim>"
    );
    decide(actor, prompts::JUDGE, question, None, true).await
}

/// Puts a question to a judge, under the system prompt `system`.
/// Boxed, since a judge's calls pass the gate, whose hooks may consult a judge.
pub(crate) fn decide<'a>(
    actor: &'a Actor,
    system: &'static str,
    question: String,
    model: Option<&'a str>,
    with_tools: bool,
) -> BoxFuture<'a, Result<Judgement, Failure>> {
    async move {
        let tools = if with_tools { &TOOLS[..] } else { &[] };
        let only = Some(tools.iter().map(|&tool| tool.to_owned()).collect());
        let restriction = Restriction {
            source: "a judge's tools".into(),
            only,
            denied: Vec::new(),
            grants: false,
            exact: true,
        };
        let rights = actor
            .scope
            .rights
            .read_only("a judge")
            .restrict(restriction)
            .map_err(Failure::error)?;
        let judge = actor.helper(
            Role::Judge,
            Scope {
                rights,
                ..(*actor.scope).clone()
            },
        );

        let specs = actor
            .run
            .toolbox
            .core_specs(tools)
            .chain([verdict_spec()])
            .collect();
        let mut thread = Thread::new(judge.model(model)?, system.to_owned(), specs);
        thread.assign(question.clone(), question);
        let closer = Closer {
            tool: VERDICT,
            read: &parse,
            reminder: "Give your decision by calling Verdict.",
        };
        match turn::converse(&judge, &mut thread, &closer).await {
            Ok(judgement) => Ok(judgement),
            Err(Halt::Failed(failure)) if !failure.kind.allows_on_fail() => Err(failure),
            Err(Halt::Failed(failure)) => Err(Failure {
                kind: FailureKind::Error,
                message: format!("the judge gave no verdict: {failure}"),
                ..failure
            }),
            Err(Halt::Paused) => Err(Failure::error(
                "the judge gave no verdict: it asked a question",
            )),
        }
    }
    .boxed()
}

fn verdict_spec() -> ToolSpec {
    let reason = json!({"type": "string", "description": "The evidence, in a sentence or two"});
    spec(
        VERDICT,
        "Give your decision.",
        json!({"reason": reason, "holds": {"type": "boolean"}}),
        &["reason", "holds"],
    )
}
