//! What follows a dot: a step's output, a part of a command, or a field.

use super::{
    Checker,
    expr::Typed,
    names::{Binding, Env, join_names},
};
use crate::{
    Code, CommandPart, ExprKind, Type,
    syntax::{Name, Term, TermKind},
};

pub(super) const COMMAND_PARTS: [(&str, CommandPart); 5] = [
    ("stdout", CommandPart::Stdout),
    ("lines", CommandPart::Lines),
    ("json", CommandPart::Json),
    ("status", CommandPart::Status),
    ("output", CommandPart::Output),
];

impl Checker<'_> {
    pub(super) fn field(&mut self, base: &Term, name: &Name, env: &mut Env) -> Typed {
        if let TermKind::Name(id) = &base.kind {
            if let Some(step) = self.step_before_dot(id, env) {
                let (var, ty) = self.output(step, base.span, name, env)?;
                return Some((ExprKind::Var(var), ty));
            }
            if self.find_value(id, env).is_none() && self.function_names(id).contains(&name.text) {
                let call = format!("{id}.{}", name.text);
                self.report
                    .add(
                        Code::WrongType,
                        base.span.to(name.span),
                        format!("`{call}` is a function"),
                    )
                    .hint(format!("call it: `{call}()`"));
                return None;
            }
        }
        let (of, ty) = self.infer(base, env);
        if ty == Type::Command {
            let Some((_, part)) = COMMAND_PARTS
                .into_iter()
                .find(|(known, _)| *known == name.text)
            else {
                let parts = COMMAND_PARTS.map(|(known, _)| known);
                self.report
                    .add(
                        Code::UnknownName,
                        name.span,
                        format!("a command has no `.{}`", name.text),
                    )
                    .hint(format!("it has: {}", join_names(parts)));
                return None;
            };
            self.index_value(name.span, &name.text, &Binding::unplaced(part_type(part)));
            return Some((
                ExprKind::Read {
                    command: Box::new(of),
                    part,
                },
                part_type(part),
            ));
        }
        let field = self.field_type(&ty, name)?;
        Some((
            ExprKind::Field {
                of: Box::new(of),
                name: name.text.clone(),
                optional: field.is_optional(),
            },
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
                format!("it has: {}", join_names(fields.clone()))
            } else {
                hint.to_owned()
            };
            self.report
                .add(
                    Code::UnknownName,
                    name.span,
                    format!("`{base}` has no field `{}`", name.text),
                )
                .hint(hint)
                .suggest(&name.text, fields);
            return None;
        };
        let ty = if base.is_optional() {
            field.optional()
        } else {
            field
        };
        self.index_value(name.span, &name.text, &Binding::unplaced(ty.clone()));
        Some(ty)
    }
}

pub(super) fn part_type(part: CommandPart) -> Type {
    match part {
        CommandPart::Status => Type::Int,
        CommandPart::Output | CommandPart::Stdout => Type::String,
        CommandPart::Lines => Type::String.list(),
        CommandPart::Json => Type::Json,
    }
}
