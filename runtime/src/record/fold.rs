//! How each event changes the state. This is pure: a live run and a journal read back agree.

use std::{slice, time::Duration};

use jiff::Timestamp;

use super::{
    CleanUp, CommandOutcome, CommandRun, Decision, Entry, Event, Ledger, Progress, Reopening,
    Replied, RunEnd, RunInfo, RunStatus, SignedDecision, SkillOutline, Spent, State, StepKey,
    StepState, StepStatus, ToolRun, step_state::between,
};
use crate::{base::text::clip, model::Role, system::process::Exit};

/// How much of a call's output the state keeps, for judges and the handoff.
const KEPT_CALL_OUTPUT: usize = 1200;

impl State {
    pub fn new(info: RunInfo, at: Timestamp) -> Self {
        Self {
            info,
            started_at: at,
            updated_at: at,
            elapsed: Duration::ZERO,
            end: None,
            delivery: None,
            clean_ups: Vec::new(),
            steps: Default::default(),
            spent: Spent::default(),
            undoing: false,
            ledger: Ledger::default(),
            evidence: Default::default(),
            lets: Default::default(),
            decisions: Vec::new(),
            advice: Default::default(),
            notices: Vec::new(),
            notes: Vec::new(),
            has_masked_values: false,
            finishes: 0,
            told_notices: 0,
        }
    }

    /// None unless the first entry starts a run.
    pub fn from_entries<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Option<Self> {
        let mut entries = entries.into_iter();
        let Entry {
            event: Event::RunStarted(info),
            at,
            ..
        } = entries.next()?
        else {
            return None;
        };
        let mut state = Self::new((**info).clone(), *at);
        entries.for_each(|entry| state.apply(entry));
        Some(state)
    }

    /// Ends a run whose process died before it could say so.
    pub fn abandon(&mut self) {
        if self.end.is_none() {
            self.finish(RunEnd::new(RunStatus::Interrupted, None));
        }
    }

