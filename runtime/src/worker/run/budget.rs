//! Limits on what a run or a step may spend, counted across resumes.

use std::time::Duration;

use skillrun_grammar::Limits;

use crate::{
    model::ModelInfo,
    record::{Failure, FailureKind, Spent, State, StepKey},
};

#[derive(Debug, Clone)]
pub(crate) struct Budget {
    /// None for the whole run.
    pub step: Option<StepKey>,
    pub limits: Limits,
}

impl Budget {
    /// Fails if nothing is left for another reply.
    pub fn require_room(&self, state: &State) -> Result<(), Failure> {
        self.compare(state, |spent, limit| spent >= limit)
    }

    /// Fails if the last reply went past the limit.
    pub fn require_within(&self, state: &State) -> Result<(), Failure> {
        self.compare(state, |spent, limit| spent > limit)
    }

    /// Fails if there is a money limit and the model's price is unknown.
    pub fn can_count(&self, model: &ModelInfo) -> Result<(), Failure> {
        if self.limits.cost.is_none() || model.price.is_some() || model.reports_cost {
            return Ok(());
        }
        let name = &model.name;
        let (provider, id) = name.split_once('/').unwrap_or_default();
        let advice = format!(
            "give `input` and `output`, in dollars for a million tokens, under [providers.{provider}.models.\"{id}\".price] in skillrun.toml"
        );
        Err(Failure::new(
            FailureKind::Budget,
            format!("a cost limit can't hold, since the price of {name} is unknown; {advice}"),
        ))
    }

    /// Cuts `work` off when the time is up.
    pub async fn within_time<T>(
        &self,
        used: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        let Some(limit) = self.limits.time else {
            return Ok(work.await);
        };
        let spent = || {
            self.spent(format_args!(
                "time limit of {}",
                humantime::format_duration(limit)
            ))
        };
        let left = limit
            .checked_sub(used)
            .filter(|left| !left.is_zero())
            .ok_or_else(spent)?;
        tokio::time::timeout(left, work).await.map_err(|_| spent())
    }

    fn compare(&self, state: &State, is_over: impl Fn(f64, f64) -> bool) -> Result<(), Failure> {
        let Spent {
            usage,
            turns,
            known_cost,
            ..
        } = match &self.step {
            Some(step) => state
                .steps
                .get(step)
                .map(|step| step.spent)
                .unwrap_or_default(),
            None => state.spent,
        };
        let over = |spent: u64, limit: Option<u64>| {
            limit.filter(|&limit| is_over(spent as f64, limit as f64))
        };
        if let Some(limit) = over(turns, self.limits.turns) {
            return Err(self.spent(format_args!("limit of {limit} turns")));
        }
        if let Some(limit) = over(usage.total(), self.limits.tokens) {
            return Err(self.spent(format_args!(
                "limit of {limit} tokens, with {} used",
                usage.total()
            )));
        }
        match self.limits.cost.filter(|&limit| is_over(known_cost, limit)) {
            Some(limit) => Err(self.spent(format_args!(
                "cost limit of ${limit}, with ${known_cost:.4} spent"
            ))),
            None => Ok(()),
        }
    }

    fn spent(&self, limit: std::fmt::Arguments) -> Failure {
        let owner = self
            .step
            .as_ref()
            .map_or("the run".into(), |step| format!("step {step}"));
        Failure::new(FailureKind::Budget, format!("{owner} reached its {limit}"))
    }
}
