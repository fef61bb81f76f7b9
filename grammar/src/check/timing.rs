//! The statements that take a duration.

use serde_json::Value;

use super::{Checker, names::Env};
use crate::{
    Check, Code, Expr, ExprKind, Poll, Type, Wait, parse_duration,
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

    fn poll(&mut self, clause: &PollClause, env: &mut Env) -> Poll {
        Poll {
            length: self.duration(&clause.length, env),
            every: clause.every.as_ref().map(|every| self.duration(every, env)),
        }
    }
}