    pub fn apply(&mut self, entry: &Entry) {
        let at = entry.at;
        if matches!(entry.event, Event::RunResumed { .. }) {
            self.abandon();
        } else if self.end.is_none() {
            self.elapsed = self.elapsed.saturating_add(between(self.updated_at, at));
        }
        self.updated_at = at;
        self.has_masked_values |= entry.restorable.is_some();
        self.ledger.apply(&entry.event, &self.steps);
        self.evidence.apply(entry);
        self.advice.apply(&entry.event, at);

        match &entry.event {
            Event::RunResumed {
                skill,
                options,
                workspace,
            } => {
                self.resume(skill);
                self.info.options = (**options).clone();
                self.info.workspace = workspace.clone();
            }
            Event::WorkStarted { step } => self.note_work(step),
            Event::RequirementsWaived { step, signature } => {
                self.progress(step).is_waived = true;
                self.decisions.push(SignedDecision {
                    step: step.clone(),
                    prompt: "Set it up for the undo, although a requirement is not met?".into(),
                    decision: Decision::Redo,
                    signature: signature.clone(),
                    at,
                });
            }
            Event::CleanUpStarted { snapshot } => self.clean_ups.push(CleanUp {
                before: snapshot.clone(),
                after: None,
            }),
            Event::RunFinished(end) => {
                self.told_notices = self.notices.len();
                self.finish(end.clone());
            }
            Event::Delivered {
                destination,
                delivery,
            } => {
                self.info.options.destination = Some(destination.clone());
                self.delivery = Some(delivery.clone());
            }
            Event::StepStarted { step } => {
                let step = self.step(step);
                step.started_at.get_or_insert(at);
                step.planned_undo.clear();
                step.progress.pending = None;
                step.set_status(StepStatus::Running, at);
            }
            Event::StepEntered {
                step: key,
                items,
                snapshot,
            } => {
                if let Some(items) = items {
                    self.match_earlier_items(key, items);
                }
                let item = self.item(key).cloned();
                let step = self.step(key);
                step.progress.entered = true;
                step.progress.item = item;
                step.progress.items = items.clone();
                step.first_snapshot = step.first_snapshot.take().or(snapshot.clone());
            }
            Event::SkillCalled { step, inputs } => {
                self.progress(step).callee_inputs = Some(inputs.clone())
            }
            Event::AttemptStarted { step: key } => {
                let step = self.step(key);
                // An attempt that paused or was cut off goes on; it is not a new one.
                step.attempts += u32::from(!step.progress.attempting);
                step.progress.attempting = true;
                step.progress.checks.clear();
                if step.progress.callee_inputs.is_some() {
                    self.within(key)
                        .filter(|step| step.status == StepStatus::Failed)
                        .for_each(StepState::reset);
                }
            }
            Event::AttemptFailed { step, failure } => {
                let progress = self.progress(step);
                progress.attempting = false;
                progress.tries += 1;
                progress.closing_prose.clear();
                progress.deadlines.clear();
                progress.last_failure = Some(failure.clone());
            }
            Event::RepairStarted { step, rerun } => {
                self.set_work_aside(slice::from_ref(step));
                let progress = self.progress(step);
                progress.repairs += 1;
                progress.rebuilding = false;
                if *rerun {
                    progress.commands.clear();
                }
            }
            Event::StepFinished { step: key, end } => {
                self.finishes += 1;
                let order = self.finishes;
                let step = self.step(key);
                step.set_status(end.status, at);
                step.finished_as = order;
                if matches!(end.status, StepStatus::Passed | StepStatus::Tolerated) {
                    step.passed_as = order;
                }
                if !step.progress.rebuilding {
                    step.undo_order = order;
                }
                step.progress.pending = None;
                step.end = Some((**end).clone());
            }
            Event::StepsReopened {
                steps,
                cause: cause @ (Reopening::Import | Reopening::Setup),
            } => {
                self.set_work_aside(steps);
                for key in steps {
                    let step = self.step(key);
                    step.rebuild();
                    if matches!(cause, Reopening::Setup) {
                        step.progress.report = None;
                        step.progress.needs_gates = true;
                    }
                }
            }
            Event::StepsReopened { steps, cause } => self.reopen(steps, cause),
            Event::Asked { step, pending } => {
                let progress = self.progress(step);
                progress.is_handed_over |= pending.need.is_manual();
                progress.pending = Some((**pending).clone());
            }
            Event::StepPaused { step } => self.step(step).set_status(StepStatus::Paused, at),
            Event::Decided {
                step,
                decision,
                signature,
            } => {
                let pending = self.progress(step).pending.as_ref();
                let prompt = pending.map(|pending| pending.prompt.clone());
                self.decisions.extend(prompt.map(|prompt| SignedDecision {
                    step: step.clone(),
                    prompt,
                    decision: decision.clone(),
                    signature: signature.clone(),
                    at,
                }));
                self.progress(step).decide(decision);
            }
            Event::LetComputed { step, name, value } => {
                self.lets
                    .entry(step.clone())
                    .or_default()
                    .insert(name.clone(), value.clone());
            }
            Event::WaitStarted {
                step, id, until, ..
            } => {
                self.progress(step)
                    .deadlines
                    .extend(id.clone().map(|id| (id, *until)));
            }
            Event::OutputsComputed { step, outputs } => {
                self.progress(step).outputs = Some(outputs.clone())
            }
            Event::CommandsRestarted { step } => {
                self.set_work_aside(slice::from_ref(step));
                let progress = self.progress(step);
                progress.commands.clear();
                progress.approved.clear();
                progress.needs_gates = progress.rebuilding;
                progress.deadlines.clear();
            }
            Event::CommandStarted {
                step,
                line,
                command,
            } => {
                let run = CommandRun {
                    command: command.clone(),
                    outcome: CommandOutcome::Unknown,
                };
                let progress = self.progress(step);
                progress.commands.insert(line.clone(), run);
                progress.outputs = None;
                progress.deadlines.clear();
            }
            Event::CommandFinished { step, line, result } => {
                if let Some(run) = self.progress(step).commands.get_mut(line) {
                    run.outcome = match result.exit {
                        Exit::Code(0) => CommandOutcome::Succeeded(result.clone()),
                        Exit::Code(_) => CommandOutcome::Failed(result.clone()),
                        Exit::TimedOut => CommandOutcome::Unknown,
                    };
                }
            }
            Event::Checked { step, check } => self.progress(step).checks.push(check.clone()),
            Event::WorkspaceRecorded { snapshot } => self.info.snapshot = Some(snapshot.clone()),
            // The model is at work again, so what it last reported no longer stands.
            Event::Prompted {
                step,
                role: Role::Worker,
                ..
            } => self.progress(step).report = None,
            Event::Replied(reply) => {
                self.spend(reply);
                if reply.role == Role::Worker {
                    self.progress(&reply.step).hear(reply);
                }
            }
            Event::ToolFinished(run) => {
                let output = clip(&run.output, KEPT_CALL_OUTPUT).into_owned();
                self.progress(&run.step).calls.push(ToolRun {
                    output,
                    ..(**run).clone()
                });
            }
            Event::Reported { step, report } => {
                let progress = self.progress(step);
                progress.report = Some(report.clone());
                progress.is_confirmed = false;
                progress.deadlines.clear();
            }
            Event::Noted { text, .. } => self.notes.push(text.clone()),
            Event::UndoStarted { step } => {
                if !std::mem::replace(&mut self.undoing, true) {
                    // No answer could take these steps further.
                    let paused = self
                        .steps
                        .values_mut()
                        .filter(|step| step.status == StepStatus::Paused);
                    paused.for_each(|step| step.progress.pending = None);
                }
                self.bring_work_back(step);
                let step = self.step(step);
                step.is_in_undo = true;
                step.undo_has_failed = false;
                step.undo_failure = None;
            }
            Event::UndoPlanned { step, commands } => {
                self.step(step).planned_undo = commands.clone()
            }
            Event::UndoCommandStarted { step } => self.step(step).undo_is_open = true,
            Event::UndoCommandFinished {
                step,
                succeeded,
                assumed_by,
            } => {
                if let Some(signature) = assumed_by
                    && let Some(undo) = self.step(step).next_undo()
                {
                    let prompt = format!("Has the undo `{}` had its effect?", undo.command);
                    self.decisions.push(SignedDecision {
                        step: step.clone(),
                        prompt,
                        decision: Decision::AssumedDone,
                        signature: signature.clone(),
                        at,
                    });
                }
                let step = self.step(step);
                step.undo_is_open = false;
                step.undo_has_failed = !succeeded;
                step.undone_commands += usize::from(*succeeded);
            }
            Event::UndoFinished { step, failure } => {
                let step = self.step(step);
                step.is_in_undo = false;
                step.undo_failure = failure.clone();
                if failure.is_none() {
                    step.status = StepStatus::Undone;
                }
            }
            Event::Notice { text } => self.notices.push(text.clone()),
            // A live state is made a moment before its first entry, where a journal's begins.
            Event::RunStarted(_) => (self.started_at, self.elapsed) = (at, Duration::ZERO),
            Event::Prompted { .. }
            | Event::Advised { .. }
            | Event::AdviceHeard { .. }
            | Event::Probed { .. }
            | Event::Tests { .. }
            | Event::Claimed { .. }
            | Event::SentBack { .. }
            | Event::Sealed { .. }
            | Event::Unsealed { .. }
            | Event::ModelRetried { .. }
            | Event::Compacted { .. }
            | Event::ToolStarted { .. }
            | Event::HookRan { .. } => {}
        }
    }

