//! What shows only in the steps together: dead ones, unsafe jumps, and work that nothing verifies.

use serde_json::Value;

use super::Checker;
use crate::{
    Check, Code, ExprKind, OnFail, Span, Step, StepIndex, Work,
    syntax::{Block, Keyword},
};

impl Checker<'_> {
    /// Both lists end with the exit protocol.
    pub(super) fn check_flow(&mut self, steps: &[Step], blocks: &[Block]) {
        self.report_unreachable(&steps[..self.exit_index()]);
        self.report_unverified(steps);
        self.report_empty_steps(steps, blocks);
        self.report_unrepeatable(steps);
        self.check_recovery(steps, blocks);
        let unsafe_steps: Vec<_> = (0..steps.len())
            .filter(|&index| has_unrepeatable_commands(&steps[index]))
            .collect();
        for (index, (step, block)) in steps.iter().zip(blocks).enumerate() {
            if let (OnFail::Goto { step: target, .. }, Some(span)) =
                (step.on_fail, block.find(Keyword::On))
            {
                self.check_goto(steps, &unsafe_steps, index, target, span);
            }
        }
    }

    fn report_unreachable(&mut self, steps: &[Step]) {
        let always_ends = |step: &Step| {
            step.when.is_none()
                && step.each.is_none()
                && step.on_fail != OnFail::Continue
                && step
                    .endings
                    .iter()
                    .any(|ending| is_always(&ending.when, true))
        };
        let ender = steps.iter().position(always_ends);
        for (index, step) in steps.iter().enumerate() {
            if let Some(when) = step.when.as_ref().filter(|when| is_always(when, false)) {
                self.report.add(
                    Code::Unreachable,
                    when.expr.span,
                    format!("`{}` never runs", step.id),
                );
            } else if let Some(ender) =
                ender.filter(|&ender| step.finally.is_none() && self.order.waits_for(index, ender))
            {
                let message = format!(
                    "`{}` never runs, since `{}` always ends the run",
                    step.id, steps[ender].id
                );
                self.report
                    .add(Code::Unreachable, self.signatures[index].span, message);
            }
        }
    }

    /// A title alone is no instruction to a model, so such a step would pass with nothing done.
    fn report_empty_steps(&mut self, steps: &[Step], blocks: &[Block]) {
        for ((section, step), block) in self.document.steps.iter().zip(steps).zip(blocks) {
            let acts = [
                Keyword::Require,
                Keyword::Verify,
                Keyword::Ask,
                Keyword::Approve,
                Keyword::Output,
                Keyword::End,
                Keyword::Undo,
                Keyword::Wait,
            ]
            .iter()
            .any(|&keyword| block.find(keyword).is_some());
            if matches!(step.work, Work::None) && !acts && !self.report.has_errors() {
                let message = format!("the step `{}` does nothing", step.id);
                self.report
                    .add(
                        Code::NoEffect,
                        section.label(&self.document.source),
                        message,
                    )
                    .hint(
                        "write below its title what the model should do, or add `run` or `verify`",
                    );
            }
        }
    }

    fn report_unrepeatable(&mut self, steps: &[Step]) {
        for expr in steps.iter().flat_map(Step::exprs) {
            expr.walk(&mut |inner| {
                if let ExprKind::Passed(index) = inner.kind
                    && let Some(step) = steps.get(index).filter(|step| step.verifies_a_result())
                {
                    let message = format!("a check of `{}` reads the result of a `run`", step.id);
                    self.report.add(Code::Unrepeatable, expr.span, message);
                }
            });
        }
    }

    fn report_unverified(&mut self, steps: &[Step]) {
        let mut is_verified: Vec<_> = self
            .signatures
            .values()
            .map(|signature| signature.verifies)
            .collect();
        for step in steps.iter().filter(|step| {
            !step.verifies.is_empty() && step.finally.is_none() && !self.document.is_plain()
        }) {
            if matches!(step.work, Work::None) {
                step.after
                    .iter()
                    .for_each(|&before| is_verified[before] = true);
            }
            if let OnFail::Goto {
                step: target,
                only_if_rejected: false,
                ..
            } = step.on_fail
            {
                is_verified[target] = true;
            }
        }
        let has_errors = self.report.has_errors();
        let mut unverified = (0..steps.len())
            .filter(|&index| matches!(steps[index].work, Work::Model) && !is_verified[index]);
        if !self.document.is_plain() || !self.document.overlays.is_empty() {
            // A misspelt `verify` has an error of its own.
            for index in unverified.filter(|_| !has_errors) {
                let span = self.document.steps[index].label(&self.document.source);
                self.report.add(
                    Code::Unverified,
                    span,
                    format!("nothing verifies the step `{}`", steps[index].id),
                );
            }
        } else if let Some(first) = unverified.next() {
            self.report
                .add(
                    Code::Unverified,
                    self.signatures[first].span,
                    "this skill is plain Markdown, so no check verifies its steps",
                )
                .hint("add a `step` block with `verify`, or have `skillrun harden` propose them");
        }
    }

    fn check_goto(
        &mut self,
        steps: &[Step],
        unsafe_steps: &[StepIndex],
        from: StepIndex,
        target: StepIndex,
        span: Span,
    ) {
        let order = &self.order;
        if !order.waits_for(from, target) {
            let hint = if from == target {
                "use `retry` to try a step again"
            } else {
                "name a step that this one waits for"
            };
            self.report
                .add(
                    Code::UnsafeGoto,
                    span,
                    format!("`{}` does not come before this step", steps[target].id),
                )
                .hint(hint);
            return;
        }
        let is_reopened = |&&index: &&StepIndex| {
            if index == from {
                !fails_only_by_its_command(&steps[from])
            } else {
                (index == target || order.waits_for(index, target)) && !order.waits_for(index, from)
            }
        };
        if let Some(&repeated) = unsafe_steps.iter().find(is_reopened) {
            let message = format!(
                "going back to `{}` would run the commands of `{}` again",
                steps[target].id, steps[repeated].id
            );
            self.report.add(Code::UnsafeGoto, span, message);
        }
    }
}

fn is_always(check: &Check, outcome: bool) -> bool {
    matches!(check.expr.kind, ExprKind::Literal(Value::Bool(value)) if value == outcome)
}

/// Then going back repeats no command that succeeded, which is all that a retry promises too.
fn fails_only_by_its_command(step: &Step) -> bool {
    matches!(&step.work, Work::Run(actions) if actions.len() == 1)
        && step.verifies.is_empty()
        && step.waits.is_empty()
        && step.outputs.is_empty()
        && step.each.is_none()
}

/// Whether it runs commands that are not marked as safe to repeat, itself or through other skills.
pub(super) fn has_unrepeatable_commands(step: &Step) -> bool {
    match &step.work {
        _ if step.idempotent => false,
        Work::Run(_) => true,
        Work::Use(call) => call.skill.steps.iter().any(has_unrepeatable_commands),
        Work::Model | Work::Manual | Work::None => false,
    }
}
