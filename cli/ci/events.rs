//! The events that can start a skill, and the inputs that each fills.

use anyhow::{anyhow, bail};
use skillrun_grammar::{Input, Trigger, nearest};

use super::Pipeline;

#[derive(Clone, Copy)]
pub(super) struct Event {
    /// GitHub's name, which is the one that skills use.
    pub name: &'static str,
    /// GitHub's activity types; empty for its default.
    pub types: &'static [&'static str],
    /// Where the event has the author, if anyone on the internet can cause it.
    pub author: Option<&'static str>,
    /// The rule that matches it on GitLab.
    pub gitlab: Option<&'static str>,
    pub fields: &'static [Field],
}

/// An input's name, its path in GitHub's event, and GitLab's variable.
type Field = (&'static str, &'static str, Option<&'static str>);

const PLAIN: Event = Event {
    name: "",
    types: &[],
    author: None,
    gitlab: None,
    fields: &[],
};

const EVENTS: &[Event] = &[
    Event {
        name: "push",
        gitlab: Some(r#"$CI_PIPELINE_SOURCE == "push""#),
        fields: &[("message", "head_commit.message", Some("CI_COMMIT_MESSAGE"))],
        ..PLAIN
    },
    Event {
        name: "pull_request",
        gitlab: Some(r#"$CI_PIPELINE_SOURCE == "merge_request_event""#),
        fields: &[
            (
                "number",
                "pull_request.number",
                Some("CI_MERGE_REQUEST_IID"),
            ),
            (
                "title",
                "pull_request.title",
                Some("CI_MERGE_REQUEST_TITLE"),
            ),
            (
                "body",
                "pull_request.body",
                Some("CI_MERGE_REQUEST_DESCRIPTION"),
            ),
            (
                "base",
                "pull_request.base.sha",
                Some("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
            ),
        ],
        ..PLAIN
    },
    Event {
        name: "issues",
        types: &["opened"],
        author: Some("issue"),
        fields: &[
            ("number", "issue.number", None),
            ("title", "issue.title", None),
            ("body", "issue.body", None),
        ],
        ..PLAIN
    },
    Event {
        name: "issue_comment",
        types: &["created"],
        author: Some("comment"),
        fields: &[
            ("number", "issue.number", None),
            ("title", "issue.title", None),
            ("body", "comment.body", None),
        ],
        ..PLAIN
    },
    Event {
        name: "release",
        types: &["published"],
        gitlab: Some("$CI_COMMIT_TAG"),
        fields: &[
            ("tag", "release.tag_name", Some("CI_COMMIT_TAG")),
            ("body", "release.body", Some("CI_COMMIT_TAG_MESSAGE")),
        ],
        ..PLAIN
    },
    Event {
        name: "merge_group",
        gitlab: Some(r#"$CI_MERGE_REQUEST_EVENT_TYPE == "merge_train""#),
        ..PLAIN
    },
    Event {
        name: "repository_dispatch",
        gitlab: Some(r#"$CI_PIPELINE_SOURCE == "trigger""#),
        ..PLAIN
    },
    Event {
        name: "deployment",
        ..PLAIN
    },
    Event {
        name: "create",
        ..PLAIN
    },
    Event {
        name: "delete",
        ..PLAIN
    },
];

/// Every pipeline can be started by hand.
const BY_HAND: &str = "workflow_dispatch";

impl Pipeline<'_> {
    pub(super) fn events(&self) -> anyhow::Result<Vec<Event>> {
        let names = self
            .graph
            .frontmatter
            .triggers
            .iter()
            .filter_map(|trigger| match trigger {
                Trigger::On(name) if name != BY_HAND => Some(name.as_str()),
                _ => None,
            });
        names
            .map(|name| {
                EVENTS
                    .iter()
                    .find(|event| event.name == name)
                    .copied()
                    .ok_or_else(|| unknown(name))
            })
            .collect()
    }

    /// The places that may hold an input's value when an event starts the skill. `place` picks a system's from a field.
    pub(super) fn sources(
        &self,
        input: &Input,
        place: fn(&Field) -> Option<&'static str>,
    ) -> anyhow::Result<Vec<&str>> {
        let given = self
            .event_inputs
            .iter()
            .filter(|(name, _)| *name == input.name);
        let mut sources: Vec<_> = given.map(|(_, path)| path.as_str()).collect();
        let is_given = !sources.is_empty();
        let mut unfilled = self.schedules().next().map(|_| "the schedule".to_owned());
        for event in self.events()?.iter().filter(|_| !is_given) {
            match event
                .fields
                .iter()
                .find(|field| field.0 == input.name)
                .and_then(place)
            {
                Some(source) if sources.contains(&source) => {}
                Some(source) => sources.push(source),
                None => unfilled = Some(format!("`{}`", event.name)),
            }
        }
        match unfilled.filter(|_| input.is_required()) {
            Some(trigger) => bail!(
                "{trigger} gives no value for the input `{name}` of {}: give it a default in the skill, \
                 or take it from an event with --event-input {name}=FIELD",
                self.graph.name,
                name = input.name
            ),
            None => Ok(sources),
        }
    }
}

fn unknown(name: &str) -> anyhow::Error {
    if matches!(name, "pull_request_target" | "workflow_run") {
        return anyhow!(
            "`on: {name}` would run a stranger's changes with your secrets: use `pull_request`"
        );
    }
    let known: Vec<_> = EVENTS.iter().map(|event| event.name).collect();
    let hint = nearest(name, known.iter().copied()).map_or_else(
        || format!("one of {}", known.join(", ")),
        |name| format!("`{name}`"),
    );
    anyhow!("`on: {name}` is not an event that skillrun knows: use {hint}")
}
