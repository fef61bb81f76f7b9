//! Evaluating expressions. An error is never false: it fails the attempt.

mod builtins;
mod sketch;
mod values;

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use serde_json::Value;
use skillrun_grammar::{Check, CommandPart, Expr, ExprKind, Script, StepIndex, Var, text_of};

pub(super) use self::{
    sketch::Sketch,
    values::{admit, items, texts},
};
use super::{
    site::Site,
    step::commands::{shown_output, status},
};
use crate::{
    base::text::clip,
    record::{Failure, FailureKind, StepStatus, Values},
    system::process::{Finished, KEPT_BYTES},
};

pub(crate) enum Tested {
    Held,
    Unmet(Failure),
}

impl Tested {
    pub fn demand(self) -> Result<(), Failure> {
        match self {
            Self::Held => Ok(()),
            Self::Unmet(failure) => Err(failure),
        }
    }
}

/// What an expression gives. A command is not run until something asks how it went.
#[derive(Clone)]
enum Term {
    Data(Value),
    Command(Script),
    /// The named result of a `run`.
    Ran(String, Finished),
}

#[derive(Clone, Copy)]
struct Evaluation<'a> {
    site: &'a Site,
    /// The step's outputs so far.
    locals: &'a Values,
    event: Option<&'a Value>,
    params: &'a [Term],
    /// What was seen on the way, to show if a check fails.
    evidence: &'a Mutex<Vec<String>>,
}

impl Site {
    pub fn value<'a>(
        &'a self,
        expr: &'a Expr,
        locals: &'a Values,
    ) -> BoxFuture<'a, Result<Value, Failure>> {
        async move {
            let evaluation = Evaluation {
                site: self,
                locals,
                event: None,
                params: &[],
                evidence: &Mutex::default(),
            };
            evaluation
                .data(expr)
                .await
                .map_err(|failure| self.explain(expr, failure))
        }
        .boxed()
    }

    pub async fn script(&self, expr: &Expr, locals: &Values) -> Result<Script, Failure> {
        let evaluation = Evaluation {
            site: self,
            locals,
            event: None,
            params: &[],
            evidence: &Mutex::default(),
        };
        match evaluation
            .term(expr)
            .await
            .map_err(|failure| self.explain(expr, failure))?
        {
            Term::Command(script) => Ok(script),
            _ => Err(self.explain(expr, Failure::error("it is not a command"))),
        }
    }

    /// An error means that the check has no value, which is neither answer.
    pub async fn test(
        &self,
        check: &Check,
        locals: &Values,
        event: Option<&Value>,
    ) -> Result<Tested, Failure> {
        self.test_with_evidence(check, locals, event, &Mutex::default())
            .await
    }

    /// As [`Site::test`], leaving what it saw in `evidence` even if the check holds.
    pub async fn test_with_evidence(
        &self,
        check: &Check,
        locals: &Values,
        event: Option<&Value>,
        evidence: &Mutex<Vec<String>>,
    ) -> Result<Tested, Failure> {
        let evaluation = Evaluation {
            site: self,
            locals,
            event,
            params: &[],
            evidence,
        };
        let explain = |failure| self.explain(&check.expr, failure);
        if evaluation.truth(&check.expr).await.map_err(explain)? {
            return Ok(Tested::Held);
        }
        let output = evaluation.evidence.lock().join("\n");
        let mut message = format!("{} did not hold", check.text);
        if let Some(reason) = &check.message {
            message = format!(
                "{message}: {}",
                text_of(&evaluation.data(reason).await.map_err(explain)?)
            );
        }
        Ok(Tested::Unmet(
            Failure::new(FailureKind::Check, message)
                .with_output(output)
                .at_line(self.line(check.expr.span)),
        ))
    }

    /// Null unless that step passed.
    pub fn output_of(&self, index: StepIndex, name: &str) -> Value {
        let key = crate::record::StepKey::new(
            self.frame.caller.as_ref(),
            &self.frame.graph.steps[index].id,
        );
        self.run().recorder.read(|state| {
            let end = state
                .step_end(&key)
                .filter(|end| end.status == StepStatus::Passed);
            end.and_then(|end| end.outputs.get(name).cloned())
                .unwrap_or_default()
        })
    }

    pub fn admit_value(&self, ty: &skillrun_grammar::Type, value: Value) -> Result<Value, String> {
        admit(ty, value, &self.scope.root)
    }

    /// The `for` item or an answer: the step's own values that are known before its work.
    fn given(&self, name: &str) -> Option<Value> {
        let item = self.item.clone().filter(|_| {
            self.step()
                .each
                .as_ref()
                .is_some_and(|each| each.name == name)
        });
        item.or_else(|| self.progress(|progress| progress.answers.get(name).cloned()))
    }

    fn explain(&self, expr: &Expr, failure: Failure) -> Failure {
        let written = self.frame.graph.source.slice(expr.span);
        let is_clear = failure.kind != FailureKind::Error || failure.message.starts_with(written);
        let message = if is_clear {
            failure.message
        } else {
            format!("{} has no value: {}", clip(written, 200), failure.message)
        };
        Failure {
            message,
            line: Some(self.line(expr.span)),
            ..failure
        }
    }
}

