//! What a person says to a stopped run, and the events that this comes to.

use crate::{
    engine::{StartError, eval},
    record::{Decision, Event, Need, Pending, Signature, State, StepKey, StepState, views},
};

/// A person's reply to something that the run waits for. Each names a step, but for an answer.
#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    Approve(String),
    Reject(String),
    /// `name` may also be the step's id, or `STEP.NAME`.
    Answer {
        name: String,
        text: String,
    },
    Redo(String),
    AssumeDone(String),
}

impl Reply {
    /// Refuses two replies that say the opposite about one step.
    pub(crate) fn check_agreement(replies: &[Self]) -> Result<(), StartError> {
        for reply in replies {
            let opposite = match reply {
                Self::Approve(id) => Self::Reject(id.clone()),
                Self::Redo(id) => Self::AssumeDone(id.clone()),
                _ => continue,
            };
            if replies.contains(&opposite) {
                return Err(StartError::Usage(format!(
                    "give {reply} or {opposite}, not both"
                )));
            }
        }
        Ok(())
    }

    /// To be recorded once the run has resumed.
    pub(crate) fn events(
        &self,
        state: &State,
        signature: &Signature,
    ) -> Result<Vec<Event>, StartError> {
        if let Self::Redo(id) = self
            && state
                .steps
                .get(id.as_str())
                .is_some_and(StepState::failed_after_commands)
        {
            return Ok(vec![Event::CommandsRestarted {
                step: id.as_str().into(),
            }]);
        }
        let (step, pending, decision) = self.decide(state)?;
        Ok(vec![
            Event::Asked {
                step: step.clone(),
                pending: Box::new(pending),
            },
            Event::Decided {
                step,
                decision,
                signature: signature.clone(),
            },
        ])
    }

    /// Settles the `undo` command that was cut off, if there is one. Only a person can, unless it is safe to repeat.
    /// A person may also take one that failed as done, or waive the requirements of a step that is to be set up again.
    pub(crate) fn settle_undo(
        reply: Option<&Self>,
        state: &State,
        signature: &Signature,
    ) -> Result<Option<Event>, StartError> {
        if let Some(Self::Redo(id)) = reply
            && let Some(step) = state.gated_set_up().filter(|step| step.as_str() == id)
        {
            let (step, signature) = (step.clone(), signature.clone());
            return Ok(Some(Event::RequirementsWaived { step, signature }));
        }
        let open = state
            .steps
            .iter()
            .find_map(|(key, step)| Some((key, step.cut_off_undo()?)));
        let failed = || {
            let mut steps = state.steps.iter().filter(|_| reply.is_some());
            steps.find_map(|(key, step)| Some((key, step.failed_undo()?)))
        };
        let settled = |step: &StepKey, succeeded: bool| {
            Ok(Some(Event::UndoCommandFinished {
                step: step.clone(),
                succeeded,
                assumed_by: succeeded.then(|| signature.clone()),
            }))
        };
        match (open.or_else(failed), reply) {
            (None, None) => Ok(None),
            (Some((step, _)), Some(Self::Redo(id))) if step.as_str() == id => settled(step, false),
            (Some((step, _)), Some(Self::AssumeDone(id))) if step.as_str() == id => {
                settled(step, true)
            }
            (_, Some(reply)) => Err(StartError::Usage(format!(
                "{reply}: no undo command of that step was cut off or has failed"
            ))),
            (Some((step, _)), None)
                if state
                    .info
                    .skill
                    .step(step)
                    .is_some_and(|step| step.idempotent) =>
            {
                settled(step, false)
            }
            (Some((step, undo)), None) => Err(StartError::Usage(format!(
                "`{}` was cut off, so its outcome is unknown. If it took effect, add `--assume-done {step}`; \
                 if not, `--redo {step}`",
                undo.command
            ))),
        }
    }

    /// Whether it settles a command of a `finally` step.
    pub(super) fn is_about_cleanup(&self, state: &State) -> bool {
        let (Self::Redo(id) | Self::AssumeDone(id)) = self else {
            return false;
        };
        let key = StepKey::from(id.as_str());
        let is_cut_off = |step: &StepState| step.progress.cut_off_command().is_some();
        state.steps.get(&key).is_some_and(is_cut_off)
            && state
                .unfinished_cleanup()
                .any(|(outer, _)| key.is_within(outer))
    }

    fn decide(&self, state: &State) -> Result<(StepKey, Pending, Decision), StartError> {
        let waits = waits(state);
        let fits = |(step, pending): &&(StepKey, Pending)| match (self, &pending.need) {
            (Self::Approve(id) | Self::Reject(id), Need::Approval { .. }) => step.as_str() == id,
            (Self::Redo(id) | Self::AssumeDone(id), Need::UnknownOutcome { .. }) => {
                step.as_str() == id
            }
            (Self::Answer { name: given, .. }, Need::Answer { name, .. }) => {
                let is_asked = || state.steps[step].progress.pending.as_ref() == Some(pending);
                given == name
                    || *given == format!("{step}.{name}")
                    || given == step.as_str() && is_asked()
            }
            _ => false,
        };
        let (step, pending) = match waits.iter().filter(fits).collect::<Vec<_>>().as_slice() {
            [one] => (*one).clone(),
            found => {
                let problem = if found.is_empty() {
                    "is not waiting for that"
                } else {
                    "has several such questions; answer with STEP.NAME=VALUE"
                };
                let command = views::resume_command(state)
                    .map(|command| format!("\nIt goes on with: {command}"))
                    .unwrap_or_default();
                return Err(StartError::Usage(format!(
                    "{self}: run {} {problem}.{command}",
                    state.info.id
                )));
            }
        };
        let decision = match (self, &pending.need) {
            (Self::Answer { name, text }, Need::Answer { ty, .. }) => {
                let value = ty.parse_value(text).map_err(|fault| fault.to_string());
                let value = value.and_then(|value| eval::admit(ty, value, &state.info.workspace));
                Decision::Answered {
                    value: value.map_err(|fault| {
                        StartError::Usage(format!("the answer `{name}` must be {ty}: {fault}"))
                    })?,
                }
            }
            (Self::Approve(_), _) => Decision::Approved,
            (Self::Redo(_), _) => Decision::Redo,
            (Self::AssumeDone(_), _) => Decision::AssumedDone,
            _ => Decision::Rejected,
        };
        Ok((step, pending, decision))
    }
}

impl std::fmt::Display for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Approve(id) => write!(f, "--approve {id}"),
            Self::Reject(id) => write!(f, "--reject {id}"),
            Self::Answer { name, .. } => write!(f, "--answer {name}"),
            Self::Redo(id) => write!(f, "--redo {id}"),
            Self::AssumeDone(id) => write!(f, "--assume-done {id}"),
        }
    }
}

/// What was asked, and the commands that were cut off before anything could ask about them.
fn waits(state: &State) -> Vec<(StepKey, Pending)> {
    let mut waits = Vec::new();
    for (key, StepState { progress, .. }) in state
        .steps
        .iter()
        .filter(|(_, step)| !step.status.is_settled())
    {
        let Some(pending) = progress
            .pending
            .clone()
            .or_else(|| progress.unknown_outcome())
        else {
            continue;
        };
        if let Need::Answer { later, .. } = &pending.need {
            waits.extend(later.iter().cloned().map(|(name, ty)| {
                let prompt = name.clone();
                (
                    key.clone(),
                    Pending {
                        prompt,
                        need: Need::Answer {
                            name,
                            ty,
                            later: Vec::new(),
                        },
                    },
                )
            }));
        }
        waits.push((key.clone(), pending));
    }
    waits
}
