//! The values that a step's names stand for.

use serde_json::{Value, json};
use skillrun_grammar::StepIndex;

use crate::{
    engine::{context::StepContext, start::survey},
    record::{StepStatus, Values},
};

/// Null unless that step passed.
pub(super) fn output(cx: &StepContext, index: StepIndex, name: &str) -> Value {
    cx.run().recorder.read_unmasked(|state| {
        let outputs = state.step_outputs(&cx.frame.key(index));
        outputs
            .and_then(|outputs| outputs.get(name).cloned())
            .unwrap_or_default()
    })
}

/// The `for` item or an answer: the step's own values that are known before its work.
pub(super) fn given(cx: &StepContext, name: &str) -> Option<Value> {
    let item = cx.item.clone().filter(|_| {
        cx.step()
            .each
            .as_ref()
            .is_some_and(|each| each.name == name)
    });
    item.or_else(|| cx.progress(|progress| progress.answers.get(name).cloned()))
}

/// The outputs with which this step passed.
pub(in crate::engine) fn own_outputs(cx: &StepContext) -> Values {
    cx.end().unwrap_or_default().outputs
}

pub(in crate::engine) fn let_value(cx: &StepContext, name: &str) -> Option<Value> {
    let exit = cx.frame.key(cx.graph().steps.len());
    cx.run()
        .recorder
        .read_unmasked(|state| state.lets.get(&exit)?.get(name).cloned())
}

/// The record `run`.
pub(super) fn run(cx: &StepContext) -> Value {
    json!({"id": cx.run().id})
}

/// `items(step)`
pub(super) fn items(cx: &StepContext, index: StepIndex) -> Value {
    let describe = |unit: StepContext| {
        let status = match unit.status() {
            StepStatus::Running => StepStatus::Failed,
            StepStatus::Paused | StepStatus::Skipped => StepStatus::Pending,
            status => status,
        };
        let outputs = (status == StepStatus::Passed).then(|| own_outputs(&unit));
        Some(json!({"item": unit.item?, "status": status, "outputs": outputs}))
    };
    cx.at(index)
        .units()
        .into_iter()
        .filter_map(describe)
        .collect()
}

/// All that the templates in a step's prose can read.
pub(in crate::engine) fn template_values(cx: &StepContext) -> Value {
    let mut values = Values::new();
    if cx.graph().plain {
        return Value::Object(values);
    }
    values.insert("run".to_owned(), run(cx));
    for (index, step) in cx.graph().steps.iter().enumerate() {
        let outputs =
            survey::output_names(step).map(|name| (name.to_owned(), output(cx, index, name)));
        values.insert(step.id.clone(), Value::Object(outputs.collect()));
    }
    values.extend(cx.frame.skill.inputs.clone());
    // A long list is not copied for each of its items unless their text names it.
    let is_named = |name: &str| cx.is_exit() || cx.step().prose.text().contains(name);
    for binding in cx
        .graph()
        .lets
        .iter()
        .filter(|binding| is_named(&binding.name))
    {
        values.extend(let_value(cx, &binding.name).map(|value| (binding.name.clone(), value)));
    }
    values.extend(cx.progress(|progress| progress.answers.clone()));
    values.extend(
        cx.step()
            .each
            .iter()
            .zip(&cx.item)
            .map(|(each, item)| (each.name.clone(), item.clone())),
    );
    let mut values = Value::Object(values);
    cx.run().processes.masker().mask_json(&mut values);
    values
}
