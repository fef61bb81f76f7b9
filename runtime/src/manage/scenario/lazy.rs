//! Plays a model that does nothing and says done. A step that passes anyway has checks that prove nothing.

use std::{collections::HashMap, sync::Arc};

use serde::Serialize;
use serde_json::{Value, json};
use skillrun_grammar::{Step, StepKind, Type};

use super::{
    Scenario, ScenarioError, Suite, Tester,
    format::Inside,
    scripted::Script,
    stage::Stage,
    trial::{Cast, Trial},
};
use crate::record::{CheckKind, Event, State, StepKey, StepStatus, Values};

#[derive(Debug, Serialize)]
pub struct LazyStep {
    pub step: String,
    pub line: usize,
    #[serde(flatten)]
    pub finding: Finding,
}

/// From worst to best: one scenario that catches a step is enough.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Finding {
    NotReached,
    PassedAnyway { checks: Vec<String> },
    Caught { by: String },
}

impl Tester {
    /// Tries each model step in turn, with the steps before it as scripted. A skill without scenarios is tried
    /// on a copy of the workspace, with every step lazy.
    pub async fn lazy(&self, suite: &Suite) -> Result<Vec<LazyStep>, ScenarioError> {
        let mut scenarios: Vec<_> = suite
            .scenarios
            .iter()
            .map(|path| Scenario::load(path, &suite.graph))
            .collect::<Result<_, _>>()?;
        // In a scenario that is meant to fail, the checks may fail whatever the model does.
        if scenarios.iter().any(Scenario::expects_pass) {
            scenarios.retain(Scenario::expects_pass);
        }
        // A model gets an `on fail fix` step only where a scenario makes that step fail.
        let is_played = |step: &&Step| {
            step.kind() == StepKind::Model
                || scenarios
                    .iter()
                    .any(|scenario| scenario.model.contains_key(&step.id))
        };
        let steps: Vec<_> = suite.graph.steps.iter().filter(is_played).collect();
        let mut unscripted = None;
        if scenarios.is_empty() && !steps.is_empty() {
            let scenario = self.unscripted(suite);
            unscripted = Some(self.play_lazily(suite, &scenario, &steps).await?);
        }
        scenarios.retain(|scenario| scenario.lacks(&self.runner.host).is_none());
        let mut found = Vec::new();
        for step in steps {
            let mut best = unscripted
                .as_ref()
                .map_or(Finding::NotReached, |trial| finding(trial, step));
            for scenario in &scenarios {
                if !matches!(best, Finding::Caught { .. }) {
                    let trial = self.play_lazily(suite, scenario, &[step]).await?;
                    best = best.max(finding(&trial, step));
                }
            }
            found.push(LazyStep {
                step: step.id.clone(),
                line: suite.graph.source.line(step.span),
                finding: best,
            });
        }
        Ok(found)
    }

    /// Runs no further than it must, so that the commands after these steps never start.
    async fn play_lazily(
        &self,
        suite: &Suite,
        scenario: &Scenario,
        steps: &[&Step],
    ) -> Result<Trial, ScenarioError> {
        let outputs = |step: &Step| -> Values {
            let returned = step.outputs.iter().filter(|output| output.value.is_none());
            returned
                .map(|output| (output.name.clone(), made_up(&output.ty)))
                .collect()
        };
        let lazy: HashMap<_, _> = steps
            .iter()
            .map(|step| (step.id.clone(), outputs(step)))
            .collect();
        let ids: Vec<_> = lazy.keys().cloned().collect();
        let repaired = steps.iter().filter(|step| step.kind() != StepKind::Model);
        let repaired: Vec<_> = repaired.map(|step| step.id.clone()).collect();
        let enough = Box::new(move |event: &Event, state: &State| match event {
            Event::AttemptFailed { step, .. } => {
                let has_played = state.steps[step].progress.repairs > 0
                    || !repaired.contains(&step.without_items());
                has_played && ids.contains(&step.without_items())
            }
            Event::StepFinished { .. } => ids
                .iter()
                .all(|id| state.step_end(&id.as_str().into()).is_some()),
            _ => false,
        });
        let cast = Cast {
            enough,
            ..Cast::new(Arc::new(Script::new(scenario, lazy)))
        };
        let stage = Stage::build(&self.runner.host, suite, scenario).await?;
        let request = self.request(suite, scenario, &stage);
        self.play(request, scenario, &stage, cast).await
    }

    fn unscripted(&self, suite: &Suite) -> Scenario {
        let host = &self.runner.host;
        let required = suite
            .graph
            .inputs
            .iter()
            .filter(|input| input.default.is_none());
        Scenario {
            inputs: required
                .map(|input| (input.name.clone(), made_up(&input.ty)))
                .collect(),
            fixture: Some(host.workspace.clone()),
            // The copy has the project's settings, whose hooks may tell other people that a run has failed.
            files: [(
                Inside(".claude/settings.local.json".into()),
                json!({"disableAllHooks": true}).to_string(),
            )]
            .into(),
            git: host.repository_root().is_some(),
            ..Scenario::default()
        }
    }
}

fn finding(trial: &Trial, step: &Step) -> Finding {
    let is_own = |key: &StepKey| key.without_items() == step.id;
    let is_reply = |event: &&Event| matches!(event, Event::Replied(reply) if is_own(&reply.step));
    for event in trial.events.iter().skip_while(|event| !is_reply(event)) {
        match event {
            Event::Checked { step, check } if is_own(step) && check.kind == CheckKind::Judge => {
                let by = "only a judge stands in its way".into();
                return Finding::Caught { by };
            }
            Event::AttemptFailed { step, failure } if is_own(step) => {
                let by = failure.message.clone();
                return Finding::Caught { by };
            }
            Event::StepFinished { step: key, end }
                if key.as_str() == step.id && end.status == StepStatus::Passed =>
            {
                let checks = step.verifies.iter().map(|it| it.text.clone()).collect();
                return Finding::PassedAnyway { checks };
            }
            _ => {}
        }
    }
    Finding::NotReached
}

/// The value of a type that takes the least effort.
fn made_up(ty: &Type) -> Value {
    match ty {
        Type::String | Type::Command => json!("done"),
        Type::Path => json!("."),
        Type::Duration => json!("1s"),
        Type::Int | Type::Number => json!(0),
        Type::Bool => json!(false),
        Type::List(_) => json!([]),
        Type::Record(fields) => fields
            .iter()
            .map(|(name, ty)| (name.clone(), made_up(ty)))
            .collect(),
        Type::OneOf(choices) => json!(choices.first()),
        Type::Optional(_) | Type::Json | Type::Never => Value::Null,
    }
}
