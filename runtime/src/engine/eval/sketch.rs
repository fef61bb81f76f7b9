//! What commands will look like, worked out without running anything.

use serde_json::Value;
use skillrun_grammar::{Builtin, Check, Expr, ExprKind, Graph, Script, Var, Work, text_of};

use super::bindings;
use crate::{engine::context::StepContext, project::ProjectCommands};

/// Needs no quoting, so it can be swapped for another mark afterwards.
const UNKNOWN: &str = "SKILLRUN_UNKNOWN_VALUE";

pub struct Sketch<'a> {
    pub commands: &'a ProjectCommands,
    /// The values that are known already.
    pub lookup: &'a dyn Fn(&Var) -> Option<Value>,
    /// Stands for the others.
    pub unknown: &'a str,
}

impl<'a> Sketch<'a> {
    /// Every value is `*`.
    pub fn without_values(commands: &'a ProjectCommands) -> Self {
        Self {
            commands,
            lookup: &|_| None,
            unknown: "*",
        }
    }

    /// None if the expression is not a command, or which command it is can't be told yet.
    pub fn command(&self, expr: &Expr) -> Option<String> {
        Some(self.command_with(expr, &[])?.replace(UNKNOWN, self.unknown))
    }

    /// Every command that these expressions may run.
    pub fn commands_in<'e>(&self, exprs: impl Iterator<Item = &'e Expr>) -> Vec<String> {
        let mut found = Vec::new();
        exprs.for_each(|expr| expr.walk(&mut |expr| found.extend(self.command(expr))));
        found.dedup();
        found
    }

    /// The `run` commands of a skill and of those that it uses.
    pub fn actions(&self, graph: &Graph) -> Vec<String> {
        graph
            .steps
            .iter()
            .flat_map(|step| self.work(&step.work, graph))
            .collect()
    }

    /// The commands that a step's work runs. One that can't be told yet is given as written.
    pub fn work(&self, work: &Work, graph: &Graph) -> Vec<String> {
        match work {
            Work::Run(actions) => actions
                .iter()
                .map(|action| self.with_input(&action.command, graph))
                .collect(),
            Work::Use(call) => {
                let argument = |var: &Var| {
                    let Var::Input(name) = var else { return None };
                    match call.arguments.iter().find(|(given, _)| given == name) {
                        Some((_, expr)) => self.value(expr, &[]),
                        None => call
                            .skill
                            .inputs
                            .iter()
                            .find(|input| &input.name == name)?
                            .default
                            .clone(),
                    }
                };
                Sketch {
                    lookup: &argument,
                    ..*self
                }
                .actions(&call.skill)
            }
            Work::Model | Work::Manual | Work::None => Vec::new(),
        }
    }

    /// The value of an expression that runs and reads nothing.
    pub fn known_value(&self, expr: &Expr) -> Option<Value> {
        self.value(expr, &[])
    }

    pub fn or_as_written(&self, expr: &Expr, graph: &Graph) -> String {
        self.command(expr)
            .unwrap_or_else(|| graph.source.slice(expr.span).to_owned())
    }

    /// What a command is fed may matter more than its words, as with `psql`.
    fn with_input(&self, expr: &Expr, graph: &Graph) -> String {
        let command = self.or_as_written(expr, graph);
        match self.input(expr, &[]) {
            Some(input) => Script::shown_with_input(&command, &input),
            None => command,
        }
    }

    fn input(&self, expr: &Expr, params: &[Option<Value>]) -> Option<String> {
        if let ExprKind::Stdin { input, .. } = &expr.kind {
            let input = self.value(input, params);
            return Some(input.map_or_else(|| self.unknown.into(), |input| text_of(&input)));
        }
        let (inner, params) = self.inner(expr, params)?;
        self.input(inner, &params)
    }

    /// What an `if` or a call of a `def` comes to, and the parameters there.
    fn inner<'e>(
        &self,
        expr: &'e Expr,
        params: &[Option<Value>],
    ) -> Option<(&'e Expr, Vec<Option<Value>>)> {
        match &expr.kind {
            ExprKind::If {
                test,
                then,
                otherwise,
            } => {
                let holds = self.value(test, params)?.as_bool()?;
                Some((if holds { then } else { otherwise }, params.to_vec()))
            }
            ExprKind::Call(def, arguments) => Some((&def.body, self.values(arguments, params))),
            _ => None,
        }
    }

    fn command_with(&self, expr: &Expr, params: &[Option<Value>]) -> Option<String> {
        match &expr.kind {
            ExprKind::Command(command) => {
                let values: Vec<_> = command
                    .slots()
                    .map(|slot| self.value(slot, params).unwrap_or(UNKNOWN.into()))
                    .collect();
                Some(command.render(&values).shown)
            }
            ExprKind::Stdin { command, .. } => self.command_with(command, params),
            ExprKind::Builtin(Builtin::ProjectCommand, arguments) => self
                .commands
                .command(&text_of(&self.value(arguments.first()?, params)?))
                .ok()
                .map(str::to_owned),
            _ => {
                let (inner, params) = self.inner(expr, params)?;
                self.command_with(inner, &params)
            }
        }
    }

    fn value(&self, expr: &Expr, params: &[Option<Value>]) -> Option<Value> {
        match &expr.kind {
            ExprKind::Literal(value) => Some(value.clone()),
            ExprKind::Var(Var::Param(position)) => params.get(*position)?.clone(),
            ExprKind::Var(var) => (self.lookup)(var),
            ExprKind::Field { of, name, .. } => self.value(of, params)?.get(name).cloned(),
            ExprKind::Apply(function, arguments) => {
                let arguments: Option<Vec<_>> =
                    self.values(arguments, params).into_iter().collect();
                function.apply(&arguments?).ok()
            }
            ExprKind::List(items) => self.values(items, params).into_iter().collect(),
            ExprKind::Text(parts) => {
                let parts = self
                    .values(parts, params)
                    .into_iter()
                    .map(|part| part.as_ref().map(text_of));
                parts.collect::<Option<String>>().map(Value::from)
            }
            _ => None,
        }
    }

    fn values(&self, exprs: &[Expr], params: &[Option<Value>]) -> Vec<Option<Value>> {
        exprs.iter().map(|expr| self.value(expr, params)).collect()
    }
}

