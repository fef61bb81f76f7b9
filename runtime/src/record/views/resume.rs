//! The commands that take a stopped run further.

use indexmap::IndexSet;

use super::standing_refusals;
use crate::{
    base::text::shell_word,
    record::{FailureKind, Need, RunStatus, State, StepKey, StepState},
};

/// The most values that a command gives one flag. The run asks again about the rest.
const MOST_VALUES: usize = 100;
/// Up to this many commands that were cut off each get a choice of their own.
const SEPARATE_CHOICES: usize = 3;

/// A command line that goes on with a run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResumeCommand {
    /// When to choose it, as the start of a sentence: "To approve".
    pub purpose: String,
    pub command: String,
}

/// The likeliest of [`resumptions`].
pub fn resume_command(state: &State) -> Option<String> {
    resumptions(state)
        .into_iter()
        .next()
        .map(|resumption| resumption.command)
}

/// The command that answers all that the run waits for, then one for each choice that could go the other way.
pub fn resumptions(state: &State) -> Vec<ResumeCommand> {
    if state.awaits_delivery() {
        return vec![ResumeCommand {
            purpose: "To try the delivery again".to_owned(),
            command: format!("skillrun resume {}", shell_word(&state.info.id)),
        }];
    }
    if state.undoing && state.unfinished_rollback().is_none()
        || matches!(state.status(), RunStatus::Passed | RunStatus::Running)
    {
        return Vec::new();
    }
    let choices: Vec<_> = [
        protection(state),
        answers(state),
        approvals(state),
        permissions(state),
        budget(state),
    ]
    .into_iter()
    .flatten()
    .chain(unknown_outcomes(state))
    .collect();
    let command = |other: Option<usize>| {
        let flags = choices
            .iter()
            .enumerate()
            .map(|(index, choice)| match &choice.other {
                Some(way) if other == Some(index) => way.flags.as_str(),
                _ => choice.usual.flags.as_str(),
            });
        format!(
            "skillrun resume {}{}",
            shell_word(&state.info.id),
            flags.collect::<String>()
        )
    };

    let aims: Vec<_> = choices
        .iter()
        .map(|choice| choice.usual.aim.as_str())
        .collect();
    let purpose = match (aims.is_empty(), state.status()) {
        (false, _) => format!("To {}", aims.join(", and ")),
        (true, RunStatus::Failed) => "Once the cause is fixed".to_owned(),
        (true, _) => "To go on".to_owned(),
    };
    let others = choices.iter().enumerate().filter_map(|(index, choice)| {
        let purpose = format!("Or, to {}", choice.other.as_ref()?.aim);
        Some(ResumeCommand {
            purpose,
            command: command(Some(index)),
        })
    });
    let checked = state
        .failure()
        .filter(|failure| matches!(failure.kind, FailureKind::Check | FailureKind::Error));
    let redo = checked
        .and_then(|failure| failure.step.as_ref())
        .filter(|key| {
            state
                .steps
                .get(*key)
                .is_some_and(StepState::failed_after_commands)
        });
    let redo = redo.map(|key| ResumeCommand {
        purpose: "That repeats only the step's checks. To run its commands again too".to_owned(),
        command: format!("{} --redo {}", command(None), shell_word(key.as_str())),
    });
    let is_model_stuck = state.failure().is_some_and(|failure| {
        (failure.kind.allows_retry() || failure.kind == FailureKind::Blocked)
            && failure.step.iter().any(|step| state.is_model_step(step))
    });
    let advise = is_model_stuck.then(|| ResumeCommand {
        purpose: "Or, to advise the model (fill in TEXT)".to_owned(),
        command: format!("{} --message TEXT", command(None)),
    });
    std::iter::once(ResumeCommand {
        purpose,
        command: command(None),
    })
    .chain(others)
    .chain(redo)
    .chain(advise)
    .collect()
}

struct Choice {
    usual: Flags,
    other: Option<Flags>,
}

struct Flags {
    aim: String,
    /// Each with a space before it.
    flags: String,
}

impl Flags {
    fn new(aim: impl Into<String>, flags: impl Into<String>) -> Self {
        Self {
            aim: aim.into(),
            flags: flags.into(),
        }
    }

    /// One flag for each value; None without any.
    fn each<S: AsRef<str>>(
        aim: &str,
        flag: &str,
        values: impl IntoIterator<Item = S>,
    ) -> Option<Self> {
        let flags: String = values
            .into_iter()
            .take(MOST_VALUES)
            .map(|value| format!(" {flag} {}", shell_word(value.as_ref())))
            .collect();
        (!flags.is_empty()).then(|| Self::new(aim, flags))
    }
}

