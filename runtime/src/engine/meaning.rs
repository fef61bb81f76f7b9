//! What a check means and how long its result lasts, in the terms that the ledger keeps.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use skillrun_grammar::{Builtin, Check, Expr, ExprKind, Source, Step, Work, text_of};

use crate::{
    project::{Project, ProjectCommands},
    record::{Lifetime, Meaning},
};

/// The checks that show a step's work to be done. A step with no work shows what it requires.
pub(super) fn proofs(step: &Step) -> Vec<&Check> {
    let requires = step
        .requires
        .iter()
        .filter(|_| matches!(step.work, Work::None));
    requires.chain(&step.verifies).collect()
}

/// The hash of a check's text and of the computed outputs that it reads, with each `def` and project entry that
/// those reach written out. The other values that it reads are fixed by the journal.
pub(super) fn of(
    step: &Step,
    check: &Check,
    source: &Source,
    project: &Project,
    commands: &ProjectCommands,
) -> Meaning {
    let read = step.names_read_by(check);
    let outputs = step
        .outputs
        .iter()
        .filter(|output| read.contains(&output.name));
    let mut parts = Vec::new();
    let mut reached = BTreeSet::new();
    for expr in outputs
        .filter_map(|output| output.value.as_ref())
        .chain([&check.expr])
    {
        parts.push(source.slice(expr.span).to_owned());
        expr.walk(&mut |inner| {
            reached.extend(definition(inner, project, commands).map(|it| it.to_string()))
        });
    }
    parts.extend(reached);
    Meaning::of(&parts)
}

/// What a call stands for, where that is written outside the check.
fn definition(expr: &Expr, project: &Project, commands: &ProjectCommands) -> Option<Value> {
    match &expr.kind {
        ExprKind::Call(def, arguments) => {
            // An argument may be a default, which the check's own text doesn't show.
            let literals: Vec<_> = arguments.iter().map(literal).collect();
            Some(json!([def.name, def.text, literals]))
        }
        ExprKind::Builtin(
            builtin @ (Builtin::ProjectCommand | Builtin::ProjectHas | Builtin::ProjectPaths),
            arguments,
        ) => Some(match arguments.first().and_then(literal).map(text_of) {
            Some(name) if *builtin == Builtin::ProjectPaths => {
                json!([name, commands.paths(&name).ok()])
            }
            Some(name) => json!([name, commands.command(&name).ok()]),
            None => json!([project.config.commands, project.config.paths]),
        }),
        // What was detected is fixed by the journal.
        ExprKind::Builtin(Builtin::Evidence(function), _) => {
            let config = &project.config;
            let name = if function.is_of_tests() {
                "test"
            } else {
                "lint"
            };
            Some(json!([
                config.commands.get(name),
                config.paths.get("tests"),
                config.tests.report
            ]))
        }
        ExprKind::Builtin(Builtin::SqlCheck, _) => {
            let sql = project.config.guards.sql.as_ref();
            Some(json!(sql.map(|sql| (&sql.migrations, &sql.external))))
        }
        _ => None,
    }
}

pub(super) fn lifetime(step: &Step, check: &Check) -> Lifetime {
    if step.reads_a_result(check) {
        Lifetime::Unrepeatable
    } else if check.throughout.is_some() || is_suite(&check.expr) {
        Lifetime::Tree
    } else {
        Lifetime::Moment
    }
}

/// Whether the expression is nothing but a run of the project's tests.
fn is_suite(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Call(def, arguments) => arguments.is_empty() && is_suite(&def.body),
        ExprKind::Builtin(Builtin::ProjectCommand, arguments) => arguments
            .first()
            .and_then(literal)
            .is_some_and(|name| name == "test"),
        ExprKind::Builtin(Builtin::Evidence(_), _) => true,
        _ => false,
    }
}

fn literal(expr: &Expr) -> Option<&Value> {
    match &expr.kind {
        ExprKind::Literal(value) => Some(value),
        _ => None,
    }
}
