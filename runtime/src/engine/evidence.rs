//! The engine's part in the `tests` and `lint` functions: when they run, under what watch, and whom they ask.

use std::path::Path;

use serde_json::{Value, json};
use skillrun_grammar::{Builtin, Evidence, Expr, ExprKind, Graph, text_of};

use super::{commands, context::StepContext, eval, start::survey, watch::Watch};
use crate::{
    base::shell::invoked,
    config::Host,
    project::evidence::{Context, Question, Verdict, briefing},
    record::{Decision, Failure, FailureKind, FileClocks, Need, Pending, StepStatus},
    system::process::{Finished, Job},
    worker::evidence::{Launcher, with_context},
};

/// How much of the diff a reviewer is given. It can read the rest.
const DIFF_BYTES: usize = 60_000;

/// Whether any of these expressions calls a function that `wanted` picks.
pub(super) fn is_called<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    wanted: impl Fn(Evidence) -> bool,
) -> bool {
    survey::contains(
        exprs,
        |kind| matches!(kind, ExprKind::Builtin(Builtin::Evidence(function), _) if wanted(*function)),
    )
}

/// The clocks by which a run tells the files that a model wrote: none, unless it has these functions, or one of the
/// `invoked` commands starts make.
pub(super) fn clocks(graph: &Graph, invoked: &[String], host: &Host, run_dir: &Path) -> FileClocks {
    let has_functions = |graph: &Graph| is_called(graph.exprs(), |_| true);
    let starts_make = |command: &String| invoked::starts_make(command, &host.workspace);
    if graph.skills().into_iter().any(has_functions)
        || survey::may_use_model(graph) && invoked.iter().any(starts_make)
    {
        let temporary = Path::new(host.var("TMPDIR").unwrap_or("/tmp"));
        FileClocks::of(&[run_dir, &host.workspace.join(temporary), &host.workspace])
    } else {
        FileClocks::default()
    }
}

/// Takes a skill's baseline before its first step, if it will need one.
pub(super) async fn prepare(top: &StepContext) -> Result<(), Failure> {
    if !is_called(top.graph().exprs(), |_| true) {
        return Ok(());
    }
    let state = top
        .run()
        .recorder
        .read(|state| state.evidence.of_skill(top.frame.caller.as_ref()));
    let has_tests = top.run().commands.command("test").is_ok();
    let takes_baseline = has_tests && is_called(top.graph().exprs(), Evidence::is_of_tests);
    if state.setup.is_none() || takes_baseline && state.baseline.is_none() {
        let calls = |wanted| is_called(top.graph().exprs(), |function| function == wanted);
        let is_to_fix = calls(Evidence::Fixed) && !calls(Evidence::Red);
        watched(top, move |context| {
            context.prepare(takes_baseline, is_to_fix)
        })
        .await?;
    }
    Ok(())
}

/// Gives the function's value, and what there is to say about it.
pub(super) async fn call(
    cx: &StepContext,
    function: Evidence,
    argument: &Value,
) -> Result<(Value, Option<String>), Failure> {
    let names = eval::texts(argument);
    let text = text_of(argument);
    let expects_red = is_called(cx.graph().exprs(), |function| function == Evidence::Red);
    // Asked again for `passed()`, it may neither move what the run goes by nor stop for a person.
    let is_first_look = cx.status() != StepStatus::Passed;
    let answer = watched(cx, move |context| {
        Ok(match function {
            Evidence::Pass => Answer::Verdict(context.pass(&names)?),
            Evidence::Red => Answer::Verdict(context.red(is_first_look)?),
            Evidence::Fixed => Answer::Verdict(context.fixed(&names, expects_red)?),
            Evidence::LintPass => Answer::Verdict(context.lint(false)?),
            Evidence::LintFixed => Answer::Verdict(context.lint(true)?),
            Evidence::Failing => Answer::Value(json!(context.failing()?), None),
            Evidence::Amended => Answer::Value(json!(context.amended()?), None),
            Evidence::Mentioned => Answer::Value(json!(context.mentioned(&text)?), None),
            Evidence::LintFindings => Answer::Value(json!(context.findings()?), None),
            Evidence::Baseline => {
                let (summary, failures) = context.baseline()?;
                Answer::Value(json!(summary), Some(failures))
            }
        })
    });
    let (holds, text) = match answer.await? {
        Answer::Value(value, note) => return Ok((value, note)),
        Answer::Verdict(Verdict::Holds(text)) => (true, text),
        Answer::Verdict(Verdict::Fails(text)) => (false, text),
        Answer::Verdict(Verdict::Asks(question)) if !is_first_look => (false, question.text),
        Answer::Verdict(Verdict::Asks(question)) => {
            ask(cx, question).await?;
            // The files may have changed while the person thought.
            return Box::pin(call(cx, function, argument)).await;
        }
    };
    Ok((holds.into(), Some(text)))
}

