//! A step from start to finish: `when`, `for`, then its attempts.

pub(super) mod attempt;
pub(super) mod checks;
pub(super) mod commands;
pub(super) mod gates;
pub(super) mod model_work;
pub(super) mod prompt;
pub(super) mod protect;
pub(super) mod unchecked;
pub(super) mod undo;

use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::Value;
use skillrun_grammar::OnFail;

use super::{eval, site::Site, start::survey};
use crate::{
    record::{CheckKind, Event, Failure, StepEnd, StepStatus, Values},
    worker::run::{Budget, Halt, Outcome},
};

impl Site {
    /// Records the start at once, so that the schedule sees it before the work is first polled.
    pub fn start(self) -> impl Future<Output = ()> + Send {
        self.run().record(Event::StepStarted {
            step: self.key.clone(),
        });
        async move {
            let used = self
                .run()
                .recorder
                .read(|state| state.steps[&self.key].elapsed);
            let budget = Budget {
                step: Some(self.key.clone()),
                limits: self.step().scope.limits,
            };
            let outcome = budget.within_time(used, Box::pin(self.perform())).await;
            self.finish(outcome.unwrap_or_else(|failure| Err(failure.into())));
        }
    }

    async fn perform(&self) -> Outcome<StepEnd> {
        let step = self.step();
        if !self.progress(|progress| progress.entered) {
            if let Some(when) = &step.when
                && !self.holds(CheckKind::When, when, &Values::new()).await?
            {
                return Ok(StepEnd {
                    status: StepStatus::Skipped,
                    ..StepEnd::default()
                });
            }
            let items = match &step.each {
                Some(each) => Some(eval::items(self.value(&each.list, &Values::new()).await?)?),
                None => None,
            };
            self.enter(items, self.run().takes_snapshots)?;
        }
        match &step.each {
            Some(each) => self.run_items(each.parallel).await,
            None => self.equipped().await?.attempts().await,
        }
    }

    fn enter(&self, items: Option<Vec<Value>>, snapshot: bool) -> Result<(), Failure> {
        let snapshot = snapshot.then(|| self.run().snapshots.take()).transpose()?;
        self.run().record(Event::StepEntered {
            step: self.key.clone(),
            items,
            snapshot,
        });
        Ok(())
    }

    async fn run_items(&self, parallel: usize) -> Outcome<StepEnd> {
        let run = self.run();
        let items = self.units();
        let alone = parallel > 1
            && survey::runs_alone(
                &run.project.catalog,
                &self.scope,
                &self.frame.graph,
                self.step(),
            );
        if alone {
            let advice = "give it an agent with `isolation: worktree` to let them overlap";
            run.recorder.notice(format!(
                "the items of `{}` run one at a time, since a model can write there; {advice}",
                self.key
            ));
        }
        let snapshot = survey::step_needs_snapshots(self.step());
        let is_open = |item: &&Site| {
            !run.recorder
                .read(|state| state.step_status(&item.key).is_settled())
        };
        let mut waiting = items.iter().filter(is_open);
        let mut running = FuturesUnordered::new();
        let mut failure = None;
        let mut paused = 0;
        loop {
            // A paused item keeps its place, so the items of a plain `for` never overtake each other.
            while failure.is_none() && running.len() + paused < if alone { 1 } else { parallel } {
                let Some(item) = waiting.next() else { break };
                running.push(item.run_item(snapshot));
            }
            match running.next().await {
                Some(Ok(())) => {}
                Some(Err(Halt::Paused)) => paused += 1,
                Some(Err(Halt::Failed(cause))) => failure = failure.or(Some(cause)),
                None => break,
            }
        }
        match failure {
            Some(failure) => Err(failure.into()),
            None if paused > 0 => Err(Halt::Paused),
            None => Ok(self.gather(items.iter().filter_map(Site::end).collect())),
        }
    }

    async fn run_item(&self, snapshot: bool) -> Outcome<()> {
        self.run().record(Event::StepStarted {
            step: self.key.clone(),
        });
        let attempts = async {
            if !self.progress(|progress| progress.entered) {
                self.enter(None, snapshot)?;
            }
            self.equipped().await?.attempts().await
        };
        self.finish(attempts.await);
        match self.end() {
            None => Err(Halt::Paused),
            Some(StepEnd {
                status: StepStatus::Failed,
                failure: Some(failure),
                ..
            }) => Err(failure.into()),
            Some(_) => Ok(()),
        }
    }

    /// The end of a `for` step, from those of its items.
    fn gather(&self, items: Vec<StepEnd>) -> StepEnd {
        if let Some(tolerated) = items
            .iter()
            .find(|item| item.status == StepStatus::Tolerated)
        {
            return StepEnd {
                status: StepStatus::Tolerated,
                failure: tolerated.failure.clone(),
                ..StepEnd::default()
            };
        }
        let column = |name: &str| {
            items
                .iter()
                .map(|item| item.outputs.get(name).cloned().unwrap_or_default())
                .collect()
        };
        StepEnd {
            status: StepStatus::Passed,
            verified: !items.is_empty() && items.iter().all(|item| item.verified),
            summary: items
                .iter()
                .map(|item| item.summary.as_str())
                .filter(|summary| !summary.is_empty())
                .collect::<Vec<_>>()
                .join("\n"),
            outputs: survey::output_names(self.step())
                .map(|name| (name.to_owned(), column(name)))
                .collect(),
            ended: items.iter().find_map(|item| item.ended.clone()),
            ..StepEnd::default()
        }
    }

    fn finish(&self, outcome: Outcome<StepEnd>) {
        let step = self.key.clone();
        let end = match outcome {
            Ok(end) => end,
            Err(Halt::Paused) => return self.run().record(Event::StepPaused { step }),
            Err(Halt::Failed(mut failure)) => {
                failure.step.get_or_insert_with(|| step.clone());
                let undoing = self.run().recorder.read(|state| state.undoing);
                let tolerated = self.step().on_fail == OnFail::Continue
                    && failure.kind.allows_on_fail()
                    && !undoing;
                StepEnd {
                    status: if tolerated {
                        StepStatus::Tolerated
                    } else {
                        StepStatus::Failed
                    },
                    failure: Some(failure.at_line(self.line(self.step().span))),
                    undo: self.half_run_undo(),
                    ..StepEnd::default()
                }
            }
        };
        self.run().record(Event::StepFinished {
            step,
            end: Box::new(end),
        });
    }
}
