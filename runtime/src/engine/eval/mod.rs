//! Evaluating expressions. An error is never false: it fails the attempt.

mod bindings;
mod builtins;
mod sketch;
mod values;

use std::time::Duration;

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use serde_json::Value;
use skillrun_grammar::{
    Check, CommandPart, Expr, ExprKind, Function, Script, Var, Work, limits, parse_duration,
    text_of,
};

pub(super) use self::{
    bindings::{let_value, own_outputs, template_values},
    sketch::{Sketch, describe, invoked_commands, preview, preview_commands},
    values::{admit, items, texts},
};
use super::{
    claims,
    commands::{self, exit_status, shown_output},
    context::StepContext,
    start::survey,
    step::run_lines::RunLines,
};
use crate::{
    base::text::{clip, one_line},
    record::{Failure, FailureKind, Values},
    system::process::{Finished, KEPT_BYTES},
};

/// How much of a value goes into a message.
const SHOWN_BYTES: usize = 2000;
/// How much of a command's input is shown with it.
const INPUT_PREVIEW_CHARS: usize = 200;
/// How many notes about its items a comprehension keeps.
const EXPLAINED_ITEMS: usize = 20;

pub(crate) enum Tested {
    Held,
    Unmet(Failure),
}

impl Tested {
    pub fn into_result(self) -> Result<(), Failure> {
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

/// Evaluates the expressions of one statement.
pub(super) struct Evaluator<'a> {
    cx: &'a StepContext,
    /// The step's outputs so far.
    locals: Option<&'a Values>,
    /// The input of a hook.
    event: Option<&'a Value>,
    /// What was seen on the way, to show if a check fails.
    evidence: Mutex<Vec<String>>,
}

/// An evaluator at work inside one `def`, or outside any.
#[derive(Clone, Copy)]
struct Evaluation<'a> {
    evaluator: &'a Evaluator<'a>,
    cx: &'a StepContext,
    params: &'a [Term],
    /// Those of the comprehensions that it is inside.
    items: &'a [Value],
}

impl<'a> Evaluator<'a> {
    pub fn new(cx: &'a StepContext) -> Self {
        Self {
            cx,
            locals: None,
            event: None,
            evidence: Mutex::default(),
        }
    }

    pub fn with_locals(self, locals: &'a Values) -> Self {
        Self {
            locals: Some(locals),
            ..self
        }
    }

    pub fn with_event(self, event: &'a Value) -> Self {
        Self {
            event: Some(event),
            ..self
        }
    }

    pub async fn value(&self, expr: &Expr) -> Result<Value, Failure> {
        self.start()
            .data(expr)
            .await
            .map_err(|failure| self.explain(expr, failure))
    }

    pub async fn duration(&self, expr: &Expr) -> Result<Duration, Failure> {
        let value = self.value(expr).await?;
        let fault = || Failure::error(format!("{value} is not a time to wait"));
        value
            .as_str()
            .and_then(parse_duration)
            .ok_or_else(|| self.explain(expr, fault()))
    }