impl<'a> Evaluation<'a> {
    /// Boxed, since expressions nest.
    fn term(self, expr: &'a Expr) -> BoxFuture<'a, Result<Term, Failure>> {
        async move {
            Ok(Term::Data(match &expr.kind {
                ExprKind::Literal(value) => value.clone(),
                ExprKind::Text(parts) => self
                    .all(parts)
                    .await?
                    .iter()
                    .map(text_of)
                    .collect::<String>()
                    .into(),
                ExprKind::List(items) => self.all(items).await?.into(),
                ExprKind::Record(fields) => {
                    let values = self.all(fields.iter().map(|(_, expr)| expr)).await?;
                    fields
                        .iter()
                        .map(|(name, _)| name.clone())
                        .zip(values)
                        .collect()
                }
                ExprKind::Var(var) => return self.var(var),
                ExprKind::Field { of, name, optional } => {
                    values::field(self.data(of).await?, name, *optional)?
                }
                ExprKind::Command(command) => {
                    return Ok(Term::Command(
                        command.render(&self.all(command.slots()).await?),
                    ));
                }
                ExprKind::Read { command, part } => {
                    self.read(self.term(command).await?, *part).await?
                }
                ExprKind::Builtin(builtin, arguments) => {
                    return self.builtin(*builtin, self.all(arguments).await?).await;
                }
                ExprKind::Call(def, arguments) => {
                    let mut params = Vec::new();
                    for argument in arguments {
                        params.push(self.term(argument).await?);
                    }
                    return Evaluation {
                        params: &params,
                        ..self
                    }
                    .term(&def.body)
                    .await;
                }
                ExprKind::Passed(step) => self
                    .site
                    .why_not_passed(*step)
                    .await?
                    .map(|reason| self.note(reason))
                    .is_none()
                    .into(),
                ExprKind::Not(inner) => (!self.truth(inner).await?).into(),
                ExprKind::And(left, right) => {
                    (self.truth(left).await? && self.truth(right).await?).into()
                }
                ExprKind::Or(left, right) => {
                    (self.truth(left).await? || self.truth(right).await?).into()
                }
                ExprKind::Coalesce(left, right) => match self.data(left).await? {
                    Value::Null => return self.term(right).await,
                    value => value,
                },
                ExprKind::Compare(comparison, left, right) => {
                    let a = self.operand(left).await?;
                    let b = self.operand(right).await?;
                    values::compare(*comparison, &a, &b)?.into()
                }
                ExprKind::Matches { text, pattern } => {
                    values::matches(&self.operand(text).await?, &self.data(pattern).await?)?.into()
                }
            }))
        }
        .boxed()
    }

    async fn data(self, expr: &'a Expr) -> Result<Value, Failure> {
        match self.term(expr).await? {
            Term::Data(value) => Ok(value),
            command => Ok((self.read(command, CommandPart::Status).await? == 0).into()),
        }
    }

    async fn truth(self, expr: &'a Expr) -> Result<bool, Failure> {
        let value = self.data(expr).await?;
        value.as_bool().ok_or_else(|| {
            Failure::error(format!("{} is not true or false", values::shown(&value)))
        })
    }

    async fn all(self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Value>, Failure> {
        let mut values = Vec::new();
        for expr in exprs.into_iter().collect::<Vec<_>>() {
            values.push(self.data(expr).await?);
        }
        Ok(values)
    }

    /// One side of a comparison. Its value is evidence, unless it is plain from the skill or from a command's output.
    async fn operand(self, expr: &'a Expr) -> Result<Value, Failure> {
        let seen = self.evidence.lock().len();
        let value = self.data(expr).await?;
        let is_plain = matches!(expr.kind, ExprKind::Literal(_) | ExprKind::List(_))
            || self.evidence.lock().len() > seen;
        if !is_plain {
            self.note(format!("The value was {}", values::shown(&value)));
        }
        Ok(value)
    }

    fn var(self, var: &Var) -> Result<Term, Failure> {
        let site = self.site;
        Ok(Term::Data(match var {
            Var::Input(name) => site.frame.inputs.get(name).cloned().unwrap_or_default(),
            Var::Output { step, name } => site.output_of(*step, name),
            Var::Param(position) => return Ok(self.params[*position].clone()),
            Var::Event => self.event.cloned().unwrap_or_default(),
            Var::Ended => (0..site.frame.graph.steps.len())
                .find_map(|index| site.at(index).end()?.ended)
                .into(),
            Var::Local(name) => {
                match (
                    self.locals.get(name).cloned().or_else(|| site.given(name)),
                    site.named_result(name),
                ) {
                    (_, Some(result)) => return Ok(Term::Ran(name.clone(), result?)),
                    (Some(value), None) => value,
                    (None, None) => {
                        return Err(Failure::error(format!("`{name}` is not known yet")));
                    }
                }
            }
        }))
    }

    async fn read(self, command: Term, part: CommandPart) -> Result<Value, Failure> {
        let (command, result) = match command {
            Term::Command(script) => (script.shown.clone(), self.site.probe(&script).await?),
            Term::Ran(name, result) => (name, result),
            Term::Data(value) => {
                return Err(Failure::error(format!(
                    "{} is not a command",
                    values::shown(&value)
                )));
            }
        };
        let status = status(&command, &result)?;
        self.note(
            format!(
                "$ {command}\n{}\n(exit {status})",
                shown_output(&result).trim_end()
            )
            .replace("\n\n(exit", "\n(exit"),
        );
        let fail = |cause: String| {
            Err(Failure::error(format!("`{command}` {cause}")).with_output(shown_output(&result)))
        };
        match part {
            CommandPart::Status => Ok(status.into()),
            _ if result.truncated => fail(format!(
                "printed more than the {} MB that can be read",
                KEPT_BYTES >> 20
            )),
            CommandPart::Output => Ok(result.output.into()),
            _ if status != 0 => fail(format!("exited {status}, so its stdout can't be relied on")),
            CommandPart::Stdout => Ok(result.stdout.trim().into()),
            CommandPart::Lines => Ok(result
                .stdout
                .lines()
                .filter(|line| !line.trim().is_empty())
                .collect()),
            CommandPart::Json => serde_json::from_str(&result.stdout)
                .or_else(|error| fail(format!("did not print JSON: {error}"))),
        }
    }

    fn note(self, evidence: String) {
        self.evidence.lock().push(evidence);
    }
}
