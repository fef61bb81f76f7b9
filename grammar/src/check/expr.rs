//! Gives each expression its type and its checked form.

use serde_json::Value;

use super::{
    Checker,
    names::{Env, Fact, listed},
};
use crate::{
    Check, Code, Command, CommandPart, Comparison, Expr, ExprKind, Piece, Span, Type,
    shell::place_slots,
    syntax::{Interpolated, Name, Operator, Term, TermKind},
};

/// An expression's form and type. None once it has been reported.
pub(super) type Typed = Option<(ExprKind, Type)>;

pub(crate) const COMMAND_PARTS: [(&str, CommandPart); 5] = [
    ("stdout", CommandPart::Stdout),
    ("lines", CommandPart::Lines),
    ("json", CommandPart::Json),
    ("status", CommandPart::Status),
    ("output", CommandPart::Output),
];

impl Checker<'_> {
    pub(super) fn infer(&mut self, term: &Term, env: &mut Env) -> (Expr, Type) {
        let (kind, mut ty) = self.typed(term, env).unwrap_or((ExprKind::Literal(Value::Null), Type::Never));
        if ty.is_optional() && env.facts.contains(&Fact::Present(self.text(term.span).to_owned())) {
            ty = ty.required().clone();
        }
        (Expr { kind, span: term.span }, ty)
    }

    pub(super) fn expect(&mut self, term: &Term, wanted: &Type, env: &mut Env) -> Expr {
        if let Some(value) = term.constant().filter(|_| *wanted != Type::Command) {
            return Expr { kind: ExprKind::Literal(self.admit(value, wanted, term.span)), span: term.span };
        }
        let (expr, ty) = self.infer(term, env);
        if ty == Type::Command && *wanted.required() == Type::Bool {
            let not = |expr| Expr { kind: ExprKind::Not(Box::new(expr)), span: term.span };
            return not(not(expr));
        }
        if !ty.fits(wanted) {
            self.mismatch(term.span, &ty, &format!("`{wanted}`"), ty.required().fits(wanted));
        }
        expr
    }

    pub(super) fn admit(&mut self, value: Value, wanted: &Type, span: Span) -> Value {
        let written = value.as_str().unwrap_or_default().to_owned();
        wanted.admit(value).unwrap_or_else(|mismatch| {
            let choices = if let Type::OneOf(choices) = wanted.required() { choices.as_slice() } else { &[] };
            self.report.add(Code::WrongType, span, mismatch.to_string()).suggest(&written, choices);
            Value::Null
        })
    }

    /// `is_only_optional` says that the type would do without its `?`.
    pub(super) fn mismatch(&mut self, span: Span, found: &Type, wanted: &str, is_only_optional: bool) {
        if is_only_optional && *found.required() != Type::Never {
            let message = format!("`{}` may be missing here: its type is `{found}`", self.text(span));
            self.report.add(Code::MaybeMissing, span, message);
            return;
        }
        let added =
            self.report.add(Code::WrongType, span, format!("expected {wanted}, but this is `{found}`"));
        match found {
            Type::Command => added.hint("read a part of it: `.stdout`, `.lines`, `.json` or `.status`"),
            Type::String if wanted.contains("command") => {
                added.hint("a command goes between backticks; text needs a comparison")
            }
            _ => added,
        };
    }

    /// A bool, or a command, which is true when it exits with 0.
    fn truth(&mut self, term: &Term, env: &mut Env) -> Expr {
        let (expr, ty) = self.infer(term, env);
        if !ty.fits(&Type::Bool) && ty != Type::Command {
            self.mismatch(term.span, &ty, "a `bool` or a command", *ty.required() == Type::Bool);
        }
        expr
    }

    pub(super) fn condition(&mut self, test: &Term, message: Option<&Term>, env: &mut Env) -> Check {
        let expr = self.truth(test, env);
        let message = message.map(|message| {
            self.assuming(test, false, env, |this, env| this.expect(message, &Type::String, env))
        });
        Check { expr, text: self.text(test.span).to_owned(), message }
    }

    /// Checks something that is evaluated only if `test` came out as `outcome`.
    pub(super) fn assuming<T>(
        &mut self,
        test: &Term,
        outcome: bool,
        env: &mut Env,
        check: impl FnOnce(&mut Self, &mut Env) -> T,
    ) -> T {
        let known = env.facts.len();
        self.learn(test, outcome, env);
        let checked = check(self, env);
        env.facts.truncate(known);
        checked
    }

    pub(super) fn learn(&self, test: &Term, outcome: bool, env: &mut Env) {
        match (&test.kind, outcome) {
            (TermKind::Not(inner), _) => self.learn(inner, !outcome, env),
            (TermKind::Binary(Operator::And, left, right), true)
            | (TermKind::Binary(Operator::Or, left, right), false) => {
                self.learn(left, outcome, env);
                self.learn(right, outcome, env);
            }
            (
                TermKind::Binary(
                    Operator::Compare(how @ (Comparison::Equal | Comparison::NotEqual)),
                    left,
                    right,
                ),
                _,
            ) => {
                let ((TermKind::Literal(value), _, subject, _) | (_, TermKind::Literal(value), _, subject)) =
                    (&right.kind, &left.kind, left, right)
                else {
                    return;
                };
                let (subject, is_equal) = (self.text(subject.span), outcome == (*how == Comparison::Equal));
                if is_equal != value.is_null() {
                    env.facts.push(Fact::Present(subject.to_owned()));
                } else if subject == "ended" {
                    env.facts.push(Fact::NotEnded(value.as_str().map(str::to_owned)));
                }
            }
            _ => {}
        }
    }

    fn typed(&mut self, term: &Term, env: &mut Env) -> Typed {
        Some(match &term.kind {
            TermKind::Literal(value) => (ExprKind::Literal(value.clone()), Type::of_literal(value)),
            TermKind::Text(parts) => (self.text_with_values(parts, term.span, env), Type::String),
            TermKind::Command(parts) => (self.command(parts, env)?, Type::Command),
            TermKind::List(items) => self.list(items, env)?,
            TermKind::Record(entries) => {
                let mut fields = indexmap::IndexMap::new();
                for (name, value) in entries {
                    if fields.insert(name.text.clone(), self.data(value, env)).is_some() {
                        self.duplicate("field", name);
                    }
                }
                let (values, types) =
                    fields.into_iter().map(|(name, (expr, ty))| ((name.clone(), expr), (name, ty))).unzip();
                (ExprKind::Record(values), Type::Record(types))
            }
            TermKind::Name(text) => {
                let (var, ty) = self.value(&Name { text: text.clone(), span: term.span }, env)?;
                (ExprKind::Var(var), ty)
            }
            TermKind::Field(base, name) => self.field(base, name, env)?,
            TermKind::Call { namespace, name, arguments } => {
                self.call(namespace.as_ref(), name, arguments, term.span, env)?
            }
            TermKind::Not(inner) => (ExprKind::Not(Box::new(self.truth(inner, env))), Type::Bool),
            TermKind::Binary(operator, left, right) => self.binary(*operator, left, right, env)?,
        })
    }

    /// Anything but a command.
    fn data(&mut self, term: &Term, env: &mut Env) -> (Expr, Type) {
        let (expr, ty) = self.infer(term, env);
        if ty == Type::Command {
            self.mismatch(term.span, &ty, "a value", false);
            return (expr, Type::Never);
        }
        (expr, ty)
    }

    /// What goes between `{{` and `}}`. An empty word in the place of a missing one could change a command's meaning.
    fn inserted(&mut self, term: &Term, env: &mut Env) -> Expr {
        let (expr, ty) = self.data(term, env);
        if ty.is_optional() {
            self.mismatch(term.span, &ty, "a value", true);
        }
        expr
    }

    fn text_with_values(&mut self, parts: &Interpolated, span: Span, env: &mut Env) -> ExprKind {
        let mut joined = Vec::new();
        for (index, text) in parts.texts.iter().enumerate() {
            joined.extend(
                (!text.is_empty()).then(|| Expr { kind: ExprKind::Literal(text.as_str().into()), span }),
            );
            joined.extend(parts.slots.get(index).map(|slot| self.inserted(slot, env)));
        }
        ExprKind::Text(joined)
    }

    fn command(&mut self, parts: &Interpolated, env: &mut Env) -> Option<ExprKind> {
        let values: Vec<_> = parts.slots.iter().map(|slot| self.inserted(slot, env)).collect();
        let mut texts = parts.texts.clone();
        let quotings = place_slots(&mut texts)
            .map_err(|slot| {
                self.report.add(Code::UnsafeValue, parts.slots[slot.index].span, slot.to_string())
            })
            .ok()?;
        let mut slots = values.into_iter().zip(quotings).map(|(value, quoting)| Piece::Slot(value, quoting));
        let pieces = texts
            .into_iter()
            .flat_map(|text| [(!text.is_empty()).then_some(Piece::Shell(text)), slots.next()]);
        Some(ExprKind::Command(Command { pieces: pieces.flatten().collect() }))
    }

    fn list(&mut self, items: &[Term], env: &mut Env) -> Typed {
        let (mut exprs, mut common) = (Vec::new(), Type::Never);
        for item in items {
            let (expr, ty) = self.data(item, env);
            match common.either(&ty) {
                Some(both) => common = both,
                None => self.mismatch(item.span, &ty, &format!("`{common}` like the items before it"), false),
            }
            exprs.push(expr);
        }
        Some((ExprKind::List(exprs), common.list()))
    }

    fn field(&mut self, base: &Term, name: &Name, env: &mut Env) -> Typed {
        if let TermKind::Name(id) = &base.kind {
            if let Some(step) = self.step_before_dot(id, env) {
                let (var, ty) = self.output(step, base.span, name, env)?;
                return Some((ExprKind::Var(var), ty));
            }
            if self.find_value(id, env).is_none() && self.function_names(id).contains(&name.text) {
                let call = format!("{id}.{}", name.text);
                self.report
                    .add(Code::WrongType, base.span.to(name.span), format!("`{call}` is a function"))
                    .hint(format!("call it: `{call}()`"));
                return None;
            }
        }
        let (of, ty) = self.infer(base, env);
        if ty == Type::Command {
            let Some((_, part)) = COMMAND_PARTS.into_iter().find(|(known, _)| *known == name.text) else {
                let parts = COMMAND_PARTS.map(|(known, _)| known);
                self.report
                    .add(Code::UnknownName, name.span, format!("a command has no `.{}`", name.text))
                    .hint(format!("it has: {}", listed(parts)));
                return None;
            };
            return Some((ExprKind::Read { command: Box::new(of), part }, part_type(part)));
        }
        let field = self.field_type(&ty, name)?;
        Some((
            ExprKind::Field { of: Box::new(of), name: name.text.clone(), optional: field.is_optional() },
            field,
        ))
    }

    pub(super) fn field_type(&mut self, base: &Type, name: &Name) -> Option<Type> {
        let field = match base.required() {
            Type::Never => return None,
            Type::Json => Some(&Type::Json),
            other => other.field(&name.text),
        };
        let Some(field) = field.cloned() else {
            let hint = if matches!(name.text.as_str(), "len" | "length" | "size" | "count") {
                "write `len(…)`"
            } else {
                "only records, JSON and commands have fields"
            };
            let fields = base.required().fields().iter().map(|(field, _)| field);
            let hint = if fields.len() > 0 {
                format!("it has: {}", listed(fields.clone()))
            } else {
                hint.to_owned()
            };
            self.report
                .add(Code::UnknownName, name.span, format!("`{base}` has no field `{}`", name.text))
                .hint(hint)
                .suggest(&name.text, fields);
            return None;
        };
        Some(if base.is_optional() { field.optional() } else { field })
    }

    fn binary(&mut self, operator: Operator, left: &Term, right: &Term, env: &mut Env) -> Typed {
        let kind = match operator {
            Operator::And | Operator::Or => {
                let is_and = matches!(operator, Operator::And);
                let first = Box::new(self.truth(left, env));
                let second = Box::new(self.assuming(left, is_and, env, |this, env| this.truth(right, env)));
                if is_and { ExprKind::And(first, second) } else { ExprKind::Or(first, second) }
            }
            Operator::Coalesce => {
                let ((mut first, ty), (second, fallback)) = (self.data(left, env), self.data(right, env));
                allow_missing(&mut first);
                let Some(ty) = ty.required().either(&fallback) else {
                    self.mismatch(right.span, &fallback, &format!("`{}`", ty.required()), false);
                    return None;
                };
                return Some((ExprKind::Coalesce(Box::new(first), Box::new(second)), ty));
            }
            Operator::Matches => {
                let (text, pattern) =
                    (self.expect(left, &Type::String, env), self.expect(right, &Type::String, env));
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
                ExprKind::Matches { text: Box::new(text), pattern: Box::new(pattern) }
            }
            Operator::Compare(how) => self.compare(how, left, right, env),
        };
        Some((kind, Type::Bool))
    }

    fn compare(&mut self, how: Comparison, left: &Term, right: &Term, env: &mut Env) -> ExprKind {
        let ((mut first, first_type), (mut second, second_type)) =
            (self.data(left, env), self.data(right, env));
        let is_equality = matches!(how, Comparison::Equal | Comparison::NotEqual);
        let is_text = |ty: &Type| ty.fits(&Type::String);
        let are_comparable = |a: &Type, b: &Type| match (how, b.item()) {
            (Comparison::Equal | Comparison::NotEqual, _) => a.either(b).is_some(),
            (Comparison::In, Some(item)) => a.either(item).is_some(),
            (Comparison::In, None) => is_text(a) && is_text(b),
            _ => a.fits(&Type::Number) && b.fits(&Type::Number),
        };
        if !are_comparable(first_type.required(), second_type.required()) {
            let hint = match is_text(&first_type) != is_text(&second_type) && how != Comparison::In {
                true => "read a number that a command prints with `.json`",
                false => "`<` and `>` take numbers, and `in` takes a list or a string",
            };
            self.report
                .add(
                    Code::WrongType,
                    left.span.to(right.span),
                    format!("`{first_type}` cannot be compared so with `{second_type}`"),
                )
                .hint(hint);
        } else if !are_comparable(&first_type, &second_type) {
            let (span, ty) =
                if second_type.is_optional() { (right.span, &second_type) } else { (left.span, &first_type) };
            self.mismatch(span, ty, "a value", true);
        }
        for (expr, ty, other) in [(&mut first, &first_type, right), (&mut second, &second_type, left)] {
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
                            format!("it is one of: {}", listed(choices))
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
        ExprKind::Compare(how, Box::new(first), Box::new(second))
    }
}

pub(crate) fn part_type(part: CommandPart) -> Type {
    match part {
        CommandPart::Status => Type::Int,
        CommandPart::Output | CommandPart::Stdout => Type::String,
        CommandPart::Lines => Type::String.list(),
        CommandPart::Json => Type::Json,
    }
}

/// Before `??` and beside `null`, a field that JSON lacks is null and not an error.
fn allow_missing(mut expr: &mut Expr) {
    while let ExprKind::Field { of, optional, .. } = &mut expr.kind {
        *optional = true;
        expr = of;
    }
}
