//! A brief in words: a prefix that stays the same, then the current step alone.

mod opening;
mod past;
mod task;

use serde_json::Value;
use skillrun_grammar::text_of;

pub(super) use self::{
    opening::{background, procedure, surroundings, system, transcript},
    past::unheard_steps,
    task::{feedback, for_person, task},
};
pub(crate) use self::{
    past::{call_log, earlier_steps},
    task::{item, render},
};
use crate::record::Values;

/// How many steps a list of titles or of results may hold. Without a bound, a run's bytes grow with the square of its steps.
const MOST_LISTED_STEPS: usize = 50;

pub(crate) fn inputs(values: &Values) -> String {
    let lines = values
        .iter()
        .map(|(name, value)| format!("\n- {name}: {}", text_of(value)));
    headed("Inputs:", lines.collect())
}

pub(crate) fn outputs(values: &Values) -> String {
    if values.is_empty() {
        String::new()
    } else {
        format!(" Outputs: {}", Value::Object(values.clone()))
    }
}

/// `body` under its heading, or nothing if it is empty.
pub(crate) fn headed(heading: &str, body: String) -> String {
    if body.is_empty() {
        body
    } else {
        format!("{heading}{body}")
    }
}

pub(crate) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = parts.into_iter().collect();
    let filled: Vec<_> = parts
        .iter()
        .map(|part| part.trim())
        .filter(|part| !part.is_empty())
        .collect();
    filled.join("\n\n")
}
