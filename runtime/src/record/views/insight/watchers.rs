//! Hooks and guards: how often each objected, and whether that did any good.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde::Serialize;

use crate::record::{
    HookOutcome, HookRun, RunStatus, State, StepKey, StepStatus, ToolOutcome, ToolRun,
};

/// With fewer cases than this, no advice is given.
const ENOUGH: u64 = 5;

/// A hook of any other event adds context; it does not find fault with the model's work.
const REVIEWS: [&str; 6] = [
    "PreToolUse",
    "PostToolUse",
    "PostToolBatch",
    "Stop",
    "SubagentStop",
    "StepEnd",
];

/// Whether a watcher is a hook, a guard or a rule.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WatcherKind {
    #[default]
    Hook,
    /// A guard or a permission rule.
    Guard,
}

/// What to change about a watcher.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    /// It failed on half of its calls or more.
    Unreliable,
    /// It only advises, and more often than not its advice was ignored.
    ShouldBlock,
    /// A hook that fires on nearly every call, or anything that fires three times a run or more.
    Noisy,
}

/// The figures of one hook, guard or permission rule over many runs.
#[derive(Debug, Default, Serialize)]
pub struct Watcher {
    pub kind: WatcherKind,
    pub name: String,
    /// The runs in which it fired.
    pub runs: u64,
    /// How often a hook ran. A guard is recorded only when it refuses.
    pub calls: u64,
    /// How often it blocked or advised.
    pub fired: u64,
    pub blocked: u64,
    /// How often it crashed, timed out or gave an unreadable answer.
    pub broken: u64,
    /// How often it fired, had no objection the next time, and the step passed.
    pub mended: u64,
    pub advice: Option<Advice>,
}

/// One time that a watcher was asked.
#[derive(Debug)]
pub(super) struct Observation {
    watcher: (WatcherKind, String),
    step: Option<StepKey>,
    outcome: HookOutcome,
}

impl Observation {
    pub fn of_hook(step: Option<StepKey>, hook: HookRun) -> Self {
        let only_informs =
            hook.outcome == HookOutcome::Advised && !REVIEWS.contains(&hook.event.as_str());
        let outcome = if only_informs {
            HookOutcome::Passed
        } else {
            hook.outcome
        };
        Self {
            watcher: (
                WatcherKind::Hook,
                format!("{} {} ({})", hook.event, hook.hook, hook.scope),
            ),
            step,
            outcome,
        }
    }

    pub fn of_call(call: ToolRun) -> Option<Self> {
        let ToolOutcome::Refused(refusal) = call.outcome else {
            return None;
        };
        // A hook's block is also recorded as the hook's run, and counts there.
        if ["the hook ", "the broken hook "]
            .iter()
            .any(|hook| refusal.rule.starts_with(hook))
        {
            return None;
        }
        Some(Self {
            watcher: (WatcherKind::Guard, refusal.rule),
            step: Some(call.step),
            outcome: HookOutcome::Blocked,
        })
    }
}

/// The running totals behind a [`Watcher`].
#[derive(Default)]
pub(super) struct Tally(IndexMap<(WatcherKind, String), Watcher>);

impl Tally {
    pub fn add(&mut self, state: &State, observations: &[Observation]) {
        let mut next_outcomes = HashMap::new();
        let mut fired = HashSet::new();
        for observation in observations.iter().rev() {
            let watcher = self
                .0
                .entry(observation.watcher.clone())
                .or_insert_with_key(|(kind, name)| Watcher {
                    kind: *kind,
                    name: name.clone(),
                    ..Watcher::default()
                });
            let next = next_outcomes.insert(
                (&observation.watcher, &observation.step),
                observation.outcome,
            );
            watcher.calls += 1;
            watcher.broken += u64::from(observation.outcome == HookOutcome::Broken);
            // Advice that nothing looked at again may well have been ignored. A block can't be.
            let was_heeded = match observation.outcome {
                HookOutcome::Passed | HookOutcome::Broken => continue,
                HookOutcome::Advised => next == Some(HookOutcome::Passed),
                HookOutcome::Blocked => matches!(next, None | Some(HookOutcome::Passed)),
            };
            let went_on = match &observation.step {
                Some(step) => state
                    .step_end(step)
                    .is_some_and(|end| end.status == StepStatus::Passed),
                None => state.status() == RunStatus::Passed,
            };
            watcher.fired += 1;
            watcher.blocked += u64::from(observation.outcome == HookOutcome::Blocked);
            watcher.mended += u64::from(was_heeded && went_on);
            watcher.runs += u64::from(fired.insert(&observation.watcher));
        }
    }

    pub fn finish(self) -> Vec<Watcher> {
        let mut watchers: Vec<_> = self
            .0
            .into_values()
            .map(|watcher| Watcher {
                advice: watcher.advise(),
                ..watcher
            })
            .collect();
        watchers.sort_by_key(|watcher| std::cmp::Reverse(watcher.fired + watcher.broken));
        watchers
    }
}

impl Watcher {
    fn advise(&self) -> Option<Advice> {
        if self.broken >= ENOUGH && self.broken * 2 >= self.calls {
            Some(Advice::Unreliable)
        } else if self.fired < ENOUGH {
            None
        } else if self.kind == WatcherKind::Hook && self.fired * 10 >= self.calls * 9 {
            // As a block, it would stop everything.
            Some(Advice::Noisy)
        } else if self.blocked == 0 && self.mended * 2 < self.fired {
            Some(Advice::ShouldBlock)
        } else {
            (self.fired >= self.runs * 3).then_some(Advice::Noisy)
        }
    }
}
