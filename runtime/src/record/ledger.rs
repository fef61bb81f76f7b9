//! The ledger: which checks have held, and whether they still do.
//!
//! It is folded from the journal and reads nothing else. The engine tells it what it has seen and asks it what to
//! run again; no other code decides that something which passed still counts.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use skillrun_grammar::EXIT_ID;

use super::{Event, Failure, FailureKind, Reopening, StepKey, StepState, StepStatus};
use crate::{base::file::short_hash, system::workspace::Seal};

/// That a step's checks held, and of which files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    pub meanings: Vec<Meaning>,
    /// The files that git would commit, and the ignored ones that the step protects. None if nothing will ask.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Seal>,
}

/// A hash of what a check says, with all that it refers to written out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Meaning(String);

impl Meaning {
    /// Hashes the JSON list `["meaning", 1, parts]`.
    pub fn of(parts: &[String]) -> Self {
        let form = serde_json::json!(["meaning", 1, parts]).to_string();
        Self(short_hash(form.as_bytes()))
    }
}

/// How long the result of a check can be relied on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    /// Until anything could have written, or the run has waited: it may read a server or an ignored file.
    Moment,
    /// While the tree is unchanged, as with a passing suite.
    Tree,
    /// While the tree is unchanged, and after that it can't be had again: it reads the result of a `run`.
    Unrepeatable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Holds,
    RunAgain,
    /// It no longer holds, and running it again would prove nothing.
    Lost,
}

#[derive(Debug, Clone, Default)]
pub struct Ledger {
    claims: HashMap<StepKey, Claim>,
    /// The claims with a tree, since which nothing that could write has run and the run has not waited.
    fresh: HashSet<StepKey>,
    /// The claims made since a model last worked in the order of the steps.
    since_work: HashSet<StepKey>,
    /// The claims that must be made again before the run can pass.
    reopened: HashSet<StepKey>,
    /// The steps whose `run` command is under way.
    commanding: HashSet<StepKey>,
    open_seals: Vec<OpenSeal>,
    /// The `protect` patterns of the latest model that could write. None until there was one.
    model_protection: Option<Vec<String>>,
    passed_exits: HashSet<StepKey>,
}

/// A seal that has not yet been found intact. Nothing but `Unsealed` closes it.
#[derive(Debug, Clone)]
struct OpenSeal {
    step: StepKey,
    seal: Seal,
    /// The steps that have started since, whose snapshots may hold a breach.
    later_steps: Vec<StepKey>,
}

impl Ledger {
    /// Whether one check of a passed step can still be relied on.
    pub fn standing(
        &self,
        step: &StepKey,
        meaning: &Meaning,
        lifetime: Lifetime,
        is_same_tree: bool,
    ) -> Standing {
        match lifetime {
            Lifetime::Unrepeatable if !is_same_tree => Standing::Lost,
            _ if !is_same_tree || self.is_edited(step, meaning) => Standing::RunAgain,
            Lifetime::Tree | Lifetime::Unrepeatable => Standing::Holds,
            Lifetime::Moment if self.fresh.contains(step) => Standing::Holds,
            Lifetime::Moment => Standing::RunAgain,
        }
    }

    /// Whether the step passed with checks that meant something else. Version 1 journals don't say.
    pub fn is_edited(&self, step: &StepKey, meaning: &Meaning) -> bool {
        self.claims
            .get(step)
            .is_some_and(|claim| !claim.meanings.is_empty() && !claim.meanings.contains(meaning))
    }

    /// The files that the step's checks saw.
    pub fn tree(&self, step: &StepKey) -> Option<&Seal> {
        self.claims.get(step)?.tree.as_ref()
    }

    pub fn is_reopened(&self, step: &StepKey) -> bool {
        self.reopened.contains(step)
    }

    pub fn has_reopened(&self) -> bool {
        !self.reopened.is_empty()
    }

    pub fn has_fresh_claims(&self) -> bool {
        !self.fresh.is_empty()
    }

    /// What later checks are held to, once a model could write.
    pub fn model_protection(&self) -> Option<&[String]> {
        self.model_protection.as_deref()
    }

    pub fn has_open_seal(&self) -> bool {
        !self.open_seals.is_empty()
    }

    /// The seals whose files are still to be found intact, oldest first, each with its step.
    pub fn open_seals(&self) -> Vec<(StepKey, Seal)> {
        self.open_seals
            .iter()
            .map(|open| (open.step.clone(), open.seal.clone()))
            .collect()
    }

    /// Whether the run has passed. `exit` is its own skill's exit protocol.
    pub fn verdict(&self, exit: &StepKey) -> Result<(), Failure> {
        let refuse = |kind, message: String| Err(Failure::new(kind, message));
        if let Some(open) = self.open_seals.first() {
            return refuse(
                FailureKind::Protection,
                format!(
                    "the files that `{}` protects are not known to be intact",
                    open.step
                ),
            );
        }
        match self
            .reopened
            .iter()
            .min()
            .or(Some(exit).filter(|exit| !self.passed_exits.contains(*exit)))
        {
            Some(step) => refuse(
                FailureKind::Check,
                format!("the checks of `{step}` are not known to hold"),
            ),
            None => Ok(()),
        }
    }

