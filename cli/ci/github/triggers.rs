//! What starts a workflow, and how the event's values reach the skill.

use serde_json::{Map, Value, json};
use skillrun_grammar::{Input, Type, text_of};
use skillrun_runtime::manage::delivery::BRANCH_PREFIX;

use super::approval::PAUSED_RUN;
use crate::ci::{Pipeline, events::Event, field_name, script::ARGUMENTS, variable};

const MEMBERS: &str = r#"fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]')"#;

pub(super) fn on(pipeline: &Pipeline, events: &[Event]) -> Map<String, Value> {
    let mut inputs: Map<_, _> = pipeline
        .inputs()
        .iter()
        .map(|input| (field_name(input), form_field(input)))
        .collect();
    if pipeline.takes_arguments() {
        inputs.insert(
            "arguments".into(),
            json!({"description": "The skill's arguments", "type": "string"}),
        );
    }
    if pipeline.approvals() > 0 {
        let description =
            "To approve a paused run, its workflow run's id. The other fields are then ignored.";
        inputs.insert(
            PAUSED_RUN.into(),
            json!({"description": description, "type": "string"}),
        );
    }
    let mut triggers = Map::new();
    triggers.insert(
        "workflow_dispatch".into(),
        if inputs.is_empty() {
            json!({})
        } else {
            json!({"inputs": inputs})
        },
    );
    let schedules: Vec<_> = pipeline
        .schedules()
        .map(|cron| json!({"cron": cron}))
        .collect();
    if !schedules.is_empty() {
        triggers.insert("schedule".into(), schedules.into());
    }
    for event in events {
        triggers.insert(
            event.name.into(),
            if event.types.is_empty() {
                json!({})
            } else {
                json!({"types": event.types})
            },
        );
    }
    triggers
}

fn form_field(input: &Input) -> Value {
    let label = if input.name.is_ascii() {
        String::new()
    } else {
        format!("{}: ", input.name)
    };
    let description = label
        + &input
            .doc
            .clone()
            .unwrap_or_else(|| input.ty.to_string())
            .replace("${{", "$ {{");
    let mut field =
        json!({"description": description, "required": input.is_required(), "type": "string"});
    // A form always sends one of the choices, so an optional one stays free text.
    if let Type::OneOf(choices) = &input.ty {
        field["type"] = "choice".into();
        field["options"] = json!(choices);
        if let Some(default) = &input.default {
            field["default"] = text_of(default).into();
        }
    }
    field
}

/// When the skill runs, if not on every event.
pub(super) fn condition(pipeline: &Pipeline, events: &[Event]) -> Option<String> {
    let of_event = |event: &Event| {
        let required = requirements(pipeline, event).join(" && ");
        (!required.is_empty())
            .then(|| format!("(github.event_name != '{}' || {required})", event.name))
    };
    events
        .iter()
        .filter_map(of_event)
        .reduce(|all, next| format!("{all} && {next}"))
}

fn requirements(pipeline: &Pipeline, event: &Event) -> Vec<String> {
    // Strangers must not spend the keys.
    let mut all =
        Vec::from_iter(event.author.map(|author| {
            format!("contains({MEMBERS}, github.event.{author}.author_association)")
        }));
    // A run's own branch would start another run.
    all.extend(match event.name {
        "push" => Some(format!(
            "!startsWith(github.ref, 'refs/heads/{BRANCH_PREFIX}')"
        )),
        "pull_request" => Some(format!("!startsWith(github.head_ref, '{BRANCH_PREFIX}')")),
        "create" | "delete" => Some(format!("!startsWith(github.event.ref, '{BRANCH_PREFIX}')")),
        "issue_comment" => Some(starts_with_command(pipeline)),
        _ => None,
    });
    // A fork gets no secrets and no token that writes.
    if event.name == "pull_request" && (pipeline.publishes || !pipeline.secrets.is_empty()) {
        all.push("github.event.pull_request.head.repo.full_name == github.repository".into());
    }
    all
}

/// Whether a comment's first word is the skill's command. Expressions can write a line break only through JSON.
fn starts_with_command(pipeline: &Pipeline) -> String {
    let command = command(pipeline);
    let starts = [" ", "\r", "\n"].map(|gap| {
        let start = json!(format!("{command}{gap}")).to_string();
        format!(
            "startsWith(format('{{0}} ', github.event.comment.body), fromJSON('{}'))",
            start.replace('\'', "''")
        )
    });
    format!("({})", starts.join(" || "))
}

/// What a comment starts with, to run the skill.
pub(super) fn command(pipeline: &Pipeline) -> String {
    format!("/{}", pipeline.graph.name.replace(['{', '}'], ""))
}

/// Runs of one group take turns, and none is cancelled once it has begun.
pub(super) fn concurrency(pipeline: &Pipeline, events: &[Event]) -> Value {
    let slug = pipeline.slug();
    // A newer run replaces one that waits, so work on different issues is queued only if it could collide.
    let group = if pipeline.has_effects() {
        format!("'{slug}'")
    } else {
        format!("format('{slug}-{{0}}', github.event.issue.number || github.ref)")
    };
    // For the same reason, an event that runs nothing stays out of the group.
    let group = match condition(pipeline, events) {
        Some(condition) => format!("{condition} && {group} || github.run_id"),
        None => group,
    };
    json!({"group": format!("${{{{ {group} }}}}"), "cancel-in-progress": false})
}

/// The variables that carry the inputs.
pub(super) fn inputs(pipeline: &Pipeline) -> anyhow::Result<Map<String, Value>> {
    let mut env = Map::new();
    for input in pipeline.inputs() {
        let by_hand = format!("inputs.{}", field_name(input));
        let paths = [by_hand.as_str()]
            .into_iter()
            .chain(pipeline.sources(input, |field| Some(field.1))?);
        let paths: Vec<_> = paths.map(|path| format!("github.event.{path}")).collect();
        env.insert(
            variable(input),
            format!("${{{{ {} }}}}", paths.join(" || ")).into(),
        );
    }
    if pipeline.takes_arguments() {
        env.insert(
            ARGUMENTS.into(),
            "${{ github.event.inputs.arguments }}".into(),
        );
    }
    Ok(env)
}