    fn note_work(&mut self, key: &StepKey) {
        let finishes = self.finishes;
        for key in key.ancestors() {
            let step = self.step(&key);
            step.worked_after = Some(finishes);
            step.progress.needs_gates = false;
            step.progress.is_waived = false;
        }
    }

    pub(super) fn step(&mut self, key: &StepKey) -> &mut StepState {
        self.steps.entry(key.clone()).or_default()
    }

    fn progress(&mut self, key: &StepKey) -> &mut Progress {
        &mut self.step(key).progress
    }

    fn within(&mut self, outer: &StepKey) -> impl Iterator<Item = &mut StepState> {
        self.steps
            .iter_mut()
            .filter(move |(key, _)| key.is_within(outer))
            .map(|(_, step)| step)
    }

    /// A step that still runs was cut off.
    fn finish(&mut self, mut end: RunEnd) {
        // A rewind ends a stopped run again, and makes no commit the run's.
        end.head = end.head.or_else(|| self.end.take()?.head);
        for clean_up in self.clean_ups.iter_mut().filter(|it| it.after.is_none()) {
            clean_up.after.clone_from(&end.snapshot);
        }
        for step in self
            .steps
            .values_mut()
            .filter(|step| step.status == StepStatus::Running)
        {
            let status = if step.progress.pending.is_some() {
                StepStatus::Paused
            } else {
                StepStatus::Failed
            };
            step.set_status(status, self.updated_at);
        }
        self.end = Some(end);
    }