    /// `steps` are as they were before the event.
    pub(super) fn apply(&mut self, event: &Event, steps: &IndexMap<StepKey, StepState>) {
        if could_write_or_wait(event) {
            self.fresh.clear();
        }
        match event {
            Event::Claimed { step, claim } => self.claim(step, (**claim).clone()),
            Event::StepFinished { step, end } if end.status == StepStatus::Passed => {
                if let Some(tree) = end.seal.clone() {
                    self.claim(
                        step,
                        Claim {
                            meanings: Vec::new(),
                            tree: Some(tree),
                        },
                    );
                }
                self.passed_exits
                    .extend(step.is_exit().then(|| step.clone()));
            }
            Event::StepFinished { step, .. } | Event::AttemptStarted { step } => {
                self.withdraw(step)
            }
            Event::StepsReopened {
                steps: reopened,
                cause,
            } => self.reopen(reopened, cause, steps),
            Event::SentBack { step, to } => {
                let caller = step.caller();
                let is_inside =
                    |key: &StepKey| caller.as_ref().is_none_or(|caller| key.is_within(caller));
                let is_stale = |key: &&StepKey| {
                    key.is_within(to) || is_inside(key) && self.since_work.contains(*key)
                };
                self.reopened
                    .extend(self.claims.keys().filter(is_stale).cloned());
            }
            Event::RunResumed { .. } => {
                self.commanding.clear();
                // The files may have been changed after the last check and before the verdict.
                let exit = StepKey::from(EXIT_ID);
                self.reopened
                    .extend(self.claims.contains_key(&exit).then_some(exit));
            }
            Event::CommandStarted { step, .. } => drop(self.commanding.insert(step.clone())),
            Event::CommandFinished { step, .. } => drop(self.commanding.remove(step)),
            Event::StepEntered { step, .. } => {
                self.open_seals
                    .iter_mut()
                    .for_each(|open| open.later_steps.push(step.clone()));
            }
            Event::Sealed {
                step,
                seal,
                protect,
            } => {
                self.open_seals.push(OpenSeal {
                    step: step.clone(),
                    seal: (**seal).clone(),
                    later_steps: Vec::new(),
                });
                let latest = self.model_protection.get_or_insert_default();
                if let Some(protect) = protect {
                    latest.clone_from(protect);
                    if !step.is_exit() {
                        self.since_work.clear();
                    }
                }
            }
            Event::Unsealed { step, seal } => {
                let is_it = |open: &OpenSeal| {
                    open.step == *step && seal.as_ref().is_none_or(|seal| open.seal == **seal)
                };
                if let Some(position) = self.open_seals.iter().rposition(is_it) {
                    self.open_seals.remove(position);
                }
            }
            _ => {}
        }
    }

    fn claim(&mut self, step: &StepKey, claim: Claim) {
        if claim.tree.is_some() && self.commanding.is_empty() {
            self.fresh.insert(step.clone());
        }
        self.reopened.remove(step);
        self.since_work.insert(step.clone());
        self.claims.insert(step.clone(), claim);
    }

    fn withdraw(&mut self, step: &StepKey) {
        self.claims.remove(step);
        self.fresh.remove(step);
        self.reopened.remove(step);
        self.passed_exits.remove(step);
    }

    /// A breach outlives a rewind. The files that the rewind put back are from then on compared with how it left
    /// them, and the others, such as git's hooks, with the seal as before.
    fn reopen(
        &mut self,
        reopened: &[StepKey],
        cause: &Reopening,
        steps: &IndexMap<StepKey, StepState>,
    ) {
        if matches!(cause, Reopening::Import | Reopening::Setup) {
            return;
        }
        for key in steps
            .keys()
            .filter(|key| reopened.iter().any(|outer| key.is_within(outer)))
        {
            self.withdraw(key);
        }
        let (Reopening::Rewind { .. }, Some(target)) = (cause, reopened.first()) else {
            return;
        };
        let Some(restored) = steps
            .get(target)
            .and_then(|step| step.first_snapshot.as_ref())
        else {
            return;
        };
        for open in self
            .open_seals
            .iter_mut()
            .filter(|open| !open.later_steps.contains(target))
        {
            open.seal.snapshot = restored.clone();
        }
    }
}

pub(super) fn could_write_or_wait(event: &Event) -> bool {
    matches!(
        event,
        Event::CommandStarted { .. }
            | Event::CommandFinished { .. }
            | Event::Probed { .. }
            | Event::HookRan { .. }
            | Event::Prompted { .. }
            | Event::ToolStarted { .. }
            | Event::ToolFinished(_)
            | Event::Reported { .. }
            | Event::AttemptFailed { .. }
            | Event::Asked { .. }
            | Event::WaitStarted { .. }
            | Event::Decided { .. }
            | Event::RunResumed { .. }
    )
}
