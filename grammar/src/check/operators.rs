//! Binary operators, and what their outcomes tell about the values in them.

use serde_json::Value;

use super::{
    Checker,
    arithmetic::Durations,
    expr::Typed,
    names::{Env, Fact, join_names},
};
use crate::{
    Code, Comparison, Expr, ExprKind, Function, Type,
    syntax::{Operator, Term, TermKind},
};

impl Checker<'_> {
    /// Checks something that is evaluated only if `test` came out as `outcome`.
    pub(super) fn with_narrowing<T>(
        &mut self,
        test: &Term,
        outcome: bool,
        env: &mut Env,
        check: impl FnOnce(&mut Self, &mut Env) -> T,
    ) -> T {
        let known = env.facts.len();
        self.narrow(test, outcome, env);
        let checked = check(self, env);
        env.facts.truncate(known);
        checked
    }

    pub(super) fn narrow(&self, test: &Term, outcome: bool, env: &mut Env) {
        match (&test.kind, outcome) {
            (TermKind::Not(inner), _) => self.narrow(inner, !outcome, env),
            (TermKind::Binary(Operator::And, left, right), true)
            | (TermKind::Binary(Operator::Or, left, right), false) => {
                self.narrow(left, outcome, env);
                self.narrow(right, outcome, env);
            }
            (
                TermKind::Binary(
                    Operator::Compare(how @ (Comparison::Equal | Comparison::NotEqual)),
                    left,
                    right,
                ),
                _,
            ) => {
                let (subject, value) = match (&left.kind, &right.kind) {
                    (_, TermKind::Literal(value)) => (left, value),
                    (TermKind::Literal(value), _) => (right, value),
                    _ => return,
                };
                let subject = self.text(subject.span);
                let is_equal = outcome == (*how == Comparison::Equal);
                // An item of `items(step)` that passed has its outputs.
                if let Some(item) = subject
                    .strip_suffix(".status")
                    .filter(|_| is_equal && value == "passed")
                {
                    env.facts.push(Fact::Present(format!("{item}.outputs")));
                }
                if is_equal != value.is_null() {
                    env.facts.push(Fact::Present(subject.to_owned()));
                } else if subject == "ended" {
                    env.facts
                        .push(Fact::NotEnded(value.as_str().map(str::to_owned)));
                }
            }
            _ => {}
        }
    }

    pub(super) fn binary(
        &mut self,
        operator: Operator,
        left: &Term,
        right: &Term,
        env: &mut Env,
    ) -> Typed {
        let kind = match operator {
            Operator::And | Operator::Or => {
                let is_and = matches!(operator, Operator::And);
                let first = Box::new(self.expect_condition(left, env));
                let second = Box::new(self.with_narrowing(left, is_and, env, |this, env| {
                    this.expect_condition(right, env)
                }));
                if is_and {
                    ExprKind::And(first, second)
                } else {
                    ExprKind::Or(first, second)
                }
            }
            Operator::Coalesce => {
                let (mut first, ty) = self.infer_value(left, env);
                let (second, fallback) = self.infer_value(right, env);
                allow_missing(&mut first);
                let Some(ty) = ty.required().unify(&fallback) else {
                    self.mismatch(
                        right.span,
                        &fallback,
                        &format!("`{}`", ty.required()),
                        false,
                    );
                    return None;
                };
                return Some((ExprKind::Coalesce(Box::new(first), Box::new(second)), ty));
            }
            Operator::Matches => {
                let text = self.expect(left, &Type::String, env);
                let pattern = self.expect(right, &Type::String, env);
                if let ExprKind::Literal(Value::String(written)) = &pattern.kind
                    && let Err(error) = regex_syntax::parse(written)
                {
                    let error = error.to_string();
                    let cause = error.rsplit("error: ").next().unwrap_or_default();
                    self.report.add(
                        Code::InvalidValue,
                        right.span,
                        format!("this is not a regular expression: {cause}"),
                    );
                }
                ExprKind::Matches {
                    text: Box::new(text),
                    pattern: Box::new(pattern),
                }
            }
            Operator::Arithmetic(operator) => return self.arithmetic(operator, left, right, env),
            Operator::Compare(how) => self.compare(how, left, right, env),
        };
        Some((kind, Type::Bool))
    }

    fn compare(&mut self, how: Comparison, left: &Term, right: &Term, env: &mut Env) -> ExprKind {
        let (mut first, first_type) = self.infer_value(left, env);
        let (mut second, second_type) = self.infer_value(right, env);
        let is_equality = matches!(how, Comparison::Equal | Comparison::NotEqual);
        let is_text = |ty: &Type| ty.is_assignable_to(&Type::String);
        let are_comparable = |a: &Type, b: &Type| match (how, b.item()) {
            (Comparison::Equal | Comparison::NotEqual, _) => a.unify(b).is_some(),
            (Comparison::In, Some(item)) => a.unify(item).is_some(),
            (Comparison::In, None) => is_text(a) && is_text(b),
            _ => [Type::Number, Type::Duration]
                .iter()
                .any(|ty| a.is_assignable_to(ty) && b.is_assignable_to(ty)),
        };
        if !are_comparable(first_type.required(), second_type.required()) {
            let hint = if is_text(&first_type) != is_text(&second_type) && how != Comparison::In {
                "read a number from text with `int(…)` or `number(…)`"
            } else {
                "`<` and `>` take numbers or durations, and `in` takes a list or a string"
            };
            self.report
                .add(
                    Code::WrongType,
                    left.span.to(right.span),
                    format!("`{first_type}` cannot be compared so with `{second_type}`"),
                )
                .hint(hint);
        } else if !are_comparable(&first_type, &second_type) {
            let (span, ty) = if second_type.is_optional() {
                (right.span, &second_type)
            } else {
                (left.span, &first_type)
            };
            self.mismatch(span, ty, "a value", true);
        }
        for (expr, ty, other) in [
            (&mut first, &first_type, right),
            (&mut second, &second_type, left),
        ] {
            let written = match &other.kind {
                TermKind::List(items) if how == Comparison::In => items.as_slice(),
                _ if is_equality => std::slice::from_ref(other),
                _ => &[],
            };
            for term in written {
                match (&term.kind, ty.required()) {
                    (TermKind::Literal(Value::Null), _) => allow_missing(expr),
                    (TermKind::Literal(Value::String(choice)), Type::OneOf(choices))
                        if !choices.contains(choice) =>
                    {
                        let message = format!("this value is never \"{choice}\"");
                        let hint = if choices.is_empty() {
                            "no step has an `end when`".to_owned()
                        } else {
                            format!("it is one of: {}", join_names(choices))
                        };
                        self.report
                            .add(Code::WrongType, term.span, message)
                            .hint(hint)
                            .suggest(choice, choices);
                    }
                    _ => {}
                }
            }
        }
        if let Some(durations) = Durations::of(&[&first_type, &second_type]) {
            first = durations.in_millis(first);
            second = durations.in_millis(second);
        }
        ExprKind::Compare(how, Box::new(first), Box::new(second))
    }
}

/// Before `??` and beside `null`, a missing field or item is null and not an error.
fn allow_missing(expr: &mut Expr) {
    match &mut expr.kind {
        ExprKind::Field { of, optional, .. } => {
            *optional = true;
            allow_missing(of);
        }
        ExprKind::Apply(Function::Index { optional }, arguments) => {
            *optional = true;
            allow_missing(&mut arguments[0]);
        }
        _ => {}
    }
}