/// What an approval shows. It does not change as the step's own commands run.
pub(in crate::engine) fn preview_commands(cx: &StepContext) -> Vec<String> {
    sketch(cx, "…", |sketch| sketch.work(&cx.step().work, cx.graph()))
}

pub(in crate::engine) fn preview(cx: &StepContext, command: &Expr) -> String {
    sketch(cx, "…", |sketch| {
        sketch.or_as_written(command, cx.graph())
    })
}

/// A check as a model should read it: `project.test()` is the command that it stands for.
pub(in crate::engine) fn describe(cx: &StepContext, check: &Check) -> String {
    let commands = sketch(cx, "…", |sketch| {
        sketch.commands_in([&check.expr].into_iter())
    });
    let hidden = commands.iter().find(|_| check.text.contains("project."));
    hidden.map_or_else(
        || check.text.clone(),
        |command| format!("{}, which runs `{command}`", check.text),
    )
}

/// This step's commands, now that its values are known.
pub(in crate::engine) fn invoked_commands(cx: &StepContext) -> Vec<String> {
    sketch(cx, "*", |sketch| sketch.commands_in(cx.step().exprs()))
}

fn sketch<T>(cx: &StepContext, unknown: &str, draw: impl FnOnce(&Sketch) -> T) -> T {
    let lookup = |var: &Var| match var {
        Var::Input(name) => cx.frame.skill.inputs.get(name).cloned(),
        Var::Output { step, name } => Some(bindings::output(cx, *step, name)),
        Var::Local(name) => bindings::given(cx, name),
        Var::Let(name) => bindings::let_value(cx, name),
        Var::Run => Some(bindings::run(cx)),
        _ => None,
    };
    draw(&Sketch {
        commands: &cx.run().commands,
        lookup: &lookup,
        unknown,
    })
}
