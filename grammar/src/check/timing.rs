//! The statements that take a duration.

use serde_json::Value;

use super::{Checker, names::Env};
use crate::{
    Builtin, Check, Code, Expr, ExprKind, Poll, Step, Type, Wait, parse_duration,
    syntax::{Condition, PollClause, Term, WaitStatement},
};

impl Checker<'_> {
    pub(super) fn duration(&mut self, term: &Term, env: &mut Env) -> Expr {
        let expr = self.expect(term, &Type::Duration, env);
        if let ExprKind::Literal(Value::String(text)) = &expr.kind
            && parse_duration(text).is_some_and(|time| time.is_zero())
        {
            self.report.add(
                Code::InvalidValue,
                term.span,
                "this time must be above zero",
            );
        }
        expr
    }

    pub(super) fn wait(&mut self, wait: &WaitStatement, env: &mut Env) -> Wait {
        let until = wait.until.as_ref();
        Wait {
            text: self.text(wait.span).trim().to_owned(),
            poll: self.poll(&wait.poll, env),
            until: until.map(|it| self.condition(&it.test, it.message.as_ref(), env)),
        }
    }

    /// Adds a `verify` line's `throughout` clause to its check.
    pub(super) fn add_throughout(&mut self, check: &mut Check, written: &Condition, env: &mut Env) {
        if let Some(clause) = &written.throughout {
            let last = clause.every.as_ref().unwrap_or(&clause.length);
            check.text = self
                .text(written.test.span.to(last.span))
                .trim_end()
                .to_owned();
            check.throughout = Some(Box::new(self.poll(clause, env)));
        }
    }

    /// A condition that is asked again and again must be able to give another answer.
    pub(super) fn check_polls(&mut self, step: &Step) {
        // An expression with an error stands as a constant.
        if self.report.has_errors() {
            return;
        }
        let watched = (step
            .requires
            .iter()
            .chain(&step.verifies)
            .chain(&step.undo_verifies))
        .filter(|check| check.throughout.is_some());
        let awaited = step.waits.iter().flat_map(|wait| &wait.until);
        for check in watched
            .chain(awaited)
            .filter(|check| is_frozen(step, check))
        {
            self.report.add(
                Code::FrozenCondition,
                check.expr.span,
                "this runs no command and reads no file, so every poll gives the same answer",
            );
        }
    }

    fn poll(&mut self, clause: &PollClause, env: &mut Env) -> Poll {
        Poll {
            length: self.duration(&clause.length, env),
            every: clause.every.as_ref().map(|every| self.duration(every, env)),
        }
    }
}

fn is_frozen(step: &Step, check: &Check) -> bool {
    let read = step.names_read_by(check);
    let outputs = step.outputs.iter().filter(|it| read.contains(&it.name));
    let mut can_change = false;
    for expr in outputs.flat_map(|it| &it.value).chain([&check.expr]) {
        expr.walk(&mut |inner| can_change |= looks_outside(&inner.kind));
    }
    !can_change
}

fn looks_outside(kind: &ExprKind) -> bool {
    match kind {
        ExprKind::Builtin(builtin, _) => !matches!(
            builtin,
            Builtin::Len | Builtin::CsvText | Builtin::ProjectHas | Builtin::ProjectPaths
        ),
        kind => matches!(kind, ExprKind::Command(_) | ExprKind::Passed(_)),
    }
}