enum Answer {
    Verdict(Verdict),
    Value(Value, Option<String>),
}

/// With nobody to answer, the question stays open and the failure becomes a pause.
async fn ask(cx: &StepContext, Question { digest, text }: Question) -> Result<(), Failure> {
    let pending = Pending {
        prompt: text,
        need: Need::Approval {
            commands: Vec::new(),
            changes: Vec::new(),
            diff: String::new(),
            digest,
            expires: None,
            manual: false,
        },
    };
    let change = "a change that the tests or the linter can't vouch for";
    if !cx.progress(|progress| progress.rejected) {
        match cx.run().ask(&cx.key, pending).await {
            Ok(Decision::Approved) => return Ok(()),
            Ok(_) => {}
            Err(_) => {
                let message = format!("a person must accept {change}");
                return Err(Failure::new(FailureKind::Rejected, message));
            }
        }
    }
    Err(cx.run().rejection(&cx.key, change))
}

/// The protected files are compared around the whole call, so that its own swap is no change.
async fn watched<T: Send + 'static>(
    cx: &StepContext,
    work: impl FnOnce(&Context) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let watch = Watch::over_checks(cx, true).await?;
    // A step's own secrets would make its runs differ from the baseline.
    let actor = cx.with_scope((*cx.skill_scope).clone()).actor();
    let result = with_context(&actor, &Checks(&watch.cx), work).await;
    watch.close().await?;
    result
}

struct Checks<'a>(&'a StepContext);

impl Launcher for Checks<'_> {
    async fn launch(&self, command: &str, job: Job) -> Result<Finished, Failure> {
        commands::run_watched(self.0, command, job).await
    }
}

/// What the step's worker should know of the tests: how they stand if its checks run them, and the change
/// with its evidence if it is an agent that can only read.
pub(super) async fn briefing(cx: &StepContext) -> Result<Option<String>, Failure> {
    let run = cx.run();
    let state = run
        .recorder
        .read(|state| state.evidence.of_skill(cx.frame.caller.as_ref()));
    let calls = |wanted: &dyn Fn(Evidence) -> bool| is_called(cx.step().exprs(), wanted);
    if calls(&Evidence::is_of_tests) {
        let asked = briefing::Asked {
            fixed: calls(&|function| function == Evidence::Fixed),
            lint: calls(&|function| !function.is_of_tests()),
            request: &Value::Object(cx.frame.skill.inputs.clone())
                .to_string()
                .replace("\\n", " "),
        };
        return Ok(briefing::for_work(&state, &asked));
    }
    if state.red.is_none() && state.report.is_none() {
        return Ok(briefing::for_planning(&state));
    }
    let is_reviewer = cx.step().worker.agent.is_some() && !cx.scope.rights.can_write();
    let (Some(setup), Some(report), true) = (state.setup, state.report, is_reviewer) else {
        return Ok(None);
    };
    let rights = cx.scope.rights.clone();
    let patch = run.files.with(move |snapshots| {
        let may_show = |path: &Path, _: &str| rights.may_read(&snapshots.host.workspace.join(path));
        snapshots.patch(&setup.tree, &snapshots.take()?, &may_show)
    });
    Ok(Some(briefing::for_review(
        &report,
        &briefing::fit_patch(&patch.await?, DIFF_BYTES),
    )))
}