fn protection(state: &State) -> Option<Choice> {
    (state.failure()?.kind == FailureKind::Protection).then(|| Choice {
        usual: Flags::new("put the protected files back", " --restore"),
        other: Some(Flags::new("keep them as they are now", " --accept-changes")),
    })
}

fn answers(state: &State) -> Option<Choice> {
    let names = state
        .pending()
        .flat_map(|(_, pending)| match &pending.need {
            Need::Answer { name, later, .. } => [name]
                .into_iter()
                .chain(later.iter().map(|(name, _)| name))
                .collect(),
            _ => Vec::new(),
        });
    let answers = names.map(|name| format!("{name}=VALUE"));
    let usual = Flags::each(
        "answer (fill in VALUE)",
        "--answer",
        answers.collect::<IndexSet<_>>(),
    )?;
    Some(Choice { usual, other: None })
}

fn approvals(state: &State) -> Option<Choice> {
    let waiting = || {
        state
            .pending()
            .filter(|(_, pending)| matches!(pending.need, Need::Approval { .. }))
    };
    let keys = || waiting().map(|(key, _)| key.as_str());
    Some(Choice {
        usual: Flags::each("approve", "--approve", keys())?,
        other: Flags::each("reject", "--reject", keys()),
    })
}

fn permissions(state: &State) -> Option<Choice> {
    let in_the_way = standing_refusals(state)
        .into_iter()
        .filter(|call| !state.step_status(&call.step).is_settled());
    let rules: IndexSet<_> = in_the_way.filter_map(|call| call.refusal.allow).collect();
    let usual = Flags::each("permit the refused calls", "--allow", rules)?;
    Some(Choice {
        usual,
        other: Some(Flags::new("go on without them", "")),
    })
}

/// Resuming gives no budget back, so it only helps with a higher limit.
fn budget(state: &State) -> Option<Choice> {
    state
        .failure()
        .filter(|failure| failure.kind == FailureKind::Budget)?;
    let options = &state.info.options;
    let spent = &state.spent;
    let mut flags = String::new();
    if options.max_turns.is_some_and(|limit| spent.turns >= limit) {
        flags += &format!(" --max-turns {}", spent.turns.saturating_mul(2).max(1));
    }
    if options
        .max_budget_usd
        .is_some_and(|limit| spent.known_cost >= limit)
    {
        flags += &format!(
            " --max-budget-usd {:.2}",
            (spent.known_cost * 2.0).max(0.01)
        );
    }
    let aim = if flags.is_empty() {
        "go on once you have raised the limit"
    } else {
        "go on with a larger budget"
    };
    Some(Choice {
        usual: Flags::new(aim, flags),
        other: None,
    })
}

/// The steps with a command that may or may not have taken effect, and is not safe to repeat.
pub(super) fn cut_off_commands(state: &State) -> impl Iterator<Item = (&StepKey, &str)> {
    state
        .steps
        .iter()
        .filter(|(_, step)| !step.status.is_settled())
        .filter_map(|(key, step)| {
            let command = step.progress.cut_off_command()?;
            (!state.info.skill.step(key)?.idempotent).then_some((key, command))
        })
}

fn unknown_outcomes(state: &State) -> Vec<Choice> {
    let undos = state
        .steps
        .iter()
        .filter(|(_, step)| step.undo_is_open)
        .map(|(key, _)| key);
    let is_relevant = |key: &&StepKey| {
        !state.undoing || state.info.skill.step(key).is_some_and(|step| step.finally)
    };
    let commands = cut_off_commands(state)
        .map(|(key, _)| key)
        .filter(is_relevant);
    let keys: Vec<_> = commands.chain(undos).map(StepKey::as_str).collect();
    let choice = |keys: &[&str], redo: &str, skip: &str| {
        Some(Choice {
            usual: Flags::each(redo, "--redo", keys)?,
            other: Flags::each(skip, "--assume-done", keys),
        })
    };
    if keys.len() > SEPARATE_CHOICES {
        let redo =
            "run the commands that were cut off again (change the flag of any that took effect)";
        return Vec::from_iter(choice(&keys, redo, "go past them, if they all took effect"));
    }
    let separate = |key: &&str| {
        let redo = format!(
            "run the command of {} again, if it did not take effect",
            shell_word(key)
        );
        choice(&[key], &redo, "go past it, if it did")
    };
    keys.iter().filter_map(separate).collect()
}
