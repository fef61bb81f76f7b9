//! `+ - * / %`. Durations are strings when the skill runs, so their arithmetic is rewritten to milliseconds here.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{Checker, expr::Typed, names::Env};
use crate::{Arithmetic, Code, Expr, ExprKind, Function, Span, Type, syntax::Term};

impl Checker<'_> {
    pub(super) fn arithmetic(
        &mut self,
        operator: Arithmetic,
        left: &Term,
        right: &Term,
        env: &mut Env,
    ) -> Typed {
        let (first, first_type) = self.present_value(left, env);
        let (second, second_type) = self.present_value(right, env);
        let span = left.span.to(right.span);
        let Some((a, b, result)) =
            signature(operator, first_type.required(), second_type.required())
        else {
            let message = format!(
                "`{first_type} {} {second_type}` has no meaning",
                operator.symbol()
            );
            let hint = match [&first_type, &second_type].contains(&&Type::String) {
                true => {
                    "read a number with `int(…)` or `number(…)`, or put a value in a string with `{{…}}`"
                }
                false => {
                    "numbers and durations can be computed with, and `+` also joins two lists or two strings"
                }
            };
            self.report.add(Code::WrongType, span, message).hint(hint);
            return None;
        };
        let arguments = vec![as_number(first, &a), as_number(second, &b)];
        let kind = ExprKind::Apply(Function::Arithmetic(operator), arguments);
        Some(from_number(kind, span, result))
    }

    pub(super) fn negation(&mut self, operand: &Term, span: Span, env: &mut Env) -> Typed {
        let (expr, ty) = self.present_value(operand, env);
        let ty = ty.required().clone();
        if !ty.is_assignable_to(&Type::Number) && ty != Type::Duration {
            self.mismatch(operand.span, &ty, "a number or a duration", false);
            return None;
        }
        let zero = Expr::literal(0, span);
        let subtract = Function::Arithmetic(Arithmetic::Subtract);
        Some(from_number(
            ExprKind::Apply(subtract, vec![zero, as_number(expr, &ty)]),
            span,
            ty,
        ))
    }
}

/// The types that the operands are taken as, and that of the result.
fn signature(operator: Arithmetic, left: &Type, right: &Type) -> Option<(Type, Type, Type)> {
    use Arithmetic::*;
    use Type::{Duration, Int, Json, List, Never, Number};
    let both_are = |ty: &Type| left.is_assignable_to(ty) && right.is_assignable_to(ty);
    let is_number = |ty: &Type| ty.is_assignable_to(&Number);
    let result = match (operator, left, right) {
        (_, Never, _) | (_, _, Never) => Never,
        (Multiply | Divide, Duration, _) if is_number(right) => {
            return Some((Duration, Number, Duration));
        }
        (Multiply, _, Duration) if is_number(left) => return Some((Number, Duration, Duration)),
        (Divide, Duration, Duration) => return Some((Duration, Duration, Number)),
        (Add | Subtract | Remainder, Duration, _) | (Add | Subtract | Remainder, _, Duration) => {
            return both_are(&Duration).then_some((Duration, Duration, Duration));
        }
        (Add, Json, Json) => Json,
        (Add | Subtract | Multiply | Remainder, Int, Int) => Int,
        _ if both_are(&Number) => Number,
        (Add, ..) if both_are(&Type::String) => Type::String,
        (Add, List(_), _) | (Add, _, List(_)) => left.unify(right)?,
        _ => return None,
    };
    Some((Json, Json, result))
}

/// Where values hold durations: null for the value itself or a list's items, and for records the fields that do.
pub(super) struct Durations(Value);

impl Durations {
    /// In values of any of these types.
    pub fn of(types: &[&Type]) -> Option<Self> {
        let mut fields = BTreeMap::<_, Vec<_>>::new();
        for mut ty in types.iter().map(|ty| ty.required()) {
            while let Type::List(item) = ty {
                ty = item.required();
            }
            match ty {
                Type::Duration => return Some(Self(Value::Null)),
                Type::Record(record) => {
                    for (name, ty) in record {
                        fields.entry(name).or_default().push(ty);
                    }
                }
                _ => {}
            }
        }
        let holding: Map<_, _> = fields
            .into_iter()
            .filter_map(|(name, types)| Some((name.clone(), Self::of(&types)?.0)))
            .collect();
        (!holding.is_empty()).then(|| Self(holding.into()))
    }

    /// The expression with each duration as a number of milliseconds.
    pub fn in_millis(&self, expr: Expr) -> Expr {
        Expr {
            span: expr.span,
            kind: self.convert(Function::ToMillis, expr),
        }
    }

    /// Undoes [`Self::in_millis`].
    pub fn restored(&self, kind: ExprKind, span: Span) -> ExprKind {
        self.convert(Function::FromMillis, Expr { kind, span })
    }

    fn convert(&self, function: Function, expr: Expr) -> ExprKind {
        let fields = self
            .0
            .is_object()
            .then(|| Expr::literal(self.0.clone(), expr.span));
        ExprKind::Apply(function, [expr].into_iter().chain(fields).collect())
    }
}

/// The operand in milliseconds if it is a duration, and otherwise as it is.
fn as_number(expr: Expr, ty: &Type) -> Expr {
    match ty {
        Type::Duration => Durations(Value::Null).in_millis(expr),
        _ => expr,
    }
}

/// Undoes [`as_number`] for a result.
fn from_number(kind: ExprKind, span: Span, ty: Type) -> (ExprKind, Type) {
    match ty {
        Type::Duration => (Durations(Value::Null).restored(kind, span), ty),
        _ => (kind, ty),
    }
}