    pub async fn optional_duration(
        &self,
        expr: Option<&Expr>,
    ) -> Result<Option<Duration>, Failure> {
        match expr {
            Some(expr) => self.duration(expr).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn script(&self, expr: &Expr) -> Result<Script, Failure> {
        match self.start().term(expr).await {
            Ok(Term::Command(script)) => Ok(script),
            Ok(_) => Err(self.explain(expr, Failure::error("it is not a command"))),
            Err(failure) => Err(self.explain(expr, failure)),
        }
    }

    /// An error means that the check has no value, which is neither answer.
    pub async fn test(&self, check: &Check) -> Result<Tested, Failure> {
        let explain = |failure| self.explain(&check.expr, failure);
        if self.start().truth(&check.expr).await.map_err(explain)? {
            return Ok(Tested::Held);
        }
        let output = self.evidence();
        let mut message = format!("{} did not hold", check.text);
        if let Some(reason) = &check.message {
            // A message that has no value must not hide that the check failed.
            let reason = match self.start().data(reason).await {
                Ok(value) => text_of(&value),
                Err(failure) if failure.kind == FailureKind::Error => {
                    self.explain(reason, failure).message
                }
                Err(failure) => return Err(explain(failure)),
            };
            message = format!("{message}: {reason}");
        }
        let failure = Failure::new(FailureKind::Check, message).with_output(output);
        Ok(Tested::Unmet(
            failure.at_line(self.cx.line(check.expr.span)),
        ))
    }

    /// What it has seen so far.
    pub fn evidence(&self) -> String {
        self.evidence.lock().join("\n")
    }

    fn start(&self) -> Evaluation<'_> {
        Evaluation {
            evaluator: self,
            cx: self.cx,
            params: &[],
            items: &[],
        }
    }

    /// Masks first, since a secret that was cut in two would no longer be known.
    fn shorten(&self, text: &str) -> String {
        clip(&self.cx.run().processes.masker().mask(text), SHOWN_BYTES).into_owned()
    }

    fn explain(&self, expr: &Expr, mut failure: Failure) -> Failure {
        failure.message = self.shorten(&failure.message);
        let written = self.cx.graph().source.slice(expr.span);
        let is_clear = failure.kind != FailureKind::Error || failure.message.starts_with(written);
        let message = if is_clear {
            failure.message
        } else {
            format!("{} has no value: {}", clip(written, 200), failure.message)
        };
        Failure {
            message,
            line: Some(self.cx.line(expr.span)),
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
                ExprKind::Var(var) => match self.var(var)? {
                    Term::Data(value) => {
                        self.cx.run().recorder.require_restored(&value)?;
                        value
                    }
                    command => return Ok(command),
                },
                ExprKind::Field { of, name, optional } => {
                    let optional = *optional;
                    Function::Index { optional }
                        .apply(&[self.data(of).await?, name.as_str().into()])
                        .map_err(Failure::error)?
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
                    for (argument, (name, ty)) in arguments.iter().zip(&def.params) {
                        let term = self.term(argument).await?;
                        if let Term::Data(value) = &term {
                            values::check_argument(ty, value, &self.cx.scope.root)
                                .map_err(|why| Failure::error(format!("`{name}`: {why}")))?;
                        }
                        params.push(term);
                    }
                    return Evaluation {
                        params: &params,
                        items: &[],
                        ..self
                    }
                    .term(&def.body)
                    .await;
                }
                ExprKind::Passed(step) => claims::why_not_passed(self.cx, *step)
                    .await?
                    .map(|reason| self.note(reason))
                    .is_none()
                    .into(),
                ExprKind::Items(step) => {
                    let items = bindings::items(self.cx, *step);
                    self.cx.run().recorder.require_restored(&items)?;
                    items
                }
                ExprKind::Apply(function, arguments) => function
                    .apply(&self.all(arguments).await?)
                    .map_err(Failure::error)?,
                ExprKind::Comprehension {
                    value,
                    list,
                    filter,
                } => self.comprehension(value, list, filter.as_deref()).await?,
                ExprKind::If {
                    test,
                    then,
                    otherwise,
                } => {
                    return self
                        .term(if self.truth(test).await? {
                            then
                        } else {
                            otherwise
                        })
                        .await;
                }
                ExprKind::Stdin { command, input } => {
                    let Term::Command(script) = self.term(command).await? else {
                        return Err(Failure::error(
                            "a command that has run can't be given input",
                        ));
                    };
                    let input = text_of(&self.data(input).await?);
                    let preview = one_line(
                        &self.cx.run().processes.masker().mask(&input),
                        INPUT_PREVIEW_CHARS,
                    );
                    return Ok(Term::Command(script.with_stdin(&input, &preview)));
                }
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
        value
            .as_bool()
            .ok_or_else(|| Failure::error(format!("{value} is not true or false")))
    }

    async fn all(self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Value>, Failure> {
        let mut values = Vec::new();
        for expr in exprs.into_iter().collect::<Vec<_>>() {
            values.push(self.data(expr).await?);
        }
        Ok(values)
    }

    /// Of what it sees, it keeps as evidence only why the first few items were false.
    async fn comprehension(
        self,
        value: &Expr,
        list: &'a Expr,
        filter: Option<&Expr>,
    ) -> Result<Value, Failure> {
        let list = values::items(self.data(list).await?)?;
        let most = self.evaluator.evidence.lock().len() + EXPLAINED_ITEMS;
        let mut items = self.items.to_vec();
        let mut results = Vec::new();
        let mut size = 0;
        for item in list {
            let seen = self.evaluator.evidence.lock().len();
            items.push(item);
            let inner = Evaluation {
                items: &items,
                ..self
            };
            let is_wanted = match filter {
                Some(test) => inner.truth(test).await?,
                None => true,
            };
            self.evaluator.evidence.lock().truncate(seen);
            if is_wanted {
                let result = inner.data(value).await?;
                self.evaluator
                    .evidence
                    .lock()
                    .truncate(if result == false { most } else { seen });
                size += result.as_array().map_or(1, Vec::len);
                results.push(result);
            }
            if size > limits::LIST_ITEMS {
                return Err(Failure::error(format!(
                    "the list would have over {} items",
                    limits::LIST_ITEMS
                )));
            }
            items.pop();
            // A signal or a limit must be able to land in a long loop.
            tokio::task::coop::consume_budget().await;
        }
        Ok(results.into())
    }

    /// One side of a comparison. Its value is evidence, unless it is plain from the skill or from a command's output.
    async fn operand(self, expr: &'a Expr) -> Result<Value, Failure> {
        let seen = self.evaluator.evidence.lock().len();
        let value = self.data(expr).await?;
        let has_evidence = self.evaluator.evidence.lock().len() > seen;
        let is_computed = |kind: &ExprKind| matches!(kind, ExprKind::Apply(..));
        let shown = match &expr.kind {
            ExprKind::Literal(_) | ExprKind::List(_) => None,
            ExprKind::Apply(Function::ToMillis, arguments) => {
                let fields = match arguments.get(1).map(|fields| &fields.kind) {
                    Some(ExprKind::Literal(fields)) => fields.clone(),
                    _ => Value::Null,
                };
                Function::FromMillis.apply(&[value.clone(), fields]).ok()
            }
            _ if has_evidence && !survey::contains([expr], is_computed) => None,
            _ => Some(value.clone()),
        };
        if let Some(shown) = shown {
            self.note_value(&shown);
        }
        Ok(value)
    }

    fn var(self, var: &Var) -> Result<Term, Failure> {
        let cx = self.cx;
        Ok(Term::Data(match var {
            Var::Input(name) => cx.frame.skill.inputs.get(name).cloned().unwrap_or_default(),
            Var::Output { step, name } => bindings::output(cx, *step, name),
            Var::Param(position) => return Ok(self.params[*position].clone()),
            Var::Item(depth) => self.items[*depth].clone(),
            Var::Let(name) => let_value(cx, name)
                .ok_or_else(|| Failure::error(format!("`{name}` is not known yet")))?,
            Var::Run => bindings::run(cx),
            Var::Event => self.evaluator.event.cloned().unwrap_or_default(),
            Var::Ended => (0..cx.graph().steps.len())
                .find_map(|index| cx.at(index).end()?.ended)
                .into(),
            Var::Local(name) => {
                if let Work::Run(actions) = &cx.step().work
                    && let Some(result) = RunLines::new(cx, actions).result(name)
                {
                    return Ok(Term::Ran(name.clone(), result?));
                }
                let local = self
                    .evaluator
                    .locals
                    .and_then(|locals| locals.get(name).cloned());
                local
                    .or_else(|| bindings::given(cx, name))
                    .ok_or_else(|| Failure::error(format!("`{name}` is not known yet")))?
            }
        }))
    }

    async fn read(self, command: Term, part: CommandPart) -> Result<Value, Failure> {
        let (command, result) = match command {
            Term::Command(script) => (
                script.shown.clone(),
                commands::probe(self.cx, &script).await?,
            ),
            Term::Ran(name, result) => (name, result),
            Term::Data(value) => {
                return Err(Failure::error(format!("{value} is not a command")));
            }
        };
        let status = exit_status(&command, &result)?;
        let shown = format!("$ {command}\n{}", shown_output(&result));
        self.note(format!("{}\n(exit {status})", shown.trim_end()));
        let fail = |cause: String| {
            Err(Failure::error(format!("`{command}` {cause}")).with_output(shown_output(&result)))
        };
        let real = || result.clone().unmask();
        // `cat` passes on a file's byte order mark.
        let unmarked = |text: String| text.trim_start_matches('\u{feff}').to_owned();
        match part {
            CommandPart::Status => Ok(status.into()),
            _ if result.truncated => fail(format!(
                "printed more than the {} MB that can be read",
                KEPT_BYTES >> 20
            )),
            CommandPart::Output => Ok(unmarked(real().output).into()),
            _ if status != 0 => fail(format!("exited {status}, so its stdout can't be relied on")),
            CommandPart::Stdout => Ok(unmarked(real().stdout).trim().into()),
            CommandPart::Lines => Ok(unmarked(real().stdout)
                .lines()
                .filter(|line| !line.trim().is_empty())
                .collect()),
            CommandPart::Json => serde_json::from_str(&unmarked(real().stdout))
                .or_else(|error| fail(format!("did not print JSON: {error}"))),
        }
    }

    fn note_value(self, value: &Value) {
        self.note(format!(
            "The value was {}",
            self.evaluator.shorten(&value.to_string())
        ));
    }

    fn note(self, evidence: String) {
        self.evaluator.evidence.lock().push(evidence);
    }
}
