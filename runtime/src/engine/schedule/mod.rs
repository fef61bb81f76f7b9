//! What runs next: a pure function of the graph and the state.

use std::collections::{HashMap, HashSet};

use skillrun_grammar::{Graph, OnFail, Step, StepIndex};

use crate::record::{Failure, FailureKind, State, StepKey, StepStatus};

/// The steps of one skill in a run. The exit protocol is the last.
pub struct Schedule<'a> {
    graph: &'a Graph,
    keys: Vec<StepKey>,
}

/// Where each step is in the state's list, which only grows. It spares a long skill a lookup of every step at every turn.
#[derive(Default)]
pub struct Positions {
    of_steps: Vec<Option<usize>>,
    indexes: HashMap<StepKey, StepIndex>,
    seen: usize,
}

impl Positions {
    fn update(&mut self, keys: &[StepKey], state: &State) {
        if self.of_steps.is_empty() {
            self.of_steps = vec![None; keys.len()];
            self.indexes = keys.iter().cloned().zip(0..).collect();
        }
        for (position, key) in (self.seen..).zip(state.steps[self.seen..].keys()) {
            if let Some(&index) = self.indexes.get(key) {
                self.of_steps[index] = Some(position);
            }
        }
        self.seen = state.steps.len();
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    Start(StepIndex),
    /// An `end when` held before these started.
    Skip(Vec<StepIndex>),
    /// `reopen` starts with the target.
    Goto {
        from: StepIndex,
        reopen: Vec<StepIndex>,
    },
    /// Nothing can start until a running step ends.
    Wait,
    Paused,
    /// With `undo`, the steps are to be taken back first.
    Failed {
        step: StepIndex,
        undo: bool,
    },
    Passed,
}

impl<'a> Schedule<'a> {
    /// `caller` is the `use` step that runs this skill.
    pub fn new(graph: &'a Graph, caller: Option<&StepKey>) -> Self {
        Self {
            graph,
            keys: steps_and_exit(graph)
                .map(|step| StepKey::new(caller, &step.id))
                .collect(),
        }
    }

    pub fn key(&self, index: StepIndex) -> &StepKey {
        &self.keys[index]
    }

    /// Every step but the `finally` steps, which run after these.
    fn scheduled(&self) -> impl Iterator<Item = StepIndex> {
        (0..self.keys.len()).filter(|&index| step_at(self.graph, index).finally.is_none())
    }

    /// `alone` says which steps may not overlap with any other. It is asked only when two could.
    pub fn next(
        &self,
        state: &State,
        positions: &mut Positions,
        alone: &dyn Fn(StepIndex) -> bool,
    ) -> Next {
        positions.update(&self.keys, state);
        let steps: Vec<_> = positions
            .of_steps
            .iter()
            .map(|at| at.map(|at| &state.steps[at]))
            .collect();
        let statuses: Vec<_> = steps
            .iter()
            .map(|step| step.map_or(StepStatus::Pending, |step| step.status))
            .collect();
        let status = |index: StepIndex| statuses[index];
        let those = |wanted: StepStatus| {
            self.scheduled()
                .filter(move |&index| status(index) == wanted)
        };
        let running: Vec<_> = those(StepStatus::Running).collect();
        let exit = self.graph.steps.len();

        let failed: Vec<_> = those(StepStatus::Failed).collect();
        if !failed.is_empty() {
            return if running.is_empty() {
                self.after_failure(&failed, state)
            } else {
                Next::Wait
            };
        }
        // What a bundle left behind, or a clean-up removed, is made again before anything else, in the order that it first was.
        let is_rebuilding =
            |&index: &StepIndex| steps[index].is_some_and(|step| step.progress.rebuilding);
        if those(StepStatus::Paused).any(|index| is_rebuilding(&index)) {
            return if running.is_empty() {
                Next::Paused
            } else {
                Next::Wait
            };
        }
        let rebuilding = those(StepStatus::Pending)
            .chain(running.iter().copied())
            .filter(is_rebuilding);
        if let Some(first) =
            rebuilding.min_by_key(|&index| steps[index].map(|step| step.finished_as))
        {
            return if running.is_empty() {
                Next::Start(first)
            } else {
                Next::Wait
            };
        }
        let has_ended = |index: StepIndex| {
            steps[index].is_some_and(|step| step.end.as_ref().is_some_and(|it| it.ended.is_some()))
        };
        if (0..steps.len()).any(has_ended) {
            // A step that failed and went back has yet to pass. Only a step that it waits for can excuse it.
            let owed: HashSet<_> = those(StepStatus::Pending)
                .filter(|&index| steps[index].is_some_and(|step| step.gotos > 0))
                .map(|index| self.with_prerequisites(index))
                .filter(|needed| !needed.iter().copied().any(has_ended))
                .flatten()
                .collect();
            let is_spare = |&index: &StepIndex| {
                let is_untouched = steps[index].is_none_or(|step| !step.progress.entered);
                index != exit && is_untouched && !owed.contains(&index)
            };
            let rest: Vec<_> = those(StepStatus::Pending).filter(is_spare).collect();
            if !rest.is_empty() {
                return Next::Skip(rest);
            }
        }

        let is_ready = |&index: &StepIndex| match self.graph.steps.get(index) {
            Some(step) => step
                .after
                .iter()
                .all(|&earlier| status(earlier).is_settled()),
            None => self
                .scheduled()
                .all(|earlier| earlier == exit || status(earlier).is_settled()),
        };
        let fits = |&index: &StepIndex| {
            running.is_empty() || (!alone(index) && !running.iter().copied().any(alone))
        };
        match those(StepStatus::Pending).filter(is_ready).find(fits) {
            Some(index) => Next::Start(index),
            None if !running.is_empty() => Next::Wait,
            None if status(exit) == StepStatus::Passed => Next::Passed,
            None => Next::Paused,
        }
    }

