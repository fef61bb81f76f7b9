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
    let resume = |purpose: &str, flags: String| ResumeCommand {
        purpose: purpose.to_owned(),
        command: format!("skillrun resume {}{flags}", shell_word(&state.info.id)),
    };
    if state.awaits_delivery() {
        return vec![resume("To try the delivery again", String::new())];
    }
    if state.undoing && state.unfinished_rollback().is_none()
        || matches!(state.status(), RunStatus::Passed | RunStatus::Running)
    {
        return Vec::new();
    }
    let kinds = [protection, answers, approvals, permissions, budget];
    let mut choices: Vec<_> = kinds.iter().filter_map(|choice| choice(state)).collect();
    choices.extend(unknown_outcomes(state));

    let usual: Vec<_> = choices.iter().map(|it| it.usual.flags.as_str()).collect();
    let aims: Vec<_> = choices.iter().map(|it| it.usual.aim.as_str()).collect();
    let purpose = match (aims.is_empty(), state.status()) {
        (false, _) => &format!("To {}", aims.join(", and ")),
        (true, RunStatus::Failed) => "Once the cause is fixed",
        (true, _) => "To go on",
    };
    let mut ways = vec![resume(purpose, usual.concat())];
    for (index, choice) in choices.iter().enumerate() {
        if let Some(other) = &choice.other {
            let mut flags = usual.clone();
            flags[index] = &other.flags;
            ways.push(resume(&format!("Or, to {}", other.aim), flags.concat()));
        }
    }

    let Some((kind, key)) = state
        .failure()
        .and_then(|it| Some((it.kind, it.step.as_ref()?)))
    else {
        return ways;
    };
    let step = state.steps.get(key);
    if matches!(kind, FailureKind::Check | FailureKind::Error)
        && step.is_some_and(StepState::failed_after_commands)
    {
        let purpose = "That repeats only the step's checks. To run its commands again too";
        let flag = format!(" --redo {}", shell_word(key.as_str()));
        ways.push(resume(purpose, usual.concat() + &flag));
    }
    if (kind.allows_retry() || kind == FailureKind::Blocked) && state.is_model_step(key) {
        let purpose = "Or, to advise the model (fill in TEXT)";
        ways.push(resume(purpose, usual.concat() + " --message TEXT"));
    }
    ways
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
    let mut names = IndexSet::new();
    for (_, pending) in state.pending() {
        if let Need::Answer { name, later, .. } = &pending.need {
            names.insert(name);
            names.extend(later.iter().map(|(name, _)| name));
        }
    }
    let answers = names.iter().map(|name| format!("{name}=VALUE"));
    let usual = Flags::each("answer (fill in VALUE)", "--answer", answers)?;
    Some(Choice { usual, other: None })
}

fn approvals(state: &State) -> Option<Choice> {
    let waiting = state
        .pending()
        .filter(|(_, it)| matches!(it.need, Need::Approval { .. }));
    let keys: Vec<_> = waiting.map(|(key, _)| key.as_str()).collect();
    Some(Choice {
        usual: Flags::each("approve", "--approve", &keys)?,
        other: Flags::each("reject", "--reject", &keys),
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
