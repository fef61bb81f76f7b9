//! Gives each expression its type and its checked form.

use serde_json::Value;

use super::{
    Checker,
    names::{Env, Fact},
};
use crate::{
    Check, Code, Command, Expr, ExprKind, Function, Piece, Span, Type, parse_duration,
    shell::{leaves_quote_open, place_slots},
    syntax::{Interpolated, Name, Term, TermKind},
};

/// An expression's form and type. None once it has been reported.
pub(super) type Typed = Option<(ExprKind, Type)>;

impl Checker<'_> {
    pub(super) fn infer(&mut self, term: &Term, env: &mut Env) -> (Expr, Type) {
        let (kind, mut ty) = self
            .descend(term.span, |this| this.infer_kind(term, env))
            .unwrap_or((ExprKind::Literal(Value::Null), Type::Never));
        if ty.is_optional()
            && env
                .facts
                .contains(&Fact::Present(self.text(term.span).to_owned()))
        {
            ty = ty.required().clone();
        }
        (
            Expr {
                kind,
                span: term.span,
            },
            ty,
        )
    }

    pub(super) fn expect(&mut self, term: &Term, wanted: &Type, env: &mut Env) -> Expr {
        if let Some(value) = term.constant().filter(|_| *wanted != Type::Command) {
            return Expr::literal(self.admit(value, wanted, term.span), term.span);
        }
        let (expr, ty) = self.infer(term, env);
        if ty == Type::Command && *wanted.required() == Type::Bool {
            let not = |expr| Expr {
                kind: ExprKind::Not(Box::new(expr)),
                span: term.span,
            };
            return not(not(expr));
        }
        if !ty.is_assignable_to(wanted) {
            self.mismatch(
                term.span,
                &ty,
                &format!("`{wanted}`"),
                ty.required().is_assignable_to(wanted),
            );
        }
        if wanted.is_optional() || *wanted == Type::Json {
            return expr;
        }
        self.not_null(expr, &ty, false)
    }

    /// Only when the skill runs does it show whether JSON is null, which would pass for an empty text or list.
    /// `in_items` says that a list's items are used as words.
    pub(super) fn not_null(&self, expr: Expr, ty: &Type, in_items: bool) -> Expr {
        let used = ty.item().filter(|_| in_items).unwrap_or(ty);
        if *used != Type::Json {
            return expr;
        }
        let span = expr.span;
        let written = Expr::literal(self.text(span), span);
        let kind = ExprKind::Apply(Function::Present { in_items }, vec![expr, written]);
        Expr { kind, span }
    }

    pub(super) fn admit(&mut self, value: Value, wanted: &Type, span: Span) -> Value {
        let written = value.as_str().unwrap_or_default().to_owned();
        wanted.admit(value).unwrap_or_else(|mismatch| {
            let choices = if let Type::OneOf(choices) = wanted.required() {
                choices.as_slice()
            } else {
                &[]
            };
            self.report
                .add(Code::WrongType, span, mismatch.to_string())
                .suggest(&written, choices);
            Value::Null
        })
    }

    /// `is_only_optional` says that the type would do without its `?`.
    pub(super) fn mismatch(
        &mut self,
        span: Span,
        found: &Type,
        wanted: &str,
        is_only_optional: bool,
    ) {
        if is_only_optional && *found.required() != Type::Never {
            let message = format!(
                "`{}` may be missing here: its type is `{found}`",
                self.text(span)
            );
            self.report.add(Code::MaybeMissing, span, message);
            return;
        }
        let added = self.report.add(
            Code::WrongType,
            span,
            format!("expected {wanted}, but this is `{found}`"),
        );
        match found {
            Type::Command => {
                added.hint("read a part of it: `.stdout`, `.lines`, `.json` or `.status`")
            }
            Type::String if wanted.contains("command") => {
                added.hint("a command goes between backticks; text needs a comparison")
            }
            _ => added,
        };
    }

    /// A bool, or a command, which is true when it exits with 0.
    pub(super) fn expect_condition(&mut self, term: &Term, env: &mut Env) -> Expr {
        let (expr, ty) = self.infer(term, env);
        if !ty.is_assignable_to(&Type::Bool) && ty != Type::Command {
            self.mismatch(
                term.span,
                &ty,
                "a `bool` or a command",
                *ty.required() == Type::Bool,
            );
        }
        expr
    }

    pub(super) fn condition(
        &mut self,
        test: &Term,
        message: Option<&Term>,
        env: &mut Env,
    ) -> Check {
        let expr = self.expect_condition(test, env);
        let message = message.map(|message| {
            self.with_narrowing(test, false, env, |this, env| {
                this.expect(message, &Type::String, env)
            })
        });
        Check {
            expr,
            text: self.text(test.span).to_owned(),
            message,
            throughout: None,
        }
    }

    fn infer_kind(&mut self, term: &Term, env: &mut Env) -> Typed {
        Some(match &term.kind {
            TermKind::Literal(value) => (ExprKind::Literal(value.clone()), Type::of_literal(value)),
            TermKind::Text(parts) => (self.text_with_values(parts, term.span, env), Type::String),
            TermKind::Command(parts) => (self.command(parts, term.span, env)?, Type::Command),
            TermKind::List(items) => self.list(items, env)?,
            TermKind::Record(entries) => {
                let mut fields = indexmap::IndexMap::new();
                for (name, value) in entries {
                    if fields
                        .insert(name.text.clone(), self.infer_value(value, env))
                        .is_some()
                    {
                        self.duplicate("field", name);
                    }
                }
                let (values, types) = fields
                    .into_iter()
                    .map(|(name, (expr, ty))| ((name.clone(), expr), (name, ty)))
                    .unzip();
                (ExprKind::Record(values), Type::Record(types))
            }
            TermKind::Name(word)
                if parse_duration(word).is_some() && self.find_value(word, env).is_none() =>
            {
                (ExprKind::Literal(word.as_str().into()), Type::Duration)
            }
            TermKind::Negate(operand) => self.negation(operand, term.span, env)?,
            TermKind::Index(base, key) => self.index(base, key, env)?,
            TermKind::Comprehension(written) => self.comprehension(written, env)?,
            TermKind::If(parts) => self.conditional(parts, env)?,
            TermKind::Stdin(command, arguments) => {
                let input = self.bind("stdin", &[("text", false)], arguments, term.span)[0]?;
                let kind = ExprKind::Stdin {
                    command: Box::new(self.expect(command, &Type::Command, env)),
                    input: Box::new(self.expect(input, &Type::String, env)),
                };
                (kind, Type::Command)
            }
            TermKind::Name(text) => {
                let (var, ty) = self.value(
                    &Name {
                        text: text.clone(),
                        span: term.span,
                    },
                    env,
                )?;
                (ExprKind::Var(var), ty)
            }
            TermKind::Field(base, name) => self.field(base, name, env)?,
            TermKind::Call {
                namespace,
                name,
                arguments,
            } => self.call(namespace.as_ref(), name, arguments, term.span, env)?,
            TermKind::Not(inner) => (
                ExprKind::Not(Box::new(self.expect_condition(inner, env))),
                Type::Bool,
            ),
            TermKind::Binary(operator, left, right) => self.binary(*operator, left, right, env)?,
        })
    }

    /// Anything but a command.
    pub(super) fn infer_value(&mut self, term: &Term, env: &mut Env) -> (Expr, Type) {
        let (expr, ty) = self.infer(term, env);
        if ty == Type::Command {
            self.mismatch(term.span, &ty, "a value", false);
            return (expr, Type::Never);
        }
        (expr, ty)
    }

    /// Data that is not optional. Between `{{` and `}}`, an empty word for a missing one could change a command's meaning.
    pub(super) fn present_value(&mut self, term: &Term, env: &mut Env) -> (Expr, Type) {
        let (expr, ty) = self.infer_value(term, env);
        if ty.is_optional() {
            self.mismatch(term.span, &ty, "a value", true);
        }
        (expr, ty)
    }

    fn slot(&mut self, term: &Term, is_in_command: bool, env: &mut Env) -> Expr {
        let (expr, ty) = self.present_value(term, env);
        self.not_null(expr, &ty, is_in_command)
    }

    fn conditional(&mut self, [test, then, otherwise]: &[Term; 3], env: &mut Env) -> Typed {
        let checked = self.expect_condition(test, env);
        let (first, first_type) =
            self.with_narrowing(test, true, env, |this, env| this.infer(then, env));
        let (second, second_type) =
            self.with_narrowing(test, false, env, |this, env| this.infer(otherwise, env));
        let is_condition = |ty: &Type| matches!(ty, Type::Bool | Type::Command);
        let mixed = (is_condition(&first_type) && is_condition(&second_type)).then_some(Type::Bool);
        let Some(ty) = first_type.unify(&second_type).or(mixed) else {
            self.mismatch(
                otherwise.span,
                &second_type,
                &format!("`{first_type}` like the other branch"),
                false,
            );
            return None;
        };
        let kind = ExprKind::If {
            test: Box::new(checked),
            then: Box::new(first),
            otherwise: Box::new(second),
        };
        Some((kind, ty))
    }

    fn text_with_values(&mut self, parts: &Interpolated, span: Span, env: &mut Env) -> ExprKind {
        let mut joined = Vec::new();
        for (index, text) in parts.texts.iter().enumerate() {
            joined.extend((!text.is_empty()).then(|| Expr::literal(text.as_str(), span)));
            joined.extend(
                parts
                    .slots
                    .get(index)
                    .map(|slot| self.slot(slot, false, env)),
            );
        }
        ExprKind::Text(joined)
    }

    fn command(&mut self, parts: &Interpolated, span: Span, env: &mut Env) -> Option<ExprKind> {
        let values: Vec<_> = parts
            .slots
            .iter()
            .map(|slot| self.slot(slot, true, env))
            .collect();
        if leaves_quote_open(&parts.texts) {
            self.report
                .add(
                    Code::Syntax,
                    span,
                    "a quote in this command is never closed",
                )
                .hint("close it, or put a backslash before it");
            return None;
        }
        let mut texts = parts.texts.clone();
        let quotings = place_slots(&mut texts)
            .map_err(|slot| {
                self.report.add(
                    Code::UnsafeValue,
                    parts.slots[slot.index].span,
                    slot.to_string(),
                )
            })
            .ok()?;
        let mut slots = values
            .into_iter()
            .zip(quotings)
            .map(|(value, quoting)| Piece::Slot(value, quoting));
        let pieces = texts.into_iter().flat_map(|text| {
            [
                (!text.is_empty()).then_some(Piece::Shell(text)),
                slots.next(),
            ]
        });
        Some(ExprKind::Command(Command {
            pieces: pieces.flatten().collect(),
        }))
    }

    fn list(&mut self, items: &[Term], env: &mut Env) -> Typed {
        let mut exprs = Vec::new();
        let mut common = Type::Never;
        for item in items {
            let (expr, ty) = self.infer_value(item, env);
            match common.unify(&ty) {
                Some(both) => common = both,
                None => self.mismatch(
                    item.span,
                    &ty,
                    &format!("`{common}` like the items before it"),
                    false,
                ),
            }
            exprs.push(expr);
        }
        Some((ExprKind::List(exprs), common.list()))
    }
}
