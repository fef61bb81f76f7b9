//! Counting a model's replies against the budgets in force.

use std::time::Duration;

use super::Budget;
use crate::{
    model::{Arguments, Block, ModelInfo, Reply, Role, ToolCall},
    record::{Event, Failure, Recorder, Replied, State, StepKey},
    worker::gate::Call,
};

pub(crate) struct Meter<'a> {
    pub recorder: &'a Recorder,
    pub budgets: &'a [Budget],
    pub step: &'a StepKey,
    pub role: &'a Role,
}

impl Meter<'_> {
    /// Fails if the journal is broken, or a budget has nothing left for another reply.
    pub fn require_room(&self) -> Result<(), Failure> {
        self.recorder.healthy()?;
        self.check(Budget::require_room)
    }

    /// Fails if a budget has been overrun.
    pub fn require_within(&self) -> Result<(), Failure> {
        self.check(Budget::require_within)
    }

    /// Records the reply, and fails if it went past a budget.
    pub fn count(&self, model: &ModelInfo, reply: &Reply, took: Duration) -> Result<(), Failure> {
        let cost = reply.cost_on(model);
        self.recorder.record(Event::Replied(Box::new(Replied {
            step: self.step.clone(),
            role: self.role.clone(),
            model: model.name.clone(),
            text: reply.text(),
            calls: reply.calls().cloned().collect(),
            usage: reply.usage,
            cost,
            quota: reply.quota,
            duration_ms: took.as_millis() as u64,
        })));
        if cost.is_none() && model.reports_cost {
            let unpriced = ModelInfo {
                reports_cost: false,
                ..model.clone()
            };
            self.budgets
                .iter()
                .try_for_each(|budget| budget.can_count(&unpriced))?;
        }
        self.require_within()
    }

    /// Counts calls that an outside model makes itself as one turn, so that a turn limit stops one that never ends.
    pub(in crate::worker) fn count_calls(
        &self,
        model: &ModelInfo,
        calls: &[Call],
    ) -> Result<(), Failure> {
        let block = |call: &Call| {
            Block::Call(ToolCall {
                id: call.id.clone(),
                name: call.name.clone(),
                input: Arguments::Object(call.input.as_object().cloned().unwrap_or_default()),
            })
        };
        let reply = Reply::unmetered(calls.iter().map(block).collect());
        self.require_room()?;
        self.count(model, &reply, Duration::ZERO)
    }

    fn check(&self, check: fn(&Budget, &State) -> Result<(), Failure>) -> Result<(), Failure> {
        self.recorder.read(|state| {
            self.budgets
                .iter()
                .try_for_each(|budget| check(budget, state))
        })
    }
}
