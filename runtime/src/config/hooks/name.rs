//! The events that fire, and what hooks can do at each.

use std::{fmt, time::Duration};

use serde::{
    Deserialize,
    de::value::{Error, StrDeserializer},
};
use skillrun_grammar::HOOK_EVENTS;

/// One of [`HOOK_EVENTS`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum EventName {
    SessionStart,
    Setup,
    UserPromptSubmit,
    UserPromptExpansion,
    PreToolUse,
    PermissionRequest,
    PermissionDenied,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    Stop,
    StopFailure,
    SubagentStart,
    SubagentStop,
    PreCompact,
    PostCompact,
    SessionEnd,
    StepStart,
    StepEnd,
    Handoff,
}

use EventName::*;

/// Claude Code's other events. Hooks for them load and never run.
pub(crate) const NEVER_FIRED: [&str; 16] = [
    "InstructionsLoaded",
    "TaskCreated",
    "TaskCompleted",
    "CwdChanged",
    "FileChanged",
    "WorktreeCreate",
    "WorktreeRemove",
    "Elicitation",
    "ElicitationResult",
    "Notification",
    "MessageDisplay",
    "ConfigChange",
    "DirectoryAdded",
    "TeammateIdle",
    "PreModelSwitch",
    "PostModelSwitch",
];

impl EventName {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        Self::deserialize(StrDeserializer::<Error>::new(name)).ok()
    }

    /// The event that `name` is probably a misspelling of.
    pub(crate) fn nearest(name: &str) -> Option<Self> {
        let distance =
            |event: &&str| strsim::osa_distance(&event.to_lowercase(), &name.to_lowercase());
        let nearest = HOOK_EVENTS.into_iter().min_by_key(distance);
        Self::parse(nearest.filter(|event| distance(event) <= 2)?)
    }

    pub(crate) fn can_block(self) -> bool {
        !(self.is_start()
            || self.is_end()
            || matches!(self, PermissionDenied | SubagentStart | PostCompact))
    }

    pub(crate) fn is_start(self) -> bool {
        matches!(self, SessionStart | Setup)
    }

    /// Nothing follows these, so even an `async` hook is waited for.
    pub(crate) fn is_end(self) -> bool {
        matches!(self, StopFailure | Handoff | SessionEnd)
    }

    pub(crate) fn is_stop(self) -> bool {
        matches!(self, Stop | SubagentStop)
    }

    /// Whether its matcher is tested against a tool's name.
    pub(crate) fn is_about_a_call(self) -> bool {
        self.decides_permission()
            || matches!(self, PermissionDenied | PostToolUse | PostToolUseFailure)
    }

    pub(crate) fn decides_permission(self) -> bool {
        matches!(self, PreToolUse | PermissionRequest)
    }

    /// Whether output that is not JSON is shown to the model.
    pub(crate) fn takes_plain_context(self) -> bool {
        matches!(self, SessionStart | UserPromptSubmit | UserPromptExpansion)
    }

    /// What `async` hooks have said reaches the model through these.
    pub(crate) fn precedes_a_turn(self) -> bool {
        matches!(self, PostToolBatch | Stop)
    }

    /// After these the model may be one that never saw the earlier feedback.
    pub(crate) fn changes_reader(self) -> bool {
        matches!(self, StepStart | SubagentStart | PostCompact)
    }

    pub(crate) fn default_timeout(self) -> Duration {
        match self {
            SessionEnd => Duration::from_millis(1500),
            UserPromptSubmit | StopFailure | Handoff => Duration::from_secs(30),
            _ => Duration::from_secs(600),
        }
    }
}

impl fmt::Display for EventName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[test]
fn every_event_of_the_language_fires() {
    for name in HOOK_EVENTS {
        assert_eq!(EventName::parse(name).unwrap().to_string(), name);
    }
}
