//! The statements that take work back or clean up after it: `undo` and `finally`.

use super::{Checker, flow::has_unrepeatable_commands, names::Env};
use crate::{
    Code, Finally, OnFail, Step, Type, Undo, Work,
    syntax::{Block, Keyword},
};

/// A step that cleans up must not wait for a person, or steer a run that has ended.
const NOT_IN_FINALLY: [Keyword; 5] = [
    Keyword::Ask,
    Keyword::Approve,
    Keyword::Manual,
    Keyword::End,
    Keyword::Undo,
];

const NOBODY_TO_ASK: &str =
    "it runs when the run has ended, with nobody to ask; move this to another step";

impl Checker<'_> {
    /// An undo may be wanted whatever the checks found, so this comes before they narrow any type.
    pub(super) fn undo(&mut self, block: &Block, env: &mut Env) -> (Vec<Undo>, Vec<crate::Check>) {
        let mut lines = Vec::new();
        for (term, always) in &block.undo {
            lines.push(Undo {
                command: self.expect(term, &Type::Command, env),
                always: *always,
            });
        }
        if let Some(check) = block.undo_verifies.first().filter(|_| lines.is_empty()) {
            self.report
                .add(
                    Code::Misplaced,
                    check.test.span,
                    "this step has no undo to verify",
                )
                .hint("add ``undo `command` ``");
        }
        let checks = block.undo_verifies.iter();
        let checks = checks.map(|it| self.condition(&it.test, it.message.as_ref(), env));
        (lines, checks.collect())
    }

    pub(super) fn finally(
        &mut self,
        index: usize,
        block: &Block,
        on_fail: OnFail,
    ) -> Option<Finally> {
        block.find(Keyword::Finally)?;
        let steers = matches!(on_fail, OnFail::Goto { .. } | OnFail::Undo).then_some(Keyword::On);
        for span in NOT_IN_FINALLY
            .into_iter()
            .chain(steers)
            .filter_map(|it| block.find(it))
        {
            let message = format!(
                "this `{}` is not allowed in a `finally` step",
                self.text(span)
            );
            self.report
                .add(Code::Misplaced, span, message)
                .hint(NOBODY_TO_ASK);
        }
        Some(
            match block.after.is_empty() || self.order.after[index].is_empty() {
                true => Finally::AfterAny,
                false => Finally::AfterNamed,
            },
        )
    }

    pub(super) fn check_recovery(&mut self, steps: &[Step], blocks: &[Block]) {
        for (step, block) in steps
            .iter()
            .zip(blocks)
            .filter(|(step, _)| step.finally.is_some())
        {
            if let (Work::Use(call), Some(span)) = (&step.work, block.find(Keyword::Use))
                && call
                    .skill
                    .skills()
                    .iter()
                    .flat_map(|skill| &skill.steps)
                    .any(needs_a_person)
            {
                let message = format!(
                    "a `finally` step can't use `{}`, which asks a person",
                    call.skill.name
                );
                self.report
                    .add(Code::Misplaced, span, message)
                    .hint(NOBODY_TO_ASK);
            }
            for name in &block.after {
                let named = self.find_step(&name.text).map(|index| &steps[index]);
                if named.is_some_and(|it| !it.idempotent && !matches!(it.work, Work::None)) {
                    let message = format!(
                        "a resume after `{}` does `{}` again, which is not `idempotent`",
                        step.id, name.text
                    );
                    self.report.add(Code::UnsafeFinally, name.span, message);
                }
            }
        }
        if steps.iter().all(|step| step.undo.is_empty()) {
            return;
        }
        for (index, step) in steps.iter().enumerate() {
            let has_way_back = match &step.work {
                Work::Use(call) => call.skill.steps.iter().any(|inner| !inner.undo.is_empty()),
                _ => false,
            };
            let has_way_back = has_way_back || !step.undo.is_empty() || step.finally.is_some();
            if has_unrepeatable_commands(step) && !step.verifies.is_empty() && !has_way_back {
                let message = format!(
                    "`{}` can fail after its commands have run, and has no `undo`",
                    step.id
                );
                self.report
                    .add(Code::NoWayBack, self.signatures[index].span, message);
            }
        }
    }
}

fn needs_a_person(step: &Step) -> bool {
    !step.asks.is_empty() || !step.approvals.is_empty() || matches!(step.work, Work::Manual)
}