    fn resume(&mut self, skill: &SkillOutline) {
        self.end = None;
        self.delivery = None;
        self.notices.drain(..std::mem::take(&mut self.told_notices));
        let before = std::mem::replace(&mut self.info.skill, skill.clone());
        let edited = before != *skill;
        for (key, step) in &mut self.steps {
            if matches!(step.status, StepStatus::Failed | StepStatus::Paused) {
                step.reset();
            }
            let fingerprint =
                |skill: &SkillOutline| skill.step(key).map(|step| step.fingerprint.clone());
            if edited
                && step.status == StepStatus::Pending
                && fingerprint(&before) != fingerprint(skill)
            {
                step.progress.report = None;
            }
        }
    }

    fn reopen(&mut self, steps: &[StepKey], cause: &Reopening) {
        let is_rewind = matches!(cause, Reopening::Rewind { .. });
        self.delivery = None;
        let is_reopened = |key: &&StepKey| steps.iter().any(|outer| key.is_within(outer));
        let reopened: Vec<_> = self.steps.keys().filter(is_reopened).cloned().collect();
        self.set_work_aside(&reopened);
        for key in steps {
            self.lets
                .retain(|exit, _| exit == key || !exit.is_within(key));
            for step in self.within(key) {
                *step = StepState {
                    started_at: step.started_at,
                    elapsed: step.elapsed,
                    spent: step.spent,
                    attempts: step.attempts,
                    gotos: step.gotos,
                    finished_as: step.finished_as,
                    undo_order: step.undo_order,
                    passed_as: step.passed_as,
                    worked_after: step.worked_after,
                    earlier: step.earlier.take(),
                    first_snapshot: step.first_snapshot.take().filter(|_| !is_rewind),
                    ..StepState::default()
                };
            }
        }
        if let (Reopening::Goto { from, carried }, Some(target)) = (cause, steps.first()) {
            self.step(from).gotos += 1;
            self.progress(target).carried = Some(carried.clone());
        }
    }

    fn spend(&mut self, reply: &Replied) {
        let add = |spent: &mut Spent| {
            spent.usage += reply.usage;
            spent.turns += 1;
            spent.known_cost += reply.cost.unwrap_or_default();
            spent.unpriced_turns += u64::from(reply.cost.is_none());
        };
        add(&mut self.spent);
        for key in reply.step.ancestors() {
            add(&mut self.step(&key).spent);
        }
    }
}