    /// Of several failures, the one that allows least decides.
    fn after_failure(&self, failed: &[StepIndex], state: &State) -> Next {
        let failure = |index: StepIndex| state.step_end(&self.keys[index])?.failure.as_ref();
        let is_fatal = |failure: &Failure| !failure.kind.allows_on_fail();
        if let Some(&step) = failed
            .iter()
            .find(|&&index| failure(index).is_none_or(is_fatal))
        {
            return Next::Failed { step, undo: false };
        }
        let on_fail = |index: StepIndex| step_at(self.graph, index).on_fail;
        if let Some(&step) = failed.iter().find(|&&index| on_fail(index) == OnFail::Undo) {
            return Next::Failed { step, undo: true };
        }
        let has_reason_to_go_back = |index| {
            let rejection = failure(index).filter(|failure| failure.kind == FailureKind::Rejected);
            let decision = rejection.and_then(|failure| state.decision(failure.step.as_ref()?));
            decision.is_some_and(|decision| decision.signature.reason.is_some())
        };
        let target = |index: StepIndex| match on_fail(index) {
            OnFail::Goto {
                step,
                max,
                only_if_rejected,
            } if !state.undoing
                && state.steps[&self.keys[index]].gotos < max
                && (!only_if_rejected || has_reason_to_go_back(index)) =>
            {
                Some(step)
            }
            _ => None,
        };
        match (
            failed.iter().find(|&&index| target(index).is_none()),
            target(failed[0]),
        ) {
            (None, Some(target)) => {
                let mut reopen = self.with_dependants(target);
                if !reopen.contains(&failed[0]) {
                    reopen.push(failed[0]);
                }
                Next::Goto {
                    from: failed[0],
                    reopen,
                }
            }
            (stuck, _) => Next::Failed {
                step: *stuck.unwrap_or(&failed[0]),
                undo: false,
            },
        }
    }

    /// This step, then all that wait for it, however indirectly.
    pub fn with_dependants(&self, index: StepIndex) -> Vec<StepIndex> {
        let mut waiting = vec![Vec::new(); self.keys.len()];
        for (later, step) in self
            .graph
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| step.finally.is_none())
        {
            step.after
                .iter()
                .for_each(|&earlier| waiting[earlier].push(later));
            waiting[later].push(self.graph.steps.len());
        }
        reach(self.keys.len(), index, |index| waiting[index].clone())
    }

    /// This step, then all that it waits for, however indirectly.
    pub fn with_prerequisites(&self, index: StepIndex) -> Vec<StepIndex> {
        let steps = &self.graph.steps;
        reach(self.keys.len(), index, |index| match steps.get(index) {
            Some(step) if step.finally.is_none() => step.after.clone(),
            _ => self.scheduled().filter(|&it| it < steps.len()).collect(),
        })
    }

    /// Whether some other step neither waits for this one nor is waited for by it.
    pub fn has_sibling(&self, index: StepIndex) -> bool {
        self.with_dependants(index).len() + self.with_prerequisites(index).len()
            <= self.scheduled().count()
    }
}

pub fn steps_and_exit(graph: &Graph) -> impl Iterator<Item = &Step> {
    graph.steps.iter().chain([&graph.exit])
}

/// The exit protocol comes after the last step.
pub fn step_at(graph: &Graph, index: StepIndex) -> &Step {
    graph.steps.get(index).unwrap_or(&graph.exit)
}

fn reach(
    count: usize,
    start: StepIndex,
    neighbours: impl Fn(StepIndex) -> Vec<StepIndex>,
) -> Vec<StepIndex> {
    let mut found = vec![start];
    let mut seen = vec![false; count];
    seen[start] = true;
    let mut next = 0;
    while let Some(&index) = found.get(next) {
        found.extend(
            neighbours(index)
                .into_iter()
                .filter(|&other| !std::mem::replace(&mut seen[other], true)),
        );
        next += 1;
    }
    found
}

#[cfg(test)]
mod tests;
