//! Which parts of an event are masked.

use super::{Decision, Event, Failure, Need, Reopening, ToolOutcome, UndoCommand, Values};
use crate::{base::Masker, model::Arguments};

/// Masks free text only: a secret that happens to equal a step's id must not break the journal.
pub(super) struct Masking<'a>(pub &'a Masker);

impl Masking<'_> {
    pub fn event(&self, event: &mut Event) {
        match event {
            Event::RunFinished(end) => end
                .failure
                .iter_mut()
                .for_each(|failure| self.failure(failure)),
            Event::StepEntered { items, .. } => items
                .iter_mut()
                .flatten()
                .for_each(|item| self.0.mask_json(item)),
            Event::LetComputed { value, .. } => self.0.mask_json(value),
            Event::OutputsComputed { outputs, .. } => self.values(outputs),
            Event::UndoPlanned { commands, .. } => self.undo(commands),
            Event::SkillCalled { inputs, .. } => self.values(inputs),
            Event::AttemptFailed { failure, .. }
            | Event::UndoFinished {
                failure: Some(failure),
                ..
            } => self.failure(failure),
            Event::StepFinished { end, .. } => {
                self.text(&mut end.summary);
                self.values(&mut end.outputs);
                end.failure
                    .iter_mut()
                    .for_each(|failure| self.failure(failure));
                self.undo(&mut end.undo);
            }
            Event::Asked { pending, .. } => {
                self.text(&mut pending.prompt);
                if let Need::Approval { commands, .. } = &mut pending.need {
                    commands.iter_mut().for_each(|command| self.text(command));
                }
            }
            Event::Decided {
                decision,
                signature,
                ..
            } => {
                signature
                    .reason
                    .iter_mut()
                    .for_each(|reason| self.text(reason));
                if let Decision::Answered { value } = decision {
                    self.0.mask_json(value);
                }
            }
            Event::Advised { advice, .. } => self.text(&mut advice.text),
            Event::Checked { check, .. } => self.text(&mut check.output),
            Event::Replied(reply) => {
                self.text(&mut reply.text);
                for call in &mut reply.calls {
                    match &mut call.input {
                        Arguments::Object(input) => self.values(input),
                        Arguments::Malformed(text) => self.text(text),
                    }
                }
            }
            Event::ToolFinished(run) => {
                self.text(&mut run.subject);
                self.text(&mut run.output);
                if let ToolOutcome::Refused(refusal) = &mut run.outcome {
                    self.text(&mut refusal.reason);
                    refusal.allow.iter_mut().for_each(|rule| self.text(rule));
                }
            }
            Event::Reported { report, .. } => {
                self.text(&mut report.summary);
                self.values(&mut report.outputs);
            }
            Event::HookRan { hook, .. } => {
                self.text(&mut hook.hook);
                self.text(&mut hook.message);
            }
            Event::StepsReopened {
                cause: Reopening::Goto { carried: text, .. },
                ..
            }
            | Event::CommandStarted { command: text, .. }
            | Event::Prompted { text, .. }
            | Event::ModelRetried { cause: text, .. }
            | Event::ToolStarted { subject: text, .. }
            | Event::Noted { text, .. }
            | Event::Notice { text } => self.text(text),
            Event::CommandFinished { result, .. } => {
                self.text(&mut result.stdout);
                self.text(&mut result.output);
            }
            // What the tests print is masked as it is read.
            Event::Tests { .. } => {}
            // A run refuses inputs that hold a secret.
            Event::RunStarted(_)
            | Event::RunResumed { .. }
            | Event::Delivered { .. }
            | Event::StepStarted { .. }
            | Event::StepPaused { .. }
            | Event::AdviceHeard { .. }
            | Event::AttemptStarted { .. }
            | Event::RepairStarted { .. }
            | Event::StepsReopened { .. }
            | Event::WaitStarted { .. }
            | Event::WorkspaceRecorded { .. }
            | Event::CleanUpStarted { .. }
            | Event::Probed { .. }
            | Event::Claimed { .. }
            | Event::SentBack { .. }
            | Event::Sealed { .. }
            | Event::Unsealed { .. }
            | Event::Compacted { .. }
            | Event::CommandsRestarted { .. }
            | Event::WorkStarted { .. }
            | Event::RequirementsWaived { .. }
            | Event::UndoStarted { .. }
            | Event::UndoCommandStarted { .. }
            | Event::UndoCommandFinished { .. }
            | Event::UndoFinished { .. } => {}
        }
    }

    fn undo(&self, commands: &mut [UndoCommand]) {
        for undo in commands {
            self.text(&mut undo.command);
            self.text(&mut undo.script);
        }
    }

    fn text(&self, text: &mut String) {
        self.0.mask_in_place(text);
    }

    fn values(&self, values: &mut Values) {
        values
            .values_mut()
            .for_each(|value| self.0.mask_json(value));
    }

    fn failure(&self, failure: &mut Failure) {
        self.text(&mut failure.message);
        self.text(&mut failure.output);
    }
}
