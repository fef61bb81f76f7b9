//! Limits on what a run or a step may spend, counted across resumes.

use std::{task::Poll, time::Duration};

use skillrun_grammar::Limits;

use crate::{
    model::ModelInfo,
    record::{Failure, FailureKind, Recorder, State, StepKey},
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

    /// Cuts `work` off when the time is up, unless that would leave a rollback half done.
    pub async fn within_time<T>(
        &self,
        recorder: &Recorder,
        used: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        let Some(limit) = self.limits.time else {
            return Ok(work.await);
        };
        let in_words = humantime::format_duration(limit);
        let spent = || self.spent(&format!("time limit of {in_words}"));
        let left = limit
            .checked_sub(used)
            .filter(|left| !left.is_zero())
            .ok_or_else(spent)?;
        let mut work = Box::pin(work);
        if let Ok(done) = tokio::time::timeout(left, &mut work).await {
            return Ok(done);
        }
        // Half a rollback is worse than a late one.
        let is_rolling_back = || recorder.read(|state| state.is_rolling_back(self.step.as_ref()));
        if !is_rolling_back() {
            return Err(spent());
        }
        std::future::poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Pending if !is_rolling_back() => Poll::Ready(Err(spent())),
            polled => polled.map(Ok),
        })
        .await
    }

    fn compare(&self, state: &State, is_over: impl Fn(f64, f64) -> bool) -> Result<(), Failure> {
        let spent = match &self.step {
            Some(step) => state.steps.get(step).map(|it| it.spent).unwrap_or_default(),
            None => state.spent,
        };
        let tokens = spent.usage.total();
        let cost = spent.known_cost;
        let over = |spent: u64, limit: Option<u64>| {
            limit.filter(|&limit| is_over(spent as f64, limit as f64))
        };
        let reached = if let Some(limit) = over(spent.turns, self.limits.turns) {
            format!("limit of {limit} turns")
        } else if let Some(limit) = over(tokens, self.limits.tokens) {
            format!("limit of {limit} tokens, with {tokens} used")
        } else if let Some(limit) = self.limits.cost.filter(|&limit| is_over(cost, limit)) {
            format!("cost limit of ${limit}, with ${cost:.4} spent")
        } else {
            return Ok(());
        };
        Err(self.spent(&reached))
    }

    fn spent(&self, limit: &str) -> Failure {
        let owner = self
            .step
            .as_ref()
            .map_or("the run".into(), |step| format!("step {step}"));
        Failure::new(FailureKind::Budget, format!("{owner} reached its {limit}"))
    }
}
