//! Visiting every expression of a graph.

use std::collections::BTreeSet;

use crate::{Check, Expr, ExprKind, Fragment, Graph, Poll, Scope, Secret, Step, Var, Work};

impl Expr {
    /// Visits this expression and all inside it, the bodies of the `def`s that it calls too.
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        match &self.kind {
            ExprKind::Literal(_) | ExprKind::Var(_) | ExprKind::Passed(_) | ExprKind::Items(_) => {}
            ExprKind::Comprehension {
                value,
                list,
                filter,
            } => [list, value]
                .into_iter()
                .chain(filter)
                .for_each(|inner| inner.walk(visit)),
            ExprKind::If {
                test,
                then,
                otherwise,
            } => [test, then, otherwise]
                .into_iter()
                .for_each(|inner| inner.walk(visit)),
            ExprKind::Text(items)
            | ExprKind::List(items)
            | ExprKind::Builtin(_, items)
            | ExprKind::Apply(_, items) => {
                items.iter().for_each(|item| item.walk(visit));
            }
            ExprKind::Record(fields) => fields.iter().for_each(|(_, value)| value.walk(visit)),
            ExprKind::Command(command) => command.slots().for_each(|slot| slot.walk(visit)),
            ExprKind::Call(def, arguments) => arguments
                .iter()
                .chain([&def.body])
                .for_each(|inner| inner.walk(visit)),
            ExprKind::Field { of: inner, .. }
            | ExprKind::Read { command: inner, .. }
            | ExprKind::Not(inner) => {
                inner.walk(visit);
            }
            ExprKind::And(left, right)
            | ExprKind::Or(left, right)
            | ExprKind::Coalesce(left, right)
            | ExprKind::Stdin {
                command: left,
                input: right,
            }
            | ExprKind::Compare(_, left, right)
            | ExprKind::Matches {
                text: left,
                pattern: right,
            } => {
                left.walk(visit);
                right.walk(visit);
            }
        }
    }
}

impl Check {
    fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let times = self.throughout.iter().flat_map(|poll| poll.exprs());
        std::iter::once(&self.expr)
            .chain(&self.message)
            .chain(times)
    }
}

impl Poll {
    fn exprs(&self) -> impl Iterator<Item = &Expr> {
        std::iter::once(&self.length).chain(&self.every)
    }
}

impl Scope {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.writes
            .iter()
            .chain(&self.protect)
            .chain(&self.keep)
            .chain(&self.time_limit)
            .chain(self.hooks.iter().flat_map(|hook| hook.check.exprs()))
    }
}

impl Step {
    /// The step's own values that a check reads, directly or through computed outputs.
    pub fn names_read_by(&self, check: &Check) -> BTreeSet<String> {
        self.names_read_in(&check.expr)
    }

    pub fn names_read_in(&self, expr: &Expr) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        let add = |names: &mut BTreeSet<_>, expr: &Expr| {
            expr.walk(&mut |inner| {
                if let ExprKind::Var(Var::Local(name)) = &inner.kind {
                    names.insert(name.clone());
                }
            });
        };
        add(&mut names, expr);
        for output in self.outputs.iter().rev() {
            if let Some(expr) = output
                .value
                .as_ref()
                .filter(|_| names.contains(&output.name))
            {
                add(&mut names, expr);
            }
        }
        names
    }

    /// Whether a `verify` line rests on the result of a `run`, and so can't be asked again.
    pub fn verifies_a_result(&self) -> bool {
        self.verifies.iter().any(|check| self.reads_a_result(check))
    }

    pub fn reads_a_result(&self, check: &Check) -> bool {
        let Work::Run(actions) = &self.work else {
            return false;
        };
        let read = self.names_read_by(check);
        actions
            .iter()
            .filter_map(|action| action.name.as_ref())
            .any(|name| read.contains(name))
    }

    /// Every outermost expression of the step, but not those of a skill that it uses.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let (runs, arguments) = match &self.work {
            Work::Run(actions) => (actions.as_slice(), [].as_slice()),
            Work::Use(call) => ([].as_slice(), call.arguments.as_slice()),
            Work::Model | Work::Manual | Work::None => Default::default(),
        };
        let checks = (self.when.iter().chain(&self.requires).chain(&self.verifies))
            .chain(self.approvals.iter().flat_map(|approval| &approval.when))
            .chain(self.waits.iter().flat_map(|wait| &wait.until))
            .chain(&self.undo_verifies)
            .chain(self.endings.iter().map(|ending| &ending.when));
        (checks.flat_map(Check::exprs))
            .chain(self.each.iter().map(|each| &each.list))
            .chain(self.asks.iter().map(|ask| &ask.prompt))
            .chain(self.approvals.iter().map(|approval| &approval.prompt))
            .chain(self.approvals.iter().flat_map(|approval| &approval.within))
            .chain(runs.iter().map(|action| &action.command))
            .chain(self.undo.iter().map(|undo| &undo.command))
            .chain(self.waits.iter().flat_map(|wait| wait.poll.exprs()))
            .chain(self.retry.iter().flat_map(|retry| &retry.every))
            .chain(&self.timeout)
            .chain(arguments.iter().map(|(_, value)| value))
            .chain(self.outputs.iter().flat_map(|output| &output.value))
            .chain(self.scope.exprs())
    }
}

impl Graph {
    /// This skill, then each that it uses, once for every `use` line.
    pub fn skills(&self) -> Vec<&Graph> {
        let used = self.steps.iter().flat_map(|step| match &step.work {
            Work::Use(call) => call.skill.skills(),
            _ => Vec::new(),
        });
        std::iter::once(self).chain(used).collect()
    }

    /// The secrets of the skill and its steps, but not those of a skill that it uses.
    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        let steps = self
            .steps
            .iter()
            .chain([&self.exit])
            .map(|step| &step.scope);
        steps.chain([&self.scope]).flat_map(|scope| &scope.secrets)
    }

    /// The expressions of the `skill` block.
    pub fn own_exprs(&self) -> impl Iterator<Item = &Expr> {
        self.lets
            .iter()
            .map(|it| &it.value)
            .chain(self.scope.exprs())
    }

    /// Every outermost expression of the skill, its steps and its exit protocol.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.own_exprs()
            .chain(self.steps.iter().chain([&self.exit]).flat_map(Step::exprs))
    }

    /// Whether the text places the arguments itself, with `$ARGUMENTS`, `$N` or `$name`.
    pub fn uses_arguments(&self) -> bool {
        self.placeholders()
            .any(|fragment| matches!(fragment, Fragment::Arguments | Fragment::Argument { .. }))
    }

    /// Whether it takes free text in place of inputs.
    pub fn takes_arguments(&self) -> bool {
        self.inputs.is_empty() && (self.inferred || self.uses_arguments())
    }

    /// Whether the text has a place for the argument at this position.
    pub fn places_argument(&self, position: usize) -> bool {
        self.placeholders().any(|fragment| match fragment {
            Fragment::Argument { index, .. } => *index == position,
            other => matches!(other, Fragment::Arguments),
        })
    }

    /// Those of the shared text and of every step.
    pub fn placeholders(&self) -> impl Iterator<Item = &Fragment> {
        let prose = std::iter::once(&self.shared).chain(self.steps.iter().map(|step| &step.prose));
        prose.flat_map(|prose| prose.placeholders())
    }
}
